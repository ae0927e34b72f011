/** The fields that a role and a group both have in a request. */
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { roleSchema } from '../../config/realm.js';
import { label } from '../../config/values.js';
import { texts } from '../../keycloak/read/export-values.js';
import { replacingAttributes } from '../../management/resources/described.js';
import type { Edits } from '../../realms/resources/open-resource.js';

export interface Described {
  description?: string | undefined;
  attributes?: Record<string, string[]> | undefined;
}

export const describedBody = z.object({
  id: label.nullish(),
  name: label.trim().nullish(),
  description: roleSchema.shape.description.nullable(),
  attributes: z
    .record(z.string(), texts)
    .pipe(roleSchema.shape.attributes.unwrap() as z.ZodType<Described['attributes'], Record<string, string[]>>)
    .nullish(),
});

/** What the body changes, or nothing. What it leaves out stays, and an empty description clears the present one. */
export function describedEdits(before: Described, sent: z.output<typeof describedBody>): Edits<Described> | undefined {
  const description = sent.description ?? before.description ?? '';
  // Keycloak takes an attribute without values for none.
  const isKept = ([name, values]: [string, string[]]): boolean =>
    values.length > 0 || before.attributes?.[name]?.length === 0;
  const attributes = Object.fromEntries(Object.entries(sent.attributes ?? before.attributes ?? {}).filter(isKept));
  const edits = {
    ...(description !== (before.description ?? '') && { description: description || null }),
    ...(!isDeepStrictEqual(attributes, before.attributes ?? {}) && {
      attributes: replacingAttributes({ settings: before }, attributes),
    }),
  };
  return Object.keys(edits).length > 0 ? edits : undefined;
}
