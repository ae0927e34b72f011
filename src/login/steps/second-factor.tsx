import type { FastifyReply } from 'fastify';
import { randomToken } from '../../crypto/secret.js';
import { addToLog } from '../../http/api-server.js';
import { formOf } from '../../http/form.js';
import { type FactorType, factorsOf, ofType } from '../../realms/credentials/factors.js';
import { checkPasskey, relyingPartyId, requestOptions } from '../../realms/credentials/passkeys.js';
import { codesLeft, spendRecoveryCode } from '../../realms/credentials/recovery-codes.js';
import { spendTotp } from '../../realms/credentials/totp.js';
import type { Method, Progress } from '../../realms/kinds/sessions.js';
import type { Factor, User } from '../../realms/kinds/users.js';
import { writeTo } from '../../realms/mailing/outbox.js';
import type { Transaction } from '../../store/transaction.js';
import type { Phrase } from '../../wording/en.js';
import { AS_TYPED, Checkbox, Field, Links } from '../controls.js';
import { switchUserUrl } from '../flow.js';
import { guessCode } from '../guessing.js';
import { recordingOutage, recordRefusal, viaOf } from '../login-events.js';
import { showLoginPage } from '../login-page.js';
import { PASSKEY_SCRIPTS, PasskeyForm } from '../passkey-form.js';
import { advance, type Pending } from '../pending-login.js';
import type { RequestContext } from '../request-context.js';
import { languageOf } from '../setting.js';
import { show } from '../show.js';
import { withSecondFactor } from '../sign-in.js';
import { withRecoveryCodes } from './recovery-codes.js';
import { choiceOf, pageUrl, type StepPage } from './step-page.js';

const TEXTS: Record<FactorType, { intro: Phrase; link: Phrase }> = {
  passkey: { intro: 'factor.passkeyText', link: 'factor.usePasskey' },
  totp: { intro: 'factor.codeText', link: 'factor.useCode' },
  'recovery-codes': { intro: 'factor.recoveryText', link: 'factor.useRecovery' },
};

export const ONE_TIME_CODE = {
  ...AS_TYPED,
  name: 'code',
  class: 'code',
  inputmode: 'numeric',
  autocomplete: 'one-time-code',
} as const;

/** The one that was used last comes first, and recovery codes come last. */
function usableTypes({ realm }: RequestContext, factors: Factor[]): FactorType[] {
  const usual = [...(relyingPartyId(realm) ? ofType(factors, 'passkey') : []), ...ofType(factors, 'totp')];
  const codes = ofType(factors, 'recovery-codes').filter((factor) => codesLeft(factor) > 0);
  const all = [...usual.sort((first, second) => second.lastUsedAt - first.lastUsedAt), ...codes];
  return [...new Set(all.map(({ credential }) => credential.type))];
}

function shown({ request }: RequestContext, progress: Progress, method: Method): Progress {
  const trust = formOf(request).has('trust') ? { device: randomToken(12), trusts: true } : {};
  return { ...withSecondFactor(progress, method), ...trust, isResumed: false };
}

/** The user, with the factors that count for this login. In a dispute, a later one may be the thief's. */
function holderOf({ user, progress: { dispute } }: Pending): User {
  return dispute ? { ...user, factors: user.factors.filter((id) => dispute.factors.includes(id)) } : user;
}

async function spendCode(
  context: RequestContext,
  transaction: Transaction,
  pending: Pending,
): Promise<Progress | 'wrong'> {
  const { realm, request } = context;
  const [user, code] = [holderOf(pending), formOf(request).get('code') ?? ''];
  const progress = shown(context, pending.progress, 'otp');
  if (choiceOf(context) !== 'recovery-codes')
    return (await spendTotp(realm, transaction, user, code)) ? progress : 'wrong';
  const count = await spendRecoveryCode(realm, transaction, user, code);
  if (count === undefined) return 'wrong';
  await writeTo(realm, transaction, user, { topic: 'recoveryUsed', language: languageOf(context), values: { count } });
  const hasLostOnlyPasskey = progress.link !== undefined && !user.password;
  if (count > 0 && !hasLostOnlyPasskey) return progress;
  const recovering = { ...pending, progress: { ...progress, recovery: 'due' } } as const;
  // New codes come first, since setting up a factor may take longer than a login lasts. An undo would remove them again.
  return progress.dispute ? recovering.progress : withRecoveryCodes(context, transaction, recovering);
}

async function submitCode(context: RequestContext, pending: Pending): Promise<FastifyReply | Phrase> {
  const kind = choiceOf(context) === 'recovery-codes' ? 'recovery-codes' : 'totp';
  const outcome = await guessCode(context.realm, pending.user, pending.progress.link ? 'after-link' : kind, (forgive) =>
    advance(context, pending, async (transaction, current) => {
      const progress = await spendCode(context, transaction, current);
      if (progress !== 'wrong') await forgive(transaction);
      return progress;
    }),
  );
  if (typeof outcome !== 'string') return outcome;
  await recordRefusal(
    context.realm,
    viaOf(pending.flow),
    outcome === 'wrong' ? 'wrong_code' : 'too_many_codes',
    pending.user,
  );
  if (outcome === 'locked') return 'factor.locked';
  return kind === 'totp' ? 'factor.wrongCode' : 'factor.wrongRecoveryCode';
}

async function submitPasskey(
  context: RequestContext,
  pending: Pending,
  answer: string,
): Promise<FastifyReply | Phrase> {
  const outcome = await advance(context, pending, async (transaction, current) => {
    const proof = await checkPasskey(context.realm, transaction, current.id, answer, holderOf(current));
    if ('method' in proof) return shown(context, current.progress, proof.method);
    addToLog(context.request, { detail: proof.rejected });
    return 'passkey.failed';
  });
  if (typeof outcome === 'string')
    await recordRefusal(context.realm, viaOf(pending.flow), 'wrong_passkey', pending.user);
  return outcome;
}

export const secondFactorPage: StepPage = {
  async show(context, pending, alert) {
    const { realm } = context;
    const factors = await factorsOf(realm.store, holderOf(pending));
    const types = usableTypes(context, factors);
    const type = types.find((usable) => usable === choiceOf(context)) ?? types[0];
    if (!type)
      return showLoginPage(context, pending.flow, {
        alert: pending.progress.dispute ? 'undo.askAdmin' : 'refusal.secondFactor',
      });
    const action = pageUrl(context, pending, type);
    const { trustDevice } = realm.settings.secondFactor;
    const scripts = type === 'passkey' ? PASSKEY_SCRIPTS : [];

    return show(context, { title: 'factor.title', intro: TEXTS[type].intro, alert, scripts }, (translator) => {
      const trust = trustDevice > 0 && (
        <Checkbox name="trust" label={translator.say('factor.trust', { duration: translator.duration(trustDevice) })} />
      );
      const field =
        type === 'totp'
          ? { ...ONE_TIME_CODE, label: translator.say('factor.code') }
          : { ...AS_TYPED, name: 'code', autocomplete: 'off', label: translator.say('factor.recoveryCode') };
      const others = types.filter((other) => other !== type);
      return (
        <>
          {type === 'passkey' ? (
            <PasskeyForm
              translator={translator}
              action={action}
              options={requestOptions(realm, pending.id, ofType(factors, 'passkey'))}
              button="factor.usePasskey"
            >
              {trust}
            </PasskeyForm>
          ) : (
            <form method="post" action={action}>
              <Field {...field} autofocus isInvalid={alert !== undefined} />
              {trust}
              <button type="submit">{translator.say('factor.submit')}</button>
            </form>
          )}
          <Links
            to={[
              ...others.map((other): [string, string] => [
                pageUrl(context, pending, other),
                translator.say(TEXTS[other].link),
              ]),
              [switchUserUrl(context, pending.flow), translator.say('factor.otherUser')],
            ]}
          />
        </>
      );
    });
  },

  submit(context, pending) {
    const answer = formOf(context.request).get('passkey');
    const attempt = answer === null ? submitCode(context, pending) : submitPasskey(context, pending, answer);
    return recordingOutage(context.realm, viaOf(pending.flow), attempt);
  },
};
