/**
 * The order of a login. It starts with a proof of who the user is: a password, checked by `checkPassword`, or a
 * passkey, a mailed link, a provider or a session. Every proof then goes through `admit`, again after each step that the user
 * takes. Nothing else opens a session, so no protocol has a side door.
 */

import { MAX_PASSWORD_LENGTH } from '../config/user.js';
import type { Connector } from '../connectors/connector.js';
import { about, actorOf, recordEvent } from '../realms/audit/events.js';
import { hasSecondFactor } from '../realms/credentials/assurance.js';
import { trustedDevice } from '../realms/credentials/trusted-devices.js';
import { type Method, type Progress, type Session, sessionKind } from '../realms/kinds/sessions.js';
import type { User } from '../realms/kinds/users.js';
import type { Realm } from '../realms/realm.js';
import {
  endSession,
  findLiveSession,
  MAX_USER_AGENT_LENGTH,
  recordUse,
  remember,
  type SignedIn,
  startSession,
} from '../realms/sessions/sessions.js';
import { isOnHold } from '../realms/users/checkpoints.js';
import { isFederatedOnly } from '../realms/users/federated-identities.js';
import { findUserByName } from '../realms/users/users.js';
import type { Transaction } from '../store/transaction.js';
import { Failure } from '../telemetry/errors.js';
import { delegatedVerifier } from './delegated-verifier.js';
import type { Demand } from './demand.js';
import { localVerifier } from './local-verifier.js';
import type { Origin } from './origin.js';
import type { Attempt, LoginRefusal, PasswordVerifier } from './password-verifier.js';
import type { RequestContext } from './request-context.js';
import type { Login, Step } from './steps/step.js';
import { dueSteps, hasImpossibleAction, isStale } from './steps/steps.js';

const MAX_TYPED_NAME_LENGTH = 1024;

export type Refused = { is: 'refused'; refusal: LoginRefusal; user?: User | undefined };

/** `stale`: the user must sign in anew. */
export type Obstacle = Refused | { is: 'stale' } | { is: 'due'; step: Step };

export type Admission = (Obstacle | { is: 'admitted'; signedIn: SignedIn }) & { user: User; progress: Progress };

/**
 * If the password cannot be checked, this throws, and nothing counts against the user.
 *
 * @param carryOn Takes the user on to `admit`, and adds the protocol's own writes, so that a login is one transaction.
 */
export async function checkPassword<Result>(
  { realm, connectors }: Pick<RequestContext, 'realm' | 'connectors'>,
  attempt: Attempt,
  carryOn: (transaction: Transaction, user: User) => Promise<Result>,
): Promise<Result | Refused> {
  requireSaneLengths(attempt);
  // A guess that could not be counted must not be checked.
  realm.store.require('write');
  const named = await findUserByName(realm, attempt.username, realm.settings.loginWithEmail);
  const source = named && attempt.ownCountOf?.(named) ? undefined : attempt.source;
  const guesser = realm.guessers.of(realm, source, 'passwords', realm.settings.lockout.perAddress);
  if (guesser.isOverLimit()) return refused('throttled');
  const verifier = await identify(realm, connectors.of(realm), named, attempt);

  const ticket = await verifier.admit(verifier.user && attempt.ownCountOf?.(verifier.user));
  if (ticket === 'locked') {
    // A quick answer would show that the account is locked, and so that two names belong to one account.
    await verifier.dummyHash();
    return refused('locked_out', verifier.user);
  }
  try {
    const proof = await verifier.verify();
    // Parallel guesses all pass the check above. So it is repeated, and a guess that ends over the limit is not told
    // whether it was right.
    const isBeyondLimit = guesser.isOverLimit();
    if (proof === 'wrong_password') {
      guesser.fail();
      await ticket.fail();
    }
    if (isBeyondLimit) return refused('throttled');
    if (typeof proof === 'string') return refused(proof, verifier.user);

    return await realm.store.transact(async (transaction) => {
      const user = await proof(transaction);
      if (typeof user === 'string') return refused(user, verifier.user);
      await ticket.succeed(transaction);
      return carryOn(transaction, user);
    });
  } finally {
    ticket.release();
  }
}

/** What stands between this login and a session, if anything. */
export function obstacleTo(login: Login): Obstacle | undefined {
  const { user, progress } = login;
  if (!user.enabled) return refused('disabled');
  if (isOnHold(user) && !progress.dispute) return refused('on_hold');
  if (user.secondFactors.length > 0) return refused('second_factor_required');
  if (hasImpossibleAction(login)) return refused('action_required');
  const due = dueSteps(login);
  if (isStale(login, due)) return { is: 'stale' };
  return due[0] && { is: 'due', step: due[0] };
}

export async function admit(
  realm: Realm,
  transaction: Transaction,
  login: { user: User; progress: Progress; demand?: Demand | undefined },
  origin: Origin,
): Promise<Admission> {
  const { user, demand = {} } = login;
  const progress = await withTrustedDevice(realm, transaction, user, login.progress, origin);
  const obstacle = obstacleTo({ realm, user, progress, demand });
  if (obstacle) return { ...obstacle, user, progress };
  const session = await openSession(realm, transaction, progress, origin);
  const assurance = { at: progress.earlier?.at ?? transaction.now, methods: progress.methods };
  if (!progress.isResumed) recordLogin(transaction, user, session, progress, origin);
  return { is: 'admitted', signedIn: { user, session, assurance }, user, progress };
}

/** A login just after its first proof. */
export function begin(realm: Realm, user: User, methods: Method[], more: Partial<Progress> = {}): Progress {
  const epochs = { realm: realm.epoch, user: user.epoch };
  return { userId: user.id, startedAt: realm.store.now, epochs, methods, todo: [], ...more };
}

export function refused(refusal: LoginRefusal, user?: User): Refused {
  return { is: 'refused', refusal, user };
}

function recordLogin(transaction: Transaction, user: User, session: Session, progress: Progress, origin: Origin): void {
  const [{ methods, provider }, { via, ip, userAgent }] = [progress, origin];
  const who = { actor: actorOf(user), ...about(user), sessionId: session.id };
  recordEvent(transaction, { type: 'login.succeeded', ...who, ...via, methods, provider, ip, userAgent });
}

function requireSaneLengths({ username, password }: Attempt): void {
  if (username.length > MAX_TYPED_NAME_LENGTH || password.length > MAX_PASSWORD_LENGTH) {
    throw new Failure('invalid', 'too_long', `A username or password has at most ${MAX_PASSWORD_LENGTH} characters.`);
  }
}

/** A local user's password never goes to the realm's server, and they can sign in while it is down. */
async function identify(
  realm: Realm,
  connector: Connector | undefined,
  named: User | undefined,
  attempt: Attempt,
): Promise<PasswordVerifier> {
  // An account that a provider made must not hide the directory's user who has the same address.
  if (connector && named && isFederatedOnly(named)) return delegatedVerifier(realm, connector, undefined, attempt);
  if (!connector || (named && !named.delegated)) return localVerifier(realm, named, attempt);
  return delegatedVerifier(realm, connector, named, attempt);
}

/** A trusted device replaces the second factor after a password or a provider, and never after a mailed link. */
async function withTrustedDevice(
  realm: Realm,
  transaction: Transaction,
  user: User,
  progress: Progress,
  { trustToken }: Origin,
): Promise<Progress> {
  const { methods } = progress;
  if (!(methods.includes('pwd') || methods.includes('outside')) || hasSecondFactor(methods)) return progress;
  const device = await trustedDevice(realm, transaction, user, trustToken);
  return device === undefined ? progress : { ...progress, methods: [...methods, 'device'], device };
}

/**
 * Signing in again keeps the browser's session, so that other apps stay signed in. Another user's ends. So does a
 * remembered one whose user has unticked the box: the gateway's lasting cookie would otherwise still open it.
 */
function isKept({ start }: Session, { userId, rememberMe }: Progress): boolean {
  return start.userId === userId && !(start.rememberMe && rememberMe === false);
}

async function openSession(
  realm: Realm,
  transaction: Transaction,
  progress: Progress,
  origin: Origin,
): Promise<Session> {
  const { userId, epochs, device, rememberMe } = progress;
  const earlier = origin.sessionId ? await findLiveSession(realm, transaction, origin.sessionId) : undefined;
  const kept = earlier && isKept(earlier.session, progress) ? earlier.session : undefined;
  if (earlier && !kept) await endSession(transaction, earlier.session.id);
  const { ip, userAgent, legacy, opens } = origin;
  const start = {
    userId,
    at: progress.earlier?.since ?? transaction.now,
    epochs,
    ip,
    userAgent: userAgent?.slice(0, MAX_USER_AGENT_LENGTH),
    legacy,
    provider: progress.provider,
    offlineFrom: opens?.offlineFrom,
    rememberMe: rememberMe || undefined,
  };
  const used = kept ? await recordUse(realm, transaction, kept) : startSession(realm, transaction, start, opens?.id);
  const session = rememberMe ? await remember(realm, transaction, used) : used;
  return device === undefined ? session : transaction.patch(sessionKind, session.id, { device });
}
