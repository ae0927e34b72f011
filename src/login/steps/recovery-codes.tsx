import { factorsOf, ofType } from '../../realms/credentials/factors.js';
import { codesLeft, drawRecoveryCodes, saveRecoveryCodes } from '../../realms/credentials/recovery-codes.js';
import type { Progress } from '../../realms/kinds/sessions.js';
import { type User, userKind } from '../../realms/kinds/users.js';
import { offersReset } from '../../realms/mailing/links.js';
import { isOutsideOnly } from '../../realms/users/outside-links.js';
import { noticeOfChange } from '../../realms/users/self-service.js';
import type { Transaction } from '../../store/transaction.js';
import { Links, PostButton } from '../controls.js';
import { advance, type Pending } from '../pending-login.js';
import { voiceOf } from '../setting.js';
import { show } from '../show.js';
import type { Visit } from '../visit.js';
import { Cancel, choiceOf, finished, pageUrl, type StepPage } from './step-page.js';

/** A user who has no unused recovery code gets a set, whose page comes next. */
export async function withRecoveryCodes(
  { realm }: Visit,
  transaction: Transaction,
  { id, progress }: Pending,
): Promise<Progress> {
  const user = (await transaction.get(userKind, progress.userId)) as User;
  const held = ofType(await factorsOf(transaction, user), 'recovery-codes');
  if (held.some((codes) => codesLeft(codes) > 0)) return progress;
  // They work from now on, even if the user copies them and leaves their page.
  await saveRecoveryCodes(realm, transaction, user, drawRecoveryCodes(realm, id));
  return { ...progress, todo: [...progress.todo, 'CONFIGURE_RECOVERY_AUTHN_CODES'] };
}

/** The other set is the one from `withRecoveryCodes`, and is saved already. */
function isNewSet({ flow, step, progress }: Pending): boolean {
  return flow.action === step || !progress.todo.includes('CONFIGURE_RECOVERY_AUTHN_CODES');
}

export const recoveryCodesPage: StepPage = {
  show(visit, pending) {
    const { realm, reply } = visit;
    const codes = drawRecoveryCodes(realm, pending.id);
    if (choiceOf(visit) === 'file') {
      return reply
        .type('text/plain; charset=utf-8')
        .header('content-disposition', 'attachment; filename="recovery-codes.txt"')
        .send([`${realm.displayName}: ${pending.user.username}`, '', ...codes, ''].join('\n'));
    }
    return show(
      visit,
      { title: 'recovery.title', intro: 'recovery.text', news: pending.progress.recovery && 'recovery.wasLast' },
      (voice) => (
        <>
          <ul class="codes">
            {codes.map((code) => (
              <li>
                <code>{code}</code>
              </li>
            ))}
          </ul>
          {!pending.user.password && offersReset(realm) && !pending.user.delegated && !isOutsideOnly(pending.user) && (
            <p class="hint">{voice.say('recovery.howToUse')}</p>
          )}
          <Links to={[[pageUrl(visit, pending, 'file'), voice.say('recovery.download')]]} />
          {isNewSet(pending) && <p class="hint">{voice.say('recovery.notYet')}</p>}
          <PostButton action={pageUrl(visit, pending)}>{voice.say('recovery.submit')}</PostButton>
          {isNewSet(pending) && <Cancel visit={visit} pending={pending} voice={voice} />}
        </>
      ),
    );
  },

  submit: (visit, pending) =>
    advance(visit, pending, async (transaction, { id, user, progress }) => {
      const { realm } = visit;
      if (isNewSet(pending)) {
        await saveRecoveryCodes(realm, transaction, user, drawRecoveryCodes(realm, id));
        const { language, say } = voiceOf(visit);
        await noticeOfChange(realm, transaction, user, {
          topic: 'factorAdded',
          language,
          values: { factor: say('account.recovery') },
        });
      }
      return finished(transaction, progress, 'CONFIGURE_RECOVERY_AUTHN_CODES');
    }),
};
