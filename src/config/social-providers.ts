/** Tells a social provider, where anyone can open an account, from a company's, whose accounts an employer gives out. */
import { isSharedEntra, SHARED_TENANTS } from './entra-tenants.js';
import type { IdentityProvider } from './identity-provider.js';

const MICROSOFT_HOSTS = ['login.microsoftonline.com', 'login.microsoft.com', 'login.windows.net', 'sts.windows.net'];

/** Each stands for its subdomains too. A provider that is missing here needs `social: true`. */
const SOCIAL_DOMAINS = [
  'accounts.google.com',
  'amazon.com',
  'appleid.apple.com',
  'auth.atlassian.com',
  'bitbucket.org',
  'codeberg.org',
  'discord.com',
  'discordapp.com',
  'dropbox.com',
  'facebook.com',
  'gitee.com',
  'github.com',
  'gitlab.com',
  'huggingface.co',
  'instagram.com',
  'kakao.com',
  'line.me',
  'linkedin.com',
  'live.com',
  'naver.com',
  'orcid.org',
  'paypal.com',
  'reddit.com',
  'slack.com',
  'spotify.com',
  'stackoverflow.com',
  'twitch.tv',
  'twitter.com',
  'x.com',
  'yahoo.com',
  'yandex.com',
  'yandex.ru',
];

/** Azure AD B2C and Entra External ID. A tenant there is one company's, but its users are customers who sign themselves up. */
const CUSTOMER_DOMAINS = ['b2clogin.com', 'b2clogin.cn', 'ciamlogin.com'];

function isAt(domains: string[], url: string | undefined): boolean {
  const host = URL.parse(url ?? '')?.hostname.replace(/\.$/, '');
  return domains.some((domain) => `.${host}`.endsWith(`.${domain}`));
}

function isSocialUrl(url: string | undefined): boolean {
  if (url === undefined) return false;
  if (!isAt(MICROSOFT_HOSTS, url)) return isAt(SOCIAL_DOMAINS, url) || isAt(CUSTOMER_DOMAINS, url);
  return SHARED_TENANTS.includes(new URL(url).pathname.split('/')[1]?.toLowerCase() ?? '');
}

export function isSocial(provider: IdentityProvider): boolean {
  if (provider.social !== undefined) return provider.social;
  switch (provider.type) {
    // An Enterprise Server can be open to sign-up too, and nothing in its answers says whether it is.
    case 'github':
      return true;
    case 'google':
      return !provider.hostedDomains;
    case 'entra':
      return isSharedEntra(provider) || isAt(CUSTOMER_DOMAINS, provider.authority);
    case 'oidc':
      return isSocialUrl(provider.issuer) || isSocialUrl(provider.authorizationUrl);
    case 'oauth2':
      return isSocialUrl(provider.authorizationUrl);
    // Social hosts serve companies over SAML, as Google does for Workspace.
    case 'saml':
      return [provider.metadataUrl, provider.ssoUrl, provider.entityId].some((url) => isAt(CUSTOMER_DOMAINS, url));
  }
}
