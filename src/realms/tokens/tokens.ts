import { hash, randomUUID } from 'node:crypto';
import type { JWTPayload } from 'jose';
import { REALM_DEFAULTS } from '../../config/realm.js';
import { SECOND } from '../../config/values.js';
import { signJwt } from '../../crypto/jwt.js';
import { compactEpoch, type Epoch } from '../../link/access-token.js';
import type { Pass } from '../../link/contract.js';
import { acrOf, amrOf } from '../credentials/assurance.js';
import { GATEWAY_ALGORITHM } from '../keys/signing-keys.js';
import type { Grant, Session } from '../kinds/sessions.js';
import type { Realm } from '../realm.js';
import type { Access } from '../sessions/access.js';
import { consentMark, findAgreedRoles } from '../sessions/consents.js';
import { accessTtl } from '../sessions/grants.js';
import { writeRefreshToken } from '../sessions/refresh-token.js';
import { endsWithBrowser, latestEnd, lifetimesOf, sessionEnd } from '../sessions/sessions.js';
import { publishedUser } from '../users/published-user.js';
import { profileClaims, rightsClaims, withMappedClaims } from './claims.js';
import { withinLimit } from './token-size.js';

/** The token endpoint's reply (RFC 6749, section 5.1), with Keycloak's additions. */
export interface TokenResponse {
  access_token: string;
  token_type: 'Bearer';
  expires_in: number;
  scope: string;
  id_token?: string | undefined;
  refresh_token?: string | undefined;
  refresh_expires_in: number;
  session_state?: string | undefined;
  /** Keycloak's time before which tokens are revoked. Ballast revokes by epochs, but clients' types require the field. */
  'not-before-policy': 0;
}

/** The claims of both access and ID tokens. No token outlasts its session. */
function coreClaims(realm: Realm, access: Access, now: number, ttl: number): JWTPayload & { iat: number; exp: number } {
  const { client, user, session, grant, scopes } = access;
  const iat = Math.floor(now / SECOND);
  const end = session ? Math.min(now + ttl, sessionEnd(realm, session)) : now + ttl;
  return {
    iss: realm.issuer,
    sub: user.id,
    azp: client.id,
    sid: session?.id,
    iat,
    exp: Math.max(iat + 1, Math.floor(end / SECOND)),
    auth_time: grant && Math.floor(grant.terms.authenticatedAt / SECOND),
    // A service may take `acr` as proof that a person signed in. Only Keycloak's scope of that name gives a program one.
    acr:
      grant || scopes.some(({ name }) => name === 'acr')
        ? (grant?.terms.acr ?? acrOf(grant?.terms.methods))
        : undefined,
    amr: grant && amrOf(grant.terms.methods),
  };
}

function revocationClaims(realm: Realm, { client, user, session, grant }: Access): JWTPayload {
  const unlessZero = (epoch: Epoch): Epoch | undefined =>
    Object.keys(epoch).length > 0 ? compactEpoch(epoch) : undefined;
  const epochs = session?.start.epochs ?? { realm: realm.epoch, user: user.epoch };
  return {
    typ: 'Bearer',
    jti: randomUUID(),
    ballast: {
      grant: grant?.id,
      realm: unlessZero(epochs.realm),
      user: unlessZero(epochs.user),
      client: unlessZero(client.epoch),
      trusted: grant?.terms.methods?.includes('device') || undefined,
      thirdParty: grant?.terms.consent && true,
      needs: grant?.terms.consent && [consentMark(user.id, client.id, grant.terms.consent)],
      ends:
        session &&
        [sessionEnd(realm, session), latestEnd(realm, session.start)].map((time) => Math.ceil(time / SECOND)),
    },
  };
}

function idClaims(realm: Realm, access: Access, accessToken: string): JWTPayload {
  const { client, nonce, session, scopes, wholeScopes = scopes } = access;
  // OpenID Connect Core, section 3.1.3.6. Both algorithms hash with SHA-256.
  const half = Buffer.from(hash('sha256', accessToken).slice(0, 32), 'hex').toString('base64url');
  // A logout may come to a site that has yet to hear that this is an offline session, which must outlive it.
  const offlineFrom = realm.store.site && session?.start.offlineFrom;
  const ballast = offlineFrom ? { offlineFrom } : undefined;
  // A refresh that asks for less must not change it (section 12.2).
  const audience = [...new Set([client.id, ...wholeScopes.flatMap((scope) => scope.idAudience ?? [])])];
  return {
    typ: 'ID',
    jti: randomUUID(),
    aud: audience.length > 1 ? audience : client.id,
    nonce,
    at_hash: half,
    ballast,
  };
}

/** An offline session that lasts for as long as it is used, since the realm has set it no limit. */
function isOpenEnded(realm: Realm, { start }: Session): boolean {
  return start.offlineFrom !== undefined && lifetimesOf(realm, start).max >= REALM_DEFAULTS.sessions.offlineMax;
}

/** Counted from the use that was last recorded, which may be a little before this one. */
function secondsToRefresh(realm: Realm, session: Session, grant: Grant, now: number): number {
  return Math.max(1, Math.ceil((Math.min(sessionEnd(realm, session), grant.expiresAt) - now) / SECOND));
}

export async function issueTokens(realm: Realm, granted: Access): Promise<TokenResponse> {
  const { client, scopes, session, grant } = granted;
  const [user, agreedRoles] = await Promise.all([
    publishedUser(realm, granted.user),
    findAgreedRoles(realm, granted.user.id, client),
  ]);
  const access = { ...granted, user, agreedRoles };
  const { now } = realm.store;
  const key = realm.keys.signer(realm.settings.tokens.algorithm, now);
  const claims = coreClaims(realm, access, now, accessTtl(realm, client));
  const profile = profileClaims(user, scopes);
  const rights = rightsClaims(realm, access);
  const asClient = session ? undefined : { client_id: client.id };
  const mapped = withMappedClaims(realm, access, 'accessToken', profile, rights);
  const content = mapped ? [mapped] : [profile, rights];
  const accessClaims = [claims, ...content, revocationClaims(realm, access), asClient];
  const accessToken = withinLimit(await signJwt(accessClaims, key, client.accessTokenType));
  const idToken = async (): Promise<string> => {
    const own = withMappedClaims(realm, access, 'idToken', profile);
    return withinLimit(await signJwt([claims, own ?? profile, idClaims(realm, access, accessToken), asClient], key));
  };
  // As in Keycloak, a refresh that leaves out `openid` still renews the login's ID token.
  const isOpenId = (access.wholeScopes ?? scopes).some(({ name }) => name === 'openid');
  const canRefresh = session && grant && client.grants.includes('refresh_token');
  // Keycloak's clients read 0 as "none", or as "no end" beside an offline token.
  const isTimed = canRefresh && !isOpenEnded(realm, session);
  return {
    access_token: accessToken,
    token_type: 'Bearer',
    expires_in: claims.exp - claims.iat,
    scope: rights.scope ?? '',
    id_token: isOpenId ? await idToken() : undefined,
    refresh_token: canRefresh ? writeRefreshToken(realm, session, grant) : undefined,
    refresh_expires_in: isTimed ? secondsToRefresh(realm, session, grant, now) : 0,
    session_state: session?.id,
    'not-before-policy': 0,
  };
}

/** Tokens for the gateway's cookie. Their size is the same for every user. */
export async function issuePass(realm: Realm, access: Access): Promise<Pass> {
  const [session, grant] = [access.session as Session, access.grant as Grant];
  const { now } = realm.store;
  // Identity sees that a user is active only when the gateway renews, which must happen before they idle out.
  const usual = Math.min(accessTtl(realm, access.client), lifetimesOf(realm, session.start).idle / 2);
  // Each renewal asks the old system again.
  const ttl = realm.legacy && session.start.legacy ? Math.min(usual, realm.legacy.recheck) : usual;
  const claims = [coreClaims(realm, access, now, ttl), revocationClaims(realm, access), { aud: access.client.id }];
  return {
    accessToken: await signJwt(claims, realm.keys.signer(GATEWAY_ALGORITHM, now)),
    refreshToken: writeRefreshToken(realm, session, grant),
    endsAt: latestEnd(realm, session.start),
    endsWithBrowser: endsWithBrowser(realm, session.start) || undefined,
  };
}
