/** Every place where a record names a role, a group or a client, and what becomes of the record without that name. */
import type { Fields, Kind, View } from '../../store/records/kind.js';
import { consumerKind } from '../kinds/gateways.js';
import { clientKind, groupKind, realmKind, roleKind } from '../kinds/setup.js';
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
function rolesIn<Field extends string, List extends string>(field: Field, lists: List[], isDeclared = false) {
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

const CLIENT_LISTS: ('serviceAccountRoles' | 'allowedRoles')[] = ['serviceAccountRoles', 'allowedRoles'];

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
  ]),
  holder(consumerKind, [rolesIn('settings', ['roles'])]),
  holder(realmKind, [rolesIn('declared', ['defaultRoles'], true), rolesIn('base', ['defaultRoles'], true)]),
];

export const HOLDERS = [USERS, ...SETUP_HOLDERS];
