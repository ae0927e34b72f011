import { DAY, MINUTE } from '../../config/values.js';
import { Sealer } from '../../crypto/sealer.js';
import { digest, orderedId } from '../../crypto/secret.js';
import type { Epoch } from '../../link/access-token.js';
import type { Transaction } from '../../store/transaction.js';
import { recordSingleSignOn } from '../audit/events.js';
import type { Client } from '../clients/clients.js';
import { type Approval, grantKind, receiptKind, sessionKind } from '../kinds/sessions.js';
import { userKind } from '../kinds/users.js';
import { mayBeSpentHere } from '../limits/receipts.js';
import type { Realm } from '../realm.js';
import type { Access, Denial } from './access.js';
import { endGrant, openGrant } from './grants.js';
import { adoptCopy, copyOf } from './session-copy.js';
import { findLiveSession, recordUse, type SignedIn } from './sessions.js';

const CODE_LIFE = MINUTE;
/**
 * The prefix of a receipt that marks a grant's code as reused. Any site that has both the receipt and the grant ends
 * the grant.
 */
export const REUSED_CODE = 'reused code/';
/** RFC 7636, section 4.1. */
const VERIFIER = /^[\w.~-]{43,128}$/;

export interface CodeRequest {
  client: Client;
  redirectUri: string;
  scopes: string[];
  /** The S256 challenge of PKCE. */
  challenge?: string | undefined;
  nonce?: string | undefined;
  consent?: Epoch | undefined;
  acr?: string | undefined;
  /** The browser's address, if its session served with no new login. */
  resumedFrom?: string | undefined;
}

/**
 * A code is sealed, not stored, so single sign-on writes nothing. It names the grant that it will make,
 * and the existence of that grant is what spends it.
 */
interface Code extends Approval, Pick<CodeRequest, 'challenge' | 'nonce' | 'resumedFrom'> {
  expiresAt: number;
  /** A digest of the client and its redirect address. */
  recipient: string;
  /** Only says what to fetch. The session decides which user counts. */
  userId: string;
  /** The site that issued it, if there are several. */
  home?: string | undefined;
}

function codeSealer(realm: Realm): Sealer<Code> {
  return new Sealer(realm.masterKey, 'authorization code');
}

function recipientOf(clientId: string, redirectUri: string): string {
  return digest(JSON.stringify([clientId, redirectUri]));
}

export function issueCode(realm: Realm, { session, assurance }: SignedIn, request: CodeRequest): string {
  const { client, redirectUri, scopes, challenge, nonce, consent, acr, resumedFrom } = request;
  return codeSealer(realm).seal(realm.name, {
    grantId: orderedId(realm.store.now),
    sessionId: session.id,
    userId: session.start.userId,
    assurance,
    expiresAt: realm.store.now + CODE_LIFE,
    recipient: recipientOf(client.id, redirectUri),
    scopes,
    challenge,
    nonce,
    consent,
    acr,
    resumedFrom,
    home: realm.store.site,
    copy: copyOf(realm, session),
  });
}

/** A public client has no secret, so only PKCE keeps someone who sees its code from redeeming it. */
export function needsPkce({ confidential, requirePkce, allowWithoutPkce }: Client): boolean {
  return requirePkce || !(confidential || allowWithoutPkce);
}

/** A verifier for a code without a challenge is refused too, which stops a downgrade (RFC 9700, 4.8.2). */
export function meetsChallenge(challenge: string | undefined, verifier: string | undefined): boolean {
  if (verifier === undefined) return challenge === undefined;
  return VERIFIER.test(verifier) && digest(verifier) === challenge;
}

export function isCodeFor(realm: Realm, clientId: string, redirectUri: string, text: string): boolean {
  return codeSealer(realm).open(realm.name, text)?.recipient === recipientOf(clientId, redirectUri);
}

export async function redeemCode(
  realm: Realm,
  client: Client,
  presented: { code: string; redirectUri: string; verifier: string | undefined },
): Promise<Access | Denial> {
  const code = codeSealer(realm).open(realm.name, presented.code);
  if (!code || code.expiresAt <= realm.store.now) return { denied: 'The code is not valid, or has expired.' };
  if (code.recipient !== recipientOf(client.id, presented.redirectUri)) {
    return { denied: 'The code was issued for another client or redirect_uri.' };
  }
  if (!meetsChallenge(code.challenge, presented.verifier)) return { denied: 'The code_verifier does not match.' };

  const isOurs = await mayBeSpentHere(realm, { id: code.grantId, home: code.home, expiresAt: code.expiresAt });
  return realm.store.transact(async (transaction) => {
    await transaction.readAhead([grantKind, code.grantId], [sessionKind, code.sessionId], [userKind, code.userId]);
    const isTaken = await transaction.isTaken(grantKind, code.grantId);
    if (isTaken || !isOurs) {
      // Two parties hold this code, and the first may be the thief (RFC 6749, section 4.1.2).
      if (isTaken) await endGrant(transaction, code.grantId);
      // The other site may still be making the grant. A tombstone could arrive there first and fail that redemption
      // too, so a receipt is written instead.
      else await transaction.patch(receiptKind, REUSED_CODE + code.grantId, { expiresAt: transaction.now + DAY });
      return { denied: 'The code was already used.' };
    }
    const access = await grantApproved(realm, transaction, client, code);
    if (code.resumedFrom !== undefined && !('denied' in access)) {
      // Recorded here, since the browser's own request writes nothing. This request is the app's.
      const where = { ip: code.resumedFrom, userAgent: access.session?.start.userAgent };
      recordSingleSignOn(transaction, access.user, {
        protocol: 'oidc',
        clientId: client.id,
        sessionId: code.sessionId,
        ...where,
      });
    }
    return { ...access, nonce: code.nonce };
  });
}

/**
 * Makes the grant, and notes this site in it. If two sites redeem one code while they are cut off from each other, the
 * merge then sees both.
 */
export async function grantApproved(
  realm: Realm,
  transaction: Transaction,
  client: Client,
  approval: Approval,
): Promise<Access | Denial> {
  const { grantId: id, sessionId, scopes, assurance, consent, acr } = approval;
  await adoptCopy(transaction, approval);
  const signedIn = await findLiveSession(realm, transaction, sessionId);
  if (!signedIn) return { denied: 'The session has ended.' };
  const used = { ...signedIn, assurance, session: await recordUse(realm, transaction, signedIn.session) };
  const access = await openGrant(realm, transaction, used, { id, client, scopes, consent, acr });
  const { site } = realm.store;
  if (site && !('denied' in access)) await transaction.patch(grantKind, id, { redeemedAt: { add: [site] } });
  return access;
}
