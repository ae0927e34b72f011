/** The terms in which the tables of this folder say what becomes of each key of Keycloak's. */
import type { Written } from '../../../config/as-written.js';

/**
 * What it means that Ballast does not honour a key which is in use.
 *
 * - `changes`: apps and users go on working, in another way.
 * - `breaks`: an app or a user may stop working.
 * - `weakens`: a client would lose a protection, so it must not run.
 */
export type Effect = 'changes' | 'breaks' | 'weakens';

/** Whether a value asks for more than Keycloak does by default. @param owner The map that has the key. */
export type InUse = (value: unknown, owner: Written) => boolean;

export type Rule =
  | { is: 'translated'; inner?: Inner }
  | { is: 'harmless'; reason: string }
  | { is: 'unhonoured'; effect: Effect; what: string; inUse: InUse };

/** By key. A key that ends in `*` stands for all others that start so. */
export type Table = Readonly<Record<string, Rule>>;

/** The table for a map, or for each map of a list. @param owner The map that holds it. */
export type Inner = Table | ((value: Written, owner: Written) => Table);

/** Keycloak writes the same setting as `true`, `"true"` or `["true"]`, depending on where it stands. */
export function textOf(value: unknown): string {
  return [value]
    .flat()
    .map((item) => (typeof item === 'object' ? JSON.stringify(item) : String(item ?? '')))
    .join();
}

function isBlank(value: unknown): boolean {
  return ['', '{}', '[]'].includes(textOf(value));
}

export function isSet(value: unknown): boolean {
  return !isBlank(value) && !['false', '0'].includes(textOf(value).toLowerCase());
}

/** For a key whose default is not "off". */
export function otherThan(...defaults: (string | number | boolean)[]): InUse {
  const texts = defaults.map((value) => String(value).toLowerCase());
  return (value) => !isBlank(value) && !texts.includes(textOf(value).toLowerCase());
}

/** @param keys With white space between them. */
function each(keys: string, rule: Rule): Table {
  return Object.fromEntries(keys.match(/\S+/g)?.map((key) => [key, rule]) ?? []);
}

/** The code in `plan/` reads these, and reports any value that it cannot carry over. A test checks that it reads each. */
export function translated(keys: string, inner?: Inner): Table {
  return each(keys, { is: 'translated', ...(inner && { inner }) });
}

/** No value of these matters to an app or a user. */
export function harmless(keys: string, reason: string): Table {
  return each(keys, { is: 'harmless', reason });
}

function unhonoured(effect: Effect): (keys: string, what: string, inUse?: InUse) => Table {
  return (keys, what, inUse = isSet) => each(keys, { is: 'unhonoured', effect, what, inUse });
}

/** These are harmless at Keycloak's default. Otherwise the report names them, by `what`. */
export const changes = unhonoured('changes');
export const breaks = unhonoured('breaks');
export const weakens = unhonoured('weakens');

/** The same keys, where Keycloak does not read them either. */
export function idle(table: Table, reason: string): Table {
  return harmless(Object.keys(table).join(' '), reason);
}

export const FOR_CONSOLE = "Only Keycloak's consoles show it.";
export const INTERNAL_ID = 'Nothing outside Keycloak refers to this id.';
export const DERIVED = 'Keycloak works it out from other keys.';
export const OBSOLETE = 'Keycloak no longer reads it.';
export const DETAIL = 'It is a detail of a feature that the report names by another key.';
