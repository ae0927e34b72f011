/** What apps and services do with tokens. None of it knows which server answers. */
import { createLocalJWKSet, decodeJwt, type JWTPayload, jwtVerify } from 'jose';
import { expect } from 'vitest';
import type { App } from '../../support/app.js';
import { type Reply, send } from '../../support/http.js';
import { serverOf } from './proxy.js';

export function ok(reply: Reply): Reply['json'] {
  if (reply.status !== 200) throw new Error(`${serverOf(reply)} answered ${reply.status}: ${reply.text}`);
  return reply.json;
}

/** A user who is signed in to an app. */
export class Login {
  /** Of the first ID token. */
  readonly claims: JWTPayload;
  /** Which server issued `tokens`. */
  server: string;
  tokens: Reply['json'];

  private constructor(
    readonly app: App,
    reply: Reply,
  ) {
    this.tokens = ok(reply);
    this.server = serverOf(reply);
    this.claims = decodeJwt(this.tokens.id_token);
  }

  /** @param callback The reply that sent the browser back to the app. */
  static async from(app: App, callback: Reply): Promise<Login> {
    return new Login(app, await app.redeem(callback));
  }

  /** As strict clients do, it takes no ID token of another issuer, user or login (OpenID Connect Core, section 12.2). */
  async renew(): Promise<void> {
    const reply = await this.app.refresh(this.tokens.refresh_token);
    const { iss, sub, sid, auth_time } = this.claims;
    const tokens = ok(reply);
    // An offline session gets an id of its own in Ballast.
    const isOffline = decodeJwt(tokens.refresh_token).typ === 'Offline';
    expect(decodeJwt(tokens.id_token)).toMatchObject({ iss, sub, auth_time, ...(!isOffline && { sid }) });
    [this.tokens, this.server] = [tokens, serverOf(reply)];
  }

  async refusal(): Promise<string | undefined> {
    return (await this.app.refresh(this.tokens.refresh_token)).json.error;
  }
}

/** The check of an API that fetches the realm's keys once, and never again. */
export async function verifierWithCachedKeys(api: App): Promise<(token: string) => Promise<JWTPayload>> {
  const keys = createLocalJWKSet(ok(await send(api.endpoint('certs'))));
  return async (token) => (await jwtVerify(token, keys, { issuer: api.issuer, audience: api.clientId })).payload;
}
