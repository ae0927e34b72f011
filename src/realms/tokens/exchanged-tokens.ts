/** Makes a narrower access token out of another (RFC 8693). Whatever it says, its subject token said too. */
import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { isMap } from '../../config/as-written.js';
import type { ClientScope } from '../../config/claims.js';
import { SECOND } from '../../config/values.js';
import { signJwt } from '../../crypto/jwt.js';
import { type AccessClaims, compactEpoch, showsSecondFactor } from '../../link/access-token.js';
import { type Client, isAllowed, NOT_ALLOWED } from '../clients/clients.js';
import { OFFLINE_ACCESS } from '../clients/standard-scopes.js';
import type { Realm } from '../realm.js';
import type { Access, Denial } from '../sessions/access.js';
import { consentMark, findAgreedRoles, findConsent, NO_CONSENT } from '../sessions/consents.js';
import { grantedScopes, visibleRoles } from '../sessions/granted-scopes.js';
import { accessTtl } from '../sessions/grants.js';
import { profileClaims, rightsClaims, withMappedClaims } from './claims.js';
import type { Claims } from './mappers.js';
import { withinLimit } from './token-size.js';

/** Each exchange adds to what a gateway checks on every request. */
const MAX_CHAIN = 5;
/** These stand for an ID token and a refresh token, which an exchange never gives. */
const NEVER_PASSED_ON = ['openid', OFFLINE_ACCESS];

/** A live token, and what it stands for. */
export interface Subject {
  claims: AccessClaims & { amr?: string[] };
  access: Access;
}

export interface Wish {
  client: Client;
  audiences: string[];
  /** Empty: as many as it may have. */
  scopes: string[];
}

export interface Exchanged {
  access_token: string;
  issued_token_type: string;
  token_type: 'Bearer';
  expires_in: number;
  scope: string;
}

export const ACCESS_TOKEN_TYPE = 'urn:ietf:params:oauth:token-type:access_token';

/** RFC 8693, section 2.2.2 has one code for every subject token that will not do. */
export function unacceptable(denied: string): Denial {
  return { denied, error: 'invalid_request' };
}

function narrowScopes(realm: Realm, { access }: Subject, { client, scopes: asked }: Wish): ClientScope[] | Denial {
  const held = access.scopes.map(({ name }) => name).filter((name) => !NEVER_PASSED_ON.includes(name));
  const shared = grantedScopes(realm, client, held, access.roles).filter(({ name }) => held.includes(name));
  if (asked.some((name) => !NEVER_PASSED_ON.includes(name) && !shared.some((scope) => scope.name === name))) {
    return { denied: "The scope is wider than the subject_token's, or than the client's.", error: 'invalid_scope' };
  }
  return shared.filter(({ name, listed }) => asked.length === 0 || !listed || asked.includes(name));
}

function meetsStepUp({ stepUp }: Client, claims: AccessClaims, now: number): boolean {
  const { auth_time = 0 } = claims;
  if (stepUp?.secondFactor && !showsSecondFactor(claims)) return false;
  return now - auth_time * SECOND <= (stepUp?.maxAge ?? Infinity);
}

/** Each party must be one that could get such a token from a login. Gives the consents that this rests on. */
async function checkParties(
  realm: Realm,
  { claims, access: { user, roles } }: Subject,
  parties: Client[],
  scopes: ClientScope[],
): Promise<string[] | Denial> {
  const marks: string[] = [];
  for (const party of parties) {
    if (!party.enabled) return { denied: 'The audience is disabled.', error: 'invalid_target' };
    if (!isAllowed(party, roles)) return unacceptable(NOT_ALLOWED);
    if (!meetsStepUp(party, claims, realm.store.now)) return unacceptable('The login is too weak or too old.');
    // The consent behind a party's own token is in that token already.
    if (!party.consent || party.id === claims.azp || user.serviceAccountOf) continue;
    const consent = await findConsent(realm.store, user.id, party, scopes);
    if (!consent) return unacceptable(NO_CONSENT);
    marks.push(consentMark(user.id, party.id, consent));
  }
  return marks;
}

/** An audience gets to hold the token too. So it has only roles that each third party could get from a login. */
async function rolesForParties(
  realm: Realm,
  { user, roles }: Access,
  thirdParties: Client[],
  held: ClientScope[],
): Promise<Set<string>> {
  const names = held.map(({ name }) => name);
  let left = roles;
  for (const client of thirdParties) {
    const scopes = grantedScopes(realm, client, names, roles);
    const agreedRoles = await findAgreedRoles(realm, user.id, client);
    left = new Set(visibleRoles(realm, { client, user, roles: left, scopes, agreedRoles }));
  }
  return left;
}

/** The intersection of two claims: objects are compared key by key, and lists member by member. */
function common(held: unknown, chosen: unknown): unknown {
  if (Array.isArray(held) && Array.isArray(chosen)) {
    return held.filter((member) => chosen.some((other) => isDeepStrictEqual(member, other)));
  }
  if (!isMap(held) || !isMap(chosen)) return held === chosen ? held : undefined;
  const shared = Object.keys(chosen).filter((key) => Object.hasOwn(held, key));
  return Object.fromEntries(shared.map((key) => [key, common(held[key], chosen[key])]));
}

/** The client's scopes and mappers choose among the subject token's claims and roles. They add none. */
function narrowClaims(realm: Realm, { claims }: Subject, whole: Access, audiences: string[]): Claims {
  const isForAudience = (role: string): boolean => {
    const owner = realm.roleGraph.roles.get(role)?.identity.client;
    return owner === undefined || audiences.includes(owner);
  };
  const access = { ...whole, roles: new Set([...whole.roles].filter(isForAudience)) };
  const own = { ...profileClaims(access.user, access.scopes), ...rightsClaims(realm, access) };
  const chosen = withMappedClaims(realm, access, 'accessToken', own) ?? own;
  return {
    ...(common(claims, chosen) as Claims),
    aud: audiences.length > 1 ? audiences : audiences[0],
    scope: own.scope,
  };
}

export async function exchangeToken(realm: Realm, subject: Subject, wish: Wish): Promise<Exchanged | Denial> {
  const { client, audiences } = wish;
  const { iss, sub, sid, azp, jti, exp, auth_time, acr, amr, ballast = {} } = subject.claims;
  const { needs = [], via = [] } = ballast;
  if (via.length >= MAX_CHAIN) return unacceptable(`A token can be exchanged at most ${MAX_CHAIN} times in a row.`);
  const scopes = narrowScopes(realm, subject, wish);
  if ('denied' in scopes) return scopes;
  const addressed = await Promise.all(audiences.map((id) => realm.clients.get(id)));
  const parties = [client, ...addressed.flatMap((party) => party ?? [])];
  const consents = await checkParties(realm, subject, parties, scopes);
  if ('denied' in consents) return consents;

  const { now } = realm.store;
  const iat = Math.floor(now / SECOND);
  const times = { iat, exp: Math.min(exp, Math.floor((now + accessTtl(realm, client)) / SECOND)) };
  if (times.exp <= iat) return unacceptable('The subject_token has expired.');
  const thirdParties = subject.access.user.serviceAccountOf ? [] : parties.filter(({ consent }) => consent);
  const roles = await rolesForParties(realm, subject.access, thirdParties, scopes);
  const content = narrowClaims(realm, subject, { ...subject.access, client, scopes, roles }, audiences);
  const own = {
    typ: 'Bearer',
    jti: randomUUID(),
    azp: client.id,
    ballast: {
      ...ballast,
      client: compactEpoch(client.epoch),
      thirdParty: ballast.thirdParty ?? (thirdParties.length > 0 || undefined),
      needs: [...new Set([...needs, ...consents, jti])],
      via: [...via, [azp, ballast.client ?? {}]],
    },
  };
  const key = realm.keys.signer(realm.settings.tokens.algorithm, now);
  return {
    access_token: withinLimit(
      await signJwt([content, { iss, sub, sid, auth_time, acr, amr }, times, own], key, client.accessTokenType),
    ),
    issued_token_type: ACCESS_TOKEN_TYPE,
    token_type: 'Bearer',
    expires_in: times.exp - iat,
    scope: content.scope as string,
  };
}
