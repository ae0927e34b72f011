import { drawRecoveryCodes, saveRecoveryCodes } from '../../realms/credentials/recovery-codes.js';
import { offersReset } from '../../realms/mailing/links.js';
import { isOutsideOnly } from '../../realms/users/outside-links.js';
import { noticeOfChange } from '../../realms/users/self-service.js';
import { Links, PostButton } from '../controls.js';
import { advance, type Pending } from '../pending-login.js';
import { voiceOf } from '../setting.js';
import { show } from '../show.js';
import { Cancel, choiceOf, finished, pageUrl, type StepPage } from './step-page.js';

/** The other set is the one that came with a first factor, and is saved already. */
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
    return show(visit, { title: 'recovery.title', intro: 'recovery.text' }, (voice) => (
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
    ));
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
