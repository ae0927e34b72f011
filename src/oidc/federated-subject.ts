/** An outside issuer's token as the subject of an exchange. It is a login with no pages, for a user who is linked already. */

import { decodeJwt, type JWTPayload } from 'jose';
import { DAY, SECOND } from '../config/values.js';
import { brokeredIdentityOf } from '../connectors/providers/brokered-identity.js';
import type { Answer } from '../connectors/providers/provider.js';
import { digest, orderedId } from '../crypto/secret.js';
import { addToLog } from '../http/api-server.js';
import { isBehind } from '../link/access-token.js';
import { directoryRefusal } from '../login/broker/directory.js';
import { recordingOutage, recordRefusal, undoLogin } from '../login/login-events.js';
import type { RequestContext } from '../login/request-context.js';
import { admit, begin } from '../login/sign-in.js';
import { CallFault } from '../outbound/call-fault.js';
import type { Client } from '../realms/clients/clients.js';
import { isIdentityOfAnother } from '../realms/federation/federated-accounts.js';
import { confirmFederatedIdentityIfDue } from '../realms/federation/federated-vouching.js';
import { findProvider, type NamedProvider } from '../realms/federation/providers.js';
import type { Via } from '../realms/kinds/audit.js';
import { receiptKind, sessionKind } from '../realms/kinds/sessions.js';
import type { User } from '../realms/kinds/users.js';
import type { Realm } from '../realms/realm.js';
import type { Access, Denial } from '../realms/sessions/access.js';
import { openGrant } from '../realms/sessions/grants.js';
import { findLiveSession, latestEnd } from '../realms/sessions/sessions.js';
import { type Subject, unacceptable, type Wish } from '../realms/tokens/exchanged-tokens.js';
import { issueTokens } from '../realms/tokens/tokens.js';
import { findFederatedUser } from '../realms/users/federated-identities.js';
import type { RecordOf } from '../store/records/kind.js';
import type { Transaction } from '../store/transaction.js';
import { Failure } from '../telemetry/errors.js';

type Receipt = RecordOf<typeof receiptKind>['receipt'];

const DIRECTORY_REFUSALS = {
  disabled: "The user has left the realm's directory, or is disabled there.",
  password_needed: 'The user must first sign in with their password.',
};

/** Several of a client's entries may name one issuer, each with an audience of its own. */
async function verify(
  { realm, connectors }: RequestContext,
  { exchange }: Client,
  token: string,
  { iss, aud }: JWTPayload,
): Promise<(Answer & { provider: NamedProvider }) | undefined> {
  const addressed = exchange?.issuers.filter(({ audience }) => [aud].flat().includes(audience)) ?? [];
  const providers = await realm.identityProviders.getEach(addressed.map(({ provider }) => provider));
  const trusted = addressed.find(({ provider }) => {
    const settings = providers.get(provider);
    return settings?.type === 'oidc' && settings.issuer === iss;
  });
  const provider = await findProvider(realm, trusted?.provider);
  if (!trusted || !provider) return undefined;
  try {
    const answer = await (await connectors.providerOf(realm, provider.alias))?.verifyToken?.(token, trusted.audience);
    return answer && { ...answer, provider };
  } catch (cause) {
    if (!(cause instanceof CallFault)) throw cause;
    throw new Failure('unavailable', 'issuer_unavailable', "The issuer's keys cannot be fetched.", { cause });
  }
}

function viaExchange(client: Client): Via {
  return { protocol: 'token_exchange', clientId: client.id };
}

/** Identifies a token without its signature, since anyone can derive a second valid ECDSA signature from the first. */
function tokenName(token: string): string {
  return digest(token.slice(0, token.lastIndexOf('.')));
}

/** Whether somebody ended the receipt's session, as opposed to its idling out. */
async function wasEnded(realm: Realm, transaction: Transaction, user: User, receipt: Receipt): Promise<boolean> {
  const { made, epochs } = receipt;
  if (epochs && (isBehind(epochs.user, user.epoch) || isBehind(epochs.realm, realm.epoch))) return true;
  return (await transaction.knows(sessionKind, made)) && !(await transaction.get(sessionKind, made));
}

/**
 * A service may exchange a token for each request that it gets, so its exchanges for one user share a session. Each
 * outside token is tied to the session that it first used. Otherwise, after that session was revoked, the same token
 * could open a new one.
 */
async function signIn(
  { realm, request }: RequestContext,
  transaction: Transaction,
  user: User,
  { client, scopes }: Wish,
  outside: { token: string; expiresAt: number },
): Promise<Access | Denial> {
  const receiptId = `exchange/${digest(JSON.stringify([client.id, user.id]))}`;
  const tokenId = `${receiptId}/${tokenName(outside.token)}`;
  const bound = (await transaction.get(receiptKind, tokenId))?.receipt;
  if (bound && (await wasEnded(realm, transaction, user, bound))) {
    return unacceptable("The subject_token's session has ended.");
  }
  const isLive = async (id?: string): Promise<boolean> => !!id && !!(await findLiveSession(realm, transaction, id));
  const sessionId = (await isLive(bound?.made))
    ? bound?.made
    : (await transaction.get(receiptKind, receiptId))?.receipt.made;
  const origin = { ip: request.ip, userAgent: request.headers['user-agent'], sessionId, via: viaExchange(client) };
  const isResumed = await isLive(sessionId);
  const admission = await admit(
    realm,
    transaction,
    { user, progress: begin(realm, user, ['outside'], { isResumed }) },
    origin,
  );
  if (admission.is !== 'admitted') return unacceptable('The user is disabled, or must first sign in with a browser.');
  const { session } = admission.signedIn;
  // With no refresh token, the grant need not outlast its access token.
  const grant = { id: orderedId(transaction.now), client: { ...client, grants: [] }, scopes };
  const access = await openGrant(realm, transaction, admission.signedIn, grant);
  const isNewSession = session.id !== sessionId;
  if ('denied' in access) {
    if (isNewSession) await undoLogin(transaction, session.id);
    return unacceptable(access.denied);
  }
  const receipt = { request: '', made: session.id, epochs: session.start.epochs };
  if (isNewSession) await transaction.patch(receiptKind, receiptId, { receipt, expiresAt: transaction.now + DAY });
  if (bound?.made !== session.id) {
    const expiresAt = Math.min(outside.expiresAt, latestEnd(realm, session.start));
    await transaction.patch(receiptKind, tokenId, { receipt, expiresAt });
  }
  return access;
}

/**
 * Returns the token that the client would get from a login. Its expiry and login time are no later than the outside
 * token's.
 */
export async function federatedSubject(
  context: RequestContext,
  wish: Wish,
  token: string,
  claimed: JWTPayload,
): Promise<Subject | Denial> {
  const { realm, request } = context;
  const via = viaExchange(wish.client);
  const answer = await recordingOutage(realm, via, verify(context, wish.client, token, claimed));
  if (!answer) return unacceptable("The client's exchange.issuers do not list the subject_token's iss and aud.");
  addToLog(request, { provider: answer.provider.alias });
  const refuse = async (reason: string, denial: Denial, user?: User): Promise<Denial> => {
    await recordRefusal(realm, { ...via, provider: answer.provider.alias }, reason, user);
    return denial;
  };
  if (answer.outcome !== 'accepted')
    return refuse('provider_invalid', unacceptable(`The subject_token is refused: ${answer.reason}.`));
  // From here on, the claims are known to be the issuer's.
  if (claimed.events !== undefined)
    return unacceptable('The subject_token is an event token, such as a logout token, and cannot be exchanged.');
  const [alias, { subject }] = [answer.provider.alias, answer.asserted];
  const refusal =
    realm.delegate && (await directoryRefusal(context, await findFederatedUser(realm.store, alias, subject)));
  if (refusal) return refuse(refusal, unacceptable(DIRECTORY_REFUSALS[refusal]));
  const brokered = await brokeredIdentityOf(realm, answer.provider, answer.asserted);

  const outsideExp = Math.floor(claimed.exp ?? 0);
  const { user, access } = await realm.store.transact(async (transaction) => {
    const linked = await findFederatedUser(transaction, alias, subject);
    const isTheirs = linked && !(await isIdentityOfAnother(transaction, linked, brokered));
    const user = isTheirs ? await confirmFederatedIdentityIfDue(realm, transaction, linked, brokered) : undefined;
    if (!user) return { user, access: unacceptable("No account is linked to the subject_token's user.") };
    return { user, access: await signIn(context, transaction, user, wish, { token, expiresAt: outsideExp * SECOND }) };
  });
  if ('denied' in access) return refuse(user ? 'not_allowed' : 'unknown_user', access, user);
  const { auth_time: _, ...own } = decodeJwt<Subject['claims']>((await issueTokens(realm, access)).access_token);
  const exp = Math.min(own.exp, outsideExp);
  const signedInAt = typeof claimed.auth_time === 'number' && { auth_time: Math.min(claimed.auth_time, own.iat) };
  return { claims: { ...own, ...signedInAt, exp }, access };
}
