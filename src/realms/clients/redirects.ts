import { LOOPBACK_HOSTS } from '../../config/origins.js';
import { isLoopback } from '../../config/outbound.js';

export const MAX_URI_LENGTH = 2048;
const LOOPBACK_WITH_PORT = /^(http:\/\/(?:127\.0\.0\.1|\[::1\]|localhost)):\d+(?=[/?#]|$)/;

/**
 * Dot segments and separators, in each spelling that some server or browser decodes. Servers cut a segment
 * short at many characters, so two dots at its start are refused whatever follows them.
 */
const ESCAPES_ITS_PATH = /\/(\.|%2e)(\.|%2e|[/;]|%3b|$)|%2f|%5c|%25|%[01][\da-f]/i;

function isHttp(url: URL): boolean {
  return url.protocol === 'http:' || url.protocol === 'https:';
}

/** A pattern that starts with a slash is an address on Ballast's own origin, as in Keycloak. */
function absolute(pattern: string, issuer: string): string {
  return pattern.startsWith('/') ? new URL(issuer).origin + pattern : pattern;
}

/** The fragment is left out. It never reaches a server, and keycloak-js names the app's current page in it. */
function matchesWildcard(prefix: string, asked: string): boolean {
  const [uri = ''] = asked.split('#', 1);
  const url = new URL(uri);
  const [path = ''] = uri.split('?', 1);
  if (ESCAPES_ITS_PATH.test(path)) return false;
  // An import may bring a bare `*`. It is kept for development, and can reach no other machine.
  if (prefix === '') return isHttp(url) && LOOPBACK_HOSTS.includes(url.hostname);

  if (!/^https?:/i.test(prefix)) return uri.startsWith(prefix) && !isHttp(url) && prefix.includes(':');
  const anyPort = /^https?:\/\/[^/]+:$/i.test(prefix);
  const base = URL.parse(prefix);
  // Comparing the parsed host keeps `https://app.example*` away from `https://app.example.evil.test`.
  if (base?.protocol !== url.protocol || base.hostname !== url.hostname) return false;
  if (anyPort) return true;
  return base.port === url.port && (path.startsWith(prefix) || uri.startsWith(prefix) || `${path}/` === prefix);
}

function matches(pattern: string, uri: string): boolean {
  if (pattern.endsWith('*')) return matchesWildcard(pattern.slice(0, -1), uri);
  return pattern === uri && !uri.includes('#');
}

/** Whether a browser may be sent to `uri` for a client that registered `patterns`. */
export function isRedirectAllowed(patterns: readonly string[], uri: string, issuer: string): boolean {
  // Parsers disagree about backslashes and drop control characters.
  const url = uri.length > MAX_URI_LENGTH || /[\p{Cc}\s\\]/u.test(uri) ? null : URL.parse(uri);
  if (!url) return false;
  // On a page, a browser reads `http:host/path` as a path on that page's own host.
  if (isHttp(url) && !uri.startsWith('//', url.protocol.length)) return false;
  if (url.username !== '' || url.password !== '') return false;
  if (['javascript:', 'data:', 'vbscript:'].includes(url.protocol)) return false;
  // RFC 8252, section 7.3: a native app listens on whatever port it is given, so it registers none.
  const spellings = [...new Set([uri, uri.replace(LOOPBACK_WITH_PORT, '$1')])];
  return patterns.some((pattern) => spellings.some((spelling) => matches(absolute(pattern, issuer), spelling)));
}

/** Whether what is sent to this address can be read on the way. */
export function isPlaintext(uri: string): boolean {
  const url = URL.parse(uri);
  return url?.protocol === 'http:' && !isLoopback(url) && !url.hostname.endsWith('.localhost');
}

export const EXPOSES_LOGIN = 'The app asked to return to an address without HTTPS, and does not have allowPlaintext.';

/**
 * A code or an assertion must not leave TLS (RFC 9700, section 2.6). An issuer without HTTPS is taken for a development
 * setup, and is exempt.
 */
export function exposesLogin(client: { allowPlaintext?: boolean | undefined }, uri: string, issuer: string): boolean {
  return issuer.startsWith('https:') && !client.allowPlaintext && isPlaintext(uri);
}
