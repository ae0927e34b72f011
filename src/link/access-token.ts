import { createPublicKey, hash, type JsonWebKey, type KeyObject } from 'node:crypto';
import { errors, type JWTHeaderParameters, jwtVerify } from 'jose';
import { ALGORITHMS, type Algorithm, MAX_ACCESS_TTL } from '../config/realm.js';
import { MINUTE, SECOND } from '../config/values.js';

/** How far the issuer's clock may run ahead of the verifier's. Expiry gets no such allowance. */
const CLOCK_SKEW = MINUTE;

/**
 * How often each writer (a site's database) has revoked all earlier sessions and tokens. The writer who did so last
 * comes last.
 */
export type Epoch = Readonly<Record<string, number>>;

/** With several sites, each start of a database is a new writer, so there can be too many to name in a cookie. */
const MAX_NAMED_WRITERS = 4;
/** In a compact epoch, the key of the digest that stands for all earlier writers. No writer has this name. */
const EARLIER = '*';

/** 48 bits are enough, since nobody can choose the counts that are compared. */
function digestOf(counts: [writer: string, count: number][]): number {
  return Number.parseInt(hash('sha256', JSON.stringify(counts.toSorted())).slice(0, 12), 16);
}

/** An epoch of bounded size, for a cookie, a token or a link to carry. It names only the latest writers. */
export function compactEpoch(epoch: Epoch): Epoch {
  const counts = Object.entries(epoch);
  if (counts.length <= MAX_NAMED_WRITERS || EARLIER in epoch) return epoch;
  const named = counts.splice(-MAX_NAMED_WRITERS);
  return { [EARLIER]: digestOf(counts), ...Object.fromEntries(named) };
}

/**
 * Whether a token or a cookie is revoked, because a count in the current epoch has moved past the one that it carries.
 *
 * A digest shows only whether the earlier writers' counts are the same, so any difference counts as a revocation. That
 * misses no revocation. It refuses a good token only while one of those earlier counts has yet to be replicated.
 *
 * @param carried Whole or compact.
 * @param current Whole.
 */
export function isBehind(carried: Epoch | undefined, current: Epoch | undefined): boolean {
  const earlier: [string, number][] = [];
  for (const writer in current) {
    const count = current[writer] as number;
    if (carried?.[EARLIER] !== undefined && carried[writer] === undefined) earlier.push([writer, count]);
    else if (count > (carried?.[writer] ?? 0)) return true;
  }
  return earlier.length > 0 && digestOf(earlier) !== carried?.[EARLIER];
}

/** The values of `acr`, which are Keycloak's levels. */
export const ACR = { oneFactor: '1', twoFactors: '2' } as const;

/** The claims of an access token that Ballast itself reads. */
export interface AccessClaims {
  iss: string;
  sub: string;
  aud?: string | string[];
  azp: string;
  iat: number;
  exp: number;
  jti: string;
  sid?: string;
  /** Up to Keycloak 14, the only name for `sid`. */
  session_state?: string;
  acr?: string;
  amr?: string[];
  auth_time?: number;
  scope?: string;
  /** Only if a mapper gives it. */
  groups?: unknown;
  realm_access?: { roles: string[] };
  resource_access?: Record<string, { roles: string[] }>;
  /**
   * What a revocation can name besides the claims above. An epoch that is left out is zero. `ends` is when the session
   * ends.
   */
  ballast?: {
    grant?: string;
    realm?: Epoch;
    user?: Epoch;
    client?: Epoch;
    ends?: [ifUnused: number, atLatest: number];
    /** The second factor was skipped, on a trusted device. */
    trusted?: true;
    /** The token was issued to a third-party client, or was exchanged from one that was. */
    thirdParty?: true;
    /**
     * The token is revoked with any of these ids: the consents that it rests on, and the tokens that it was exchanged
     * from.
     */
    needs?: string[];
    /** The clients of those tokens, with their epochs. */
    via?: [clientId: string, epoch: Epoch][];
  };
}

/** A realm may have names of its own for `acr`, so in Ballast's tokens `amr` tells too. */
export function showsSecondFactor({ acr, amr, ballast }: AccessClaims): boolean {
  return acr === ACR.twoFactors || (ballast !== undefined && amr?.includes('mfa') === true);
}

/** An import keeps Keycloak's signing keys, so only the private claim tells its tokens from Ballast's. */
export function isFromKeycloak(claims: AccessClaims): boolean {
  return claims.ballast === undefined;
}

export interface PublishedKey {
  kid: string;
  algorithm: Algorithm;
  jwk: JsonWebKey;
  /**
   * When the key stops verifying, long after the last token that it signed has expired. Missing until it has a
   * successor.
   */
  retiresAt?: number;
}

/** With the fault `expired`, the token has passed every other check. */
export type TokenCheck = { claims: AccessClaims; fault?: 'expired' } | { fault: 'invalid' };

/** Checks the signatures of one realm. Identity and the gateway both use it, so they agree on what is valid. */
export class TokenVerifier {
  readonly #issuer: string;
  readonly #keys: Map<string, PublishedKey & { parsed?: KeyObject }>;

  constructor(issuer: string, keys: readonly PublishedKey[]) {
    this.#issuer = issuer;
    this.#keys = new Map(keys.map((key) => [key.kid, { ...key }]));
  }

  /** The key that a header names. The key decides the algorithm; the header may only agree. */
  keyFor(header: JWTHeaderParameters, now?: number): KeyObject {
    const key = this.#keys.get(header.kid ?? '');
    const isRetired = now !== undefined && key?.retiresAt !== undefined && key.retiresAt <= now;
    if (!key || key.algorithm !== header.alg || isRetired) throw new errors.JWKSNoMatchingKey();
    key.parsed ??= createPublicKey({ key: key.jwk, format: 'jwk' });
    return key.parsed;
  }

  /** Does not check revocations. Identity and the gateway each look those up in their own way. */
  async verifyAccessToken(token: string, now: number): Promise<TokenCheck> {
    try {
      const { payload } = await jwtVerify<AccessClaims>(token, (header) => this.keyFor(header, now), {
        algorithms: [...ALGORITHMS],
        issuer: this.#issuer,
        requiredClaims: ['sub', 'azp', 'iat', 'exp'],
        currentDate: new Date(now),
        // The times are judged below.
        clockTolerance: Number.MAX_SAFE_INTEGER,
      });
      const isFromTheFuture = Math.max(payload.iat, payload.nbf ?? 0) * SECOND > now + CLOCK_SKEW;
      // An imported key may have signed tokens that would outlive any revocation.
      const lastsTooLong = (payload.exp - payload.iat) * SECOND > MAX_ACCESS_TTL;
      if (payload.typ !== 'Bearer' || isFromTheFuture || lastsTooLong) return { fault: 'invalid' };
      if (payload.session_state !== undefined) payload.sid ??= payload.session_state;
      return payload.exp * SECOND > now ? { claims: payload } : { claims: payload, fault: 'expired' };
    } catch (error) {
      if (!(error instanceof errors.JOSEError)) throw error;
      return { fault: 'invalid' };
    }
  }
}
