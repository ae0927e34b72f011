/** The Keycloak that a realm has moved from. Only it can tell whether one of its refresh tokens or codes is good. */
import { decodeJwt, decodeProtectedHeader } from 'jose';
import { z } from 'zod';
import { providerAlias } from '../config/identity-provider.js';
import type { TokenMigrationSettings } from '../config/token-migration.js';
import type { HttpReply } from '../outbound/http-target.js';
import type { Outbound } from '../outbound/outbound.js';
import { Web } from '../outbound/web.js';
import { badReply, parseJsonObject } from './connector.js';

/**
 * Marks Ballast's own calls to Keycloak. If `keycloak.url` is a host name that now leads to Ballast, the header shows
 * the loop.
 */
export const TOKEN_MIGRATION_HEADER = 'x-ballast-hand-over';

const MAX_TOKEN_LENGTH = 16 * 1024;
const ALGORITHM = /^((HS|RS|PS|ES)(256|384|512)|EdDSA)$/;

/** The ids of the code, its session and its client. Ballast's own codes have no dots. */
const CODE = /^[\da-f-]{36}\.[\w-]{8,100}\.[\w.-]{1,255}$/;
/** Keycloak's verdicts on a token or a code. `not_allowed`: the code is for offline access, which its user may not have. */
const REFUSALS: unknown[] = ['invalid_grant', 'invalid_scope', 'not_allowed'];

const sessionId = z.string().regex(/^[\w-]{8,100}$/);

/** Up to Keycloak 14, `session_state` is the only name for `sid`. */
const sessionClaims = { sid: sessionId.optional(), session_state: sessionId.optional() };

const refreshClaims = z.object({
  typ: z.enum(['Refresh', 'Offline']),
  iss: z.string(),
  azp: z.string(),
  jti: z.string().min(1).max(255),
  sub: z.string().min(1).max(255).optional(),
  ...sessionClaims,
  /** An offline token has none, or 0. */
  exp: z.number().optional(),
  scope: z.string().default(''),
  /** A token that is bound to a key is refused, since Ballast could not keep it bound. */
  cnf: z.never().optional(),
  /** Only this claim tells Ballast's own tokens from Keycloak's, and Ballast's must never be sent to Keycloak. */
  ballast: z.never().optional(),
});

const identityCookieClaims = z.object({ sub: z.string(), ...sessionClaims });

const issuedClaims = z.object({
  iss: z.string(),
  azp: z.string(),
  sub: z.string().optional(),
  auth_time: z.number().optional().catch(undefined),
  acr: z.string().optional().catch(undefined),
  amr: z.array(z.string()).optional().catch(undefined),
  identity_provider: providerAlias.optional().catch(undefined),
  nonce: z.string().optional().catch(undefined),
});

/** What a token says of itself. None of it is known to be true until Keycloak has accepted `text`. */
export type OldToken = z.output<typeof refreshClaims> & { sid: string; text: string };

/** What Keycloak's new tokens say about the login, once it has accepted an old token or code. */
export type OldLogin = z.output<typeof issuedClaims> & { scopes: string[] };

export type Redemption =
  | { outcome: 'accepted'; login: OldLogin }
  /** `used`: it is genuine, and the realm lets each token work only once. */
  | { outcome: 'rejected' | 'used' };

/** Which of Keycloak's sessions a token or a code belongs to. */
export type OldSession = Pick<OldToken, 'typ' | 'sid' | 'azp'>;

/** How the client authenticated to Ballast. */
export interface ClientProof {
  authorization: string | undefined;
  fields: Record<string, string>;
}

function claimsOf<Schema extends z.ZodType>(schema: Schema, token: unknown): z.output<Schema> | undefined {
  try {
    return ALGORITHM.test(decodeProtectedHeader(String(token)).alg ?? '')
      ? schema.safeParse(decodeJwt(String(token))).data
      : undefined;
  } catch {
    return undefined;
  }
}

/** The token, if it looks like a refresh or offline token of Keycloak's. */
export function readOldToken(text: string): OldToken | undefined {
  const claims = text.length > MAX_TOKEN_LENGTH ? undefined : claimsOf(refreshClaims, text);
  const sid = claims?.sid ?? claims?.session_state;
  return claims && sid !== undefined ? { ...claims, sid, text } : undefined;
}

/** Whose session a `KEYCLOAK_IDENTITY` cookie says that it is. Anyone can write such a cookie. */
export function readIdentityCookie(text: string | undefined): { sub: string; sid: string } | undefined {
  const claims = claimsOf(identityCookieClaims, text);
  const sid = claims?.sid ?? claims?.session_state;
  return claims && sid !== undefined ? { sub: claims.sub, sid } : undefined;
}

export function isOldCode(text: string): boolean {
  return CODE.test(text);
}

/**
 * Headers that make a call look as if it were sent to `issuer`. Unless its hostname is fixed, Keycloak refuses a token
 * whose `iss` differs from the address that it is called at.
 */
function asIfSentTo(issuer: string): Record<string, string> {
  const { protocol, host, port } = new URL(issuer);
  const scheme = protocol.slice(0, -1);
  return {
    forwarded: `host="${host}";proto=${scheme}`,
    'x-forwarded-host': host,
    'x-forwarded-proto': scheme,
    'x-forwarded-port': port || (scheme === 'https' ? '443' : '80'),
  };
}

function loginOf(token: Pick<OldToken, 'iss' | 'azp' | 'sub' | 'scope'>, reply: Record<string, unknown>): OldLogin {
  const [access, id] = [claimsOf(issuedClaims, reply.access_token), claimsOf(issuedClaims, reply.id_token)];
  const login = access && { ...access, ...id };
  const sub = token.sub ?? login?.sub;
  if (login?.iss !== token.iss || login.azp !== token.azp || (login.sub ?? sub) !== sub) {
    throw badReply("the reply has no access token of this token's realm, client and user");
  }
  const listed = `${token.scope} ${typeof reply.scope === 'string' ? reply.scope : ''}`.split(' ');
  return { ...login, sub, scopes: [...listed, ...(id ? ['openid'] : [])] };
}

type Verdict = { tokens: Record<string, unknown> } | { refusal: string };

/**
 * Only Keycloak's refusal of the token itself counts as a refusal. Any other error is a fault in the setup, which must
 * sign nobody out.
 */
function verdictOf({ status, text }: HttpReply): Verdict {
  if (![200, 400, 401].includes(status)) throw badReply(`the status is ${status}; check keycloak.url`);
  const reply = parseJsonObject(text);
  if (status === 200) return { tokens: reply };
  if (!REFUSALS.includes(reply.error)) throw badReply("Keycloak refused the client's credentials, or the request");
  const refusal = String(reply.error_description);
  if (refusal.startsWith('Invalid token issuer')) {
    throw badReply("Keycloak takes itself for another issuer; set its hostname to Ballast's publicUrl");
  }
  return { refusal };
}

export class OldKeycloak {
  readonly #web: Web;
  readonly #endpoint: string;

  constructor(outbound: Outbound, realm: string, settings: TokenMigrationSettings) {
    this.#web = new Web(outbound, { realm, purpose: 'keycloak' }, settings);
    this.#endpoint = `${settings.url}/realms/${encodeURIComponent(realm)}/protocol/openid-connect/token`;
  }

  /** Throws a `CallFault` if Keycloak says neither yes nor no. */
  async redeem(token: OldToken, proof: ClientProof): Promise<Redemption> {
    const verdict = await this.#ask(token.iss, proof, { grant_type: 'refresh_token', refresh_token: token.text });
    if ('tokens' in verdict) return { outcome: 'accepted', login: loginOf(token, verdict.tokens) };
    return { outcome: verdict.refusal.includes('reuse exceeded') ? 'used' : 'rejected' };
  }

  /** Keycloak checks the code's client, address and PKCE, and spends it. Gives nothing if it refuses. Throws as `redeem`. */
  async redeemCode(
    { iss, azp }: Pick<OldToken, 'iss' | 'azp'>,
    { code, redirectUri, verifier }: { code: string; redirectUri: string; verifier: string | undefined },
    proof: ClientProof,
  ): Promise<{ session: OldSession; login: OldLogin } | undefined> {
    const grant = { code, redirect_uri: redirectUri, ...(verifier !== undefined && { code_verifier: verifier }) };
    const verdict = await this.#ask(iss, proof, { grant_type: 'authorization_code', ...grant });
    if ('refusal' in verdict) return undefined;
    const { tokens } = verdict;
    const sid = sessionId.safeParse(tokens.session_state).data;
    if (sid === undefined) throw badReply('the reply names no session');
    // A client may be set up to get no refresh token.
    const { typ = 'Refresh', scope = '', sub } = readOldToken(String(tokens.refresh_token)) ?? {};
    return { session: { typ, sid, azp }, login: loginOf({ iss, azp, sub, scope }, tokens) };
  }

  async #ask(issuer: string, { authorization, fields }: ClientProof, grant: Record<string, string>): Promise<Verdict> {
    const reply = await this.#web.ask(this.#endpoint, {
      method: 'POST',
      headers: {
        accept: 'application/json',
        'content-type': 'application/x-www-form-urlencoded',
        [TOKEN_MIGRATION_HEADER]: '1',
        ...asIfSentTo(issuer),
        ...(authorization && { authorization }),
      },
      body: new URLSearchParams({ ...fields, ...grant }).toString(),
    });
    return verdictOf(reply);
  }

  close(): void {
    this.#web.close();
  }
}
