import { SECOND } from '../../config/values.js';
import { readOwnJwt, writeOwnJwt } from '../../crypto/jwt.js';
import { compactEpoch, type Epoch } from '../../link/access-token.js';
import type { Grant, Method, Session, SessionCopy } from '../kinds/sessions.js';
import type { Realm } from '../realm.js';
import { copyOf } from './session-copy.js';
import { latestEnd } from './sessions.js';

export interface RefreshToken {
  grantId: string;
  sessionId: string;
  userId: string;
  clientId: string;
  generation: number;
  /** Its session's latest end. */
  endsAt: number;
  copy?: SessionCopy | undefined;
  /** Set if Keycloak issued the token. It then stands for the first token of its grant. */
  isMigrated?: true;
}

interface RefreshClaims {
  aud: string;
  exp: number;
  sub: string;
  azp: string;
  sid: string;
  ballast: { grant: string; generation: number; copy?: PackedCopy };
}

/**
 * The gateway's cookie holds a refresh token, where each byte costs nearly two, and browsers drop a cookie above 4 KB.
 * So the copy goes without its names, and without what the other claims say.
 */
type PackedCopy = [
  site: string,
  session: [
    at: number,
    realm: Epoch,
    user: Epoch,
    lastSeenAt: number,
    expiresAt: number,
    offlineFrom: string | null,
    provider?: string | null,
    rememberMe?: true,
  ],
  terms: [
    clientEpoch: Epoch,
    scopes: string[],
    authenticatedAt: number,
    methods: Method[] | null,
    consent?: Epoch | null,
    acr?: string,
  ],
  grant: [rotatedAt: number, previous: number | null, expiresAt: number],
];

function pack({ site, start, lastSeenAt, expiresAt }: SessionCopy, grant: Grant): PackedCopy {
  const { terms, rotation } = grant;
  const consent: [Epoch?] = terms.consent ? [terms.consent] : [];
  const moreTerms: [(Epoch | null)?, string?] = terms.acr ? [terms.consent ?? null, terms.acr] : consent;
  const provider: [string?] = start.provider ? [start.provider] : [];
  const moreStart: [(string | null)?, true?] = start.rememberMe ? [start.provider ?? null, true] : provider;
  return [
    site,
    [start.at, start.epochs.realm, start.epochs.user, lastSeenAt, expiresAt, start.offlineFrom ?? null, ...moreStart],
    [compactEpoch(terms.clientEpoch), terms.scopes, terms.authenticatedAt, terms.methods ?? null, ...moreTerms],
    [rotation.at, rotation.previous ?? null, grant.expiresAt],
  ];
}

function unpack([site, session, terms, grant]: PackedCopy, { sub, azp, ballast }: RefreshClaims): SessionCopy {
  const [at, realm, user, lastSeenAt, expiresAt, offlineFrom, provider, rememberMe] = session;
  const [clientEpoch, scopes, authenticatedAt, methods, consent, acr] = terms;
  const [rotatedAt, previous, grantExpiresAt] = grant;
  return {
    site,
    start: {
      userId: sub,
      at,
      epochs: { realm, user },
      ...(offlineFrom !== null && { offlineFrom }),
      ...(provider && { provider }),
      ...(rememberMe && { rememberMe }),
    },
    lastSeenAt,
    expiresAt,
    grant: {
      terms: {
        clientId: azp,
        clientEpoch,
        scopes,
        authenticatedAt,
        ...(methods && { methods }),
        ...(consent && { consent }),
        ...(acr && { acr }),
      },
      rotation: { current: ballast.generation, at: rotatedAt, ...(previous !== null && { previous }) },
      expiresAt: grantExpiresAt,
    },
  };
}

export const KEY_PURPOSE = 'refresh token';

/**
 * Only Ballast verifies a refresh token. It is a JWT all the same, because `keycloak-js` decodes it.
 * At a single site, one generation of one grant always gives the same text.
 */
export function writeRefreshToken(realm: Realm, session: Session, grant: Grant): string {
  const copy = copyOf(realm, session);
  const claims = {
    typ: session.start.offlineFrom === undefined ? 'Refresh' : 'Offline',
    iss: realm.issuer,
    aud: realm.name,
    sub: session.start.userId,
    azp: grant.terms.clientId,
    sid: session.id,
    iat: Math.floor(grant.rotation.at / SECOND),
    exp: Math.ceil(latestEnd(realm, session.start) / SECOND),
    ballast: { grant: grant.id, generation: grant.rotation.current, copy: copy && pack(copy, grant) },
  };
  const secret = realm.masterKey.current;
  return writeOwnJwt(claims, secret.id, secret.key(KEY_PURPOSE));
}

/** It is bound to the realm's name, not its issuer, so a change of `publicUrl` signs nobody out. */
export function readRefreshToken(realm: Realm, text: string): RefreshToken | undefined {
  const claims = realm.masterKey.all.reduce<RefreshClaims | undefined>(
    (read, secret) => read ?? readOwnJwt(text, secret.key(KEY_PURPOSE)),
    undefined,
  );
  if (claims?.aud !== realm.name || claims.exp * SECOND <= realm.store.now) return undefined;
  const { sub, azp, sid, exp, ballast } = claims;
  const { grant: grantId, generation } = ballast;
  const copy = ballast.copy && unpack(ballast.copy, claims);
  return { grantId, sessionId: sid, userId: sub, clientId: azp, generation, endsAt: exp * SECOND, copy };
}
