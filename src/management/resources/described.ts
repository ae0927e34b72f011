/** The description and the attributes that roles and groups both have. */
import { z } from 'zod';
import { roleSchema } from '../../config/realm.js';
import { optionalText, texts } from '../../http/reply-fields.js';

type Attributes = Record<string, string[]>;

export const DESCRIBED_VIEW = { description: optionalText, attributes: z.record(z.string(), texts) };

export const descriptionChange = roleSchema.shape.description.nullable();

/** The edit that leaves a resource with these attributes and no others. */
export function replacingAttributes(
  { settings }: { settings: { attributes?: Attributes | undefined } },
  attributes: Attributes | undefined,
): Attributes | undefined {
  const cleared = Object.keys(settings.attributes ?? {}).map((name) => [name, null]);
  return attributes && { ...Object.fromEntries(cleared), ...attributes };
}
