import type { ClientSettings } from '../../../config/resources/client.js';
import { webUrl } from '../../../config/values.js';
import { isPlaintext, isRedirectAllowed } from '../../../realms/clients/redirects.js';
import type { NoticeCode, Notices } from '../../notices.js';
import type { ExportedClient } from '../../read/export-schema.js';
import { hasPlaceholder } from '../../read/placeholders.js';

const SOME_ISSUER = 'https://ballast.invalid';

/** Whether any address at all would match the pattern. */
function isUsable(pattern: string): boolean {
  if (hasPlaceholder(pattern) || /\*./.test(pattern)) return false;
  const sample = pattern.replace(/:\*$/, ':1/').replace(/\*$/, '');
  return isRedirectAllowed([pattern], pattern.startsWith('/') ? SOME_ISSUER + sample : sample, SOME_ISSUER);
}

export function hasPlaintextRedirect(patterns: string[]): boolean {
  return patterns.some((pattern) => isPlaintext(pattern.replace(/:?\*$/, '')));
}

/** Gives nothing unless the address is whole, as it is not for one of Keycloak's own pages. */
function homeUrlOf(root: string, base: string): string | undefined {
  const whole = base === '' || base.startsWith('/') ? root + base : base;
  return whole.includes('${') || hasPlaceholder(whole) ? undefined : webUrl.safeParse(whole).data;
}

export function planAddresses(
  client: ExportedClient,
  notices: Notices,
): Pick<ClientSettings, 'homeUrl' | 'redirectUris' | 'postLogoutRedirectUris' | 'webOrigins'> {
  // Keycloak's words for its own address. Ballast reads a bare path in the same way.
  const withoutOwnAddress = (text: string): string => text.trim().replace(/^\$\{auth(Base|Admin)Url\}/, '');
  const root = withoutOwnAddress(client.rootUrl ?? '').replace(/\/$/, '');
  const resolve = (patterns: string[], whenBad: NoticeCode): string[] =>
    patterns
      .map((pattern) => withoutOwnAddress(pattern.startsWith('/') ? root + pattern : pattern))
      .filter((pattern) => {
        if (pattern === '*') notices.add('any_redirect', client.clientId);
        else if (!isUsable(pattern)) {
          // These matched no address in Keycloak either.
          if (pattern !== '' && pattern !== '+') notices.add(whenBad, client.clientId, pattern);
          return false;
        }
        return true;
      });

  const redirectUris = resolve(client.redirectUris, 'bad_redirect');
  if (hasPlaintextRedirect(redirectUris)) notices.add('plaintext_redirect', client.clientId);
  // In this list, `+` stands for the redirect addresses and `-` for none.
  const afterLogout = client.attributes['post.logout.redirect.uris'] ?? '+';
  const postLogoutRedirectUris = afterLogout
    .split('##')
    .filter((pattern) => pattern !== '-')
    .flatMap((pattern) => (pattern === '+' ? redirectUris : resolve([pattern], 'bad_logout_redirect')));
  const homeUrl = homeUrlOf(root, client.baseUrl?.trim() ?? '');
  return {
    ...(homeUrl && { homeUrl }),
    redirectUris,
    ...(afterLogout !== '+' && { postLogoutRedirectUris }),
    ...(client.webOrigins && { webOrigins: client.webOrigins }),
  };
}
