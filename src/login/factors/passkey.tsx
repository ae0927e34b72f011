/** A passkey's pages as a second factor, and its setup. The login page has the form that starts a login with one. */
import { addToLog } from '../../http/api-server.js';
import { formOf } from '../../http/form.js';
import { withSecondFactor } from '../../realms/credentials/assurance.js';
import { factorsOf, ofType } from '../../realms/credentials/factors.js';
import {
  checkNewPasskey,
  checkPasskey,
  creationOptions,
  passkeyRules,
  requestOptions,
} from '../../realms/credentials/passkeys.js';
import type { Progress } from '../../realms/kinds/sessions.js';
import type { Action } from '../../realms/users/actions.js';
import { isFederatedOnly } from '../../realms/users/federated-identities.js';
import type { Transaction } from '../../store/transaction.js';
import type { Phrase } from '../../wording/en.js';
import { deviceName } from '../names.js';
import { PASSKEY_SCRIPTS, PasskeyForm } from '../passkey-form.js';
import type { RequestContext } from '../request-context.js';
import { translatorOf } from '../setting.js';
import { show } from '../show.js';
import { actionStep } from '../steps/action-step.js';
import type { Pending } from '../steps/step.js';
import { pageUrl } from '../steps/step-page.js';
import type { FactorPages, SetupPage } from './factor-pages.js';
import { enrol, setupPage } from './setup-page.js';

interface Use {
  /** Whether the passkey takes the place of a password, and so must be able to sign in alone. */
  isOnlyFactor: boolean;
}

export async function addPasskey(
  context: RequestContext,
  transaction: Transaction,
  pending: Pending,
  { isOnlyFactor }: Use,
): Promise<Progress | Phrase> {
  const { realm, request } = context;
  const made = await checkNewPasskey(realm, transaction, pending.id, formOf(request).get('passkey') ?? '');
  if ('rejected' in made) {
    addToLog(request, { detail: made.rejected });
    return 'passkey.failed';
  }
  const { passwordless } = made.factor.credential;
  if (isOnlyFactor && !passwordless) return 'passkey.needsLock';
  // A provider's user gets it as a second factor only. Otherwise it would go on working after the provider has removed them.
  const credential = { ...made.factor.credential, passwordless: passwordless && !isFederatedOnly(pending.user) };
  const factor = {
    ...made.factor,
    credential,
    label: deviceName(translatorOf(context), request.headers['user-agent']),
  };
  const actions: Action[] = ['webauthn-register', ...(passwordless ? ['webauthn-register-passwordless' as const] : [])];
  return enrol(context, transaction, pending, { ...made, factor }, ...actions);
}

function passkeySetup(action: Action, use: Use): SetupPage {
  return setupPage({
    rules: passkeyRules,
    title: 'passkey.title',
    action,

    async show(context, pending, alert, footer) {
      const { realm } = context;
      const held = ofType(await factorsOf(realm.store, pending.user), 'passkey');
      const options = creationOptions(realm, pending.id, pending.user, { held, ...use });
      const intro = pending.user.password || pending.user.delegated ? 'passkey.text' : 'enrol.passkeyText';
      const values = { max: passkeyRules.max };
      return show(context, { title: 'passkey.title', intro, alert, values, scripts: PASSKEY_SCRIPTS }, (translator) => (
        <>
          <PasskeyForm
            translator={translator}
            action={pageUrl(context, pending)}
            options={options}
            button="passkey.submit"
          />
          {footer}
        </>
      ));
    },

    submit: (context, _, advance) => advance((transaction, current) => addPasskey(context, transaction, current, use)),
  });
}

const setup = passkeySetup('webauthn-register', { isOnlyFactor: false });
export const passwordlessSetup = passkeySetup('webauthn-register-passwordless', { isOnlyFactor: true });

export const newPasskeyStep = actionStep({ name: 'webauthn-register', accountPath: 'passkey', ...setup });
export const newPasswordlessStep = actionStep({ name: 'webauthn-register-passwordless', ...passwordlessSetup });

export const passkeyPages: FactorPages = {
  challenge: {
    intro: 'factor.passkeyText',
    link: 'factor.usePasskey',
    scripts: PASSKEY_SCRIPTS,
    Form: ({ context, pending, translator, factors, action, children }) => (
      <PasskeyForm
        translator={translator}
        action={action}
        options={requestOptions(context.realm, pending.id, ofType(factors, 'passkey'))}
        button="factor.usePasskey"
      >
        {children}
      </PasskeyForm>
    ),
    async check({ realm, request }, transaction, { id, user, progress }) {
      const proof = await checkPasskey(realm, transaction, id, formOf(request).get('passkey') ?? '', user);
      if ('method' in proof) return withSecondFactor(progress, proof.method);
      addToLog(request, { detail: proof.rejected });
      return 'wrong';
    },
    ifWrong: { alert: 'passkey.failed', refusal: 'wrong_passkey' },
  },
  setup: {
    page: setup,
    choice: { title: 'enrol.passkey', text: 'enrol.passkeyText' },
    button: { label: 'account.addPasskey', step: newPasskeyStep },
  },
};
