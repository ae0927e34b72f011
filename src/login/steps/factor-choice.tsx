/** The pages on which a user chooses which factor to set up. */
import type { VNode } from 'preact';
import type { MAX_FACTORS } from '../../realms/credentials/factors.js';
import { relyingPartyId } from '../../realms/credentials/passkeys.js';
import { PostButton } from '../controls.js';
import { advance, type Pending } from '../pending-login.js';
import type { RequestContext } from '../request-context.js';
import { translatorOf } from '../setting.js';
import { show } from '../show.js';
import { afterEnrolment } from './new-factor.js';
import { passkeyPage } from './new-passkey.js';
import { totpPage } from './new-totp.js';
import { Cancel, choiceOf, pageUrl, type StepPage } from './step-page.js';

function offeredTypes({ realm }: RequestContext): (keyof typeof MAX_FACTORS)[] {
  return relyingPartyId(realm) === undefined ? ['totp'] : ['passkey', 'totp'];
}

function chosenPage(context: RequestContext): StepPage | undefined {
  const type = offeredTypes(context).find((offered) => offered === choiceOf(context));
  return type && { totp: totpPage, passkey: passkeyPage }[type];
}

function Choices({ context, pending }: { context: RequestContext; pending: Pending }): VNode {
  const { say } = translatorOf(context);
  return (
    <>
      {offeredTypes(context).map((type) => (
        <a class="choice" href={pageUrl(context, pending, type)}>
          <strong>{say(`enrol.${type}`)}</strong> <span>{say(`enrol.${type}Text`)}</span>
        </a>
      ))}
    </>
  );
}

export const enrolPage: StepPage = {
  show: (context, pending, alert) =>
    (offeredTypes(context).length > 1 ? chosenPage(context) : totpPage)?.show(context, pending, alert) ??
    show(context, { title: 'enrol.title', intro: 'enrol.text' }, (translator) => (
      <>
        <Choices context={context} pending={pending} />
        <Cancel context={context} pending={pending} translator={translator} />
      </>
    )),

  submit: (context, pending) => (chosenPage(context) ?? totpPage).submit(context, pending),
};

/** After a recovery code that leaves the user with no other way in. */
export const replaceFactorPage: StepPage = {
  show: (context, pending, alert) =>
    chosenPage(context)?.show(context, pending, alert) ??
    show(context, { title: 'replace.title', intro: 'replace.text' }, ({ say }) => (
      <>
        <Choices context={context} pending={pending} />
        <p class="hint">{say('replace.removeOld')}</p>
        <PostButton action={pageUrl(context, pending, '')} look="quiet">
          {say('replace.notLost')}
        </PostButton>
      </>
    )),

  submit: (context, pending) =>
    chosenPage(context)?.submit(context, pending) ??
    advance(context, pending, (transaction, current) => afterEnrolment(context, transaction, current)),
};
