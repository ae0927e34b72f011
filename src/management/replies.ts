/** The parts that replies share. */

import { z } from 'zod';
import { optionalText, texts } from '../http/reply-fields.js';

export function listReply<Item extends z.ZodType>(
  item: Item,
): z.ZodObject<{ items: z.ZodArray<Item>; next: typeof optionalText; unavailableShards: z.ZodOptional<typeof texts> }> {
  return z.object({
    items: z.array(item),
    next: optionalText.describe('The `cursor` of the next page. A page may be short and still have one.'),
    unavailableShards: texts.optional().describe('Shards that did not answer, whose items are missing.'),
  });
}
