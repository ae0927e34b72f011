/** The pages that add a factor: an authenticator app, a passkey, and the choice between them. */
import type { VNode } from 'preact';
import { encode } from 'uqr';
import { label } from '../../config/values.js';
import { addToLog } from '../../http/api-server.js';
import { formOf } from '../../http/form.js';
import {
  addFactor,
  factorName,
  factorsOf,
  MAX_FACTORS,
  type NewFactor,
  ofType,
} from '../../realms/credentials/factors.js';
import { checkNewPasskey, creationOptions, relyingPartyId } from '../../realms/credentials/passkeys.js';
import { sealTotp, stepOfCode, totpSetup, USUAL_TOTP } from '../../realms/credentials/totp.js';
import type { Method, Progress } from '../../realms/kinds/sessions.js';
import type { Action } from '../../realms/users/actions.js';
import { isOutsideOnly } from '../../realms/users/outside-links.js';
import { noticeOfChange } from '../../realms/users/self-service.js';
import type { Transaction } from '../../store/transaction.js';
import type { Phrase } from '../../wording/en.js';
import { Field, Links, PostButton } from '../controls.js';
import { deviceName } from '../names.js';
import { PASSKEY_SCRIPTS, PasskeyForm } from '../passkey-form.js';
import { advance, type Pending } from '../pending-login.js';
import { voiceOf } from '../setting.js';
import { show } from '../show.js';
import { withSecondFactor } from '../sign-in.js';
import type { Visit } from '../visit.js';
import { withRecoveryCodes } from './recovery-codes.js';
import { ONE_TIME_CODE } from './second-factor.js';
import { Cancel, choiceOf, finished, pageUrl, type StepPage } from './step-page.js';

/** RFC 4226 recommends 160 bits. */
const SEED_BYTES = 20;
const MAX_LABEL_LENGTH = 40;

/** Setting a factor up shows it too. */
async function enrol(
  visit: Visit,
  transaction: Transaction,
  pending: Pending,
  { factor, method }: { factor: NewFactor & { credential: { type: keyof typeof MAX_FACTORS } }; method: Method },
  ...actions: Action[]
): Promise<Progress | Phrase> {
  const { user, progress } = pending;
  const held = await factorsOf(transaction, user);
  const { type } = factor.credential;
  if (ofType(held, type).length >= MAX_FACTORS[type]) return 'factor.tooMany';
  if (!(await addFactor(transaction, user.id, factor))) return 'passkey.failed';
  const voice = voiceOf(visit);
  const values = { factor: factorName(voice, factor) };
  await noticeOfChange(visit.realm, transaction, user, { topic: 'factorAdded', language: voice.language, values });
  const next = await finished(transaction, withSecondFactor(progress, method), ...actions);
  return afterEnrolment(visit, transaction, { ...pending, progress: next });
}

/** Ends the offer of a replacement, if one was made, and leaves the user with recovery codes. */
function afterEnrolment(visit: Visit, transaction: Transaction, pending: Pending): Promise<Progress> {
  const progress: Progress = { ...pending.progress, recovery: pending.progress.recovery && 'done' };
  return withRecoveryCodes(visit, transaction, { ...pending, progress });
}

/** Says that there is no room for another factor before the user sets one up. If one is required, those that they have do. */
function unlessFull(type: keyof typeof MAX_FACTORS, page: StepPage): StepPage {
  const isFull = async ({ realm }: Visit, { user }: Pending): Promise<boolean> =>
    ofType(await factorsOf(realm.store, user), type).length >= MAX_FACTORS[type];
  const isRequired = ({ step, user }: Pending): boolean =>
    step !== 'UPDATE_PASSWORD' && user.requiredActions.includes(step ?? '');
  return {
    async show(visit, pending, alert) {
      if (!(await isFull(visit, pending))) return page.show(visit, pending, alert);
      const showing = { title: `${type}.title`, alert: 'factor.tooMany', values: { max: MAX_FACTORS[type] } } as const;
      return show(visit, showing, (voice) => (
        <>
          {isRequired(pending) && (
            <PostButton action={pageUrl(visit, pending)}>{voice.say('common.continue')}</PostButton>
          )}
          <OtherChoice visit={visit} pending={pending} />
          <Cancel visit={visit} pending={pending} voice={voice} />
        </>
      ));
    },
    async submit(visit, pending) {
      if (!isRequired(pending) || !(await isFull(visit, pending))) return page.submit(visit, pending);
      return advance(visit, pending, (transaction, { progress }) =>
        finished(transaction, progress, pending.step as Action),
      );
    },
  };
}

/** The same throughout one login, since a phone may reload the page while its user is in the other app. */
function seedOf({ realm }: Visit, { id }: Pending): Buffer {
  return Buffer.from(realm.masterKey.mac('totp enrolment', id), 'base64url').subarray(0, SEED_BYTES);
}

/** What the user calls the app, such as "Work phone". */
function labelOf({ request }: Visit): string | undefined {
  return label.safeParse(formOf(request).get('label')?.trim().slice(0, MAX_LABEL_LENGTH)).data || undefined;
}

function QrCode({ text, label }: { text: string; label: string }): VNode {
  const { size, data } = encode(text, { ecc: 'M', border: 4 });
  const squares = data.flatMap((row, y) => row.map((isDark, x) => (isDark ? `M${x} ${y}h1v1h-1z` : '')));
  return (
    <svg class="qr" viewBox={`0 0 ${size} ${size}`} role="img" aria-label={label} shape-rendering="crispEdges">
      <path d={squares.join('')} />
    </svg>
  );
}

function OtherChoice({ visit, pending }: { visit: Visit; pending: Pending }): VNode {
  const { say } = voiceOf(visit);
  const hasChoice = pending.step === 'enrol' && relyingPartyId(visit.realm) !== undefined;
  const [use, text] = choiceOf(visit) === 'totp' ? ['passkey', say('enrol.passkey')] : ['totp', say('enrol.totp')];
  return (
    <Links
      to={[
        hasChoice && [pageUrl(visit, pending, use), text],
        pending.step === 'replace_factor' && [pageUrl(visit, pending, ''), say('replace.otherWay')],
        pending.step === 'UPDATE_PASSWORD' && [pageUrl(visit, pending, ''), say('password.title')],
      ]}
    />
  );
}

export const totpPage: StepPage = unlessFull('totp', {
  show(visit, pending, alert) {
    const { uri, key } = totpSetup(visit.realm, pending.user, seedOf(visit, pending));
    return show(
      visit,
      { title: 'totp.title', intro: 'totp.text', alert, values: { max: MAX_FACTORS.totp } },
      (voice) => (
        <>
          <QrCode text={uri} label={voice.say('totp.qr')} />
          <p class="hint">
            {voice.say('totp.manual')} <code class="key">{key.replace(/.{4}(?!$)/g, '$& ')}</code>
          </p>
          <form method="post" action={pageUrl(visit, pending)}>
            <Field {...ONE_TIME_CODE} label={voice.say('factor.code')} isInvalid={alert !== undefined} />
            <Field
              name="label"
              label={voice.say('totp.label')}
              type="text"
              maxlength={MAX_LABEL_LENGTH}
              autocomplete="off"
              value={labelOf(visit)}
            />
            <button type="submit">{voice.say('factor.submit')}</button>
          </form>
          <OtherChoice visit={visit} pending={pending} />
          <Cancel visit={visit} pending={pending} voice={voice} />
        </>
      ),
    );
  },

  async submit(visit, pending) {
    const { realm, request } = visit;
    const credential = sealTotp(realm.masterKey, realm.name, seedOf(visit, pending), USUAL_TOTP);
    const counter = stepOfCode(realm, credential, formOf(request).get('code') ?? '');
    if (counter === undefined) return 'factor.wrongCode';
    return advance(visit, pending, (transaction, current) =>
      enrol(
        visit,
        transaction,
        current,
        { factor: { credential, counter, label: labelOf(visit) }, method: 'otp' },
        'CONFIGURE_TOTP',
      ),
    );
  },
});

/** A passkey that stands in for a password must be able to sign in alone. */
function isOnlyFactor({ step }: Pending): boolean {
  return step === 'webauthn-register-passwordless' || step === 'UPDATE_PASSWORD';
}

export async function addPasskey(visit: Visit, transaction: Transaction, pending: Pending): Promise<Progress | Phrase> {
  const { realm, request } = visit;
  const made = await checkNewPasskey(realm, transaction, pending.id, formOf(request).get('passkey') ?? '');
  if ('rejected' in made) {
    addToLog(request, { detail: made.rejected });
    return 'passkey.failed';
  }
  const { passwordless } = made.factor.credential;
  if (isOnlyFactor(pending) && !passwordless) return 'passkey.needsLock';
  // On its own, it would outlive the user's account at their provider.
  const credential = { ...made.factor.credential, passwordless: passwordless && !isOutsideOnly(pending.user) };
  const factor = { ...made.factor, credential, label: deviceName(voiceOf(visit), request.headers['user-agent']) };
  const actions: Action[] = ['webauthn-register', ...(passwordless ? ['webauthn-register-passwordless' as const] : [])];
  return enrol(visit, transaction, pending, { ...made, factor }, ...actions);
}

export const passkeyPage: StepPage = unlessFull('passkey', {
  async show(visit, pending, alert) {
    const { realm } = visit;
    const held = ofType(await factorsOf(realm.store, pending.user), 'passkey');
    const options = creationOptions(realm, pending.id, pending.user, { held, isOnlyFactor: isOnlyFactor(pending) });
    const intro = pending.user.password || pending.user.delegated ? 'passkey.text' : 'enrol.passkeyText';
    const values = { max: MAX_FACTORS.passkey };
    return show(visit, { title: 'passkey.title', intro, alert, values, scripts: PASSKEY_SCRIPTS }, (voice) => (
      <>
        <PasskeyForm voice={voice} action={pageUrl(visit, pending)} options={options} button="passkey.submit" />
        <OtherChoice visit={visit} pending={pending} />
        <Cancel visit={visit} pending={pending} voice={voice} />
      </>
    ));
  },

  submit: (visit, pending) =>
    advance(visit, pending, (transaction, current) => addPasskey(visit, transaction, current)),
});

function offeredTypes({ realm }: Visit): (keyof typeof MAX_FACTORS)[] {
  return relyingPartyId(realm) === undefined ? ['totp'] : ['passkey', 'totp'];
}

function chosenPage(visit: Visit): StepPage | undefined {
  const type = offeredTypes(visit).find((offered) => offered === choiceOf(visit));
  return type && { totp: totpPage, passkey: passkeyPage }[type];
}

function Choices({ visit, pending }: { visit: Visit; pending: Pending }): VNode {
  const { say } = voiceOf(visit);
  return (
    <>
      {offeredTypes(visit).map((type) => (
        <a class="choice" href={pageUrl(visit, pending, type)}>
          <strong>{say(`enrol.${type}`)}</strong> <span>{say(`enrol.${type}Text`)}</span>
        </a>
      ))}
    </>
  );
}

export const enrolPage: StepPage = {
  show: (visit, pending, alert) =>
    (offeredTypes(visit).length > 1 ? chosenPage(visit) : totpPage)?.show(visit, pending, alert) ??
    show(visit, { title: 'enrol.title', intro: 'enrol.text' }, (voice) => (
      <>
        <Choices visit={visit} pending={pending} />
        <Cancel visit={visit} pending={pending} voice={voice} />
      </>
    )),

  submit: (visit, pending) => (chosenPage(visit) ?? totpPage).submit(visit, pending),
};

/** After a recovery code that leaves the user with no other way in. */
export const replaceFactorPage: StepPage = {
  show: (visit, pending, alert) =>
    chosenPage(visit)?.show(visit, pending, alert) ??
    show(visit, { title: 'replace.title', intro: 'replace.text' }, ({ say }) => (
      <>
        <Choices visit={visit} pending={pending} />
        <p class="hint">{say('replace.removeOld')}</p>
        <PostButton action={pageUrl(visit, pending, '')} look="quiet">
          {say('replace.notLost')}
        </PostButton>
      </>
    )),

  submit: (visit, pending) =>
    chosenPage(visit)?.submit(visit, pending) ??
    advance(visit, pending, (transaction, current) => afterEnrolment(visit, transaction, current)),
};
