import { createPublicKey, type JsonWebKey, type KeyObject } from 'node:crypto';
import { errors, type JWTHeaderParameters, jwtVerify } from 'jose';
import { ALGORITHMS, type Algorithm, MAX_ACCESS_TTL } from '../config/realm.js';
import { MINUTE, SECOND } from '../config/values.js';

/** How far the issuer's clock may run ahead of the verifier's. Expiry gets no such allowance. */
const CLOCK_SKEW = MINUTE;

/** How often each writer has said "end everything up to now". */
export type Epoch = Readonly<Record<string, number>>;

/** Whatever carries an epoch is dead once any count has moved past it. */
export function isBehind(carried: Epoch | undefined, current: Epoch | undefined): boolean {
  for (const writer in current) {
    if ((current[writer] as number) > (carried?.[writer] ?? 0)) return true;
  }
  return false;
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
  auth_time?: number;
  scope?: string;
  /** Only if a mapper gives it. */
  groups?: unknown;
  realm_access?: { roles: string[] };
  resource_access?: Record<string, { roles: string[] }>;
  /** What a revocation can name besides the claims above. An epoch that is left out is zero. `ends` is its session's. */
  ballast?: {
    grant?: string;
    realm?: Epoch;
    user?: Epoch;
    client?: Epoch;
    ends?: [ifUnused: number, atLatest: number];
    /** The second factor was skipped, on a trusted device. */
    trusted?: true;
    /** It is a third party's, or has passed through one. */
    thirdParty?: true;
    /** It dies when any of these is revoked: the consents that it rests on, and the tokens that it was exchanged for. */
    needs?: string[];
    /** The clients of those tokens, with their epochs. */
    via?: [clientId: string, epoch: Epoch][];
  };
}

/** An import keeps Keycloak's signing keys, so only the private claim tells its tokens from Ballast's. */
export function isFromKeycloak(claims: AccessClaims): boolean {
  return claims.ballast === undefined;
}

export interface PublishedKey {
  kid: string;
  algorithm: Algorithm;
  jwk: JsonWebKey;
  /** When the last token that it signed is long gone. Missing until it has a successor. */
  retiresAt?: number;
}

/** An expired token is genuine in every other way. */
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

  /** Says nothing of revocations, which each side looks up in its own way. */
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
