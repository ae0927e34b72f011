import { clientRoleId } from '../../config/role-id.js';
import type { Route } from '../../config/route.js';
import { encodeHeaderValue } from '../../http/header-value.js';
import type { Account } from '../../link/contract.js';
import type { Credential } from '../authentication/credential.js';
import type { Exchange } from '../request/exchange.js';

/**
 * The user's realm roles, and the client roles that the route asks for. With a bearer token, a role counts only if the
 * token carries it too, since the token's client may be meant to see fewer roles than the user has.
 */
export function rolesOf({ via, claims }: Credential, account: Account, route: Route): string[] {
  const realmRoles = account.realmRoles.filter((role) => via === 'cookie' || claims.realm_access?.roles.includes(role));
  const isInToken = (id: string): boolean =>
    Object.entries(claims.resource_access ?? {}).some(([client, { roles }]) =>
      roles.some((name) => clientRoleId(client, name) === id),
    );
  const clientRoles = route.roles?.filter(
    (id) => account.clientRoles.includes(id) && (via === 'cookie' || isInToken(id)),
  );
  return clientRoles?.length ? [...realmRoles, ...clientRoles] : realmRoles;
}

/**
 * A third party's token gets only the groups that its `groups` claim names, since a service may grant access by group.
 */
function groupsOf({ claims }: Credential, account: Account): string[] {
  if (!claims.ballast?.thirdParty) return account.groups;
  const named = [claims.groups].flat();
  return account.groups.filter((path) => named.includes(`/${path}`));
}

function fieldOf(field: string, { credential, account, route, realm }: Exchange): string | string[] | undefined {
  if (field === 'id') return credential?.claims.sub;
  if (field === 'realm') return realm?.name;
  if (!credential || !account) return undefined;
  if (field === 'email' || field === 'name' || field === 'username') return account[field];
  if (field === 'groups') return groupsOf(credential, account);
  if (field === 'roles') return rolesOf(credential, account, route);
  return Object.hasOwn(account.attributes, field) ? account.attributes[field] : undefined;
}

/** Adds names and values, in turn, to `headers`. */
export function addIdentityHeaders(headers: string[], exchange: Exchange): void {
  const { realm, credential, proof, route } = exchange;
  if (!realm || !(credential || proof)) return;
  headers.push('x-user-realm', realm.nameHeader);
  if (proof) headers.push('x-consumer', proof.consumer.name);
  if (proof?.valet) headers.push('x-consumer-valet-key', proof.valet.id);
  if (credential) headers.push('x-user-id', credential.idHeader);
  if (credential && route.forwardToken) headers.push('authorization', `Bearer ${credential.accessToken}`);
  for (const [header, field] of route.userHeaders) {
    const value = fieldOf(field, exchange);
    if (value !== undefined) headers.push(header, encodeHeaderValue(value));
  }
}
