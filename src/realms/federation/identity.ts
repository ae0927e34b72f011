import { z } from 'zod';
import { email, groupPath, MAX_MEMBERSHIPS, roleId, username, userSchema } from '../../config/user.js';
import { label } from '../../config/values.js';

const MAX_ID_LENGTH = 255;

/** A blemish in the profile costs that field, not the login. */
function ifValid<Schema extends z.ZodType>(schema: Schema): z.ZodType<z.output<Schema> | undefined> {
  return schema.optional().catch(undefined) as z.ZodType<z.output<Schema> | undefined>;
}

function validItems(item: z.ZodType<string>): z.ZodType<string[]> {
  return z
    .array(z.string())
    .max(MAX_MEMBERSHIPS)
    .nullish()
    .transform((items) => (items ?? []).flatMap((text) => item.safeParse(text).data ?? []));
}

const scalar = z.union([z.string(), z.number(), z.boolean()]).transform(String);
const attributeValues = z.union([scalar.transform((text) => [text]), z.array(scalar)]).catch([]);

/** Who another system says that a user is. Every connector's answer is brought into this one shape. */
export const identitySchema = z
  .object({
    /** Stays the same when the user is renamed. An id that cannot be read must not fall back to the name. */
    id: z.union([label.min(1).max(MAX_ID_LENGTH), z.int().transform(String)]).nullish(),
    username,
    email: ifValid(email),
    firstName: ifValid(label),
    lastName: ifValid(label),
    roles: validItems(roleId),
    groups: validItems(groupPath),
    attributes: z
      .record(z.string(), attributeValues)
      .nullish()
      .transform((all) => Object.fromEntries(Object.entries(all ?? {}).filter(([, values]) => values.length > 0)))
      .pipe(userSchema.shape.attributes.unwrap() as z.ZodType<Record<string, string[]>, Record<string, string[]>>),
  })
  .transform(({ id, ...profile }) => ({ subject: id ? subjectOfId(id) : subjectOfName(profile.username), ...profile }));

export type Identity = z.output<typeof identitySchema> & {
  /** The username in the directory's own letter case. */
  spelling?: string | undefined;
};

export function subjectOfId(id: string): string {
  return `id:${id}`;
}

export function subjectOfName(name: string): string {
  return `name:${name}`;
}

/** The other system's id, if it gave one. */
export function idOfSubject(subject: string): string | undefined {
  return subject.startsWith('id:') ? subject.slice('id:'.length) : undefined;
}
