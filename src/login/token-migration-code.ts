/** A login that was under way at the switch: Keycloak issued the code, and the app brings it to Ballast. */

import { tokenMigrationEnd } from '../config/token-migration.js';
import { DAY } from '../config/values.js';
import { isOldCode } from '../connectors/old-keycloak.js';
import { derivedId, digest, sameSecret } from '../crypto/secret.js';
import type { Client } from '../realms/clients/clients.js';
import { receiptKind } from '../realms/kinds/sessions.js';
import type { Realm } from '../realms/realm.js';
import type { Access, Denial } from '../realms/sessions/access.js';
import { needsPkce } from '../realms/sessions/codes.js';
import { endGrant } from '../realms/sessions/grants.js';
import { callerOf, type RequestContext } from './request-context.js';
import { askingKeycloak, clientProofOf, sessionIdOf } from './token-migration.js';
import { accountOfOldLogin } from './token-migration-account.js';
import { admitOldLogin, Unwelcome } from './token-migration-admission.js';

interface Presented {
  code: string;
  redirectUri: string;
  verifier: string | undefined;
}

/** Gives nothing unless the realm's old Keycloak accepts the code, or has done so before. It throws a 503 if it cannot tell. */
export async function migrateCode(
  context: RequestContext,
  client: Client,
  presented: Presented,
): Promise<Access | Denial | undefined> {
  const { realm, connectors } = context;
  if (!mayBeKeycloaks(realm, client, presented)) return undefined;
  const grant = derivedId('keycloak code', realm.name, presented.code);
  const receiptId = `keycloak code/${grant}`;
  const request = digest(JSON.stringify([client.id, presented.redirectUri, presented.verifier]));

  const spent = (await realm.store.get(receiptKind, receiptId))?.receipt;
  if (spent) {
    // Two parties hold this code, and the first may be the thief (RFC 6749, section 4.1.2).
    if (sameSecret(spent.request, request)) await realm.store.transact((transaction) => endGrant(transaction, grant));
    return { denied: 'The code was already used.' };
  }

  return askingKeycloak(context, client, async () => {
    realm.store.require('write');
    const recipient = { iss: realm.issuer, azp: client.id };
    const accepted = await connectors.keycloakOf(realm)?.redeemCode(recipient, presented, clientProofOf(context));
    if (!accepted) throw new Unwelcome('refused_by_keycloak');
    const account = await accountOfOldLogin(context, accepted.login.sub ?? '');
    const ids = { session: sessionIdOf(realm, accepted.session), grant };
    const { ip, userAgent } = callerOf(context);

    return realm.store.transact(async (transaction) => {
      const user = await account(transaction);
      if (!user) throw new Unwelcome('not_imported');
      const access = await admitOldLogin(realm, transaction, { client, user, ...accepted, ids }, { ip, userAgent });
      const receipt = { request, made: String(transaction.now) };
      await transaction.patch(receiptKind, receiptId, { receipt, expiresAt: transaction.now + DAY });
      return { ...access, nonce: accepted.login.nonce };
    });
  });
}

function mayBeKeycloaks(realm: Realm, client: Client, { code, verifier }: Presented): boolean {
  if (!isOldCode(code) || tokenMigrationEnd(realm.settings) <= realm.store.now) return false;
  if (verifier === undefined && needsPkce(client)) return false;
  // Only an imported client's code is sent to Keycloak. Otherwise a made-up code would make Ballast send another
  // client's secret there.
  return client.imported !== undefined;
}
