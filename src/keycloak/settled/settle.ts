/** A plan knows only the export. This takes out of its report the blockers that an operator has settled in Ballast. */
import type { Settings } from '../../config/resources/settings.js';
import type { Resource } from '../../realms/resources/open-resource.js';
import type { Resources } from '../../realms/resources/resources.js';
import { labelOf, type NoticeLog } from '../notice-log.js';
import { isSettledBy, NOTICE_CODES } from '../notices.js';
import type { RealmPlan } from '../plan/plan.js';
import { settleClients } from './clients.js';
import { settleRealm } from './realm.js';

/** Stands for every subject that has the same cause, as in `* (hashed with bcrypt)`. */
const ANYONE = '*';

/** Users are not judged here: there may be millions, so `users.ts` judges each as their batch is written. */
export async function settle(
  resources: Resources,
  plan: RealmPlan,
  realm: Resource<Settings>,
  hasMail: boolean,
): Promise<void> {
  await settleRealm(resources, plan, realm, hasMail);
  await settleClients(resources, plan);
  accept(plan.log, realm.settings.keycloakAccepted ?? {});
}

/** A line must have the cause too, so it does not cover another that a later export brings for the same client. */
function accept(log: NoticeLog, accepted: Record<string, string[]>): void {
  for (const [given, labels] of Object.entries(accepted)) {
    const [listed, used] = [new Set(labels), new Set<string>()];
    const code = NOTICE_CODES.find((known) => known === given);
    if (code && isSettledBy('accept', code)) {
      log.review(code, ({ subject, detail }) => {
        const names = [labelOf({ subject, detail }), ...(detail ? [labelOf({ subject: ANYONE, detail })] : [])];
        const matching = names.filter((name) => listed.has(name));
        for (const name of matching) used.add(name);
        return matching.length > 0 ? 'accepted' : 'holds';
      });
    }
    const unused = labels.filter((label) => !used.has(label));
    log.add(unused.map((label) => ({ code: 'accepted_in_vain', subject: `${given}: ${label}` })));
  }
}
