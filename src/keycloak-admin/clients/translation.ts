/**
 * Has the import translate one client or scope, as if it stood in an export with only its scopes. What the import would
 * report as lost becomes an objection.
 */
import { isMap, type Written } from '../../config/as-written.js';
import type { ClientSettings } from '../../config/resources/client.js';
import type { ScopeSettings } from '../../config/resources/client-scope.js';
import { SECOND } from '../../config/values.js';
import { CATALOGUE, type Entry, type NoticeCode } from '../../keycloak/notices.js';
import { planClientScope } from '../../keycloak/plan/clients/client-scopes.js';
import { planClient } from '../../keycloak/plan/clients/clients.js';
import { readSamlMappers } from '../../keycloak/plan/clients/saml-mappers.js';
import type { Translation } from '../../keycloak/plan/translation.js';
import { clientSchema, type ExportedClient, scopeSchema } from '../../keycloak/read/export-schema.js';
import { type ListedScope, showClientScope } from '../../keycloak/show/client-scope.js';
import { showLevels } from '../../keycloak/show/client-settings.js';
import { KEYCLOAK_VERSION } from '../../keycloak/show/realm.js';
import { parse } from '../../management/input.js';
import { toDeclaration } from '../../realms/clients/realm-scopes.js';
import type { Realm } from '../../realms/realm.js';
import type { FieldFault } from '../../telemetry/errors.js';
import { blockersIn, differences, objectionsToKeys, patched, refusal, translationOf } from '../translation.js';

export interface Objection extends FieldFault {
  code?: NoticeCode;
}

/** A translation does not yield, so this bounds how long it holds the event loop. */
const MAX_MAPPERS_IN_SCOPES = 2000;

/** The secret is dealt with apart. With this one, the import finds no fault in it. */
const ANY_SECRET = 'any';

/** These take any key. */
const FREE_MAPS = ['attributes', 'config'];

/** The client works as the caller asked, but for a limit that the docs name. */
const ACCEPTED: NoticeCode[] = ['any_redirect', 'pkce', 'client_exchange'];

/** The field that a notice is about, and why, where the notice's own detail does not tell. */
const FIELDS: Partial<Record<NoticeCode, [field: string, reason?: string]>> = {
  claim: ['protocolMappers'],
  client_feature: ['', 'Ballast does not support'],
  client_secret: ['clientAuthenticatorType'],
  bad_redirect: ['redirectUris', 'must be whole addresses, with a * only at the end, after a whole host'],
  bad_logout_redirect: ['attributes.post.logout.redirect.uris', 'must be whole addresses, with a * only at the end'],
  plaintext_redirect: ['redirectUris', 'must use HTTPS outside loopback, unless the client has allowPlaintext'],
  third_party_roles: ['fullScopeAllowed', 'cannot be on beside consentRequired: list the roles as scope mappings'],
  client_held: ['', 'Ballast cannot run the client safely without'],
};

function exportWith(realm: Realm, parts: Written): Translation {
  const { tokens, sessions, acrLevels } = realm.settings;
  const settings = {
    defaultSignatureAlgorithm: tokens.algorithm,
    ssoSessionMaxLifespan: sessions.max / SECOND,
    attributes: { 'acr.loa.map': showLevels(acrLevels) ?? '' },
  };
  return translationOf(realm, { keycloakVersion: KEYCLOAK_VERSION, ...settings, ...parts });
}

function ofNotices(entries: Entry[]): Objection[] {
  return blockersIn(entries, ACCEPTED).map(({ code, detail }) => {
    const [field = '', reason] = FIELDS[code] ?? [];
    return { code, field, detail: [reason, detail].filter(Boolean).join(': ') || CATALOGUE[code][1] };
  });
}

function withScopes(realm: Realm, scopes: ListedScope[]): Translation {
  const shown = scopes.map(showClientScope);
  if (shown.reduce((sum, { protocolMappers = [] }) => sum + protocolMappers.length, 0) > MAX_MAPPERS_IN_SCOPES) {
    throw refusal('', `A client's scopes may have at most ${MAX_MAPPERS_IN_SCOPES} mappers in all.`);
  }
  // The translation only asks whether a scope is limited to some roles.
  const limited = scopes.filter(({ settings }) => settings.roles?.length);
  return exportWith(realm, {
    clientScopes: shown,
    scopeMappings: limited.map(({ name }) => ({ clientScope: name, roles: ['any'] })),
  });
}

export interface TranslatedClient {
  client: ExportedClient;
  settings: ClientSettings;
  objections: Objection[];
}

/** @param scopes Those that the representation lists. */
export function translateClient(realm: Realm, representation: Written, scopes: ListedScope[]): TranslatedClient {
  const client = parse(clientSchema, { ...representation, secret: ANY_SECRET });
  const [whole, alone] = [withScopes(realm, scopes), withScopes(realm, [])];
  const { secretDigest: _, original: __, ...settings } = planClient(whole, client);
  // A mapper that an import left in a scope is no fault of the clients that take the scope.
  planClient(alone, client);
  const notices = [
    ...whole.notices.entries.filter(({ code }) => code !== 'claim'),
    ...alone.notices.entries.filter(({ code }) => code === 'claim'),
  ];
  return {
    client,
    settings,
    objections: [...objectionsToKeys('client', representation, ...FREE_MAPS), ...ofNotices(notices)],
  };
}

export interface TranslatedScope {
  /** Without its roles, which are not part of the representation. */
  settings: ScopeSettings;
  objections: Objection[];
}

export function translateScope(realm: Realm, representation: Written): TranslatedScope {
  const scope = parse(scopeSchema, representation);
  const translation = exportWith(realm, { clientScopes: [representation] });
  const planned = planClientScope(translation, scope.name);
  if (!planned) throw refusal('protocol', 'must be openid-connect or saml');
  if (scope.protocol === 'saml') {
    // Its mappers are translated for each client that has it.
    const holder = clientSchema.parse({ clientId: 'any', defaultClientScopes: [scope.name] });
    const { lacking } = readSamlMappers(translation, holder);
    for (const what of lacking) translation.notices.add('claim', scope.name, `Ballast lacks ${what}`);
  }
  const objections = [
    ...objectionsToKeys('clientScope', representation, ...FREE_MAPS),
    ...ofNotices(translation.notices.entries),
  ];
  return { settings: { ...toDeclaration(planned), original: planned.original }, objections };
}

/**
 * The keys in which two translations differ, with `null` for one that has gone. A map such as `saml` keeps the stored keys
 * in which they do not, since a representation cannot say all that Ballast's settings can.
 */
export function differencesWithin(stored: Written, from: Written, to: Written): Written {
  const changes = Object.entries(differences(from, to)).map(([key, is]) => {
    const [had, was = {}] = [stored[key], from[key]];
    return [key, isMap(had) && isMap(was) && isMap(is) ? patched(had, differencesWithin(had, was, is)) : is];
  });
  return Object.fromEntries(changes);
}
