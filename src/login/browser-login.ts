/** How a login starts in a browser: from its session, a password or a passkey. */

import type { FastifyReply } from 'fastify';
import { addToLog, explainError } from '../http/api-server.js';
import { formOf, queryOf } from '../http/form.js';
import { checkPasskey } from '../realms/credentials/passkeys.js';
import { findProvider } from '../realms/federation/providers.js';
import type { Method, Progress } from '../realms/kinds/sessions.js';
import { type User, userKind } from '../realms/kinds/users.js';
import type { SignedIn } from '../realms/sessions/sessions.js';
import type { Transaction } from '../store/transaction.js';
import { Failure } from '../telemetry/errors.js';
import type { Phrase } from '../wording/en.js';
import { providerForTyped } from './broker/choice.js';
import { goToProvider } from './broker/federated-login.js';
import { browserSession, identifyBrowser } from './cookies.js';
import { DELEGATE_UNAVAILABLE } from './delegated-verifier.js';
import { type Flow, isSwitchingUser, leave, newFlow, openFlow, type Purpose, todoOf } from './flow.js';
import { ownCountOf } from './known-browser.js';
import { recordOutage, recordRefusal, viaOf } from './login-events.js';
import { showLoginPage } from './login-page.js';
import { type Attempt, isWrongPassword } from './password-verifier.js';
import { proceed, type Settled, settle } from './pending-login.js';
import { readChoice } from './remember-me.js';
import { callerOf, isForeignForm, publicSourceOf, type RequestContext } from './request-context.js';
import { begin, checkPassword, obstacleTo, type Refused, refused } from './sign-in.js';

function progressOf({ realm }: RequestContext, purpose: Purpose, { user, session, assurance }: SignedIn): Progress {
  const earlier = { at: assurance.at, since: session.start.at, sessionId: session.id };
  const { rememberMe } = session.start;
  return begin(realm, user, assurance.methods, { earlier, isResumed: true, todo: todoOf(purpose, user), rememberMe });
}

/** Whether the browser's session serves the purpose as it is. Single sign-on skips no step either. */
export function isEnough(context: RequestContext, purpose: Purpose, signedIn: SignedIn): boolean {
  const progress = progressOf(context, purpose, signedIn);
  return !obstacleTo({ realm: context.realm, user: signedIn.user, progress, demand: purpose.demand ?? {} });
}

/** Asks for what the purpose needs: only the missing steps, if the browser has a session to build on. */
export async function askToSignIn(
  context: RequestContext,
  purpose: Purpose,
  { signedIn, username }: { signedIn?: SignedIn | undefined; username?: string | undefined },
): Promise<FastifyReply> {
  const flow = newFlow(context, purpose);
  const hinted = (await findProvider(context.realm, purpose.provider))?.alias;
  if (!signedIn) {
    return hinted
      ? goToProvider(context, flow, hinted, { loginHint: username })
      : showLoginPage(context, flow, { username });
  }
  const login = { flow, user: signedIn.user, progress: progressOf(context, purpose, signedIn) };
  const settled = await context.realm.store.transact((transaction) => settle(context, transaction, login));
  if (settled.is === 'stale' && hinted)
    return goToProvider(context, flow, hinted, { loginHint: username, isFresh: true });
  return proceed(context, flow, settled, username);
}

/** The form's address was opened again, from the history or a restored tab. */
export async function reopenLogin(context: RequestContext): Promise<FastifyReply> {
  const flow = openFlow(context);
  // Confirming an address, linking a provider and disputing a change each need a new login, even if the browser has a
  // session.
  const needsLogin = isSwitchingUser(context) || [flow.confirms, flow.links, flow.disputes].some(Boolean);
  if (needsLogin) return showLoginPage(context, newFlow(context, flow), {});
  return 'url' in flow.returnTo
    ? askToSignIn(context, flow, { signedIn: await browserSession(context) })
    : leave(context, flow);
}

/**
 * Protects against login CSRF, in which another site signs a browser in as someone else. `Sec-Fetch-Site: same-origin`
 * is enough without a matching cookie, because two tabs that open at the same instant each set one, and only the last
 * is kept.
 */
function isOwnForm(context: RequestContext, flow: Flow): boolean {
  if (isForeignForm(context)) return false;
  return flow.browser === identifyBrowser(context) || context.request.headers['sec-fetch-site'] === 'same-origin';
}

function start(
  context: RequestContext,
  transaction: Transaction,
  flow: Flow,
  user: User,
  methods: Method[],
): Promise<Settled> {
  return settle(context, transaction, {
    flow,
    user,
    progress: begin(context.realm, user, methods, { todo: todoOf(flow, user), rememberMe: flow.rememberMe }),
  });
}

function startWithPasskey(context: RequestContext, flow: Flow, answer: string): Promise<Settled | Refused> {
  const { realm, request } = context;
  return realm.store.transact(async (transaction) => {
    const proof = await checkPasskey(realm, transaction, flow.browser, answer);
    if ('rejected' in proof) addToLog(request, { detail: proof.rejected });
    const user = 'userId' in proof ? await transaction.get(userKind, proof.userId) : undefined;
    // Only a password check tells whether a directory still has its user.
    if (!user || user.delegated || 'rejected' in proof) return refused('wrong_passkey', user);
    return start(context, transaction, flow, user, [proof.method, 'mfa']);
  });
}

function attemptOf(context: RequestContext, username: string, password: string): Attempt {
  const source = publicSourceOf(context);
  return { username, password, source, ownCountOf: (user) => ownCountOf(context, user), ...callerOf(context) };
}

export async function submitLogin(context: RequestContext): Promise<FastifyReply> {
  const { request } = context;
  const form = formOf(request);
  const [username, password, passkey] = [form.get('username') ?? '', form.get('password') ?? '', form.get('passkey')];
  const flow = readChoice(context, openFlow(context), passkey === null ? form : queryOf(request));
  const askAgain = (alert: Phrase, status: number): Promise<FastifyReply> =>
    showLoginPage(context, newFlow(context, flow), { username, alert, status, isInvalid: status === 400 });

  if (!isOwnForm(context, flow)) {
    addToLog(request, { reason: 'foreign_form' });
    return askAgain('signIn.unbound', 403);
  }
  const home = passkey === null ? (await providerForTyped(context.realm, flow, username))?.alias : undefined;
  if (home && password === '') return goToProvider(context, flow, home, { loginHint: username });
  if (passkey === null && (username.trim() === '' || password === '')) return askAgain('signIn.incomplete', 400);

  const attempt = attemptOf(context, username, password);
  try {
    const settled =
      passkey === null
        ? await checkPassword(context, attempt, (transaction, user) => start(context, transaction, flow, user, ['pwd']))
        : await startWithPasskey(context, flow, passkey);
    // A user who has a local password can still use it. A wrong password leads to the provider, so the answer does not
    // show who has a local account.
    const isWrong = settled.is === 'refused' && isWrongPassword(settled.refusal);
    if (home && isWrong) {
      await recordRefusal(context.realm, viaOf(flow), settled.refusal, settled.user);
      return await goToProvider(context, flow, home, { loginHint: username });
    }
    return await proceed(context, newFlow(context, flow), settled, username);
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    const { status } = explainError(request, error);
    if (error.kind !== 'unavailable') return askAgain('refusal.wrongPassword', status);
    recordOutage(context.realm, viaOf(flow), error.code);
    return askAgain(error.code === DELEGATE_UNAVAILABLE ? 'signIn.serverDown' : 'signIn.unavailable', status);
  }
}
