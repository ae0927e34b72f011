/** Holds a whole declaration to the rules in the definitions. `realms/resources/checks.ts` does so for one edit. */

import type { z } from 'zod';
import { ADMIN_ROLES, adminRoleId } from './admin-roles.js';
import type { RealmDeclaration } from './declaration.js';
import { MAX_HINTS, type Path, suggestion } from './faults.js';
import { DEFINITIONS, missingTarget } from './resources/all.js';
import { type AnyDefinition, type Declared, declaredIn, type Refuse } from './resources/definition.js';
import { referencesIn } from './resources/paths.js';
import { USER_REFERENCES } from './user.js';

/** By kind, and then by name. */
type Known = Map<string, Map<string, object>>;
type RequireTargets = (holder: Pick<AnyDefinition, 'references'>, settings: object, at: Path) => void;

/**
 * Checks what no single key can: that each name a realm uses is declared in it, and declared once.
 *
 * @param rule Added to the fault of each name that is not declared.
 */
export function checkReferences(realm: RealmDeclaration, context: z.RefinementCtx, at: Path = [], rule = ''): void {
  const refuse: Refuse = (path, message) => context.addIssue({ code: 'custom', path: [...at, ...path], message });
  const all = DEFINITIONS.map((definition) => [definition, declaredIn(definition, realm)] as const);
  const known: Known = new Map(
    all.map(([{ kind }, declared]) => [kind, new Map(declared.map(({ name, settings }) => [name, settings]))]),
  );
  for (const name of realm.keycloakAdminApi ? ADMIN_ROLES.keys() : []) known.get('roles')?.set(adminRoleId(name), {});
  const requireTargets = targetChecker(known, refuse, rule);
  const has = (kind: string): boolean => known.get(kind)?.has(kind) ?? false;

  for (const [definition, declared] of all) {
    requireDistinct(
      declared.flatMap((one) => uniqueValues(definition, one)),
      refuse,
    );
    for (const { settings, path: own = [] } of declared) {
      definition.check?.(settings, (path, message) => refuse([...own, ...path], message), has);
      requireTargets(definition, settings, own);
    }
  }
  for (const [index, user] of realm.users.entries()) requireTargets(USER_REFERENCES, user, ['users', index]);
  requireDistinct(loginNames(realm), refuse);
}

interface Unique {
  what: string;
  value: string;
  path: Path;
}

function uniqueValues({ unique }: AnyDefinition, { name, settings, path = [] }: Declared<object>): Unique[] {
  const others = unique?.(settings, name).map((own) => ({ ...own, path: [...path, ...own.path] }));
  return [{ what: 'name', value: name, path }, ...(others ?? [])];
}

function loginNames({ users }: RealmDeclaration): Unique[] {
  return users.flatMap(({ username, email = username }, index) => [
    { what: 'login', value: username, path: ['users', index, 'username'] },
    ...(email === username ? [] : [{ what: 'login', value: email, path: ['users', index, 'email'] }]),
  ]);
}

function requireDistinct(items: Unique[], refuse: Refuse): void {
  const seen = new Set<string>();
  for (const { what, value, path } of items) {
    if (seen.has(`${what} ${value}`)) refuse(path, `"${value}" appears twice in this realm`);
    seen.add(`${what} ${value}`);
  }
}

function targetChecker(known: Known, refuse: Refuse, rule: string): RequireTargets {
  let hints = 0;
  return (holder, settings, at) => {
    for (const named of referencesIn(holder, settings)) {
      const { to, isOptional, only } = named.reference;
      const target = known.get(to)?.get(named.name);
      if (isOptional || (target && (only?.accepts(target as never) ?? true))) continue;
      const hint = !target && ++hints <= MAX_HINTS ? suggestion(named.name, [...(known.get(to)?.keys() ?? [])]) : '';
      refuse([...at, ...named.path], missingTarget(named) + (target ? '' : rule) + hint);
    }
  };
}
