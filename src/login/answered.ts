/**
 * Remembers which of the apps' requests this browser has already answered. An app accepts one answer, and shows an
 * error page if it gets another. So a tab, a history entry or a mailed link that still holds the request must not
 * answer it again.
 */
import { DAY } from '../config/values.js';
import { digest } from '../crypto/secret.js';
import { type Cookie, readCookie, setCookie } from './cookie-jar.js';
import type { RequestContext } from './request-context.js';
import type { ReturnTo } from './return-to.js';

/** An entry `DIGEST-TIME` for each request, the latest first, separated by dots. */
const ANSWERED_COOKIE: Cookie = { name: 'ballast_answered' };
const REMEMBERED_FOR = 30 * DAY;
const MAX_REQUESTS = 10;

function prefixOf({ realm }: RequestContext, returnTo: ReturnTo): string {
  return `${digest(JSON.stringify([realm.name, returnTo])).slice(0, 8)}-`;
}

function entriesOf(context: RequestContext): string[] {
  return readCookie(context, ANSWERED_COOKIE)?.split('.', MAX_REQUESTS) ?? [];
}

export function rememberAnswer(context: RequestContext, returnTo: ReturnTo): void {
  const prefix = prefixOf(context, returnTo);
  const others = entriesOf(context).filter((entry) => !entry.startsWith(prefix));
  const entries = [prefix + context.realm.store.now.toString(36), ...others].slice(0, MAX_REQUESTS);
  setCookie(context, ANSWERED_COOKIE, entries.join('.'), REMEMBERED_FOR);
}

/** An app may send the very same request again, so only an answer since the flow began counts. */
export function isAnswered(
  context: RequestContext,
  { returnTo, startedAt }: { returnTo: ReturnTo; startedAt: number },
): boolean {
  const prefix = prefixOf(context, returnTo);
  const entry = entriesOf(context).find((held) => held.startsWith(prefix));
  return entry !== undefined && Number.parseInt(entry.slice(prefix.length), 36) > startedAt;
}
