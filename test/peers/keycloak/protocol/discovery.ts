import { createPublicKey } from 'node:crypto';
import { createLocalJWKSet, jwtVerify } from 'jose';
import { type Sending, send } from '../../../support/http.js';
import type { Side } from '../both.js';
import { type Answer, answerOf, type Cases } from './answers.js';
import { logIn, SPA } from './realm.js';

const OAUTH_METADATA = '/.well-known/oauth-authorization-server';
const FROM_PAGE = { headers: { origin: SPA } };

/** The lists in these documents have no order. */
async function documentAt(url: string, sending?: Sending): Promise<Answer> {
  const reply = await send(url, sending);
  for (const value of Object.values(reply.json ?? {})) if (Array.isArray(value)) value.sort();
  return answerOf(reply);
}

async function issuerAt(url: string): Promise<Answer> {
  return { outcome: (await send(url)).json?.issuer };
}

async function keysOf(side: Side) {
  return (await send(`${side.issuer}/protocol/openid-connect/certs`)).json;
}

export const DISCOVERY: Cases = {
  discovery: (side) => documentAt(`${side.issuer}/.well-known/openid-configuration`, FROM_PAGE),
  'discovery by RFC 8414': (side) => issuerAt(`${side.urls.identity}${OAUTH_METADATA}/realms/${side.realm}`),
  'discovery of OAuth, under the issuer': (side) => issuerAt(side.issuer + OAUTH_METADATA),
  'discovery in an unknown realm': (side) => documentAt(`${side.issuer}-none/.well-known/openid-configuration`),

  'admin API': async (side) => ({
    outcome: (await send(`${side.urls.identity}/admin/realms/${side.realm}/users`)).status,
  }),

  async realm(side) {
    const reply = await send(side.issuer, FROM_PAGE);
    return answerOf({ ...reply, json: reply.json && { ...reply.json, public_key: typeof reply.json.public_key } });
  },
  'realm, with a slash': async (side) => ({ outcome: (await send(`${side.issuer}/`)).json?.realm }),
  'realm, unknown': (side) => documentAt(`${side.issuer}-none`),
  async "realm's public_key verifies a token"(side) {
    const der = Buffer.from((await send(side.issuer)).json?.public_key ?? '', 'base64');
    const key = createPublicKey({ key: der, format: 'der', type: 'spki' });
    return { outcome: (await jwtVerify((await logIn(side)).tokens.access_token, key)).payload.sub };
  },

  async 'certs for a foreign origin'(side) {
    const { headers } = await send(`${side.issuer}/protocol/openid-connect/certs`, {
      headers: { origin: 'https://other.test' },
    });
    return { outcome: headers['access-control-allow-origin'] };
  },
  async certs(side) {
    const reply = await send(`${side.issuer}/protocol/openid-connect/certs`, FROM_PAGE);
    const keys = reply.json.keys.map(({ use, alg }) => `${use} ${alg}`).sort();
    return answerOf({ ...reply, json: { ...reply.json, keys } });
  },
  async 'signing key'(side) {
    const jwks = await keysOf(side);
    const { protectedHeader } = await jwtVerify((await logIn(side)).tokens.access_token, createLocalJWKSet(jwks));
    const { kty, alg, use, e, ...rest } = jwks.keys.find(({ kid }) => kid === protectedHeader.kid);
    const types = Object.fromEntries(Object.entries(rest).map(([name, value]) => [name, typeof value]));
    return { outcome: { kty, alg, use, e, ...types } };
  },
};
