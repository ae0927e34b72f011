/** The origins whose pages may read a client's responses. */

export const LOOPBACK_HOSTS = ['127.0.0.1', '[::1]', 'localhost'];

/** Stands for Ballast's own origin, which a redirect address that starts with a slash is on. */
const OWN_ORIGIN = '/';

function originsOfRedirect(pattern: string): string[] {
  if (pattern.startsWith('/')) return [OWN_ORIGIN];
  if (pattern === '*') return LOOPBACK_HOSTS.flatMap((host) => [`http://${host}:*`, `https://${host}:*`]);
  if (/^https?:\/\/[^/]+:\*$/.test(pattern)) return [pattern];
  return [URL.parse(pattern.replace(/\*$/, ''))?.origin ?? 'null'];
}

/**
 * Gives origins, `*` for any, and `scheme://host:*` for any port. Among `webOrigins`, which default to `+`, `+` stands
 * for the origins of the redirect addresses, as in Keycloak.
 */
export function originPatternsOf(client: {
  webOrigins?: string[] | undefined;
  redirectUris?: string[] | undefined;
}): string[] {
  const { webOrigins = ['+'], redirectUris = [] } = client;
  const patterns = webOrigins.flatMap((origin) => (origin === '+' ? redirectUris.flatMap(originsOfRedirect) : origin));
  return [...new Set(patterns)].filter((pattern) => pattern !== 'null');
}

/** The patterns that let in a request's origin. */
export function patternsMatching(origin: string, issuer: string): string[] {
  if (origin === 'null' || origin === OWN_ORIGIN) return [];
  const isOwn = issuer.startsWith(origin) && new URL(issuer).origin === origin;
  return [origin, '*', origin.replace(/(:\d+)?$/, ':*'), ...(isOwn ? [OWN_ORIGIN] : [])];
}
