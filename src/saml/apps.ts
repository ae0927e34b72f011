/** A SAML client's settings, merged with its metadata. */

import { LRUCache } from 'lru-cache';
import {
  CIPHERS,
  entityIdOf,
  isRsa,
  mustSignRequests,
  NAME_ID_FORMATS,
  type NameIdFormat,
  type SamlClient,
} from '../config/saml.js';
import type { RequestContext } from '../login/request-context.js';
import { CallFault } from '../outbound/call-fault.js';
import { RemoteDocument } from '../outbound/remote-document.js';
import type { Web } from '../outbound/web.js';
import type { Client } from '../realms/clients/clients.js';
import { EXPOSES_LOGIN, exposesLogin, isRedirectAllowed } from '../realms/clients/redirects.js';
import type { Realm } from '../realms/realm.js';
import { Failure } from '../telemetry/errors.js';
import { type Endpoint, readSpMetadata, type SpMetadata } from '../xml/metadata.js';
import { NAME_ID_URIS } from '../xml/saml-names.js';

const MAX_DOCUMENTS_PER_REALM = 1000;

export type AppClient = Client & { saml: SamlClient };

export interface App {
  client: AppClient;
  entityId: string;
  /** The default first. */
  assertionServices: Endpoint[];
  logoutServices: Endpoint[];
  certificates: string[];
  mustSign: boolean;
  /** The formats that a request may ask for. The first is for any other request. */
  nameIds: [NameIdFormat, ...NameIdFormat[]];
  encryptionCertificate: string | undefined;
  cipher: (typeof CIPHERS)[number];
}

type Reach = Pick<RequestContext, 'realm' | 'connectors'>;

const fromSettings = new WeakMap<AppClient, App>();
/** Keyed by the realm's HTTP client, so that the cached metadata outlives a reload of the realm. */
const documents = new WeakMap<Web, LRUCache<string, RemoteDocument<SpMetadata>>>();

function kept<Key extends object, Value>(cache: WeakMap<Key, Value>, key: Key, make: () => Value): Value {
  if (!cache.has(key)) cache.set(key, make());
  return cache.get(key) as Value;
}

export function isApp(client: Client | undefined): client is AppClient {
  return client?.saml !== undefined;
}

export function requireApp(client: Client | undefined): AppClient {
  if (isApp(client) && client.enabled) return client;
  throw new Failure('invalid', 'unknown_client', 'The app that sent you here is unknown or disabled.');
}

export async function clientByEntityId({ clients }: Realm, entityId: string): Promise<AppClient> {
  return requireApp(await clients.stored.withUnique('entityId', entityId));
}

export async function clientByLinkName({ clients }: Realm, name: string): Promise<AppClient> {
  return requireApp(await clients.stored.withUnique('idpInitiatedName', name));
}

/** `unspecified` in metadata means any format. It never means `username`, which a user may choose to look like an address. */
function nameIdsOf({ nameId, otherNameIds }: SamlClient, metadata: SpMetadata | undefined): App['nameIds'] {
  if (nameId) return [nameId, ...(otherNameIds ?? [])];
  const safe = NAME_ID_FORMATS.filter((format) => format !== 'username');
  const listed = metadata?.nameIdFormats.flatMap((uri) => safe.filter((format) => NAME_ID_URIS[format] === uri)) ?? [];
  const usual = listed.includes('persistent') ? 'persistent' : (listed[0] ?? 'persistent');
  return [usual, ...(otherNameIds ?? (listed.length > 0 ? listed : safe))];
}

function merge(client: AppClient, metadata: SpMetadata | undefined): App {
  const { saml } = client;
  const certificates = saml.certificates ?? metadata?.signingCertificates ?? [];
  const listed = CIPHERS.find((cipher) => metadata?.encryptionMethods.some((uri) => uri.endsWith(`#${cipher}`)));
  return {
    client,
    entityId: saml.entityId ?? metadata?.entityId ?? client.id,
    assertionServices:
      saml.acsUrls?.map((url, index) => ({ binding: 'post', url, index: String(index) })) ??
      metadata?.assertionServices ??
      [],
    logoutServices: saml.logoutUrl
      ? [{ binding: saml.logoutBinding ?? 'redirect', url: saml.logoutUrl }]
      : (metadata?.logoutServices ?? []),
    certificates,
    mustSign: mustSignRequests(saml, metadata),
    nameIds: nameIdsOf(saml, metadata),
    encryptionCertificate: saml.encryptionCertificate ?? metadata?.encryptionCertificates.find(isRsa),
    cipher: saml.cipher ?? listed ?? 'aes256-gcm',
  };
}

function documentOf(
  { realm, connectors }: Reach,
  client: Client,
  entityId: string,
  url: string,
): RemoteDocument<SpMetadata> {
  const web = connectors.appsOf(realm, client);
  const cache = kept(
    documents,
    web,
    () => new LRUCache({ maxSize: MAX_DOCUMENTS_PER_REALM, sizeCalculation: () => 1 }),
  );
  const key = `${url} ${entityId}`;
  const document =
    cache.get(key) ??
    new RemoteDocument(web, url, (xml) => {
      const metadata = readSpMetadata(xml, entityId);
      const isDowngrade = ({ url: at, responseUrl }: Endpoint): boolean =>
        /^https:/i.test(url) && [at, responseUrl ?? at].some((address) => /^http:/i.test(address));
      if (metadata.entityId !== entityId) throw new Error(`the entityID is not ${entityId}; set saml.entityId`);
      return { ...metadata, logoutServices: metadata.logoutServices.filter((service) => !isDowngrade(service)) };
    });
  cache.set(key, document);
  return document;
}

/** @param read `refresh` asks the app's server again, for when the copy may lack a new certificate. */
export async function loadApp(reach: Reach, client: AppClient, read: 'get' | 'refresh' = 'get'): Promise<App> {
  const { saml } = client;
  if (!saml.metadataUrl) {
    return kept(fromSettings, client, () =>
      merge(client, saml.metadata ? readSpMetadata(saml.metadata, saml.entityId) : undefined),
    );
  }
  try {
    return merge(client, await documentOf(reach, client, entityIdOf(client.id, saml), saml.metadataUrl)[read]());
  } catch (cause) {
    if (!(cause instanceof CallFault)) throw cause;
    throw new Failure('unavailable', 'no_metadata', `The metadata of the app ${client.id} cannot be read.`, { cause });
  }
}

/** Where the assertion goes: what the request names, if that is registered, or else the default. */
export function assertionUrl(
  { issuer }: Realm,
  { client, assertionServices }: App,
  asked: { url?: string | undefined; index?: string | undefined },
): string {
  const isListed = (url: string): boolean =>
    assertionServices.some((service) => service.url === url) ||
    (/^https?:/i.test(url) && !url.endsWith('*') && isRedirectAllowed(client.redirectUris, url, issuer));
  // An index refers to the app's own metadata, which Ballast may not have. If only one address is registered, any index
  // means that one.
  const unnamed =
    asked.index === undefined || assertionServices.length <= 1
      ? (assertionServices[0]?.url ?? client.redirectUris.find(isListed))
      : assertionServices.find(({ index }) => index === asked.index)?.url;
  const url = asked.url ?? unnamed;
  if (url === undefined || !isListed(url)) {
    throw new Failure(
      'invalid',
      'unregistered_address',
      'The app asked to return to an address (ACS URL) that it has not registered.',
    );
  }
  if (exposesLogin(client, url, issuer)) throw new Failure('invalid', 'plaintext_address', EXPOSES_LOGIN);
  return url;
}
