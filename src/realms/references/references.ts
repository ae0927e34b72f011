/**
 * Where a record names a role, a group or a client, and what becomes of the record without that name.
 *
 * Two places are not here. `secondFactor.roles` only asks more of a role's holders, so a name that stays is the safe
 * side. Providers' rules are sealed, and a merge does not open them.
 */
import type { TokenRole } from '../../config/claims.js';
import type { Fields, Kind, View } from '../../store/records/kind.js';
import { consumerKind } from '../kinds/gateways.js';
import { type ClientRecord, clientKind, groupKind, type RealmRecord, realmKind, roleKind } from '../kinds/setup.js';
import { userKind } from '../kinds/users.js';
import type { Target } from './bindings.js';

export interface Reference<Own extends Fields = Fields> {
  target: Target;
  field: keyof Own & string;
  /** Set if a declaration or an import states it. */
  isDeclared?: boolean;
  names(record: View<Own>): readonly string[];
  /** The change to the field that takes these names out. Missing if the record cannot exist without them. */
  without?(record: View<Own>, gone: string[]): unknown;
}

/** A kind of record that has references. Each has the field `bindings`. */
export interface Holder {
  kind: Kind;
  references: Reference[];
}

function holder<Own extends Fields>(kind: Kind<Own>, references: NoInfer<Reference<Own>>[]): Holder {
  return { kind, references } as unknown as Holder;
}

function members<Field extends string>(target: Target, field: Field, isDeclared = false) {
  return {
    target,
    field,
    isDeclared,
    names: (record: Record<Field, string[]>) => record[field],
    without: (_: unknown, gone: string[]) => ({ remove: gone }),
  };
}

/** Lists of roles inside a value. */
function rolesIn<Field extends string, List extends string>(field: Field, lists: readonly List[], isDeclared = false) {
  type Value = { [Name in List]?: string[] | null | undefined };
  return {
    target: 'roles' as const,
    field,
    isDeclared,
    names: (record: Record<Field, Value | undefined>) => lists.flatMap((list) => record[field]?.[list] ?? []),
    without(record: Record<Field, Value | undefined>, gone: string[]) {
      const value = { ...record[field] } as Value;
      for (const list of lists) {
        if (value[list]) value[list] = value[list].filter((role) => !gone.includes(role));
      }
      return value;
    },
  };
}

/**
 * Stands in where having no role would loosen a rule: a scope that lists none is for everyone, and a realm without
 * `scim` no longer guards its provisioned users. No role can have this name, since no id can hold a NUL.
 */
const NOBODY = '\0nobody';

interface Scope {
  roles?: string[] | undefined;
  tokenRoles?: TokenRole[] | undefined;
}

function rolesOfScope({ roles = [], tokenRoles = [] }: Scope): string[] {
  return [...roles.filter((role) => role !== NOBODY), ...tokenRoles.flatMap(({ insteadOf }) => insteadOf ?? [])];
}

function scopeWithout({ ...scope }: Scope, gone: string[]): Scope {
  if (scope.roles?.length) {
    const left = scope.roles.filter((role) => !gone.includes(role));
    scope.roles = left.length > 0 ? left : [NOBODY];
  }
  scope.tokenRoles &&= scope.tokenRoles.filter(({ insteadOf }) => insteadOf === undefined || !gone.includes(insteadOf));
  return scope;
}

const IMPORTED_SCOPES = {
  target: 'roles',
  field: 'base',
  isDeclared: true,
  names: ({ base }: ClientRecord) => base?.baseScopes?.flatMap(rolesOfScope) ?? [],
  without: ({ base }: ClientRecord, gone: string[]) => ({
    ...base,
    baseScopes: base?.baseScopes?.map((scope) => scopeWithout(scope, gone)),
  }),
} as const;

const DECLARED_SCOPES = {
  target: 'roles',
  field: 'declared',
  isDeclared: true,
  names: ({ declared }: RealmRecord) => Object.values(declared?.clientScopes ?? {}).flatMap(rolesOfScope),
  without({ declared }: RealmRecord, gone: string[]) {
    const scopes = Object.entries(declared?.clientScopes ?? {});
    const clientScopes = Object.fromEntries(scopes.map(([name, scope]) => [name, scopeWithout(scope, gone)]));
    return { ...declared, clientScopes };
  },
} as const;

const SCIM_ROLE = {
  target: 'roles',
  field: 'declared',
  isDeclared: true,
  names: ({ declared }: RealmRecord) => (declared?.scim && declared.scim.role !== NOBODY ? [declared.scim.role] : []),
  without: ({ declared }: RealmRecord) => ({ ...declared, scim: { ...declared?.scim, role: NOBODY } }),
} as const;

/** Each of these means no role when it is empty. */
const CLIENT_LISTS = ['serviceAccountRoles', 'allowedRoles', 'roleScope'] as const;

export const USERS = holder(userKind, [members('roles', 'roles'), members('groups', 'groups')]);

/** Unlike users, these are few enough to go through in one transaction. */
export const SETUP_HOLDERS = [
  holder(roleKind, [
    members('roles', 'includes'),
    members('roles', 'declaredIncludes', true),
    { target: 'clients', field: 'identity', names: ({ identity }) => (identity.client ? [identity.client] : []) },
  ]),
  holder(groupKind, [
    members('roles', 'roles'),
    members('roles', 'declaredRoles', true),
    { target: 'groups', field: 'parent', names: ({ parent }) => (parent ? [parent] : []) },
  ]),
  holder(clientKind, [
    rolesIn('edited', CLIENT_LISTS),
    rolesIn('declared', CLIENT_LISTS, true),
    rolesIn('base', CLIENT_LISTS, true),
    IMPORTED_SCOPES,
  ]),
  holder(consumerKind, [rolesIn('settings', ['roles'])]),
  holder(realmKind, [
    rolesIn('declared', ['defaultRoles'], true),
    rolesIn('base', ['defaultRoles'], true),
    DECLARED_SCOPES,
    SCIM_ROLE,
  ]),
];

export const HOLDERS = [USERS, ...SETUP_HOLDERS];
