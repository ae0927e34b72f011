/** Reads the representations that callers send. */
import { z } from 'zod';
import { isMap, withoutNulls } from '../config/as-written.js';
import { describeFinding, type TABLES, unhonoured } from '../keycloak/read/fields/unhonoured.js';

/** Keycloak takes a field that is `null` for one that was left out, at any depth, and some clients send every field. */
export function givenFields(sent: unknown): unknown {
  if (Array.isArray(sent)) return sent.map(givenFields);
  if (!isMap(sent)) return sent;
  return Object.fromEntries(Object.entries(withoutNulls(sent)).map(([key, value]) => [key, givenFields(value)]));
}

/** Refuses a key that is in use and that Ballast would not honour, such as a misspelt one. The schema alone would drop it. */
export function representationOf<Schema extends z.ZodType>(
  sort: keyof typeof TABLES,
  schema: Schema,
): z.ZodType<z.output<Schema>> {
  return z.preprocess((sent, context) => {
    for (const finding of unhonoured(sort, sent).filter(({ effect }) => effect !== 'changes')) {
      const message = `Ballast does not support ${describeFinding(finding)}`;
      context.addIssue({ code: 'custom', path: finding.path.map(({ key }) => key), message });
    }
    return givenFields(sent);
  }, schema);
}
