/** Fills claims from what mappers name. */
import { isMap } from '../../config/as-written.js';
import { type ClaimSource, claimPath, EACH_CLIENT, type Mapper, mayFill, typed } from '../../config/claims.js';
import type { User } from '../kinds/users.js';
import { fullName } from '../kinds/users.js';
import type { RoleGraph, SortedRoles } from '../roles/role-graph.js';
import type { Access } from '../sessions/access.js';

export type Claims = Record<string, unknown>;

export interface Facts {
  access: Access;
  roleGraph: RoleGraph;
  /** As the client may see them. */
  roles(): SortedRoles;
}

type Value = string | number | boolean | undefined;

const SOURCES: Record<Exclude<ClaimSource, 'clientRoles'>, (facts: Facts) => Value | string[]> = {
  id: ({ access }) => access.user.id,
  username: ({ access }) => access.user.username,
  email: ({ access }) => access.user.email?.address,
  emailVerified: ({ access }) => access.user.email?.verified ?? false,
  firstName: ({ access }) => access.user.firstName || undefined,
  lastName: ({ access }) => access.user.lastName || undefined,
  name: ({ access }) => fullName(access.user),
  createdAt: ({ access }) => access.user.createdAt,
  groups: ({ access, roleGraph }) => groupsOf(roleGraph, access.user).map((path) => `/${path}`),
  groupNames: ({ access, roleGraph }) => groupNames(roleGraph, access.user),
  realmRoles: ({ roles }) => roles().realm,
  provider: ({ access }) => access.session?.start.provider,
  clientId: ({ access }) => access.client.id,
  serviceClientId: ({ access }) => access.user.serviceAccountOf,
  serviceAddress: ({ access }) => (access.user.serviceAccountOf ? access.address : undefined),
};

/** Without those of a directory's groups that the realm does not have. */
function groupsOf(roleGraph: RoleGraph, user: User): string[] {
  return roleGraph
    .groupsOf(user)
    .filter((path) => roleGraph.groups.has(path))
    .sort();
}

export function groupNames(roleGraph: RoleGraph, user: User): string[] {
  return groupsOf(roleGraph, user).flatMap((path) => roleGraph.groups.get(path)?.ownName ?? []);
}

function valuesIn(attributes: Record<string, string[]> | undefined, name: string): string[] {
  return attributes && Object.hasOwn(attributes, name) ? (attributes[name] as string[]) : [];
}

/** As in Keycloak: the user's own values, then each group's, with its ancestors' before the next group's. */
export function attributeValues(roleGraph: RoleGraph, user: User, name: string, inherit?: Mapper['inherit']): string[] {
  const own = valuesIn(user.attributes, name);
  if (!inherit || (inherit === 'fallback' && own.length > 0)) return own;
  const merged = new Set(own);
  for (const path of groupsOf(roleGraph, user)) {
    for (const { attributes } of roleGraph.lineOf(path)) {
      const values = valuesIn(attributes, name);
      if (inherit === 'fallback' && values.length > 0) return values;
      for (const value of values) merged.add(value);
    }
  }
  return [...merged];
}

/** Lists add up, and anything else replaces what was there. What it nests into is copied, since that may be shared. */
function put(claims: Claims, [step, ...rest]: readonly string[], value: unknown): void {
  const key = step as string;
  const before = Object.hasOwn(claims, key) ? claims[key] : undefined;
  if (rest.length > 0) {
    const nested = isMap(before) ? { ...before } : {};
    put(nested, rest, value);
    claims[key] = nested;
  } else {
    claims[key] = Array.isArray(before) && Array.isArray(value) ? [...new Set([...before, ...value])] : value;
  }
}

function claimOf({ type, many, from }: Mapper, found: Value | string[], prefix = ''): unknown {
  const isList = many ?? (from !== undefined && Array.isArray(found));
  const given = Array.isArray(found) ? found : [found];
  const values = (isList ? given : given.slice(0, 1))
    .map((value) => (prefix ? prefix + value : value))
    .map((value) => (type && value !== undefined ? typed(String(value), type) : value))
    .filter((value) => value !== undefined);
  return isList && values.length > 0 ? values : values[0];
}

const paths = new WeakMap<Mapper, string[]>();

export function pathOf(mapper: Mapper): string[] {
  const path = paths.get(mapper) ?? claimPath(mapper.name);
  paths.set(mapper, path);
  return path;
}

/** Each place that the mapper fills, with its value. */
function* entriesOf(mapper: Mapper, facts: Facts): Generator<[path: string[], value: unknown]> {
  const { from, attribute, prefix } = mapper;
  if (from === 'clientRoles') {
    for (const [client, names] of facts.roles().byClient) {
      if (mapper.client !== undefined && mapper.client !== client) continue;
      const withClient = (text: string): string => text.replaceAll(EACH_CLIENT, () => client);
      const path = pathOf(mapper).map(withClient);
      // A client's id may spell a reserved name.
      if (mayFill({ ...mapper, client }, path)) yield [path, claimOf(mapper, names, withClient(prefix ?? ''))];
    }
  } else if (attribute !== undefined) {
    const values = attributeValues(facts.roleGraph, facts.access.user, attribute, mapper.inherit);
    if (values.length > 0) yield [pathOf(mapper), claimOf(mapper, values)];
  } else {
    yield [pathOf(mapper), claimOf(mapper, from ? SOURCES[from](facts) : mapper.value, prefix)];
  }
}

/** Changes `claims`, and tells whether any mapper had a value. */
export function applyMappers(claims: Claims, mappers: readonly Mapper[], facts: Facts): boolean {
  let isChanged = false;
  for (const mapper of mappers) {
    for (const [path, value] of entriesOf(mapper, facts)) {
      if (value === undefined) continue;
      put(claims, path, value);
      isChanged = true;
    }
  }
  return isChanged;
}
