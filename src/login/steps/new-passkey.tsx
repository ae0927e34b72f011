import { addToLog } from '../../http/api-server.js';
import { formOf } from '../../http/form.js';
import { factorsOf, MAX_FACTORS, ofType } from '../../realms/credentials/factors.js';
import { checkNewPasskey, creationOptions } from '../../realms/credentials/passkeys.js';
import type { Progress } from '../../realms/kinds/sessions.js';
import type { Action } from '../../realms/users/actions.js';
import { isFederatedOnly } from '../../realms/users/federated-identities.js';
import type { Transaction } from '../../store/transaction.js';
import type { Phrase } from '../../wording/en.js';
import { deviceName } from '../names.js';
import { PASSKEY_SCRIPTS, PasskeyForm } from '../passkey-form.js';
import { advance, type Pending } from '../pending-login.js';
import type { RequestContext } from '../request-context.js';
import { translatorOf } from '../setting.js';
import { show } from '../show.js';
import { enrol, OtherChoice, unlessFull } from './new-factor.js';
import { Cancel, pageUrl, type StepPage } from './step-page.js';

/** A passkey that stands in for a password must be able to sign in alone. */
function isOnlyFactor({ step }: Pending): boolean {
  return step === 'webauthn-register-passwordless' || step === 'UPDATE_PASSWORD';
}

export async function addPasskey(
  context: RequestContext,
  transaction: Transaction,
  pending: Pending,
): Promise<Progress | Phrase> {
  const { realm, request } = context;
  const made = await checkNewPasskey(realm, transaction, pending.id, formOf(request).get('passkey') ?? '');
  if ('rejected' in made) {
    addToLog(request, { detail: made.rejected });
    return 'passkey.failed';
  }
  const { passwordless } = made.factor.credential;
  if (isOnlyFactor(pending) && !passwordless) return 'passkey.needsLock';
  // On its own, it would outlive the user's account at their provider.
  const credential = { ...made.factor.credential, passwordless: passwordless && !isFederatedOnly(pending.user) };
  const factor = {
    ...made.factor,
    credential,
    label: deviceName(translatorOf(context), request.headers['user-agent']),
  };
  const actions: Action[] = ['webauthn-register', ...(passwordless ? ['webauthn-register-passwordless' as const] : [])];
  return enrol(context, transaction, pending, { ...made, factor }, ...actions);
}

export const passkeyPage: StepPage = unlessFull('passkey', {
  async show(context, pending, alert) {
    const { realm } = context;
    const held = ofType(await factorsOf(realm.store, pending.user), 'passkey');
    const options = creationOptions(realm, pending.id, pending.user, { held, isOnlyFactor: isOnlyFactor(pending) });
    const intro = pending.user.password || pending.user.delegated ? 'passkey.text' : 'enrol.passkeyText';
    const values = { max: MAX_FACTORS.passkey };
    return show(context, { title: 'passkey.title', intro, alert, values, scripts: PASSKEY_SCRIPTS }, (translator) => (
      <>
        <PasskeyForm
          translator={translator}
          action={pageUrl(context, pending)}
          options={options}
          button="passkey.submit"
        />
        <OtherChoice context={context} pending={pending} />
        <Cancel context={context} pending={pending} translator={translator} />
      </>
    ));
  },

  submit: (context, pending) =>
    advance(context, pending, (transaction, current) => addPasskey(context, transaction, current)),
});
