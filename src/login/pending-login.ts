/** A browser's login between its first proof and its session. It is stored, so that it can be finished only once. */

import type { FastifyReply } from 'fastify';
import { MINUTE } from '../config/values.js';
import { randomToken } from '../crypto/secret.js';
import { addToLog } from '../http/api-server.js';
import { isBehind } from '../link/access-token.js';
import { loginKind, type Progress } from '../realms/kinds/sessions.js';
import { type User, userKind } from '../realms/kinds/users.js';
import { readEmailLink, spendEmailLink } from '../realms/mailing/email-links.js';
import { confirmAddress } from '../realms/self-service/own-changes.js';
import { findLiveSession } from '../realms/sessions/sessions.js';
import { isOnHold } from '../realms/users/checkpoints.js';
import type { Records } from '../store/realm-store.js';
import type { Transaction } from '../store/transaction.js';
import { identifyBrowser, originOf, rememberSession, rememberTrust } from './cookies.js';
import { withDispute } from './dispute-proof.js';
import { concluded, type Flow, leave } from './flow.js';
import { hasFailedOften } from './known-browser.js';
import { recordRefusal, viaOf } from './login-events.js';
import { showLoginPage } from './login-page.js';
import { isWrongPassword } from './password-verifier.js';
import type { RequestContext } from './request-context.js';
import { languageOf, translatorOf } from './setting.js';
import { type Admission, admit, obstacleTo, type Refused } from './sign-in.js';
import type { Pending } from './steps/step.js';
import { redirectToStep } from './steps/step-page.js';
import { REFUSAL_PHRASE } from './wording.js';

const LOGIN_LIFE = 30 * MINUTE;

export type Settled = Admission & { id: string };

/**
 * A MAC of the browser's id, so that a change of master key ends the login. That is needed because the TOTP seed and
 * the recovery codes on its pages derive from that key.
 */
function holderOf(context: RequestContext): string {
  return context.realm.masterKey.mac('pending login', identifyBrowser(context));
}

/** The login, if it belongs to this browser, and its user, mailed link and session have not been revoked meanwhile. */
export async function findPending(
  context: RequestContext,
  records: Records,
  flow: Flow,
  id: string,
): Promise<Pending | undefined> {
  const { realm } = context;
  const login = await records.get(loginKind, id);
  if (login?.browser !== holderOf(context)) return undefined;
  const { progress } = login;
  const { epochs, link, earlier, beside, dispute } = progress;
  const user = await records.get(userKind, progress.userId);
  if (!user || isBehind(epochs.user, user.epoch) || isBehind(epochs.realm, realm.epoch)) return undefined;
  if (link && isBehind(link.epoch, user.linkEpoch)) return undefined;
  if (dispute && !isOnHold(user)) return undefined;
  const sessionId = earlier?.sessionId ?? beside;
  if (sessionId && !(await findLiveSession(realm, records, sessionId))) return undefined;
  const obstacle = obstacleTo({ realm, user, progress, demand: flow.demand ?? {} });
  return { id, flow, user, progress, step: obstacle?.is === 'due' ? obstacle.step : undefined };
}

/**
 * Confirms the address whose mailed link the user signed in for. A user who has a second factor must have shown it
 * first.
 */
async function withConfirmedAddress(
  context: RequestContext,
  transaction: Transaction,
  { flow, user, progress }: Omit<Pending, 'id' | 'step'>,
): Promise<User> {
  const { realm } = context;
  const link = flow.confirms === undefined ? undefined : readEmailLink(realm, flow.confirms);
  const isProven = user.factors.length + user.secondFactors.length === 0 || progress.methods.includes('mfa');
  if (link?.user?.id !== user.id || !isProven) return user;
  const spent = await spendEmailLink(realm, transaction, link);
  if (typeof spent === 'string') return user;
  return confirmAddress(realm, transaction, spent.user as User, link.address, languageOf(context));
}

/** Admits the user, or else keeps the login for its next step. A new login has no id yet. */
export async function settle(
  context: RequestContext,
  transaction: Transaction,
  current: Omit<Pending, 'id' | 'step'> & { id?: string },
): Promise<Settled> {
  const { realm } = context;
  const { id, flow } = current;
  const progress = await withDispute(realm, transaction, current);
  const user = await withConfirmedAddress(context, transaction, current);
  const origin = { ...originOf(context, user), via: viaOf(flow) };
  const admission = await admit(realm, transaction, { user, progress, demand: flow.demand }, origin);
  if (admission.is !== 'due') {
    if (id !== undefined && (await transaction.get(loginKind, id))) await transaction.delete(loginKind, id);
    return { ...admission, id: id ?? '' };
  }
  const held = origin.sessionId === undefined ? undefined : await findLiveSession(realm, transaction, origin.sessionId);
  const login = await transaction.patch(loginKind, id ?? randomToken(18), {
    browser: holderOf(context),
    progress: { ...admission.progress, beside: held?.user.id === user.id ? held.session.id : undefined },
    expiresAt: progress.startedAt + LOGIN_LIFE,
  });
  await admission.step.onReached?.(context, transaction, { flow, user });
  return { ...admission, id: login.id };
}

/** Sends the browser wherever its login has come to. */
export async function proceed(
  context: RequestContext,
  flow: Flow,
  settled: Settled | Refused,
  typed?: string,
): Promise<FastifyReply> {
  const { realm, request } = context;
  if (settled.is === 'refused') {
    addToLog(request, { reason: settled.refusal });
    await recordRefusal(realm, viaOf(flow), settled.refusal, settled.user);
    const fault = settled.refusal === 'throttled' ? { status: 429 } : { isInvalid: true };
    const mustWait = isWrongPassword(settled.refusal) && hasFailedOften(context);
    const alert = mustWait ? 'refusal.wait' : REFUSAL_PHRASE[settled.refusal];
    const values = { duration: translatorOf(context).duration(realm.settings.lockout.maxWait) };
    return showLoginPage(context, flow, { username: typed, alert, values, ...fault });
  }
  const { user, progress } = settled;
  addToLog(request, { userId: user.id });
  if (settled.is === 'stale')
    return showLoginPage(context, flow, { username: typed ?? user.username, intro: 'signIn.again' });
  if (settled.is === 'due') {
    addToLog(request, { step: settled.step.name });
    return redirectToStep(context, { flow, id: settled.id });
  }
  rememberSession(context, settled.signedIn);
  if (progress.trusts) rememberTrust(context, settled.signedIn.session);
  return leave(context, concluded(context, flow, progress.todo), settled.signedIn);
}

/** Completes the step that is due. A step's page gets this as its `Advance`, whose comment has the contract. */
export async function advance<Taken extends Progress | string>(
  context: RequestContext,
  { id, flow, step }: Pending,
  take: (transaction: Transaction, pending: Pending) => Promise<Taken>,
): Promise<FastifyReply | NoInfer<Extract<Taken, string>>> {
  const outcome = await context.realm.store.transact(async (transaction) => {
    const pending = await findPending(context, transaction, flow, id);
    if (!pending || pending.step !== step) return undefined;
    const progress = await take(transaction, pending);
    if (typeof progress === 'string') return progress as Extract<Taken, string>;
    const user = (await transaction.get(userKind, progress.userId)) as User;
    return settle(context, transaction, { id, flow, user, progress });
  });
  if (outcome === undefined) return redirectToStep(context, { flow, id });
  return typeof outcome === 'string' ? outcome : proceed(context, flow, outcome);
}
