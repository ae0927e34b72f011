/** How a login starts in a browser: from its session, a password or a passkey. */

import type { FastifyReply } from 'fastify';
import { addToLog, explainError } from '../http/api-server.js';
import { formOf } from '../http/form.js';
import { checkPasskey } from '../realms/credentials/passkeys.js';
import type { Method, Progress } from '../realms/kinds/sessions.js';
import { type User, userKind } from '../realms/kinds/users.js';
import { findProvider } from '../realms/providers.js';
import type { SignedIn } from '../realms/sessions/sessions.js';
import type { Transaction } from '../store/transaction.js';
import { Failure } from '../telemetry/errors.js';
import type { Phrase } from '../wording/en.js';
import { providerForTyped } from './broker/choice.js';
import { goToProvider } from './broker/outside-login.js';
import { type Attempt, isWrongPassword } from './claimant.js';
import { browserSession, identifyBrowser } from './cookies.js';
import { DELEGATE_UNAVAILABLE } from './delegated-claimant.js';
import { type Flow, isSwitchingUser, leave, newFlow, openFlow, type Purpose } from './flow.js';
import { ownCountOf } from './known-browser.js';
import { recordOutage, recordRefusal, viaOf } from './login-events.js';
import { showLoginPage } from './login-page.js';
import { proceed, type Settled, settle } from './pending-login.js';
import { begin, checkPassword, obstacleTo, type Refused, refused } from './sign-in.js';
import { callerOf, isForeignForm, publicSourceOf, type Visit } from './visit.js';

function todoOf({ action }: Purpose): string[] {
  return action ? [action] : [];
}

function progressOf({ realm }: Visit, purpose: Purpose, { user, session, assurance }: SignedIn): Progress {
  const earlier = { at: assurance.at, since: session.start.at, sessionId: session.id };
  return begin(realm, user, assurance.methods, { earlier, isResumed: true, todo: todoOf(purpose) });
}

/** Whether the browser's session serves the purpose as it is. Single sign-on skips no step either. */
export function isEnough(visit: Visit, purpose: Purpose, signedIn: SignedIn): boolean {
  return !obstacleTo(visit.realm, signedIn.user, progressOf(visit, purpose, signedIn), purpose.demand ?? {});
}

/** Asks for what the purpose needs: only the missing steps, if the browser has a session to build on. */
export async function askToSignIn(
  visit: Visit,
  purpose: Purpose,
  { signedIn, username }: { signedIn?: SignedIn | undefined; username?: string | undefined },
): Promise<FastifyReply> {
  const flow = newFlow(visit, purpose);
  const hinted = findProvider(visit.realm, purpose.provider)?.alias;
  if (!signedIn) {
    return hinted
      ? goToProvider(visit, flow, hinted, { loginHint: username })
      : showLoginPage(visit, flow, { username });
  }
  const login = { flow, user: signedIn.user, progress: progressOf(visit, purpose, signedIn) };
  const settled = await visit.realm.store.transact((transaction) => settle(visit, transaction, login));
  if (settled.is === 'stale' && hinted)
    return goToProvider(visit, flow, hinted, { loginHint: username, isFresh: true });
  return proceed(visit, flow, settled, username);
}

/** The form's address was opened again, from the history or a restored tab. */
export async function reopenLogin(visit: Visit): Promise<FastifyReply> {
  const flow = openFlow(visit);
  // These three concern whichever account the user signs in to, not the one that is open.
  const needsLogin = isSwitchingUser(visit) || [flow.confirms, flow.links, flow.disputes].some(Boolean);
  if (needsLogin) return showLoginPage(visit, newFlow(visit, flow), {});
  return 'url' in flow.returnTo
    ? askToSignIn(visit, flow, { signedIn: await browserSession(visit) })
    : leave(visit, flow);
}

/**
 * Another site must not sign a visitor in as someone else. A browser that vouches for the form needs no
 * matching cookie: two tabs that open at the same instant each set one, and only the last is kept.
 */
function isOwnForm(visit: Visit, flow: Flow): boolean {
  if (isForeignForm(visit)) return false;
  return flow.browser === identifyBrowser(visit) || visit.request.headers['sec-fetch-site'] === 'same-origin';
}

function start(visit: Visit, transaction: Transaction, flow: Flow, user: User, methods: Method[]): Promise<Settled> {
  return settle(visit, transaction, {
    flow,
    user,
    progress: begin(visit.realm, user, methods, { todo: todoOf(flow) }),
  });
}

function startWithPasskey(visit: Visit, flow: Flow, answer: string): Promise<Settled | Refused> {
  const { realm, request } = visit;
  return realm.store.transact(async (transaction) => {
    const proof = await checkPasskey(realm, transaction, flow.browser, answer);
    if ('rejected' in proof) addToLog(request, { detail: proof.rejected });
    const user = 'userId' in proof ? await transaction.get(userKind, proof.userId) : undefined;
    // Only a password check tells whether a directory still has its user.
    if (!user || user.delegated || 'rejected' in proof) return refused('wrong_passkey', user);
    return start(visit, transaction, flow, user, [proof.method, 'mfa']);
  });
}

export function attemptOf(visit: Visit, username: string, password: string): Attempt {
  const source = publicSourceOf(visit);
  return { username, password, source, ownCountOf: (user) => ownCountOf(visit, user), ...callerOf(visit) };
}

export async function submitLogin(visit: Visit): Promise<FastifyReply> {
  const { request } = visit;
  const flow = openFlow(visit);
  const form = formOf(request);
  const [username, password, passkey] = [form.get('username') ?? '', form.get('password') ?? '', form.get('passkey')];
  const askAgain = (alert: Phrase, status: number): FastifyReply =>
    showLoginPage(visit, newFlow(visit, flow), { username, alert, status, isInvalid: status === 400 });

  if (!isOwnForm(visit, flow)) {
    addToLog(request, { reason: 'foreign_form' });
    return askAgain('signIn.unbound', 403);
  }
  const home = passkey === null ? providerForTyped(visit.realm, flow, username)?.alias : undefined;
  if (home && password === '') return goToProvider(visit, flow, home, { loginHint: username });
  if (passkey === null && (username.trim() === '' || password === '')) return askAgain('signIn.incomplete', 400);

  const attempt = attemptOf(visit, username, password);
  try {
    const settled =
      passkey === null
        ? await checkPassword(visit, attempt, (transaction, user) => start(visit, transaction, flow, user, ['pwd']))
        : await startWithPasskey(visit, flow, passkey);
    // A local user's own password works. Any other leads to the provider, so the answer shows nobody's account.
    const isWrong = settled.is === 'refused' && isWrongPassword(settled.refusal);
    if (home && isWrong) {
      await recordRefusal(visit.realm, viaOf(flow), settled.refusal, settled.user);
      return await goToProvider(visit, flow, home, { loginHint: username });
    }
    return await proceed(visit, newFlow(visit, flow), settled, username);
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    const { status } = explainError(request, error);
    if (error.kind !== 'unavailable') return askAgain('refusal.wrongPassword', status);
    recordOutage(visit.realm, viaOf(flow), error.code);
    return askAgain(error.code === DELEGATE_UNAVAILABLE ? 'signIn.serverDown' : 'signIn.unavailable', status);
  }
}
