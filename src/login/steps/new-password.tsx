import { MAX_PASSWORD_LENGTH } from '../../config/user.js';
import { formOf } from '../../http/form.js';
import { relyingPartyId } from '../../realms/credentials/passkeys.js';
import { passwordFault } from '../../realms/credentials/password-rules.js';
import { newPasswordHash, verifyPassword } from '../../realms/credentials/passwords.js';
import { forgiveCodes } from '../../realms/credentials/unlock.js';
import type { Progress } from '../../realms/kinds/sessions.js';
import { type User, userKind } from '../../realms/kinds/users.js';
import { raiseUserEpoch } from '../../realms/revocations/epochs.js';
import { confirmAddress, setOwnPassword } from '../../realms/self-service/own-changes.js';
import { isFederatedOnly } from '../../realms/users/federated-identities.js';
import type { Transaction } from '../../store/transaction.js';
import { Checkbox, Field, Links } from '../controls.js';
import { addPasskey, passwordlessSetup } from '../factors/passkey.js';
import { callerOf, type RequestContext } from '../request-context.js';
import { languageOf, translatorOf } from '../setting.js';
import { show } from '../show.js';
import { actionStep, finished, isLocalUser } from './action-step.js';
import type { Pending } from './step.js';
import { Cancel, choiceOf, pageUrl } from './step-page.js';

/** Password managers read the field's type when the form is sent, so it is hidden again by then. */
const REVEAL = `{
  const { password, reveal } = document.forms[0].elements;
  reveal.parentNode.hidden = false;
  reveal.addEventListener('change', () => { password.type = reveal.checked ? 'text' : 'password'; });
  document.forms[0].addEventListener('submit', () => { password.type = 'password'; });
}`;

/** The `use` of the page that sets up a passkey in place of the password. */
const WITH_PASSKEY = 'passkey';

/** Someone who comes by a mailed link, and has no password, may do without one. */
function mayUsePasskey({ realm }: RequestContext, { user, progress }: Pending): boolean {
  return progress.link !== undefined && !user.password && !realm.delegate && relyingPartyId(realm) !== undefined;
}

function choosesPasskey(context: RequestContext, pending: Pending): boolean {
  return choiceOf(context) === WITH_PASSKEY && mayUsePasskey(context, pending);
}

/** The new credential has ended the user's sessions and links. This login goes on, under the new epoch. */
async function afterNewCredential(
  context: RequestContext,
  transaction: Transaction,
  progress: Progress,
): Promise<Progress> {
  const user = (await transaction.get(userKind, progress.userId)) as User;
  if (progress.link && user.email?.verified === false) {
    await confirmAddress(context.realm, transaction, user, user.email.address, languageOf(context));
  }
  // Whoever used up the guesses at codes had the old password, so the owner starts with a clean count.
  if (progress.methods.includes('mfa')) await forgiveCodes(transaction, user.id);
  return {
    ...(await finished(transaction, progress, 'UPDATE_PASSWORD')),
    epochs: { ...progress.epochs, user: user.epoch },
    earlier: progress.earlier && { ...progress.earlier, sessionId: undefined },
    link: undefined,
  };
}

export const newPasswordStep = actionStep({
  name: 'UPDATE_PASSWORD',
  accountPath: 'password',
  appliesTo: isLocalUser,
  isOffered: (_, user) => !isFederatedOnly(user),

  show(context, pending, alert) {
    if (choosesPasskey(context, pending)) {
      const { say } = translatorOf(context);
      return passwordlessSetup.show(context, pending, alert, [[pageUrl(context, pending, ''), say('password.title')]]);
    }
    const { user, progress } = pending;
    const values = {
      min: context.realm.settings.accounts.minPasswordLength,
      max: MAX_PASSWORD_LENGTH,
      username: user.username,
    };
    const intro = progress.todo.includes('UPDATE_PASSWORD') ? 'common.forAccount' : 'password.temporary';
    return show(context, { title: 'password.title', intro, alert, values, scripts: [REVEAL] }, (translator) => (
      <>
        <form method="post" action={pageUrl(context, pending)}>
          {/* Tells a password manager whose password this is. */}
          <input type="text" name="username" autocomplete="username" value={user.username} readonly hidden />
          <Field
            name="password"
            label={translator.say('password.new')}
            hint={translator.say('password.hint', values)}
            type="password"
            autocomplete="new-password"
            minlength={values.min}
            required
            autofocus
            isInvalid={alert !== undefined}
          />
          <Checkbox name="reveal" label={translator.say('password.show')} hidden />
          <button type="submit">{translator.say('password.submit')}</button>
        </form>
        <Links
          to={[
            mayUsePasskey(context, pending) && [
              pageUrl(context, pending, WITH_PASSKEY),
              translator.say('password.usePasskey'),
            ],
          ]}
        />
        <Cancel context={context} pending={pending} translator={translator} />
      </>
    ));
  },

  async submit(context, pending, advance) {
    const { realm, request } = context;
    if (choosesPasskey(context, pending)) {
      return advance(async (transaction, current) => {
        const progress = await addPasskey(context, transaction, current, { isOnlyFactor: true });
        if (typeof progress === 'string') return progress;
        await raiseUserEpoch(transaction, progress.userId);
        return afterNewCredential(context, transaction, progress);
      });
    }

    const password = formOf(request).get('password') ?? '';
    const fault = await passwordFault(realm, pending.user, password);
    if (fault) return `password.${fault}`;
    // A temporary password cannot be kept, since whoever set it knows it.
    const temporary = pending.user.requiredActions.includes('UPDATE_PASSWORD') && pending.user.password;
    if (temporary && (await verifyPassword(realm, password, temporary, callerOf(context).hangUp)))
      return 'password.unchanged';
    for (const stolen of pending.progress.stolen ?? []) {
      if (await verifyPassword(realm, password, stolen, callerOf(context).hangUp)) return 'password.stolen';
    }
    const hash = await newPasswordHash(realm, password);
    return advance(async (transaction, { user, progress }) => {
      await setOwnPassword(
        realm,
        transaction,
        user,
        { hash, isReset: progress.link !== undefined },
        languageOf(context),
      );
      const methods = progress.link ? [...progress.methods, 'pwd' as const] : progress.methods;
      return afterNewCredential(context, transaction, { ...progress, methods });
    });
  },
});
