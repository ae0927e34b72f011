/** The pages on which anyone may ask for a mailed link. Their answer is the same for every name. */

import type { FastifyReply } from 'fastify';
import { mailbox } from '../config/mail.js';
import { username } from '../config/user.js';
import { addToLog } from '../http/api-server.js';
import { formOf, queryOf } from '../http/form.js';
import { offersRegistration, offersReset } from '../realms/mailing/email-links.js';
import { type Asker, type MailRequest, requestMail } from '../realms/mailing/mail-requests.js';
import { isReserved } from '../realms/users/names.js';
import { Failure } from '../telemetry/errors.js';
import type { Phrase } from '../wording/en.js';
import { ADDRESS, AS_TYPED, Field, Links } from './controls.js';
import { appUrlOf, type Flow, findFlow, flowUrl, newFlow, PATHS } from './flow.js';
import { type RequestContext, requireOwnForm, sourceOf } from './request-context.js';
import { setResumeCookie } from './resume-cookie.js';
import { languageOf } from './setting.js';
import { type Showing, show } from './show.js';

type Asking = 'forgot' | 'register';

export async function askerOf(context: RequestContext, flow?: Flow): Promise<Asker> {
  const returnUrl = flow && (await appUrlOf(context, flow));
  return { source: sourceOf(context), language: languageOf(context), returnUrl };
}

function backToSignIn(context: RequestContext, flow: Flow | undefined): string {
  return flowUrl(context.realm, PATHS.login, flow ?? newFlow(context));
}

export function showRequestForm(
  context: RequestContext,
  asking: Asking,
  flow: Flow | undefined,
  fault?: Pick<Showing, 'alert' | 'status'>,
): FastifyReply {
  const { realm, request } = context;
  const action = flow ? flowUrl(realm, PATHS[asking], flow) : realm.issuer + PATHS[asking];
  // A lost passkey is replaced by the same link as a password.
  const subject = asking === 'forgot' && queryOf(request).has('passkey') ? 'lostPasskey' : asking;
  const showing = {
    title: `${subject}.title`,
    intro: `${subject}.text`,
    reopensAtForm: subject === 'register',
  } as const;
  return show(context, { ...showing, ...fault }, ({ say }) => {
    const field =
      asking === 'register'
        ? { ...ADDRESS, label: say('field.email') }
        : {
            ...AS_TYPED,
            name: 'username',
            autocomplete: 'username',
            autofocus: true,
            label: say('field.usernameOrEmail'),
          };
    return (
      <>
        <form method="post" action={action}>
          <Field {...field} value={formOf(request).get(field.name) ?? undefined} isInvalid={fault?.status === 400} />
          <button type="submit">{say(`${asking}.submit`)}</button>
        </form>
        <Links to={[[backToSignIn(context, flow), say('common.backToSignIn')]]} />
      </>
    );
  });
}

function readRequest({ request }: RequestContext, asking: Asking): MailRequest | Phrase {
  const form = formOf(request);
  if (asking === 'register') {
    const address = mailbox.safeParse(form.get('email')).data;
    return address === undefined || isReserved(address) ? 'field.emailInvalid' : { type: 'register', address };
  }
  const name = username.safeParse(form.get('username')).data;
  return name === undefined ? 'forgot.incomplete' : { type: 'reset', name };
}

export async function askForEmailLink(context: RequestContext, asking: Asking): Promise<FastifyReply> {
  const { realm, request } = context;
  if (!(asking === 'register' ? offersRegistration : offersReset)(realm)) {
    const what = asking === 'register' ? 'New accounts' : 'Passwords';
    throw new Failure('not-found', 'not_offered', `${what} are managed by your administrator.`);
  }
  const flow = findFlow(context);
  if (request.method !== 'POST') return showRequestForm(context, asking, flow);
  requireOwnForm(context);
  const asked = readRequest(context, asking);
  if (typeof asked === 'string') return showRequestForm(context, asking, flow, { alert: asked, status: 400 });

  const asker = await askerOf(context, flow);
  if (!(await realm.store.transact((transaction) => requestMail(realm, transaction, asked, asker)))) {
    addToLog(request, { reason: 'throttled' });
    return showRequestForm(context, asking, flow, { alert: 'common.throttled', status: 429 });
  }
  if (flow) setResumeCookie(context, { flow });
  const typed =
    formOf(request)
      .get(asking === 'register' ? 'email' : 'username')
      ?.trim() ?? '';
  return show(
    context,
    { title: 'inbox.title', intro: `${asking}.sent`, values: { name: typed, email: typed } },
    ({ say }) => (
      <>
        <p>{say('inbox.hint')}</p>
        <Links to={[[backToSignIn(context, flow), say('common.backToSignIn')]]} />
      </>
    ),
  );
}
