import { readdirSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import type { z } from 'zod';
import { BadFile, type Fault, type Path, suggestion, validate } from '../../config/faults.js';
import type { Environment } from '../../config/load.js';
import type { Progress } from '../progress.js';
import type { Spool } from '../spool.js';
import { Excerpt } from './excerpt.js';
import {
  type ExportedRealm,
  type ExportedUser,
  headerSchema,
  listsSchema,
  realmSchema,
  USER_LISTS,
} from './export-schema.js';
import { type Finding, formatPath, unhonoured } from './fields/unhonoured.js';
import { ItemList } from './item-list.js';
import { FaultList, JsonValue } from './json-value.js';
import { fillPlaceholders } from './placeholders.js';
import { splitFile } from './split-file.js';

const MEGABYTE = 1024 * 1024;
const MAX_USER_KEYS = 1000;
const TOO_MANY_KEYS = `have over ${MAX_USER_KEYS} different keys that Keycloak's users do not`;
const USERS_FILE = /-users-\d+\.json$/i;

/** Stops the import for a fault at a place in one realm's export. */
export type Refuse = (fault: Fault) => never;

export interface RealmSource {
  exported: ExportedRealm;
  /** Each is checked as it is reached, so this may throw a `BadFile`. It can be read once. */
  users: Iterable<ExportedUser>;
  /** What the export has that Ballast does not honour. It is complete once `users` has been read. */
  findings: Finding[];
  counts: Record<ListName, number>;
  /** How many were in a list whose key came again. They are not among `users`. */
  replacedUsers: number;
  refuse: Refuse;
}

export interface Reading {
  environment: Environment;
  spool: Spool;
  progress: Progress;
}

type ListName = keyof typeof USER_LISTS;

/** What one file says of one realm. */
interface Part {
  outline: JsonValue;
  at: Path;
  data: unknown;
  lists: Partial<Record<ListName, ItemList>>;
  replacedUsers: number;
}

/** Reads a file with one realm or a list of them, or a folder of such files and their `*-users-N.json`. */
export function readExport(path: string, only: string | undefined, reading: Reading): RealmSource[] {
  const byRealm = new Map<string, Part[]>();
  for (const part of readFiles(filesAt(path), reading)) {
    const { realm } = check(headerSchema, part, reading);
    const parts = byRealm.get(realm) ?? [];
    parts.push(part);
    byRealm.set(realm, parts);
  }
  const names = [...byRealm.keys()];
  if (names.length === 0) throw new BadFile([{ file: path, message: 'there is no realm export here' }]);
  if (only !== undefined && !byRealm.has(only)) {
    const hint = suggestion(only, names) || `; it has ${names.join(', ')}`;
    throw new BadFile([{ file: path, message: `the export has no realm "${only}"${hint}` }]);
  }
  return [...byRealm].filter(([name]) => name === (only ?? name)).map(([, parts]) => assemble(parts, reading));
}

function filesAt(path: string): string[] {
  if (!statSync(path, { throwIfNoEntry: false })?.isDirectory()) return [path];
  return readdirSync(path)
    .filter((name) => /^[^.].*\.json$/i.test(name))
    .sort()
    .map((name) => join(path, name));
}

function readFiles(files: string[], reading: Reading): Part[] {
  const sizeOf = (file: string): number => statSync(file, { throwIfNoEntry: false })?.size ?? 0;
  const total = Math.ceil(files.reduce((sum, file) => sum + sizeOf(file), 0) / MEGABYTE);
  let before = 0;
  return files.flatMap((file) => {
    const progress = (bytes: number): void =>
      reading.progress('reading megabytes', Math.ceil((before + bytes) / MEGABYTE), total);
    const parts = partsOf(file, reading, progress);
    before += sizeOf(file);
    return parts;
  });
}

function partsOf(file: string, { environment, spool }: Reading, progress: (bytes: number) => void): Part[] {
  const lists: Part['lists'][] = [];
  const replaced: number[] = [];
  const excerpt = splitFile(file, {
    receiverOf: (realm, written) => {
      const key = fillPlaceholders(written, environment);
      if (!Object.hasOwn(USER_LISTS, key)) return undefined;
      // The last of two equal keys wins, as in `JSON.parse`. Files that are in use have such keys, so none is refused.
      replaced[realm] = (replaced[realm] ?? 0) + (lists[realm]?.[key as ListName]?.length ?? 0);
      const list = new ItemList(spool);
      lists[realm] = { ...lists[realm], [key]: list };
      return (item) => list.add(item);
    },
    progress,
  });
  const outline = new JsonValue(excerpt, [], environment);
  const usersAt = (index: number) => ({ lists: lists[index] ?? {}, replacedUsers: replaced[index] ?? 0 });
  if (!Array.isArray(outline.data)) return [{ outline, at: [], data: outline.data, ...usersAt(0) }];
  return outline.data.map((data, index) => ({ outline, at: [index], data, ...usersAt(index) }));
}

function refusal({ outline, at }: Part, faults: Fault[], list = new FaultList()): BadFile {
  const placed = faults.map(({ path, message }) => ({ path: [...at, ...path], message }));
  return list.add(outline, placed).refusal();
}

function check<Schema extends z.ZodType>(schema: Schema, part: Part, reading: Reading): z.output<Schema> {
  const checked = validate(schema, part.data);
  if (!checked.faults) return checked.value;
  const ofUsers = new FaultList();
  for (const _user of soundUsers(part, reading, ofUsers)) {
    // Only their faults are wanted, so that all of a file's are shown together.
  }
  throw refusal(part, checked.faults, ofUsers);
}

/** The users of a part who have no fault, each checked and as written. The others' faults go to `faults`. */
function* soundUsers(part: Part, { environment }: Reading, faults: FaultList): Generator<[ExportedUser, unknown]> {
  for (const key of ['users', 'federatedUsers'] as const) {
    for (const [index, item] of part.lists[key]?.entries() ?? []) {
      const value = new JsonValue(new Excerpt(part.outline.file, [item]), [...part.at, key, index], environment);
      const checked = validate(USER_LISTS[key], value.data);
      if (checked.faults) faults.add(value, checked.faults);
      else yield [checked.value, value.data];
    }
  }
}

function* usersOf(parts: Part[], reading: Reading, findings: Finding[]): Generator<ExportedUser> {
  const named = new Set<string>();
  for (const part of parts) {
    const faults = new FaultList();
    for (const [user, written] of soundUsers(part, reading, faults)) {
      // A key is named once, however many users have it.
      for (const { path, ...finding } of unhonoured('user', written)) {
        const name = `${finding.effect} ${formatPath(path)}`;
        if (named.has(name)) continue;
        if (named.size === MAX_USER_KEYS) throw refusal(part, [{ path: ['users'], message: TOO_MANY_KEYS }]);
        named.add(name);
        findings.push({ ...finding, path: [{ key: 'users' }, ...path] });
      }
      yield user;
    }
    if (!faults.isEmpty) throw faults.refusal();
  }
}

/** The first versions had two sorts of client, and the second always asked for consent. */
export function withAllClients(realm: ExportedRealm): ExportedRealm {
  const thirdParties = realm.oauthClients.map((client) => ({ ...client, consentRequired: true }));
  return { ...realm, clients: [...realm.clients, ...realm.applications, ...thirdParties] };
}

function assemble(parts: Part[], reading: Reading): RealmSource {
  const holdsUsers = ({ outline }: Part): boolean => USERS_FILE.test(basename(outline.file));
  const [main, second] = parts.filter((part) => !holdsUsers(part));
  if (!main) {
    // Only the realm's own file tells whether a password is enough for these users.
    const message = "this file holds users alone; import a folder that has the realm's own file too";
    throw refusal(parts[0] as Part, [{ path: ['realm'], message }]);
  }
  if (second)
    throw refusal(second, [
      {
        path: ['realm'],
        message: `this realm is also in ${main.outline.file}; a folder must hold one export and no other JSON, and its subfolders are not read`,
      },
    ]);
  const refuse: Refuse = (fault) => {
    throw refusal(main, [fault]);
  };

  const realm = check(realmSchema, main, reading);
  const ofUsers = parts.filter(holdsUsers);
  for (const part of ofUsers) check(listsSchema, part, reading);
  const countOf = (key: ListName): number => parts.reduce((sum, { lists }) => sum + (lists[key]?.length ?? 0), 0);
  const counts = { users: countOf('users'), federatedUsers: countOf('federatedUsers') };
  const replacedUsers = parts.reduce((sum, part) => sum + part.replacedUsers, 0);
  const findings = [...unhonoured('realm', main.data), ...ofUsers.flatMap(({ data }) => unhonoured('usersFile', data))];
  return {
    exported: withAllClients(realm),
    users: usersOf([main, ...ofUsers], reading, findings),
    findings,
    counts,
    replacedUsers,
    refuse,
  };
}
