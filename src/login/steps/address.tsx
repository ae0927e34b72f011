/** The pages that wait for a link: to confirm the user's address, or a new one. */

import type { FastifyReply } from 'fastify';
import { mailbox } from '../../config/mail.js';
import { formOf } from '../../http/form.js';
import type { User } from '../../realms/kinds/users.js';
import { mayChangeEmail } from '../../realms/mailing/links.js';
import { askForNewAddress } from '../../realms/mailing/mail-requests.js';
import { askToConfirm } from '../../realms/users/self-service.js';
import type { Phrase } from '../../wording/en.js';
import { ADDRESS, Field, Links, PostButton } from '../controls.js';
import { rememberErrand } from '../errand.js';
import { switchUserUrl } from '../flow.js';
import type { Pending } from '../pending-login.js';
import { askerOf } from '../request-pages.js';
import { show } from '../show.js';
import type { Visit } from '../visit.js';
import { Cancel, choiceOf, mayCancel, pageUrl, type StepPage } from './step-page.js';

/** Whether the form comes from a page that waited for an address, which the user has confirmed since. */
export function isConfirmedMeanwhile({ request }: Visit, { email }: User): boolean {
  return email?.verified === true && formOf(request).get('awaited') === email.address;
}

/** The `use` of its address says how the user came: `sent`, `resent`, or `done` if they think that they have confirmed. */
function showWaiting(visit: Visit, pending: Pending, title: Phrase, email: string, fault?: Phrase): FastifyReply {
  rememberErrand(visit, { flow: pending.flow, loginId: pending.id });
  const alert = fault ?? (choiceOf(visit) === 'done' ? 'verify.notYet' : undefined);
  const news = !alert && choiceOf(visit) === 'resent' ? 'verify.resent' : undefined;
  return show(visit, { title, intro: 'verify.text', alert, news, values: { email } }, ({ say }) => (
    <>
      <p>{say('inbox.hint')}</p>
      {mayCancel(pending) ? (
        <PostButton action={pageUrl(visit, pending)} fields={{ cancel: 'true', awaited: email }}>
          {say('common.continue')}
        </PostButton>
      ) : (
        <a class="button" href={pageUrl(visit, pending, 'done')}>
          {say('verify.done')}
        </a>
      )}
      <PostButton action={pageUrl(visit, pending, 'resent')} fields={{ email }} look="quiet">
        {say('verify.resend')}
      </PostButton>
      <Links
        to={[
          pending.step === 'UPDATE_EMAIL' && [pageUrl(visit, pending, ''), say('email.other')],
          !mayCancel(pending) && [switchUserUrl(visit, pending.flow), say('factor.otherUser')],
        ]}
      />
    </>
  ));
}

export const verifyEmailPage: StepPage = {
  show: (visit, pending, alert) =>
    showWaiting(visit, pending, 'verify.title', pending.user.email?.address ?? '', alert),

  async submit(visit, pending) {
    const { realm, reply } = visit;
    const asker = askerOf(visit, pending.flow);
    const isSent = await realm.store.transact((transaction) => askToConfirm(realm, transaction, pending.user, asker));
    return isSent ? reply.redirect(pageUrl(visit, pending, 'resent'), 303) : 'common.throttled';
  },
};

async function isManagedElsewhere({ realm }: Visit, pending: Pending): Promise<boolean> {
  return mayCancel(pending) && !(await mayChangeEmail(realm, realm.store, pending.user));
}

export const newEmailPage: StepPage = {
  async show(visit, pending, alert) {
    const { pendingEmail, username } = pending.user;
    if (await isManagedElsewhere(visit, pending)) {
      return show(visit, { title: 'email.title', intro: 'email.managed' }, (voice) => (
        <Cancel visit={visit} pending={pending} voice={voice} />
      ));
    }
    if (choiceOf(visit) && pendingEmail) return showWaiting(visit, pending, 'inbox.title', pendingEmail, alert);
    return show(visit, { title: 'email.title', intro: 'email.text', alert }, (voice) => (
      <>
        <form method="post" action={pageUrl(visit, pending, '')}>
          <Field
            {...ADDRESS}
            label={voice.say('email.new')}
            hint={voice.say('common.forAccount', { username })}
            value={formOf(visit.request).get('email') ?? undefined}
            isInvalid={alert === 'field.emailInvalid'}
          />
          <button type="submit">{voice.say('email.submit')}</button>
        </form>
        <Cancel visit={visit} pending={pending} voice={voice} />
      </>
    ));
  },

  async submit(visit, pending) {
    const { realm, request, reply } = visit;
    const address = mailbox.safeParse(formOf(request).get('email')).data;
    if (address === undefined || (await isManagedElsewhere(visit, pending))) return 'field.emailInvalid';
    const asker = askerOf(visit, pending.flow);
    const isTaken = await realm.store.transact((transaction) =>
      askForNewAddress(realm, transaction, pending.user.id, address, asker),
    );
    return isTaken ? reply.redirect(pageUrl(visit, pending, choiceOf(visit) || 'sent'), 303) : 'common.throttled';
  },
};
