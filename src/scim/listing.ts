/** Lists and searches (RFC 7644, section 3.4.2). No filter makes it read a whole realm. */
import { setImmediate as nextTurn } from 'node:timers/promises';
import { batchesOf } from '../queues/batches.js';
import type { Realm } from '../realms/realm.js';
import type { Endpoint } from './endpoint.js';
import { BadRequest } from './errors.js';
import { keysOf, parseFilter } from './filter.js';
import { chainOf } from './schemas.js';
import { Selection } from './selection.js';
import type { Complex } from './values.js';

export const MAX_RESULTS = 200;
const DEFAULT_COUNT = 100;
/** A resource is small, but the account behind it may take a megabyte. */
const READ_AT_ONCE = 8;
const LIST_RESPONSE = 'urn:ietf:params:scim:api:messages:2.0:ListResponse';

export function listResponse(resources: Complex[], totalResults: number = resources.length, startIndex = 1): Complex {
  return { schemas: [LIST_RESPONSE], totalResults, startIndex, itemsPerPage: resources.length, Resources: resources };
}

function integerIn(query: URLSearchParams, name: string): number | undefined {
  const text = query.get(name);
  if (!text) return undefined;
  if (!/^-?\d{1,10}$/.test(text)) throw new BadRequest('invalidValue', `${name} must be a whole number.`);
  return Number(text);
}

async function findEach<Item>(realm: Realm, endpoint: Endpoint<Item>, ids: string[]): Promise<Item[]> {
  const found: (Item | undefined)[] = [];
  for (const batch of batchesOf(ids, READ_AT_ONCE)) {
    // SQLite answers without yielding.
    if (found.length > 0) await nextTurn();
    found.push(...(await Promise.all(batch.map((id) => endpoint.find(realm, id)))));
  }
  return found.filter((item) => item !== undefined);
}

async function search<Item>(realm: Realm, endpoint: Endpoint<Item>, text: string): Promise<Item[]> {
  const { type, lookUps } = endpoint;
  const filter = parseFilter(text, (path) => chainOf(type, path));
  const indexed = ['id', ...Object.keys(lookUps)];
  const keys = keysOf(filter, indexed);
  if (!keys) throw new BadRequest('invalidFilter', `A filter must have an eq on one of ${indexed.join(', ')}.`);
  const ids = new Set<string>();
  for (const { path, value } of keys) {
    for (const id of (await lookUps[path]?.(realm, value)) ?? [value]) ids.add(id);
  }
  const candidates = await findEach(realm, endpoint, [...ids].sort());
  const verdicts = await Promise.all(candidates.map((item) => endpoint.matches(realm, item, filter)));
  return candidates.filter((_, index) => verdicts[index]);
}

export async function list<Item>(realm: Realm, endpoint: Endpoint<Item>, query: URLSearchParams): Promise<Complex> {
  const startIndex = Math.max(1, integerIn(query, 'startIndex') ?? 1);
  const count = Math.max(0, Math.min(integerIn(query, 'count') ?? DEFAULT_COUNT, MAX_RESULTS));
  const respond = async (items: Item[], total: number): Promise<Complex> =>
    listResponse(await endpoint.show(realm, items, new Selection(endpoint.type, query)), total, startIndex);

  const [filter, offset] = [query.get('filter'), startIndex - 1];
  if (filter !== null) {
    const found = await search(realm, endpoint, filter);
    return respond(found.slice(offset, offset + count), found.length);
  }
  const { total, ids } = await endpoint.slice(realm, offset, count);
  return respond(await findEach(realm, endpoint, ids), total);
}
