/** What a mailed link opens. Mail scanners open links too, so only the button on its page spends one. */

import type { FastifyReply } from 'fastify';
import { HOUR } from '../config/values.js';
import { addToLog } from '../http/api-server.js';
import { formOf, queryOf } from '../http/form.js';
import type { User } from '../realms/kinds/users.js';
import {
  checkLink,
  LINK_PATH,
  type LinkFault,
  offersRegistration,
  offersReset,
  readLink,
  type SentLink,
  spendLink,
} from '../realms/mailing/links.js';
import { addNewcomer, confirmAddress } from '../realms/users/self-service.js';
import type { Phrase } from '../wording/en.js';
import { Links, NameFields, PostButton } from './controls.js';
import { browserSession, identifyBrowser } from './cookies.js';
import { startDispute } from './dispute.js';
import { FRESH_LOGIN } from './due-steps.js';
import { findErrand, forgetErrand } from './errand.js';
import { accountUrl, appUrlOf, type Flow, flowUrl, newFlow, PATHS, undone, viaAccount } from './flow.js';
import { showLoginPage } from './login-page.js';
import { readNames } from './names.js';
import { advance, findPending, type Pending, proceed, settle, stepUrl } from './pending-login.js';
import { languageOf } from './setting.js';
import { show } from './show.js';
import { begin } from './sign-in.js';
import { actAs, requireOwnForm, type Visit } from './visit.js';

/** After this long, an app is unlikely to remember the request that it sent. */
const APP_WAITS_FOR = HOUR;

/** A link that holds, as far as can be told without spending it. */
interface Opened {
  key: string;
  link: SentLink;
  user: User | undefined;
}

function actionOf({ realm }: Visit, { key }: Opened): string {
  return `${realm.issuer}${LINK_PATH}?key=${key}`;
}

/** Says what is wrong with the link, and offers a new one. That goes to the same address, and only if one is due. */
function showDeadLink(visit: Visit, fault: LinkFault | 'broken', link?: SentLink): FastifyReply {
  const { realm, request } = visit;
  addToLog(request, { reason: `link_${fault}` });
  const isRegistration = link?.purpose === 'register' || link?.purpose === 'finish';
  const isOffered = (isRegistration ? offersRegistration : offersReset)(realm);
  const path = isRegistration ? PATHS.register : PATHS.forgot;
  const flow = link && flowAfter(visit, link);
  const action = flow ? flowUrl(realm, path, flow) : realm.issuer + path;
  const status = fault === 'broken' ? 400 : 410;
  return show(visit, { title: `link.${fault}Title`, intro: `link.${fault}Text`, status }, ({ say }) => {
    const signIn = <Links to={[[flow ? flowUrl(realm, PATHS.login, flow) : accountUrl(realm), say('signIn.title')]]} />;
    if (link?.purpose === 'dispute') return [<p>{say('mail.tellAdmin')}</p>, signIn];
    if (link?.purpose === 'confirm') {
      return (
        <a class="button" href={link.returnUrl ?? accountUrl(realm)}>
          {say(fault === 'used' ? 'common.continue' : 'link.renewSignedIn')}
        </a>
      );
    }
    if (!isOffered) return [<p>{say('link.askAdmin')}</p>, signIn];
    if (!link)
      return (
        <Links
          to={[
            [action, say('link.renew')],
            [accountUrl(realm), say('signIn.title')],
          ]}
        />
      );
    const fields = { [isRegistration ? 'email' : 'username']: link.address };
    return [
      <PostButton action={action} fields={fields}>
        {say('link.renew')}
      </PostButton>,
      signIn,
    ];
  });
}

function showStart(visit: Visit, opened: Opened, alert?: Phrase): FastifyReply {
  const { link, user } = opened;
  const action = actionOf(visit, opened);
  // The browser is named now, since it may never see the answer to its first click.
  identifyBrowser(visit);
  const values = { username: user?.username ?? '', email: link.address };
  if (link.purpose !== 'register') {
    const kind = link.purpose === 'finish' ? 'invite' : link.purpose;
    const button = kind === 'confirm' || kind === 'dispute' ? (`link.${kind}` as const) : 'common.continue';
    return show(visit, { title: `link.${kind}Title`, intro: `link.${kind}Text`, values }, ({ say }) => (
      <PostButton action={action}>{say(button)}</PostButton>
    ));
  }
  return show(visit, { title: 'register.finishTitle', intro: 'register.finishText', alert, values }, (voice) => (
    <form method="post" action={action}>
      <NameFields voice={voice} />
      <button type="submit">{voice.say('common.continue')}</button>
    </form>
  ));
}

/** The app's own request, if this browser has just left it for the link. In any other the app could not finish its login. */
function flowAfter(visit: Visit, { purpose, returnUrl }: SentLink): Flow {
  if (purpose === 'invite') return newFlow(visit, { returnTo: { url: returnUrl ?? accountUrl(visit.realm) } });
  const errand = findErrand(visit);
  const isRecent = errand && visit.realm.store.now - errand.leftAt < APP_WAITS_FOR;
  if (isRecent && appUrlOf(visit, errand.flow) === returnUrl) {
    const { returnTo, clientId, appName, appUrl, demand, startedAt } = undone(visit, errand.flow);
    return { ...newFlow(visit, { returnTo, clientId, appName, appUrl, demand }), startedAt };
  }
  return newFlow(visit, viaAccount(visit, returnUrl));
}

function loginIdOf({ realm }: Visit, link: SentLink): string {
  return realm.masterKey.mac('login by link', link.id);
}

/** After Back or a second click, the browser that used the link goes on with the login that it began. */
async function resumeOrRefuse(visit: Visit, fault: LinkFault, link: SentLink): Promise<FastifyReply> {
  const pending = await findPending(visit, visit.realm.store, flowAfter(visit, link), loginIdOf(visit, link));
  return pending ? visit.reply.redirect(stepUrl(visit.realm, pending), 303) : showDeadLink(visit, fault, link);
}

/**
 * The link is the first proof of a login, whose steps are any second factor and then a new password. A new account
 * is made only now, by whoever reads the address's mail, so a stranger who asked for the link first gains nothing.
 */
async function startLogin(visit: Visit, opened: Opened): Promise<FastifyReply> {
  const { realm, request } = visit;
  const { link } = opened;
  const names = readNames(formOf(request));
  if (!names) return showStart(visit, opened, 'field.nameInvalid');
  const flow = flowAfter(visit, link);
  const settled = await realm.store.transact(async (transaction) => {
    const spent = await spendLink(realm, transaction, link);
    if (typeof spent === 'string') return spent;
    const user =
      spent.user ??
      (await addNewcomer(
        realm,
        transaction,
        'registration',
        {
          username: link.address,
          email: link.address,
          ...names,
        },
        languageOf(visit),
      ));
    const progress = begin(realm, user, ['link'], { link: { epoch: user.linkEpoch }, todo: ['UPDATE_PASSWORD'] });
    return settle(visit, transaction, { id: loginIdOf(visit, link), flow, user, progress });
  });
  if (typeof settled === 'string') return resumeOrRefuse(visit, settled, link);
  return proceed(visit, flow, settled);
}

/** This browser's login that waits for the user to confirm an address. */
async function waitingLogin(visit: Visit, userId: string): Promise<Pending | undefined> {
  const errand = findErrand(visit);
  const pending = errand?.loginId && (await findPending(visit, visit.realm.store, errand.flow, errand.loginId));
  return pending && pending.user.id === userId ? pending : undefined;
}

/**
 * Confirming takes the account as well as the mail. Otherwise a stranger could name someone's address, and have its
 * owner confirm it for them with one careless click.
 */
async function confirm(visit: Visit, opened: Opened, user: User): Promise<FastifyReply> {
  const { id: userId, username } = user;
  const { realm, request, reply } = visit;
  const { key, link } = opened;
  const pending = await waitingLogin(visit, userId);
  if (!pending && (await browserSession(visit))?.user.id !== userId) {
    const flow = newFlow(visit, {
      ...viaAccount(visit, link.returnUrl),
      demand: FRESH_LOGIN,
      confirms: key,
    });
    return showLoginPage(visit, flow, { username });
  }
  if (request.method !== 'POST') return showStart(visit, opened);

  actAs(visit, user);
  const fault = await visit.realm.store.transact(async (transaction) => {
    const spent = await spendLink(realm, transaction, link);
    if (typeof spent === 'string') return spent;
    await confirmAddress(realm, transaction, spent.user as User, link.address, languageOf(visit));
    return undefined;
  });
  if (fault) return showDeadLink(visit, fault, link);
  forgetErrand(visit);
  const current = pending && (await findPending(visit, realm.store, pending.flow, pending.id));
  if (!current) {
    const saved = new URL(viaAccount(visit, link.returnUrl).returnTo.url);
    saved.searchParams.set('saved', '');
    return reply.redirect(saved.href, 303);
  }
  return advance(visit, current, async (_, { progress }) => ({
    ...progress,
    todo: progress.todo.filter((action) => action !== 'UPDATE_EMAIL' && action !== 'VERIFY_EMAIL'),
  }));
}

export async function openLink(visit: Visit): Promise<FastifyReply> {
  const { realm, request } = visit;
  const key = queryOf(request).get('key') ?? '';
  const link = readLink(realm, key);
  if (!link) return showDeadLink(visit, 'broken');
  const checked = await checkLink(realm, realm.store, link);
  if (typeof checked === 'string') return resumeOrRefuse(visit, checked, link);

  const opened = { key, link, user: checked.user };
  if (request.method === 'POST') requireOwnForm(visit);
  if (link.purpose === 'confirm') return confirm(visit, opened, checked.user as User);
  if (request.method !== 'POST') return showStart(visit, opened);
  if (link.purpose !== 'dispute') return startLogin(visit, opened);
  return (await startDispute(visit, link)) ?? showDeadLink(visit, 'outdated', link);
}
