/** The steps that wait for a link: to confirm the user's address, or a new one. */

import type { FastifyReply } from 'fastify';
import { mailbox } from '../../config/mail.js';
import { formOf } from '../../http/form.js';
import type { User } from '../../realms/kinds/users.js';
import { mayChangeEmail } from '../../realms/mailing/email-links.js';
import { askForNewAddress } from '../../realms/mailing/mail-requests.js';
import { askToConfirm } from '../../realms/self-service/own-changes.js';
import type { Phrase } from '../../wording/en.js';
import { ADDRESS, Field, Links, PostButton } from '../controls.js';
import { switchUserUrl } from '../flow.js';
import type { RequestContext } from '../request-context.js';
import { askerOf } from '../request-pages.js';
import { setResumeCookie } from '../resume-cookie.js';
import { show } from '../show.js';
import { type ActionStep, actionStep, isLocalUser } from './action-step.js';
import type { Pending } from './step.js';
import { Cancel, choiceOf, mayCancel, pageUrl } from './step-page.js';

/** Whether the form comes from a page that waited for an address, which the user has confirmed since. */
export function isConfirmedMeanwhile({ request }: RequestContext, { email }: User): boolean {
  return email?.verified === true && formOf(request).get('awaited') === email.address;
}

/** The `use` of its address says how the user came: `sent`, `resent`, or `done` if they think that they have confirmed. */
function showWaiting(
  context: RequestContext,
  pending: Pending,
  title: Phrase,
  email: string,
  fault?: Phrase,
): FastifyReply {
  setResumeCookie(context, { flow: pending.flow, loginId: pending.id });
  const alert = fault ?? (choiceOf(context) === 'done' ? 'verify.notYet' : undefined);
  const notice = !alert && choiceOf(context) === 'resent' ? 'verify.resent' : undefined;
  return show(context, { title, intro: 'verify.text', alert, notice, values: { email } }, ({ say }) => (
    <>
      <p>{say('inbox.hint')}</p>
      {mayCancel(pending) ? (
        <PostButton action={pageUrl(context, pending)} fields={{ cancel: 'true', awaited: email }}>
          {say('common.continue')}
        </PostButton>
      ) : (
        <a class="button" href={pageUrl(context, pending, 'done')}>
          {say('verify.done')}
        </a>
      )}
      <PostButton action={pageUrl(context, pending, 'resent')} fields={{ email }} look="quiet">
        {say('verify.resend')}
      </PostButton>
      <Links
        to={[
          pending.step === newEmailStep && [pageUrl(context, pending, ''), say('email.other')],
          !mayCancel(pending) && [switchUserUrl(context, pending.flow), say('factor.otherUser')],
        ]}
      />
    </>
  ));
}

export const verifyEmailStep = actionStep({
  name: 'VERIFY_EMAIL',
  accountPath: 'confirm-email',
  isHarmless: true,
  appliesTo: (user) => user.email?.verified === false,

  isRequired(login) {
    // A login that began with a mailed link has proved the address. An address that must be replaced may reach nobody.
    if (login.progress.link || newEmailStep.mustTake(login)) return false;
    return login.realm.settings.accounts.verifyEmail || login.user.requiredActions.includes('VERIFY_EMAIL');
  },

  onReached: async (context, transaction, { flow, user }) =>
    askToConfirm(context.realm, transaction, user, await askerOf(context, flow)),

  show: (context, pending, alert) =>
    showWaiting(context, pending, 'verify.title', pending.user.email?.address ?? '', alert),

  async submit(context, pending) {
    const { realm, reply } = context;
    const asker = await askerOf(context, pending.flow);
    const isSent = await realm.store.transact((transaction) => askToConfirm(realm, transaction, pending.user, asker));
    return isSent ? reply.redirect(pageUrl(context, pending, 'resent'), 303) : 'common.throttled';
  },
});

async function isManagedElsewhere({ realm }: RequestContext, pending: Pending): Promise<boolean> {
  return mayCancel(pending) && !(await mayChangeEmail(realm, realm.store, pending.user));
}

export const newEmailStep: ActionStep<'UPDATE_EMAIL'> = actionStep({
  name: 'UPDATE_EMAIL',
  accountPath: 'email',
  appliesTo: isLocalUser,
  isOffered: (realm) => realm.settings.accounts.changeEmail,

  async show(context, pending, alert) {
    const { pendingEmail, username } = pending.user;
    if (await isManagedElsewhere(context, pending)) {
      return show(context, { title: 'email.title', intro: 'email.managed' }, (translator) => (
        <Cancel context={context} pending={pending} translator={translator} />
      ));
    }
    if (choiceOf(context) && pendingEmail) return showWaiting(context, pending, 'inbox.title', pendingEmail, alert);
    return show(context, { title: 'email.title', intro: 'email.text', alert }, (translator) => (
      <>
        <form method="post" action={pageUrl(context, pending, '')}>
          <Field
            {...ADDRESS}
            label={translator.say('email.new')}
            hint={translator.say('common.forAccount', { username })}
            value={formOf(context.request).get('email') ?? undefined}
            isInvalid={alert === 'field.emailInvalid'}
          />
          <button type="submit">{translator.say('email.submit')}</button>
        </form>
        <Cancel context={context} pending={pending} translator={translator} />
      </>
    ));
  },

  async submit(context, pending) {
    const { realm, request, reply } = context;
    const address = mailbox.safeParse(formOf(request).get('email')).data;
    if (address === undefined || (await isManagedElsewhere(context, pending))) return 'field.emailInvalid';
    const asker = await askerOf(context, pending.flow);
    const isTaken = await realm.store.transact((transaction) =>
      askForNewAddress(realm, transaction, pending.user.id, address, asker),
    );
    return isTaken ? reply.redirect(pageUrl(context, pending, choiceOf(context) || 'sent'), 303) : 'common.throttled';
  },
});
