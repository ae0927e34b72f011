/** The public keys that a client proves itself with. */
import type { KeyObject } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { atMost } from '../config/cache-size.js';
import { type ClientKey, MAX_CLIENT_KEYS, publicKeyOf } from '../config/token-service.js';
import type { RequestContext } from '../login/request-context.js';
import { RemoteDocument } from '../outbound/remote-document.js';
import type { Web } from '../outbound/web.js';
import type { Client } from '../realms/clients/clients.js';

/** For each realm. */
const MAX_KEY_SETS = 10_000;

export interface VerifyingKey {
  key: KeyObject;
  kid: unknown;
  alg: unknown;
}

type KeySource = Pick<RemoteDocument<VerifyingKey[]>, 'get' | 'refresh'>;

function usable(written: ClientKey[]): VerifyingKey[] {
  return written.flatMap((item) => {
    const key = publicKeyOf(item);
    const { kid, alg } = typeof item === 'string' ? ({} as Record<string, unknown>) : item;
    return key ? { key, kid, alg } : [];
  });
}

/** Keys for other uses than signing are skipped. An empty set is valid: its owner has withdrawn all keys. */
function parseKeySet(text: string): VerifyingKey[] {
  let keys: unknown;
  try {
    keys = JSON.parse(text).keys;
  } catch {
    throw new Error('the key set is not a JSON object');
  }
  if (!Array.isArray(keys)) throw new Error('the key set has no list of keys');
  const signing = keys.filter((key) => typeof key === 'object' && key !== null && key.use !== 'enc');
  if (signing.length > MAX_CLIENT_KEYS) throw new Error(`the key set has more than ${MAX_CLIENT_KEYS} signing keys`);
  return usable(signing);
}

const inline = new WeakMap<Client, KeySource>();
/** Keyed by the realm's HTTP client, so that the cached keys outlive a reload of the realm. */
const remote = new WeakMap<Web, LRUCache<string, KeySource>>();

function inlineKeys(client: Client): KeySource {
  let source = inline.get(client);
  if (!source) {
    const keys = Promise.resolve(usable(client.jwks ?? []));
    source = { get: () => keys, refresh: () => keys };
    inline.set(client, source);
  }
  return source;
}

export function keysOf({ realm, connectors }: RequestContext, client: Client): KeySource {
  const { jwksUrl } = client;
  if (jwksUrl === undefined) return inlineKeys(client);
  const web = connectors.appsOf(realm, client);
  const documents = remote.get(web) ?? new LRUCache<string, KeySource>(atMost(MAX_KEY_SETS));
  const document = documents.get(jwksUrl) ?? new RemoteDocument(web, jwksUrl, parseKeySet);
  remote.set(web, documents.set(jwksUrl, document));
  return document;
}
