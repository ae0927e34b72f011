/** Runs a call's work on the client or the scope that its path names. */
import { clientResource } from '../../config/resources/client.js';
import type { StoredClient } from '../../keycloak/show/client.js';
import { type ListedScope, scopeWithId } from '../../keycloak/show/client-scope.js';
import type { Resources } from '../../realms/resources/resources.js';
import { editResources, readResources } from '../../realms/setup/edit.js';
import { KeycloakError } from '../errors.js';
import { REALM } from '../route.js';
import type { Editing } from '../translation.js';

export const CLIENT = `${REALM}/clients/:id` as const;
export const SCOPE = `${REALM}/client-scopes/:id` as const;

type Asking = Pick<Editing, 'realm' | 'caller'>;
type Work<Result> = (editing: Editing) => Promise<Result>;

export function reading<Result>({ realm, caller }: Asking, work: Work<Result>): Promise<Result> {
  return readResources(realm, (resources) => work({ realm, caller, resources }));
}

export function writing<Result>({ realm, caller }: Asking, work: Work<Result>): Promise<Result> {
  return editResources(realm, (resources) => work({ realm, caller, resources }));
}

/** @param error Keycloak's text, which depends on the call. */
export function unknownClient(error = 'Could not find client'): KeycloakError {
  return new KeycloakError(404, 'unknown_client', 'The realm has no such client.', { error });
}

export async function clientAt(resources: Resources, id: string, error?: string): Promise<StoredClient> {
  const client = await resources.findByUid(clientResource, id);
  if (client) return client;
  throw unknownClient(error);
}

/** @param error Keycloak's text, which depends on the call. */
export async function scopeAt(
  resources: Resources,
  id: string,
  error = 'Could not find client scope',
): Promise<ListedScope> {
  const scope = await scopeWithId(resources, id);
  if (scope) return scope;
  throw new KeycloakError(404, 'unknown_client_scope', 'The realm has no such client scope.', { error });
}
