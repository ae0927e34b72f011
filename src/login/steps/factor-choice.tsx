/** The pages on which a user chooses which factor to set up. */
import type { VNode } from 'preact';
import type { MAX_FACTORS } from '../../realms/credentials/factors.js';
import { relyingPartyId } from '../../realms/credentials/passkeys.js';
import { PostButton } from '../controls.js';
import { advance, type Pending } from '../pending-login.js';
import { voiceOf } from '../setting.js';
import { show } from '../show.js';
import type { Visit } from '../visit.js';
import { afterEnrolment } from './new-factor.js';
import { passkeyPage } from './new-passkey.js';
import { totpPage } from './new-totp.js';
import { Cancel, choiceOf, pageUrl, type StepPage } from './step-page.js';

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
