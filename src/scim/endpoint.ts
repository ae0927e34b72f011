/** What `/Users` and `/Groups` have in common. */
import { timestamp } from '../config/values.js';
import type { Realm } from '../realms/realm.js';
import type { Filter } from './filter.js';
import type { ResourceType } from './schemas.js';
import type { Selection } from './selection.js';
import type { Complex } from './values.js';

export const BASE_PATH = '/scim/v2';

/** The methods take and give stored records. `show` turns those into SCIM resources. */
export interface Endpoint<Item> {
  type: ResourceType;
  maxBodyBytes: number;
  /** For each attribute that has an index, a function that gives the ids of the items that may have a value. */
  lookUps: Record<string, (realm: Realm, value: string) => Promise<string[]>>;
  /** One page of the unfiltered list, in an order that stays the same between requests. */
  slice(realm: Realm, offset: number, limit: number): Promise<{ total: number; ids: string[] }>;
  find(realm: Realm, id: string): Promise<Item | undefined>;
  matches(realm: Realm, item: Item, filter: Filter): Promise<boolean>;
  /** May show fewer items than it is given, but at least one, to keep a reply within its limit. */
  show(realm: Realm, items: Item[], selection: Selection): Promise<Complex[]>;
  create(realm: Realm, body: unknown): Promise<Item>;
  replace(realm: Realm, id: string, body: unknown): Promise<Item>;
  /** Gives nothing if the reply is to have no body. */
  patch(realm: Realm, id: string, body: unknown): Promise<Item | undefined>;
  delete(realm: Realm, id: string): Promise<void>;
}

export function locationOf({ issuer }: Realm, { endpoint }: ResourceType, id: string): string {
  return `${issuer}${BASE_PATH}${endpoint}/${encodeURIComponent(id)}`;
}

export function metaOf(
  realm: Realm,
  type: ResourceType,
  { id, createdAt, modifiedAt }: { id: string; createdAt: number; modifiedAt: number | undefined },
): Complex {
  return {
    resourceType: type.name,
    created: timestamp(createdAt),
    lastModified: timestamp(modifiedAt ?? createdAt),
    location: locationOf(realm, type, id),
  };
}
