/**
 * Turns a refresh token of the realm's old Keycloak into a grant of Ballast's. Keycloak is asked once for each token,
 * and a receipt stands for its answer from then on.
 */

import { setTimeout as pause } from 'node:timers/promises';
import { tokenMigrationEnd } from '../config/token-migration.js';
import { SECOND } from '../config/values.js';
import {
  type ClientProof,
  type OldSession,
  type OldToken,
  readOldToken,
  TOKEN_MIGRATION_HEADER,
} from '../connectors/old-keycloak.js';
import { derivedId, digest, sameSecret } from '../crypto/secret.js';
import { addToLog } from '../http/api-server.js';
import { formOf } from '../http/form.js';
import { CallFault } from '../outbound/call-fault.js';
import type { Client } from '../realms/clients/clients.js';
import { grantKind, receiptKind } from '../realms/kinds/sessions.js';
import type { Realm } from '../realms/realm.js';
import { closedTo, offlineSessionId, receiptsEnd, requireIfRecent } from '../realms/sessions/keycloak-logins.js';
import type { RefreshToken } from '../realms/sessions/refresh-token.js';
import { Failure } from '../telemetry/errors.js';
import { recordOutage, recordRefusal } from './login-events.js';
import { callerOf, type RequestContext } from './request-context.js';
import { accountOfOldLogin } from './token-migration-account.js';
import { admitOldLogin, type Ids, Unwelcome } from './token-migration-admission.js';

const CLIENT_FIELDS = ['client_id', 'client_secret', 'client_assertion', 'client_assertion_type'];
/** How long another node or site gets to record a single-use token that it has just redeemed. */
const RIVAL_WAIT = { rounds: 10, each: 100 };

/** The redemptions in flight, by their token's digest. The realm's queue for calls limits their number. */
const running = new Map<string, Promise<void>>();

/**
 * Returns Ballast's equivalent of `text`, if that is a valid refresh token of this client at the realm's old Keycloak.
 * Throws a 503 if Keycloak cannot be asked.
 */
export async function migrateRefreshToken(
  context: RequestContext,
  client: Client,
  text: string,
): Promise<RefreshToken | undefined> {
  const { realm } = context;
  const token = tokenMigrationEnd(realm.settings) > realm.store.now ? readOldToken(text) : undefined;
  if (token?.iss !== realm.issuer || token.azp !== client.id) return undefined;
  if (token.exp && token.exp * SECOND <= realm.store.now) return undefined;
  const ids = idsOf(realm, token);
  await askingKeycloak(context, client, async () => {
    if (!(await realm.store.get(receiptKind, receiptOf(ids)))) await redeemOnce(context, client, token, ids);
  });
  return redeemed(realm, token, ids);
}

/** Gives nothing if `work` finds the login unwelcome, and throws a 503 if Keycloak gives no verdict. It records both. */
export async function askingKeycloak<Result>(
  { realm, request }: RequestContext,
  client: Client,
  work: () => Promise<Result>,
): Promise<Result | undefined> {
  if (request.headers[TOKEN_MIGRATION_HEADER]) {
    throw unavailable(new Error('keycloak.url leads back to Ballast; give the old server a name of its own'));
  }
  try {
    return await work();
  } catch (error) {
    const via = { protocol: 'keycloak', clientId: client.id } as const;
    if (error instanceof CallFault) recordOutage(realm, via, 'keycloak_unavailable');
    if (!(error instanceof Unwelcome)) throw error instanceof CallFault ? unavailable(error) : error;
    await recordRefusal(realm, via, error.message);
    addToLog(request, { refusal: error.message });
    return undefined;
  }
}

function unavailable(cause: Error): Failure {
  return new Failure('unavailable', 'keycloak_unavailable', 'The token cannot be checked just now.', { cause });
}

/** A login keeps Keycloak's id, so apps' `sid`, ID token hints and revocations all name one session. */
export function sessionIdOf(realm: Realm, { typ, sid, azp }: OldSession): string {
  return typ === 'Offline' ? offlineSessionId(realm, sid, azp) : sid;
}

/** Each token gets its own grant, since each tab of an app has its own token. */
function idsOf(realm: Realm, token: OldToken): Ids {
  return { session: sessionIdOf(realm, token), grant: derivedId('keycloak grant', realm.name, token.jti) };
}

function receiptOf({ grant }: Ids): string {
  return `keycloak/${grant}`;
}

async function redeemed(realm: Realm, token: OldToken, ids: Ids): Promise<RefreshToken | undefined> {
  const { store } = realm;
  const receipt = (await store.get(receiptKind, receiptOf(ids)))?.receipt;
  if (!receipt || !sameSecret(receipt.request, digest(token.text))) return undefined;
  if (!(await store.get(grantKind, ids.grant))) await requireIfRecent(realm, receipt, grantKind, ids.grant);
  const named = { grantId: ids.grant, sessionId: ids.session, userId: token.sub ?? '', clientId: token.azp };
  return { ...named, generation: 0, endsAt: receiptsEnd(realm), isMigrated: true };
}

function redeemOnce(context: RequestContext, client: Client, token: OldToken, ids: Ids): Promise<void> {
  const key = digest(token.text);
  const redemption = running.get(key) ?? redeem(context, client, token, ids).finally(() => running.delete(key));
  running.set(key, redemption);
  return redemption;
}

/** It goes on if the caller hangs up, since Keycloak may have spent the token by then. */
async function redeem(context: RequestContext, client: Client, token: OldToken, ids: Ids): Promise<void> {
  const { realm, connectors } = context;
  realm.store.require('write');
  // A parallel request may have finished since this one looked.
  if (await realm.store.get(receiptKind, receiptOf(ids))) return;
  const closed = await closedTo(realm, realm.store, { client, userId: token.sub, sessionId: ids.session });
  if (closed) throw new Unwelcome(closed);

  const answer = await connectors.keycloakOf(realm)?.redeem(token, clientProofOf(context));
  if (answer?.outcome === 'used') await awaitRival(realm, ids);
  if (answer?.outcome !== 'accepted') throw new Unwelcome('refused_by_keycloak');
  const account = await accountOfOldLogin(context, answer.login.sub ?? '');
  const { ip, userAgent } = callerOf(context);

  await realm.store.transact(async (transaction) => {
    if (await transaction.get(receiptKind, receiptOf(ids))) return;
    const user = await account(transaction);
    if (!user) throw new Unwelcome('not_imported');
    const vouched = { client, user, session: token, login: answer.login, ids };
    await admitOldLogin(realm, transaction, vouched, { ip, userAgent });
    await transaction.patch(receiptKind, receiptOf(ids), {
      receipt: { request: digest(token.text), made: String(transaction.now) },
      expiresAt: receiptsEnd(realm),
    });
  });
}

async function awaitRival({ store }: Realm, ids: Ids): Promise<void> {
  for (let round = 0; round < RIVAL_WAIT.rounds && !(await store.get(receiptKind, receiptOf(ids))); round++) {
    await pause(RIVAL_WAIT.each);
  }
}

export function clientProofOf({ request }: RequestContext): ClientProof {
  const { authorization = '' } = request.headers;
  return {
    authorization: /^basic\b/i.test(authorization) ? authorization : undefined,
    fields: Object.fromEntries([...formOf(request)].filter(([name]) => CLIENT_FIELDS.includes(name))),
  };
}
