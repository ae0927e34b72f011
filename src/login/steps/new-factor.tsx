/** What the pages that add a factor have in common. */
import type { VNode } from 'preact';
import {
  addFactor,
  factorName,
  factorsOf,
  MAX_FACTORS,
  type NewFactor,
  ofType,
} from '../../realms/credentials/factors.js';
import { relyingPartyId } from '../../realms/credentials/passkeys.js';
import type { Method, Progress } from '../../realms/kinds/sessions.js';
import type { Action } from '../../realms/users/actions.js';
import { noticeOfChange } from '../../realms/users/self-service.js';
import type { Transaction } from '../../store/transaction.js';
import type { Phrase } from '../../wording/en.js';
import { Links, PostButton } from '../controls.js';
import { advance, type Pending } from '../pending-login.js';
import type { RequestContext } from '../request-context.js';
import { translatorOf } from '../setting.js';
import { show } from '../show.js';
import { withSecondFactor } from '../sign-in.js';
import { withRecoveryCodes } from './recovery-codes.js';
import { Cancel, choiceOf, finished, pageUrl, type StepPage } from './step-page.js';

/** Setting a factor up shows it too. */
export async function enrol(
  context: RequestContext,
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

/** Says that there is no room for another factor before the user sets one up. If one is required, those that they have do. */
export function unlessFull(type: keyof typeof MAX_FACTORS, page: StepPage): StepPage {
  const isFull = async ({ realm }: RequestContext, { user }: Pending): Promise<boolean> =>
    ofType(await factorsOf(realm.store, user), type).length >= MAX_FACTORS[type];
  const isRequired = ({ step, user }: Pending): boolean =>
    step !== 'UPDATE_PASSWORD' && user.requiredActions.includes(step ?? '');
  return {
    async show(context, pending, alert) {
      if (!(await isFull(context, pending))) return page.show(context, pending, alert);
      const showing = { title: `${type}.title`, alert: 'factor.tooMany', values: { max: MAX_FACTORS[type] } } as const;
      return show(context, showing, (translator) => (
        <>
          {isRequired(pending) && (
            <PostButton action={pageUrl(context, pending)}>{translator.say('common.continue')}</PostButton>
          )}
          <OtherChoice context={context} pending={pending} />
          <Cancel context={context} pending={pending} translator={translator} />
        </>
      ));
    },
    async submit(context, pending) {
      if (!isRequired(pending) || !(await isFull(context, pending))) return page.submit(context, pending);
      return advance(context, pending, (transaction, { progress }) =>
        finished(transaction, progress, pending.step as Action),
      );
    },
  };
}

export function OtherChoice({ context, pending }: { context: RequestContext; pending: Pending }): VNode {
  const { say } = translatorOf(context);
  const hasChoice = pending.step === 'enrol' && relyingPartyId(context.realm) !== undefined;
  const [use, text] = choiceOf(context) === 'totp' ? ['passkey', say('enrol.passkey')] : ['totp', say('enrol.totp')];
  return (
    <Links
      to={[
        hasChoice && [pageUrl(context, pending, use), text],
        pending.step === 'replace_factor' && [pageUrl(context, pending, ''), say('replace.otherWay')],
        pending.step === 'UPDATE_PASSWORD' && [pageUrl(context, pending, ''), say('password.title')],
      ]}
    />
  );
}
