import type { JWTPayload } from 'jose';
import { z } from 'zod';
import { withoutNulls } from '../../config/as-written.js';
import type { ProviderOfType } from '../../config/identity-provider.js';
import { trustedUrl } from '../../config/urls.js';
import { randomToken } from '../../crypto/secret.js';
import { RemoteDocument } from '../../outbound/remote-document.js';
import type { Web } from '../../outbound/web.js';
import type { Realm } from '../../realms/realm.js';
import { parseJsonObject } from '../connector.js';
import { answerFrom, type Said } from './claims.js';
import { CodeFlow, type OAuthServer, readUserinfo, type Tokens } from './code-flow.js';
import { IssuerKeys, type Verified } from './issuer-keys.js';
import type { Answer, Invitation, Memo, Provider } from './provider.js';

export type OidcSettings = Omit<ProviderOfType<'oidc'>, 'type'>;

/** Where a provider departs from the specification. */
export interface Dialect {
  /** Replaces the comparison of a token's `iss` with the setting. The discovery document's may then differ too. */
  isIssuer?(token: Verified, discovered: string): boolean;
  parameters?(invitation: Invitation): Record<string, string | undefined>;
  /** The provider cannot be made to ask for the password again. */
  ignoresMaxAge?: boolean;
  /** The provider's ID token already has all claims. */
  skipsUserinfo?: boolean;
  /** Adds to the ID token, in place of userinfo. */
  complete?(claims: Said, accessToken: string): Promise<Said>;
  /** Gives the claims as the specification would have them, or why the user is not let in. */
  review?(claims: Said): Said | string;
}

const discoverySchema = z.object({
  issuer: z.string(),
  authorization_endpoint: trustedUrl,
  token_endpoint: trustedUrl,
  jwks_uri: trustedUrl,
  userinfo_endpoint: trustedUrl.optional(),
  token_endpoint_auth_methods_supported: z.array(z.string()).optional(),
  authorization_response_iss_parameter_supported: z.boolean().optional(),
});

type Discovery = z.output<typeof discoverySchema>;

function invalid(reason: string): Answer {
  return { outcome: 'invalid', reason };
}

export class OidcProvider implements Provider {
  readonly #discovery: RemoteDocument<Discovery>;
  #keys: IssuerKeys | undefined;

  constructor(
    private readonly web: Web,
    private readonly settings: OidcSettings,
    private readonly dialect: Dialect = {},
  ) {
    const url = `${settings.issuer.replace(/\/$/, '')}/.well-known/openid-configuration`;
    this.#discovery = new RemoteDocument(web, url, (text) => this.#parseDiscovery(text));
  }

  async start(invitation: Invitation): ReturnType<Provider['start']> {
    const { scopes = ['profile', 'email'] } = this.settings;
    const nonce = randomToken();
    const isFresh = invitation.isFresh && !this.dialect.ignoresMaxAge;
    const { departure, memo } = await this.#flow(await this.#metadata()).start(invitation, {
      scope: [...new Set(['openid', ...scopes])].join(' '),
      nonce,
      login_hint: invitation.loginHint,
      // With `max_age`, the provider must say when the user signed in (OpenID Connect Core, section 3.1.2.1).
      ...(isFresh && { prompt: 'login', max_age: '0' }),
      ...this.dialect.parameters?.(invitation),
    });
    return { departure, memo: { ...memo, nonce, ...(isFresh && { needs: 'auth_time' }) } };
  }

  async finish(
    invitation: Pick<Invitation, 'realm' | 'callbackUrl' | 'state'>,
    parameters: URLSearchParams,
    memo: Memo,
  ): Promise<Answer> {
    const metadata = await this.#metadata();
    return this.#answerTo(metadata, await this.#flow(metadata).redeem(invitation, parameters, memo), memo);
  }

  /** An answer with no ID token confirms nothing, since the rules may read claims that only an ID token has. */
  async refresh(realm: Realm, refreshToken: string): Promise<Answer> {
    const metadata = await this.#metadata();
    return this.#answerTo(metadata, await this.#flow(metadata).refresh(realm, refreshToken), undefined);
  }

  async verifyToken(token: string, audience: string | string[]): Promise<Answer> {
    const claims = await this.#verify(await this.#metadata(), token, audience, 'anyone');
    return typeof claims === 'string' ? invalid(claims) : this.#answer(claims);
  }

  async probe(realm?: Realm): Promise<void> {
    const metadata = await this.#metadata();
    await this.#keysAt(metadata).load();
    await this.#flow(metadata).probe(realm);
  }

  /** @param memo Missing for a refresh, whose ID token need not have a nonce (OpenID Connect Core, section 12.2). */
  async #answerTo(metadata: Discovery, tokens: Tokens | Answer, memo: Memo | undefined): Promise<Answer> {
    const { clientId } = this.settings;
    if ('outcome' in tokens) return tokens;
    const { idToken, accessToken, refreshToken } = tokens;
    if (idToken === undefined) return invalid('the provider sent no ID token');

    // OpenID Connect Core, section 3.1.3.7.
    const claims = await this.#verify(metadata, idToken, clientId, 'issuer');
    if (typeof claims === 'string') return invalid(`the ID token is refused: ${claims}`);
    if (memo && claims.nonce !== memo.nonce) return invalid("the ID token's nonce is not this login's");
    const isShared = Array.isArray(claims.aud) && claims.aud.length > 1;
    if ((isShared || claims.azp !== undefined) && claims.azp !== clientId) {
      return invalid("the ID token's azp is not this client");
    }
    if (memo?.needs && typeof claims.auth_time !== 'number') {
      return invalid('a fresh login was asked for, and the ID token has no auth_time');
    }

    const url = this.dialect.skipsUserinfo ? undefined : metadata.userinfo_endpoint;
    if (url === undefined)
      return this.#answer((await this.dialect.complete?.(claims, accessToken)) ?? claims, refreshToken);
    const info = await readUserinfo(this.web, url, accessToken);
    if (info.sub !== claims.sub) return invalid("the userinfo's sub is not the ID token's");
    // `email_verified` from one source must not vouch for a different address from the other.
    const { email, email_verified } = claims.email === undefined ? info : claims;
    const proof = email_verified ?? (info.email === email ? info.email_verified : undefined);
    return this.#answer({ ...info, ...claims, email, email_verified: proof }, refreshToken);
  }

  #answer(claims: Said, refreshToken?: string): Answer {
    const reviewed = this.dialect.review?.(claims) ?? claims;
    if (typeof reviewed === 'string') return { outcome: 'declined', reason: reviewed };
    return answerFrom(reviewed, this.settings.profile, refreshToken);
  }

  async #verify(metadata: Discovery, ...checked: Parameters<IssuerKeys['verify']>): Promise<JWTPayload | string> {
    const token = await this.#keysAt(metadata).verify(...checked);
    if (typeof token === 'string') return token;
    const claims: JWTPayload = withoutNulls(token.claims);
    const isIssuer = this.dialect.isIssuer?.(token, metadata.issuer) ?? claims.iss === this.settings.issuer;
    return isIssuer ? claims : 'unexpected "iss" claim value';
  }

  #keysAt({ jwks_uri }: Discovery): IssuerKeys {
    if (this.#keys?.url !== jwks_uri) this.#keys = new IssuerKeys(this.web, jwks_uri);
    return this.#keys;
  }

  #flow(metadata: Discovery): CodeFlow {
    const server: OAuthServer = {
      issuer: metadata.issuer === this.settings.issuer ? metadata.issuer : undefined,
      sendsIssuer: metadata.authorization_response_iss_parameter_supported,
      authorizationUrl: metadata.authorization_endpoint,
      tokenUrl: metadata.token_endpoint,
    };
    const takesBasic = metadata.token_endpoint_auth_methods_supported?.includes('client_secret_basic') ?? true;
    const clientAuth = this.settings.clientAuth ?? (takesBasic ? 'basic' : 'post');
    return new CodeFlow(this.web, server, { ...this.settings, clientAuth });
  }

  async #metadata(): Promise<Discovery> {
    const { issuer, authorizationUrl, tokenUrl, jwksUrl, userinfoUrl } = this.settings;
    const found = authorizationUrl && tokenUrl && jwksUrl ? undefined : await this.#discovery.get();
    return {
      issuer,
      ...found,
      authorization_endpoint: (authorizationUrl ?? found?.authorization_endpoint) as string,
      token_endpoint: (tokenUrl ?? found?.token_endpoint) as string,
      jwks_uri: (jwksUrl ?? found?.jwks_uri) as string,
      userinfo_endpoint: userinfoUrl ?? found?.userinfo_endpoint,
    };
  }

  #parseDiscovery(text: string): Discovery {
    const { data, error } = discoverySchema.safeParse(withoutNulls(parseJsonObject(text)));
    if (!data) throw new Error(`the discovery document's ${String(error.issues[0]?.path[0])} is missing or unusable`);
    const { issuer } = this.settings;
    if (data.issuer !== issuer && !this.dialect.isIssuer) {
      throw new Error('the discovery document names another issuer; the two must match exactly');
    }
    // A remote provider must not be able to point Ballast at plain HTTP services on Ballast's own machine.
    const urls = [data.token_endpoint, data.jwks_uri, data.userinfo_endpoint];
    if (issuer.startsWith('https:') && urls.some((url) => url && new URL(url).protocol !== 'https:')) {
      throw new Error('the discovery document names an endpoint without TLS');
    }
    return data;
  }
}
