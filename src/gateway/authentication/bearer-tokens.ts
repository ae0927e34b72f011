import { decodeJwt } from 'jose';
import { LRUCache } from 'lru-cache';
import { SECOND } from '../../config/values.js';
import { isFromKeycloak, type TokenVerifier } from '../../link/access-token.js';
import type { Exchange } from '../request/exchange.js';
import { Refusal } from '../request/refusal.js';
import type { ServedRealm } from '../state/known-realms.js';
import type { LinkClient } from '../state/link-client.js';
import type { Battery } from './battery.js';
import { type Credential, CredentialCache, credentialOf, detached, isExpired } from './credential.js';
import { KeycloakTokens } from './keycloak-tokens.js';

/**
 * Requests with the same tokens share one renewal for this long. Later, identity decides whether a token is being
 * reused.
 */
const SHARED_FOR = 5 * SECOND;
const MAX_REFRESH_TOKEN_LENGTH = 4096;

/** Remembers which realm's verifier checked the token, so that a cached token never passes for another realm's. */
type Verified = Credential & { verifier: TokenVerifier };
type Renewal = Verified & { refreshToken?: string };

/** A token's signature is checked once. After that, it costs a look-up. */
export class BearerTokens {
  readonly #verified = new CredentialCache<Verified>();
  readonly #renewals = new LRUCache<string, Promise<Renewal | null>>({ max: 10_000, ttl: SHARED_FOR });
  readonly #keycloakTokens: KeycloakTokens;

  constructor(
    private readonly link: LinkClient,
    private readonly battery: Battery,
  ) {
    this.#keycloakTokens = new KeycloakTokens(link);
  }

  /** The token's `iss`, not yet verified. It only picks the realm whose keys must then verify the token. */
  claimedIssuer(token: string): string | undefined {
    try {
      return (this.#verified.get(token)?.claims ?? decodeJwt(token)).iss;
    } catch {
      return undefined;
    }
  }

  authenticate(exchange: Exchange, token: string, realm: ServedRealm): Credential | Promise<Credential> {
    const cached = this.#verified.get(token);
    if (cached?.verifier === realm.verifier) return this.#admit(exchange, cached, realm);
    return this.#verify(detached(token), realm.verifier).then((verified) => this.#admit(exchange, verified, realm));
  }

  #admit(exchange: Exchange, credential: Verified, realm: ServedRealm): Credential | Promise<Credential> {
    const { claims } = credential;
    const { clients, audience } = exchange.route;
    if (realm.isRevoked(claims)) throw new Refusal('revoked_token');
    const isListed = clients.includes(claims.azp);
    if (!isListed && !(audience && [claims.aud].flat().includes(audience))) throw new Refusal('client_not_allowed');
    if (!isExpired(credential)) return this.#confirm(credential, realm);

    const refreshToken = exchange.request.headers['x-refresh-token'] as string | undefined;
    if (isListed && refreshToken && refreshToken.length <= MAX_REFRESH_TOKEN_LENGTH) {
      return this.#renew(exchange, credential, refreshToken, realm);
    }
    if (!this.battery.carries(exchange, realm, credential)) throw new Refusal('expired_token');
    return this.#confirm(credential, realm);
  }

  #confirm(credential: Verified, realm: ServedRealm): Credential | Promise<Credential> {
    return isFromKeycloak(credential.claims) ? this.#keycloakTokens.confirm(credential, realm) : credential;
  }

  async #renew(exchange: Exchange, expired: Verified, refreshToken: string, realm: ServedRealm): Promise<Credential> {
    const renewed = await this.battery.renew<Renewal>(exchange, realm, expired, () =>
      this.#sharedRenewal(expired, refreshToken, realm),
    );
    if (!renewed) throw new Refusal('renewal_refused');
    if (realm.isRevoked(renewed.claims)) throw new Refusal('revoked_token');
    if (renewed.refreshToken === undefined) return renewed;
    exchange.addPrivateHeader('x-access-token', renewed.accessToken);
    if (renewed.refreshToken !== refreshToken) exchange.addPrivateHeader('x-refresh-token', renewed.refreshToken);
    return renewed;
  }

  async #sharedRenewal(expired: Verified, refreshToken: string, realm: ServedRealm): Promise<Renewal | null> {
    const { azp: clientId, jti, ballast } = expired.claims;
    const key = `${jti} ${refreshToken}`;
    let renewal = this.#renewals.get(key);
    if (!renewal) {
      renewal = this.link
        .call('renewForApp', { realm: realm.name, refreshToken, clientId, grantId: ballast?.grant ?? '' })
        .then(
          async (tokens) =>
            tokens && {
              ...(await this.#verify(tokens.accessToken, realm.verifier)),
              refreshToken: tokens.refreshToken,
            },
        );
      this.#renewals.set(key, renewal);
      renewal.catch(() => this.#renewals.delete(key));
    }
    return renewal;
  }

  async #verify(accessToken: string, verifier: TokenVerifier): Promise<Verified> {
    const check = await verifier.verifyAccessToken(accessToken, Date.now());
    if (check.fault === 'invalid') throw new Refusal('invalid_token');
    const verified = Object.assign(credentialOf('bearer', accessToken, check.claims), { verifier });
    this.#verified.set(accessToken, verified);
    return verified;
  }
}
