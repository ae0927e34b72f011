/** Has the import translate a part of a realm, as if an export had only that. What it would lose is an objection. */

import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { type Written, withoutNulls } from '../config/as-written.js';
import { CATALOGUE, type Entry, type NoticeCode, Notices } from '../keycloak/notices.js';
import { Census } from '../keycloak/plan/census.js';
import { RoleBook } from '../keycloak/plan/roles.js';
import type { Translation } from '../keycloak/plan/translation.js';
import { realmSchema } from '../keycloak/read/export-schema.js';
import { describeFinding, formatPath, type TABLES, unhonoured } from '../keycloak/read/fields/unhonoured.js';
import { badInput, parse } from '../management/input.js';
import type { ApiCaller } from '../management/route.js';
import type { Realm } from '../realms/realm.js';
import type { Resources } from '../realms/resources/resources.js';
import { BadFields, type FieldFault } from '../telemetry/errors.js';
import { givenFields } from './body.js';

const MAX_OBJECTIONS = 20;

/** What a change is made with. */
export interface Editing {
  realm: Realm;
  caller: ApiCaller;
  resources: Resources;
}

/** Its keys are checked as it is translated. */
export const sentBody = z.looseObject({}).transform((sent) => givenFields(sent) as Written);

export function translationOf({ name, store }: Realm, parts: Written): Translation {
  const refuse: Translation['refuse'] = (fault) => {
    throw badInput([fault]);
  };
  const realm = parse(realmSchema, { ...parts, realm: name });
  const roles = new RoleBook(realm, refuse);
  return { realm, roles, refuse, census: new Census(), notices: new Notices(), now: store.now };
}

export function refusal(field: string, detail: string): BadFields {
  return new BadFields('not_supported', [{ field, detail }]);
}

/**
 * For the keys that are in use, and whose loss would break an app or weaken the realm.
 *
 * @param kept The maps in which Ballast, like Keycloak, keeps a key that it does not know.
 */
export function objectionsToKeys(sort: keyof typeof TABLES, representation: Written, ...kept: string[]): FieldFault[] {
  return unhonoured(sort, representation)
    .filter(({ effect }) => effect !== 'changes')
    .filter(({ path, what }) => what !== undefined || !kept.includes(path.at(-2)?.key ?? ''))
    .map((finding) => ({
      field: formatPath(finding.path),
      detail: `Ballast does not support ${describeFinding(finding)}`,
    }));
}

/** The notices that would block a move, apart from those that the call accepts. */
export function blockersIn(entries: Entry[], accepted: NoticeCode[]): Entry[] {
  return entries.filter(({ code }) => CATALOGUE[code][0] === 'action' && !accepted.includes(code));
}

/** The blockers, in the report's words. */
export function objectionsIn(entries: Entry[], ...accepted: NoticeCode[]): FieldFault[] {
  return blockersIn(entries, accepted).map(({ code, subject, detail }) => ({
    field: '',
    detail: [CATALOGUE[code][1].replace(/\.$/, ''), subject, detail].filter(Boolean).join(': '),
  }));
}

/** @param before Those of what is there already. They are no reason to refuse a change that adds none. */
export function refuseIfAny(objections: FieldFault[], before: FieldFault[] = []): void {
  const known = new Set(before.map(({ field, detail }) => `${field} ${detail}`));
  const added = objections.filter(({ field, detail }) => !known.has(`${field} ${detail}`));
  if (added.length > 0) throw new BadFields('not_supported', added.slice(0, MAX_OBJECTIONS));
}

/** Applies what `differences` gives. */
export function patched<Settings extends object>(settings: Settings | undefined, changes: object = {}): Settings {
  return withoutNulls({ ...settings, ...changes }) as Settings;
}

/** The keys in which two maps differ, with `null` for one that has gone. */
export function differences(from: Written = {}, to: Written = {}): Written {
  const changed = Object.keys({ ...from, ...to }).filter((key) => !isDeepStrictEqual(from[key], to[key]));
  return Object.fromEntries(changed.map((key) => [key, to[key] ?? null]));
}
