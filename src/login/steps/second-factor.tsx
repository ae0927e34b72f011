/** The step that asks for one of the user's factors. Each type brings its own form and check: see `../factors/`. */
import type { FastifyReply } from 'fastify';
import { randomToken } from '../../crypto/secret.js';
import { formOf } from '../../http/form.js';
import { hasSecondFactor } from '../../realms/credentials/assurance.js';
import { FACTOR_RULES, isUsable, rulesOf } from '../../realms/credentials/factor-types.js';
import { type FactorType, factorsOf, ofType } from '../../realms/credentials/factors.js';
import type { Factor, User } from '../../realms/kinds/users.js';
import type { Transaction } from '../../store/transaction.js';
import type { Phrase } from '../../wording/en.js';
import { Checkbox, Links, type TextLink } from '../controls.js';
import { FACTOR_PAGES, TYPES_AS_OFFERED } from '../factors/factors.js';
import { switchUserUrl } from '../flow.js';
import { guessCode } from '../guessing.js';
import { recordingOutage, recordRefusal, viaOf } from '../login-events.js';
import { showLoginPage } from '../login-page.js';
import type { RequestContext } from '../request-context.js';
import { show } from '../show.js';
import type { Advance, Pending, Step } from './step.js';
import { choiceOf, pageUrl, redirectToStep } from './step-page.js';

const TOO_MANY_CODES = { alert: 'factor.locked', refusal: 'too_many_codes' } as const;

export const secondFactorStep: Step = {
  name: 'second_factor',
  isHarmless: true,
  isPartOfDispute: true,
  refusal: 'code_required',

  isDue({ user, progress: { methods, dispute }, demand }, later) {
    if ((dispute ?? user).factors.length === 0) return false;
    const trustsDevice = !dispute && demand.secondFactor === undefined && later.every((step) => step.isHarmless);
    return !(trustsDevice ? hasSecondFactor(methods) : methods.includes('mfa'));
  },

  async show(context, pending, alert) {
    const { realm } = context;
    const factors = await factorsOf(realm.store, userWithCountingFactors(pending));
    const types = usableTypes(context, factors);
    const type = types.find((usable) => usable === choiceOf(context)) ?? types[0];
    if (!type) {
      const whyNot = pending.progress.dispute ? 'undo.askAdmin' : 'refusal.secondFactor';
      return showLoginPage(context, pending.flow, { alert: whyNot });
    }
    const { intro, scripts, Form } = FACTOR_PAGES[type].challenge;
    const { trustDevice } = realm.settings.secondFactor;

    return show(context, { title: 'factor.title', intro, alert, scripts }, (translator) => {
      const { say } = translator;
      const otherTypes = types
        .filter((other) => other !== type)
        .map((other): TextLink => [pageUrl(context, pending, other), say(FACTOR_PAGES[other].challenge.link)]);
      return (
        <>
          <Form
            context={context}
            pending={pending}
            translator={translator}
            factors={factors}
            action={pageUrl(context, pending, type)}
            isInvalid={alert !== undefined}
          >
            {trustDevice > 0 && (
              <Checkbox name="trust" label={say('factor.trust', { duration: translator.duration(trustDevice) })} />
            )}
          </Form>
          <Links to={[...otherTypes, [switchUserUrl(context, pending.flow), say('factor.otherUser')]]} />
        </>
      );
    });
  },

  async submit(context, pending, advance) {
    const type = TYPES_AS_OFFERED.find((known) => known === choiceOf(context));
    if (!type) return redirectToStep(context, pending);
    return recordingOutage(context.realm, viaOf(pending.flow), checkAnswer(context, pending, advance, type));
  },
};

/** The user, with the factors that count for this login. In a dispute, a factor that was added later may be the thief's. */
function userWithCountingFactors({ user, progress: { dispute } }: Pending): User {
  return dispute ? { ...user, factors: user.factors.filter((id) => dispute.factors.includes(id)) } : user;
}

/** The type that was used last comes first, and backups come last. */
function usableTypes({ realm }: RequestContext, factors: Factor[]): FactorType[] {
  const usable = TYPES_AS_OFFERED.flatMap((type) => ofType(factors, type)).filter((factor) => isUsable(realm, factor));
  const rank = (factor: Factor): number => (rulesOf(factor).isBackup ? -1 : factor.lastUsedAt);
  const sorted = usable.toSorted((first, second) => rank(second) - rank(first));
  return [...new Set(sorted.map(({ credential }) => credential.type))];
}

async function checkAnswer(
  context: RequestContext,
  pending: Pending,
  advance: Advance,
  type: FactorType,
): Promise<FastifyReply | Phrase> {
  const { realm, request } = context;
  const { check, ifWrong } = FACTOR_PAGES[type].challenge;
  const attempt = (forgive?: (transaction: Transaction) => Promise<void>): Promise<FastifyReply | 'wrong'> =>
    advance(async (transaction, current) => {
      const trust = formOf(request).has('trust') ? { device: randomToken(12), trusts: true } : {};
      const progress = { ...current.progress, ...trust, isResumed: false };
      const checked = await check(context, transaction, {
        ...current,
        user: userWithCountingFactors(current),
        progress,
      });
      if (checked !== 'wrong') await forgive?.(transaction);
      return checked;
    });

  // Guesses after a mailed link have a count of their own, apart from those after a password.
  const count = pending.progress.link ? 'after-link' : type;
  const outcome = await (FACTOR_RULES[type].isGuessable ? guessCode(realm, pending.user, count, attempt) : attempt());
  if (typeof outcome !== 'string') return outcome;
  const { alert, refusal } = outcome === 'wrong' ? ifWrong : TOO_MANY_CODES;
  await recordRefusal(realm, viaOf(pending.flow), refusal, pending.user);
  return alert;
}
