/** One thing in a partial import. Each sort of thing makes its own items, and `route.ts` applies the policy to all. */
import { z } from 'zod';
import { clientRoleId } from '../../../config/role-id.js';
import { roleId } from '../../../config/user.js';
import type { Editing } from '../../translation.js';

export type ResourceType = 'CLIENT' | 'REALM_ROLE' | 'CLIENT_ROLE' | 'GROUP' | 'IDP' | 'IDP_MAPPER' | 'USER';

/** @typeParam Context What it is found and written with. */
export interface Item<Context = Editing> {
  resourceType: ResourceType;
  resourceName: string;
  /** Keycloak's words for when it exists already. */
  conflict: string;
  /** Set for a service account. */
  comesWithClient?: true;
  /** Gives the id of what the realm has in its place. */
  find(context: Context): Promise<string | undefined>;
  /** Makes it, or replaces what the realm has in its place. Gives its id. */
  write(context: Context): Promise<string>;
  /** Follows once all items of its step are written, since it may name any of them. */
  link?(context: Context): Promise<void>;
}

const names = z.array(roleId).default([]);
export const roleNames = { realm: names, client: z.record(roleId, names).default({}) };

export function fullRoleNames(ofRealm: string[], ofClients: Record<string, string[]>): string[] {
  const qualified = Object.entries(ofClients).flatMap(([client, own]) => own.map((name) => clientRoleId(client, name)));
  return [...new Set([...ofRealm, ...qualified])];
}
