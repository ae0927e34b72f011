/** What the pages that add a factor have in common. */
import type { VNode } from 'preact';
import { withSecondFactor } from '../../realms/credentials/assurance.js';
import { factorName, rulesOf } from '../../realms/credentials/factor-types.js';
import { addFactor, type FactorRules, factorsOf, type NewFactor, ofType } from '../../realms/credentials/factors.js';
import type { Method, Progress } from '../../realms/kinds/sessions.js';
import type { User } from '../../realms/kinds/users.js';
import { noticeOfChange } from '../../realms/self-service/own-changes.js';
import type { Action } from '../../realms/users/actions.js';
import type { Records } from '../../store/realm-store.js';
import type { Transaction } from '../../store/transaction.js';
import type { Phrase } from '../../wording/en.js';
import { Links, PostButton } from '../controls.js';
import type { RequestContext } from '../request-context.js';
import { translatorOf } from '../setting.js';
import { show } from '../show.js';
import { finished } from '../steps/action-step.js';
import type { Pending, StepPage } from '../steps/step.js';
import { Cancel, pageUrl } from '../steps/step-page.js';
import type { SetupPage } from './factor-pages.js';
import { withRecoveryCodes } from './recovery-codes.js';

interface SetupDefinition extends Pick<StepPage, 'submit'> {
  rules: FactorRules;
  title: Phrase;
  /** The required action that asks for a factor of this type. */
  action: Action;
  /** @param footer The ways out of the page. */
  show(
    context: RequestContext,
    pending: Pending,
    alert: Phrase | undefined,
    footer: VNode,
  ): ReturnType<StepPage['show']>;
}

async function isFull(records: Records, user: User, { type, max }: FactorRules): Promise<boolean> {
  return ofType(await factorsOf(records, user), type).length >= max;
}

/** A user who has no room for another factor is told so at once. If one is required, those that they have will do. */
export function setupPage({ rules, title, action, ...page }: SetupDefinition): SetupPage {
  const isRequired = ({ step, user }: Pending): boolean =>
    step?.name === action && user.requiredActions.includes(action);
  return {
    async show(context, pending, alert, otherWays = []) {
      const footer = (
        <>
          <Links to={otherWays} />
          <Cancel context={context} pending={pending} translator={translatorOf(context)} />
        </>
      );
      if (!(await isFull(context.realm.store, pending.user, rules))) return page.show(context, pending, alert, footer);
      return show(context, { title, alert: 'factor.tooMany', values: { max: rules.max } }, ({ say }) => (
        <>
          {isRequired(pending) && <PostButton action={pageUrl(context, pending)}>{say('common.continue')}</PostButton>}
          {footer}
        </>
      ));
    },

    async submit(context, pending, advance) {
      const hasEnough = isRequired(pending) && (await isFull(context.realm.store, pending.user, rules));
      if (!hasEnough) return page.submit(context, pending, advance);
      return advance((transaction, { progress }) => finished(transaction, progress, action));
    },
  };
}

/** Saves a new factor, which completes `actions`. Setting a factor up also counts as showing it in this login. */
export async function enrol(
  context: RequestContext,
  transaction: Transaction,
  pending: Pending,
  { factor, method }: { factor: NewFactor; method: Method },
  ...actions: Action[]
): Promise<Progress | Phrase> {
  const { user, progress } = pending;
  if (await isFull(transaction, user, rulesOf(factor))) return 'factor.tooMany';
  if (!(await addFactor(transaction, user.id, factor))) return 'passkey.failed';
  const translator = translatorOf(context);
  const values = { factor: factorName(translator, factor) };
  await noticeOfChange(context.realm, transaction, user, {
    topic: 'factorAdded',
    language: translator.language,
    values,
  });
  const next = await finished(transaction, withSecondFactor(progress, method), ...actions);
  return afterEnrolment(context, transaction, { ...pending, progress: next });
}

/** Ends the offer of a replacement, if one was made, and leaves the user with recovery codes. */
export function afterEnrolment(context: RequestContext, transaction: Transaction, pending: Pending): Promise<Progress> {
  const progress: Progress = { ...pending.progress, recovery: pending.progress.recovery && 'done' };
  return withRecoveryCodes(context, transaction, { ...pending, progress });
}
