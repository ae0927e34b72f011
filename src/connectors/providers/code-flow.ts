/** The client's side of the authorization code flow, with PKCE, which OpenID Connect and plain OAuth 2 share. */

import type { ClientAuth, Configuration, TokenEndpointResponse } from 'openid-client';
import { withoutNulls } from '../../config/as-written.js';
import type { Algorithm } from '../../config/realm.js';
import { randomToken } from '../../crypto/secret.js';
import { CallFault } from '../../outbound/call-fault.js';
import type { Web } from '../../outbound/web.js';
import type { Realm } from '../../realms/realm.js';
import { badReply, parseJsonObject } from '../connector.js';
import type { Said } from './claims.js';
import { withAssertion } from './client-assertion.js';
import type { Answer, Invitation, Memo, Provider } from './provider.js';

export interface OAuthServer {
  /** If it is known, an `iss` in the answer must match it (RFC 9207). */
  issuer?: string | undefined;
  sendsIssuer?: boolean | undefined;
  authorizationUrl: string;
  tokenUrl: string;
}

export interface OAuthClient {
  clientId: string;
  clientSecret?: string | undefined;
  clientAuth?: 'basic' | 'post' | 'private_key_jwt' | undefined;
  /** Set exactly with `private_key_jwt`. */
  assertionAlgorithm?: Algorithm | undefined;
  assertionAudience?: string | undefined;
}

export interface Tokens {
  accessToken: string;
  /** Not yet verified. */
  idToken: string | undefined;
  refreshToken: string | undefined;
}

type ProviderRefusal = Exclude<Answer, { outcome: 'accepted' }>;

/** A longer refresh token is not kept. */
const MAX_REFRESH_TOKEN_LENGTH = 8192;
/** Errors that blame Ballast's own client credentials. The last is GitHub's. */
const OWN_FAULTS = ['invalid_client', 'unauthorized_client', 'incorrect_client_credentials'];
const OUTAGES = ['server_error', 'temporarily_unavailable'];

/** Only text that has the form of an error code goes to the log. */
function codeOf(error: unknown): string {
  return typeof error === 'string' && /^[a-z_]{1,40}$/.test(error) ? error : 'an unknown error';
}

export class CodeFlow {
  constructor(
    private readonly web: Web,
    private readonly server: OAuthServer,
    private readonly client: OAuthClient,
  ) {}

  /** @param more Further parameters. Those that are empty are left out. */
  async start(
    { callbackUrl, state }: Invitation,
    more: Record<string, string | undefined>,
  ): ReturnType<Provider['start']> {
    const library = await import('openid-client');
    const verifier = randomToken();
    const url = library.buildAuthorizationUrl(await this.#configuration(), {
      ...(Object.fromEntries(Object.entries(more).filter(([, value]) => value)) as Record<string, string>),
      redirect_uri: callbackUrl,
      state,
      code_challenge: await library.calculatePKCECodeChallenge(verifier),
      code_challenge_method: 'S256',
    });
    return { departure: { redirect: url.href }, memo: { verifier } };
  }

  async redeem(
    { realm, callbackUrl, state }: Pick<Invitation, 'callbackUrl' | 'state'> & { realm: Realm | undefined },
    parameters: URLSearchParams,
    memo: Memo,
  ): Promise<Tokens | ProviderRefusal> {
    const url = new URL(`${callbackUrl}?${parameters}`);
    // With no known issuer, `iss` cannot be checked. Each provider's own callback URL prevents a mix-up too (RFC 9700,
    // section 4.4.2.2).
    if (this.server.issuer === undefined) url.searchParams.delete('iss');
    const { authorizationCodeGrant } = await import('openid-client');
    const checks = { expectedState: state, pkceCodeVerifier: memo.verifier as string };
    return this.#grant(realm, (configuration) => authorizationCodeGrant(configuration, url, checks));
  }

  async refresh(realm: Realm, refreshToken: string): Promise<Tokens | ProviderRefusal> {
    const { refreshTokenGrant } = await import('openid-client');
    return this.#grant(realm, (configuration) => refreshTokenGrant(configuration, refreshToken));
  }

  /** A made-up code shows whether the token endpoint answers, and whether it knows the client. */
  async probe(realm: Realm | undefined): Promise<void> {
    // The keys that sign an assertion are in the database.
    if (!realm && this.client.assertionAlgorithm) return;
    const state = randomToken();
    const { issuer } = this.server;
    const parameters = new URLSearchParams({ code: randomToken(), state, ...(issuer && { iss: issuer }) });
    await this.redeem({ realm, callbackUrl: 'https://ballast.invalid/', state }, parameters, {
      verifier: randomToken(),
    });
  }

  async #grant(
    realm: Realm | undefined,
    ask: (configuration: Configuration) => Promise<TokenEndpointResponse>,
  ): Promise<Tokens | ProviderRefusal> {
    const library = await import('openid-client');
    const configuration = await this.#configuration(await this.#authentication(realm));
    let idToken: string | undefined;
    configuration[library.customFetch] = async (url, init) => {
      const { id_token, access_token, refresh_token, error } = await this.#askForTokens(url, init as RequestInit);
      // The ID token is kept from the library and checked by the caller. The library accepts one spelling of the
      // issuer, but Google has two, and Entra has one for each tenant.
      if (typeof id_token === 'string') idToken = id_token;
      // GitHub sends its errors with the status 200.
      if (error !== undefined) return Response.json({ error }, { status: 400 });
      // The library is shown only what Ballast uses, so that an odd `scope` or `expires_in` cannot fail a login.
      return Response.json({ access_token, refresh_token: refresh_token || undefined, token_type: 'bearer' });
    };
    try {
      const { access_token: accessToken, refresh_token: given = '' } = await ask(configuration);
      const refreshToken = given !== '' && given.length <= MAX_REFRESH_TOKEN_LENGTH ? given : undefined;
      return { accessToken, idToken, refreshToken };
    } catch (error) {
      const { cause } = error as Error;
      if (cause instanceof CallFault) throw cause;
      if (error instanceof library.AuthorizationResponseError) {
        const reason = `the provider answered with ${codeOf(error.error)}`;
        if (OUTAGES.includes(error.error)) throw badReply(reason);
        return { outcome: 'declined', reason };
      }
      if (error instanceof library.ResponseBodyError) {
        return { outcome: 'invalid', reason: `the provider refused the code with ${codeOf(error.error)}` };
      }
      if (!(error instanceof library.ClientError)) throw error;
      return { outcome: 'invalid', reason: cause instanceof Error ? cause.message : error.message };
    }
  }

  async #askForTokens(url: string, init: RequestInit): Promise<Record<string, unknown>> {
    const reply = await this.web.fetch(url, init);
    if (reply.status === 401) throw new CallFault('bind', 'the provider refuses the client id or secret');
    if (![200, 400, 403].includes(reply.status)) throw badReply(`the token endpoint's status is ${reply.status}`);
    const said = withoutNulls(parseJsonObject(await reply.text()));
    const code = codeOf(said.error);
    if (OWN_FAULTS.includes(code)) throw new CallFault('bind', `the provider refuses the client with ${code}`);
    if (OUTAGES.includes(code)) throw badReply(`the token endpoint answered with ${code}`);
    if (!reply.ok && said.error === undefined) throw badReply(`the token endpoint's status is ${reply.status}`);
    return said;
  }

  async #authentication(realm: Realm | undefined): Promise<ClientAuth> {
    const library = await import('openid-client');
    const { clientId, clientSecret, clientAuth, assertionAlgorithm: algorithm, assertionAudience } = this.client;
    if (realm && algorithm) {
      return withAssertion(realm, { clientId, algorithm, audience: assertionAudience ?? this.server.tokenUrl });
    }
    if (clientSecret === undefined) return library.None();
    return (clientAuth === 'post' ? library.ClientSecretPost : library.ClientSecretBasic)(clientSecret);
  }

  async #configuration(authentication?: ClientAuth): Promise<Configuration> {
    const library = await import('openid-client');
    const { issuer, sendsIssuer, authorizationUrl, tokenUrl } = this.server;
    const configuration = new library.Configuration(
      {
        issuer: issuer ?? authorizationUrl,
        authorization_endpoint: authorizationUrl,
        token_endpoint: tokenUrl,
        authorization_response_iss_parameter_supported: issuer !== undefined && sendsIssuer === true,
      },
      this.client.clientId,
      undefined,
      authentication,
    );
    // Each URL has passed `trustedUrl`, which allows plain HTTP on loopback alone.
    library.allowInsecureRequests(configuration);
    return configuration;
  }
}

/** Reads JSON with the user's access token. */
export async function readResource(web: Web, url: string, accessToken: string): Promise<unknown> {
  // GitHub refuses a request that names no user agent.
  const headers = { authorization: `Bearer ${accessToken}`, accept: 'application/json', 'user-agent': 'Ballast' };
  const { status, text } = await web.ask(url, { method: 'GET', headers });
  if (status !== 200) throw badReply(`the status of ${new URL(url).pathname} is ${status}, not 200`);
  try {
    return JSON.parse(text);
  } catch {
    throw badReply(`the reply of ${new URL(url).pathname} is not JSON`);
  }
}

/** Many providers write `null` for what the specifications have them leave out. */
export async function readUserinfo(web: Web, url: string, accessToken: string): Promise<Said> {
  return withoutNulls({ ...((await readResource(web, url, accessToken)) as object) });
}
