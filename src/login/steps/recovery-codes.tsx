import { factorsOf, ofType } from '../../realms/credentials/factors.js';
import { codesLeft, drawRecoveryCodes, saveRecoveryCodes } from '../../realms/credentials/recovery-codes.js';
import type { Progress } from '../../realms/kinds/sessions.js';
import { type User, userKind } from '../../realms/kinds/users.js';
import { offersReset } from '../../realms/mailing/email-links.js';
import { isFederatedOnly } from '../../realms/users/federated-identities.js';
import { noticeOfChange } from '../../realms/users/self-service.js';
import type { Transaction } from '../../store/transaction.js';
import { Links, PostButton } from '../controls.js';
import { advance, type Pending } from '../pending-login.js';
import type { RequestContext } from '../request-context.js';
import { translatorOf } from '../setting.js';
import { show } from '../show.js';
import { Cancel, choiceOf, finished, pageUrl, type StepPage } from './step-page.js';

/** A user who has no unused recovery code gets a set, whose page comes next. */
export async function withRecoveryCodes(
  { realm }: RequestContext,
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
  show(context, pending) {
    const { realm, reply } = context;
    const codes = drawRecoveryCodes(realm, pending.id);
    if (choiceOf(context) === 'file') {
      return reply
        .type('text/plain; charset=utf-8')
        .header('content-disposition', 'attachment; filename="recovery-codes.txt"')
        .send([`${realm.displayName}: ${pending.user.username}`, '', ...codes, ''].join('\n'));
    }
    return show(
      context,
      { title: 'recovery.title', intro: 'recovery.text', notice: pending.progress.recovery && 'recovery.wasLast' },
      (translator) => (
        <>
          <ul class="codes">
            {codes.map((code) => (
              <li>
                <code>{code}</code>
              </li>
            ))}
          </ul>
          {!pending.user.password &&
            offersReset(realm) &&
            !pending.user.delegated &&
            !isFederatedOnly(pending.user) && <p class="hint">{translator.say('recovery.howToUse')}</p>}
          <Links to={[[pageUrl(context, pending, 'file'), translator.say('recovery.download')]]} />
          {isNewSet(pending) && <p class="hint">{translator.say('recovery.notYet')}</p>}
          <PostButton action={pageUrl(context, pending)}>{translator.say('recovery.submit')}</PostButton>
          {isNewSet(pending) && <Cancel context={context} pending={pending} translator={translator} />}
        </>
      ),
    );
  },

  submit: (context, pending) =>
    advance(context, pending, async (transaction, { id, user, progress }) => {
      const { realm } = context;
      if (isNewSet(pending)) {
        await saveRecoveryCodes(realm, transaction, user, drawRecoveryCodes(realm, id));
        const { language, say } = translatorOf(context);
        await noticeOfChange(realm, transaction, user, {
          topic: 'factorAdded',
          language,
          values: { factor: say('account.recovery') },
        });
      }
      return finished(transaction, progress, 'CONFIGURE_RECOVERY_AUTHN_CODES');
    }),
};
