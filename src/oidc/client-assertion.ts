/** `private_key_jwt`: a client proves itself with a JWT that it has signed (RFC 7523). */
import { compactVerify, decodeJwt, decodeProtectedHeader, type JWTPayload, type ProtectedHeaderParameters } from 'jose';
import { HOUR, MINUTE, SECOND } from '../config/values.js';
import { digest } from '../crypto/secret.js';
import type { RequestContext } from '../login/request-context.js';
import { CallFault } from '../outbound/call-fault.js';
import type { Client } from '../realms/clients/clients.js';
import { mayBeSpentHere, spend } from '../realms/limits/receipts.js';
import { Failure } from '../telemetry/errors.js';
import { keysOf, type VerifyingKey } from './client-keys.js';

export const ASSERTION_TYPE = 'urn:ietf:params:oauth:client-assertion-type:jwt-bearer';
export const ASSERTION_ALGORITHMS = [
  ...['RS256', 'RS384', 'RS512', 'PS256', 'PS384', 'PS512'],
  ...['ES256', 'ES384', 'ES512', 'EdDSA', 'Ed25519'],
];

const CLOCK_SKEW = 30 * SECOND;
const MAX_AGE = 5 * MINUTE;
/** Some libraries set `exp` an hour ahead. Such an assertion is accepted, but only until it is `MAX_AGE` old. */
const MAX_LIFE = HOUR;
/** The endpoints that Keycloak accepts as `aud` in place of the issuer. */
const AUDIENCE_PATHS = ['token', 'token/introspect', 'ext/par/request'];

/** Nothing in it has been verified. */
export interface Assertion {
  text: string;
  header: ProtectedHeaderParameters;
  claims: JWTPayload;
}

export function readAssertion(text: string): Assertion | undefined {
  try {
    return { text, header: decodeProtectedHeader(text), claims: decodeJwt(text) };
  } catch {
    return undefined;
  }
}

async function isSignedByAny(keys: VerifyingKey[], { text, header }: Assertion): Promise<boolean> {
  for (const { key, kid = header.kid, alg = header.alg } of keys) {
    if (alg !== header.alg || (header.kid !== undefined && kid !== header.kid)) continue;
    try {
      await compactVerify(text, key, { algorithms: ASSERTION_ALGORITHMS });
      return true;
    } catch {
      // The key is of another type, or another signed it.
    }
  }
  return false;
}

async function isSignedBy(context: RequestContext, client: Client, assertion: Assertion): Promise<boolean> {
  const source = keysOf(context, client);
  try {
    const held = await source.get();
    if (await isSignedByAny(held, assertion)) return true;
    const latest = await source.refresh();
    return latest !== held && (await isSignedByAny(latest, assertion));
  } catch (cause) {
    if (!(cause instanceof CallFault)) throw cause;
    throw new Failure('unavailable', 'client_keys_unavailable', "The client's keys cannot be fetched.", { cause });
  }
}

/**
 * Only one audience is allowed: a second server that the assertion names could replay it here and pose as the client.
 * An assertion of the type `client-authentication+jwt` follows the revision of RFC 7523, and so must name the issuer.
 */
function isAddressedTo(issuer: string, { header, claims }: Assertion): boolean {
  const [audience, ...others] = [claims.aud].flat();
  if (others.length > 0) return false;
  if (audience === issuer) return true;
  const isTyped = String(header.typ).toLowerCase().endsWith('client-authentication+jwt');
  return !isTyped && AUDIENCE_PATHS.some((path) => audience === `${issuer}/protocol/openid-connect/${path}`);
}

/** The time at which the assertion stops being accepted, or else what is wrong with its times. */
function endOf({ exp, iat, nbf }: JWTPayload, now: number): number | string {
  if (typeof exp !== 'number') return 'has no exp';
  const starts = [iat, nbf].filter((time) => time !== undefined);
  if (starts.some((time) => typeof time !== 'number' || time * SECOND > now + CLOCK_SKEW)) return 'is not valid yet';
  const longest = iat === undefined ? MAX_AGE : MAX_LIFE;
  if (exp * SECOND > now + longest + CLOCK_SKEW) return `lasts longer than ${longest / MINUTE} minutes`;
  const end = Math.ceil(Math.min(exp * SECOND, (iat ?? exp) * SECOND + MAX_AGE)) + CLOCK_SKEW;
  return end > now ? end : `has expired, or is older than ${MAX_AGE / MINUTE} minutes`;
}

/**
 * Spends the assertion, or else says what is wrong with it. The signature is checked first, so only the key's holder
 * learns any detail.
 */
export async function faultIn(
  context: RequestContext,
  client: Client,
  assertion: Assertion,
): Promise<string | undefined> {
  const { realm } = context;
  const { header, claims } = assertion;
  if (!ASSERTION_ALGORITHMS.includes(header.alg ?? '')) return 'must be signed with an asymmetric algorithm';
  if (!(await isSignedBy(context, client, assertion))) return "is not signed with any of the client's keys";
  if (claims.iss !== client.id || claims.sub !== client.id) return "must have the client's id in iss and sub";
  if (!isAddressedTo(realm.issuer, assertion)) return "must have the realm's issuer as its only aud";
  if (typeof claims.jti !== 'string' || claims.jti === '') return 'has no jti';
  const expiresAt = endOf(claims, realm.store.now);
  if (typeof expiresAt === 'string') return expiresAt;

  const id = `assertion/${digest(JSON.stringify([client.id, claims.jti]))}`;
  // The client made the assertion, so it has no home site. Every site asks the same default site whether it was used.
  const isFirstUse =
    (await mayBeSpentHere(realm, { id, home: undefined, expiresAt })) &&
    (await realm.store.transact((transaction) => spend(transaction, id, expiresAt + CLOCK_SKEW)));
  return isFirstUse ? undefined : 'was already used';
}
