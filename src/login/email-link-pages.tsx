/** What a mailed link opens. Mail scanners open links too, so only the button on its page spends one. */

import type { FastifyReply } from 'fastify';
import { HOUR } from '../config/values.js';
import { addToLog } from '../http/api-server.js';
import { formOf, queryOf } from '../http/form.js';
import type { User } from '../realms/kinds/users.js';
import {
  checkEmailLink,
  EMAIL_LINK_PATH,
  type EmailLinkFault,
  offersRegistration,
  offersReset,
  readEmailLink,
  type SentEmailLink,
  spendEmailLink,
} from '../realms/mailing/email-links.js';
import { confirmAddress } from '../realms/self-service/own-changes.js';
import type { Action } from '../realms/users/actions.js';
import { hasCredential } from '../realms/users/checkpoints.js';
import { addNewcomer } from '../realms/users/newcomers.js';
import type { Phrase } from '../wording/en.js';
import { Links, NameFields, PostButton } from './controls.js';
import { browserSession, identifyBrowser } from './cookies.js';
import { FRESH_LOGIN } from './demand.js';
import { startDispute } from './dispute.js';
import { accountUrl, appUrlOf, type Flow, flowUrl, newFlow, PATHS, undone, viaAccount } from './flow.js';
import { showLoginPage } from './login-page.js';
import { readNames } from './names.js';
import { advance, findPending, proceed, settle } from './pending-login.js';
import { actAs, type RequestContext, requireOwnForm } from './request-context.js';
import { deleteResumeCookie, readResumeCookie } from './resume-cookie.js';
import { languageOf } from './setting.js';
import { show } from './show.js';
import { begin } from './sign-in.js';
import type { Pending } from './steps/step.js';
import { redirectToStep } from './steps/step-page.js';

/** After this long, an app is unlikely to remember the request that it sent. */
const APP_WAITS_FOR = HOUR;

/** A link that is valid, as far as can be told without spending it. */
interface Opened {
  key: string;
  link: SentEmailLink;
  user: User | undefined;
}

function actionOf({ realm }: RequestContext, { key }: Opened): string {
  return `${realm.issuer}${EMAIL_LINK_PATH}?key=${key}`;
}

/**
 * Says what is wrong with the link, and offers to mail a new one. A new link goes only to the same address, and only if
 * it is still needed.
 */
async function showDeadEmailLink(
  context: RequestContext,
  fault: EmailLinkFault | 'broken',
  emailLink?: SentEmailLink,
): Promise<FastifyReply> {
  const { realm, request } = context;
  addToLog(request, { reason: `link_${fault}` });
  const isRegistration = emailLink?.purpose === 'register' || emailLink?.purpose === 'finish';
  const isOffered = (isRegistration ? offersRegistration : offersReset)(realm);
  const path = isRegistration ? PATHS.register : PATHS.forgot;
  const flow = emailLink && (await flowAfter(context, emailLink));
  const action = flow ? flowUrl(realm, path, flow) : realm.issuer + path;
  const status = fault === 'broken' ? 400 : 410;
  return show(context, { title: `link.${fault}Title`, intro: `link.${fault}Text`, status }, ({ say }) => {
    const signIn = <Links to={[[flow ? flowUrl(realm, PATHS.login, flow) : accountUrl(realm), say('signIn.title')]]} />;
    if (emailLink?.purpose === 'dispute') return [<p>{say('mail.tellAdmin')}</p>, signIn];
    if (emailLink?.actions?.length && emailLink.purpose === 'confirm' && fault !== 'used')
      return [<p>{say('link.askAdmin')}</p>, signIn];
    if (emailLink?.purpose === 'confirm') {
      return (
        <a class="button" href={emailLink.returnUrl ?? accountUrl(realm)}>
          {say(fault === 'used' ? 'common.continue' : 'link.renewSignedIn')}
        </a>
      );
    }
    if (!isOffered) return [<p>{say('link.askAdmin')}</p>, signIn];
    if (!emailLink)
      return (
        <Links
          to={[
            [action, say('link.renew')],
            [accountUrl(realm), say('signIn.title')],
          ]}
        />
      );
    const fields = { [isRegistration ? 'email' : 'username']: emailLink.address };
    return [
      <PostButton action={action} fields={fields}>
        {say('link.renew')}
      </PostButton>,
      signIn,
    ];
  });
}

function showStart(context: RequestContext, opened: Opened, alert?: Phrase): FastifyReply {
  const { link: emailLink, user } = opened;
  const action = actionOf(context, opened);
  // Set the browser's id now. After a double click, the browser would never see a cookie that is set in answer to the
  // first click.
  identifyBrowser(context);
  const values = { username: user?.username ?? '', email: emailLink.address };
  if (emailLink.purpose !== 'register') {
    const kind = emailLink.purpose === 'finish' ? 'invite' : emailLink.purpose;
    const button = kind === 'confirm' || kind === 'dispute' ? (`link.${kind}` as const) : 'common.continue';
    return show(context, { title: `link.${kind}Title`, intro: `link.${kind}Text`, values }, ({ say }) => (
      <PostButton action={action}>{say(button)}</PostButton>
    ));
  }
  return show(context, { title: 'register.finishTitle', intro: 'register.finishText', alert, values }, (translator) => (
    <form method="post" action={action}>
      <NameFields translator={translator} />
      <button type="submit">{translator.say('common.continue')}</button>
    </form>
  ));
}

/**
 * Resumes the app's request only if this browser has just left that request to fetch the link. In another browser the
 * app could not finish its login.
 */
async function flowAfter(context: RequestContext, { purpose, returnUrl }: SentEmailLink): Promise<Flow> {
  if (purpose === 'invite' || purpose === 'actions')
    return newFlow(context, { returnTo: { url: returnUrl ?? accountUrl(context.realm) } });
  const resumePoint = readResumeCookie(context);
  const isRecent = resumePoint && context.realm.store.now - resumePoint.leftAt < APP_WAITS_FOR;
  if (isRecent && (await appUrlOf(context, resumePoint.flow)) === returnUrl) {
    const { returnTo, clientId, appName, appUrl, demand, startedAt } = undone(context, resumePoint.flow);
    return { ...newFlow(context, { returnTo, clientId, appName, appUrl, demand }), startedAt };
  }
  return newFlow(context, viaAccount(context, returnUrl));
}

function loginIdOf({ realm }: RequestContext, emailLink: SentEmailLink): string {
  return realm.masterKey.mac('login by link', emailLink.id);
}

/** After Back or a second click, the browser that used the link goes on with the login that it began. */
async function resumeOrRefuse(
  context: RequestContext,
  fault: EmailLinkFault,
  emailLink: SentEmailLink,
): Promise<FastifyReply> {
  const pending = await findPending(
    context,
    context.realm.store,
    await flowAfter(context, emailLink),
    loginIdOf(context, emailLink),
  );
  return pending ? redirectToStep(context, pending) : showDeadEmailLink(context, fault, emailLink);
}

/** The step that keeps a link from signing the user in by itself. */
function credentialToChoose({ actions }: SentEmailLink, user: User): Action {
  const due = actions ? [...actions, ...user.requiredActions] : [];
  const isPasskeyOnly = due.includes('webauthn-register-passwordless') && !due.includes('UPDATE_PASSWORD');
  return isPasskeyOnly && !hasCredential(user) ? 'webauthn-register-passwordless' : 'UPDATE_PASSWORD';
}

/**
 * The link is the first proof of a login, whose steps are any second factor and then a new password. A new account
 * is made only now, by whoever reads the address's mail, so a stranger who asked for the link first gains nothing.
 */
async function startLogin(context: RequestContext, opened: Opened): Promise<FastifyReply> {
  const { realm, request } = context;
  const { link: emailLink } = opened;
  const names = readNames(formOf(request));
  if (!names) return showStart(context, opened, 'field.nameInvalid');
  const flow = await flowAfter(context, emailLink);
  const settled = await realm.store.transact(async (transaction) => {
    const spent = await spendEmailLink(realm, transaction, emailLink);
    if (typeof spent === 'string') return spent;
    let user =
      spent.user ??
      (await addNewcomer(
        realm,
        transaction,
        'registration',
        {
          username: emailLink.address,
          email: emailLink.address,
          ...names,
        },
        languageOf(context),
      ));
    const credential = credentialToChoose(emailLink, user);
    // A new password confirms the address as it is saved. A user who is to add only a passkey has no earlier way in.
    if (credential !== 'UPDATE_PASSWORD')
      user = await confirmAddress(realm, transaction, user, emailLink.address, languageOf(context));
    const progress = begin(realm, user, ['link'], { link: { epoch: user.linkEpoch }, todo: [credential] });
    return settle(context, transaction, { id: loginIdOf(context, emailLink), flow, user, progress });
  });
  if (typeof settled === 'string') return resumeOrRefuse(context, settled, emailLink);
  return proceed(context, flow, settled);
}

function showConfirmed(context: RequestContext, { address: email, returnUrl }: SentEmailLink): FastifyReply {
  return show(
    context,
    { title: 'link.confirmedTitle', intro: 'link.confirmedText', values: { email } },
    ({ say }) =>
      returnUrl && (
        <a class="button" href={returnUrl}>
          {say('common.toApp')}
        </a>
      ),
  );
}

/** This browser's login that waits for the user to confirm an address. */
async function waitingLogin(context: RequestContext, userId: string): Promise<Pending | undefined> {
  const resumePoint = readResumeCookie(context);
  const pending =
    resumePoint?.loginId && (await findPending(context, context.realm.store, resumePoint.flow, resumePoint.loginId));
  return pending && pending.user.id === userId ? pending : undefined;
}

/**
 * To confirm an address, the user must be signed in to the account as well as have the link. Otherwise a stranger could
 * enter someone's address, and its owner might confirm it for them with one careless click. An admin's link needs no
 * login for an account that nobody can sign in to yet.
 */
async function confirm(context: RequestContext, opened: Opened, user: User): Promise<FastifyReply> {
  const { id: userId, username } = user;
  const { realm, request, reply } = context;
  const { key, link: emailLink } = opened;
  const pending = await waitingLogin(context, userId);
  const isUnreachable = emailLink.actions !== undefined && !hasCredential(user);
  // Only a login has the steps that the link's actions need.
  const isSignedIn = !emailLink.actions?.length && (await browserSession(context))?.user.id === userId;
  if (!pending && !isSignedIn && !isUnreachable) {
    const flow = newFlow(context, {
      ...viaAccount(context, emailLink.returnUrl),
      demand: FRESH_LOGIN,
      confirms: key,
    });
    return showLoginPage(context, flow, { username });
  }
  if (request.method !== 'POST') return showStart(context, opened);

  actAs(context, user);
  const fault = await context.realm.store.transact(async (transaction) => {
    const spent = await spendEmailLink(realm, transaction, emailLink);
    if (typeof spent === 'string') return spent;
    await confirmAddress(realm, transaction, spent.user as User, emailLink.address, languageOf(context));
    return undefined;
  });
  if (fault) return showDeadEmailLink(context, fault, emailLink);
  if (isUnreachable) return showConfirmed(context, emailLink);
  deleteResumeCookie(context);
  const current = pending && (await findPending(context, realm.store, pending.flow, pending.id));
  if (!current) {
    const saved = new URL(viaAccount(context, emailLink.returnUrl).returnTo.url);
    saved.searchParams.set('saved', '');
    return reply.redirect(saved.href, 303);
  }
  return advance(context, current, async (_, { progress }) => ({
    ...progress,
    todo: progress.todo.filter((action) => action !== 'UPDATE_EMAIL' && action !== 'VERIFY_EMAIL'),
  }));
}

export async function openEmailLink(context: RequestContext): Promise<FastifyReply> {
  const { realm, request } = context;
  const key = queryOf(request).get('key') ?? '';
  const emailLink = readEmailLink(realm, key);
  if (!emailLink) return showDeadEmailLink(context, 'broken');
  const checked = await checkEmailLink(realm, realm.store, emailLink);
  if (typeof checked === 'string') return resumeOrRefuse(context, checked, emailLink);

  const opened = { key, link: emailLink, user: checked.user };
  if (request.method === 'POST') requireOwnForm(context);
  if (emailLink.purpose === 'confirm') return confirm(context, opened, checked.user as User);
  if (request.method !== 'POST') return showStart(context, opened);
  if (emailLink.purpose !== 'dispute') return startLogin(context, opened);
  return (await startDispute(context, emailLink)) ?? showDeadEmailLink(context, 'outdated', emailLink);
}
