/** A whole realm, as the file or a `PUT` declares it: its settings, a section for each kind of resource, and its users. */
import { z } from 'zod';
import { shardName } from './database.js';
import { realmSettingsSchema } from './realm.js';
import { DEFINITIONS, type Definition } from './resources/all.js';
import { userSchema } from './user.js';

type SectionOf<Each extends Definition> = NonNullable<Each['section']>;
type Sections = { [Each in Definition as SectionOf<Each> extends never ? never : Each['kind']]: SectionOf<Each> };

const sections = Object.fromEntries(DEFINITIONS.flatMap(({ kind, section }) => (section ? [[kind, section]] : [])));

export const realmSchema = z.strictObject({
  ...realmSettingsSchema.shape,
  shard: shardName
    .optional()
    .describe("Where a new realm is placed: `main`, or one of `shards`. Left out: by its name's hash."),
  ...(sections as Sections),
  users: z.array(userSchema).default([]).describe('Made once: never overwritten, and never brought back.'),
});

/** An old system is not told which realm asks, so one that many realms shared would let its users into all. */
export const templateSchema = realmSchema.omit({ template: true, users: true, legacy: true });

export type RealmDeclaration = z.output<typeof realmSchema>;
export type Template = z.output<typeof templateSchema>;
