/** The steps at which a user chooses which type of factor to set up. */
import type { VNode } from 'preact';
import { needsSecondFactor } from '../../realms/credentials/assurance.js';
import { isAvailable } from '../../realms/credentials/factor-types.js';
import { effectiveRoles } from '../../realms/users/account.js';
import { PostButton, type TextLink } from '../controls.js';
import { SETUPS } from '../factors/factors.js';
import { afterEnrolment } from '../factors/setup-page.js';
import type { RequestContext } from '../request-context.js';
import { translatorOf } from '../setting.js';
import { show } from '../show.js';
import type { Pending, Step } from './step.js';
import { Cancel, choiceOf, pageUrl, redirectToStep } from './step-page.js';

type Offer = (typeof SETUPS)[number];

function offers({ realm }: RequestContext): Offer[] {
  return SETUPS.filter(({ type }) => isAvailable(realm, type));
}

function chosenOffer(context: RequestContext): Offer | undefined {
  return offers(context).find(({ type }) => type === choiceOf(context));
}

function onlyOrChosenOffer(context: RequestContext): Offer | undefined {
  const all = offers(context);
  return all.length === 1 ? all[0] : chosenOffer(context);
}

function Choices({ context, pending }: { context: RequestContext; pending: Pending }): VNode {
  const { say } = translatorOf(context);
  return (
    <>
      {offers(context).map(({ type, choice }) => (
        <a class="choice" href={pageUrl(context, pending, type)}>
          <strong>{say(choice.title)}</strong> <span>{say(choice.text)}</span>
        </a>
      ))}
    </>
  );
}

/** A user who needs a second factor, and has none, sets one up. */
export const enrolStep: Step = {
  name: 'enrol',
  refusal: 'code_required',

  isDue({ realm, user, progress, demand }) {
    if (user.factors.length > 0 || progress.methods.includes('mfa')) return false;
    return demand.secondFactor === 'always' || needsSecondFactor(realm, effectiveRoles(realm, user));
  },

  show(context, pending, alert) {
    const chosen = onlyOrChosenOffer(context);
    if (chosen) {
      const { say } = translatorOf(context);
      const others = offers(context).filter((offer) => offer !== chosen);
      const links = others.map(({ type, choice }): TextLink => [pageUrl(context, pending, type), say(choice.title)]);
      return chosen.page.show(context, pending, alert, links);
    }
    return show(context, { title: 'enrol.title', intro: 'enrol.text' }, (translator) => (
      <>
        <Choices context={context} pending={pending} />
        <Cancel context={context} pending={pending} translator={translator} />
      </>
    ));
  },

  submit: async (context, pending, advance) =>
    onlyOrChosenOffer(context)?.page.submit(context, pending, advance) ?? redirectToStep(context, pending),
};

/** A user whose recovery code was their last way in is offered a new factor. */
export const replaceFactorStep: Step = {
  name: 'replace_factor',
  isDue: ({ user, progress }) => user.factors.length > 0 && progress.recovery === 'due',

  show(context, pending, alert) {
    const { say } = translatorOf(context);
    const chosen = chosenOffer(context);
    if (chosen)
      return chosen.page.show(context, pending, alert, [[pageUrl(context, pending, ''), say('replace.otherWay')]]);
    return show(context, { title: 'replace.title', intro: 'replace.text' }, () => (
      <>
        <Choices context={context} pending={pending} />
        <p class="hint">{say('replace.removeOld')}</p>
        <PostButton action={pageUrl(context, pending, '')} look="quiet">
          {say('replace.notLost')}
        </PostButton>
      </>
    ));
  },

  submit: (context, pending, advance) =>
    chosenOffer(context)?.page.submit(context, pending, advance) ??
    advance((transaction, current) => afterEnrolment(context, transaction, current)),
};
