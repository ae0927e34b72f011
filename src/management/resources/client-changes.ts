/** The parts of a client that cannot be shown, or sent back, just as they are stored. */
import type { z } from 'zod';
import { isMap, type Written } from '../../config/as-written.js';
import { type ClientSettings, clientResource, HIDDEN_QUERY, withoutQuery } from '../../config/resources/client.js';
import { mapSecrets } from '../../config/resources/paths.js';
import { badInput, parse } from '../input.js';
import { valueAt } from './merge-patch.js';

const CALLED_URLS = { secrets: clientResource.secrets?.filter(({ when }) => when) ?? [] };

/** The lists in which an import may leave entries that the file would refuse. */
const LISTS = ['redirectUris', 'postLogoutRedirectUris', 'webOrigins', 'audience'];
/** Each of those lists accepts it. */
const VALID_ENTRY = 'https://unchanged.invalid';

/** Puts back the query of each address that is sent as it was shown. A query never follows to another address. */
export function withStoredQueries<Sent>(sent: Sent, stored: ClientSettings): Sent {
  return mapSecrets(CALLED_URLS, sent, (path) => {
    const [url, before] = [String(valueAt(sent, path)), valueAt(stored, path)];
    if (!url.endsWith(HIDDEN_QUERY)) return url;
    if (url === withoutQuery(before)) return before;
    throw badInput([{ path, message: 'must be sent with its query, which a reply hides' }]);
  });
}

/** Checks only the entries that a list gains. A valid one stands in for each other, so limits and positions hold. */
export function parseNewEntries<Schema extends z.ZodType>(
  schema: Schema,
  body: unknown,
  shown: object,
): z.output<Schema> {
  if (!isMap(body)) return parse(schema, body);
  const lists = LISTS.flatMap((key) => {
    const sent: unknown = body[key];
    return Array.isArray(sent) ? { key, sent, had: new Set(valueAt(shown, [key]) as unknown[] | undefined) } : [];
  });
  const standIns = lists.map(({ key, sent, had }) => [
    key,
    sent.map((entry) => (had.has(entry) ? VALID_ENTRY : entry)),
  ]);
  const parsed = parse(schema, { ...body, ...Object.fromEntries(standIns) }) as Written;
  for (const { key, sent, had } of lists) {
    parsed[key] = sent.map((entry, index) => (had.has(entry) ? entry : valueAt(parsed, [key, index])));
  }
  return parsed as z.output<Schema>;
}
