/**
 * Providers whose URLs and quirks are known. Each identifies its users by the same id as Keycloak's provider of that
 * name.
 */
import { z } from 'zod';
import type { ProviderOfType } from '../../config/identity-provider.js';
import type { Web } from '../../outbound/web.js';
import { mustVouch } from '../../realms/federation/vouching.js';
import { badReply } from '../connector.js';
import { readResource } from './code-flow.js';
import { withAllGroups } from './entra-groups.js';
import type { Verified } from './issuer-keys.js';
import { oauth2Provider } from './oauth2.js';
import { OidcProvider } from './oidc.js';
import type { Provider } from './provider.js';

const GOOGLE = 'https://accounts.google.com';
const TENANT_SLOT = /\{tenantid\}/i;

/**
 * Whether Google itself runs the user's mailbox. Any other address was checked only when the account was made, and may
 * since have passed to someone else.
 */
function isGooglesOwn({ hd, email }: Record<string, unknown>): boolean {
  return hd !== undefined || /@(gmail|googlemail)\.com$/i.test(String(email));
}

export function googleProvider(web: Web, settings: ProviderOfType<'google'>): Provider {
  const { hostedDomains } = settings;
  return new OidcProvider(
    web,
    { clientAuth: 'post', ...settings, issuer: GOOGLE },
    {
      isIssuer: ({ claims: { iss } }) => iss === GOOGLE || iss === 'accounts.google.com',
      ignoresMaxAge: true,
      skipsUserinfo: true,
      parameters: ({ isFresh }) => ({
        hd: hostedDomains && (hostedDomains.length === 1 ? hostedDomains[0] : '*'),
        prompt: isFresh ? 'select_account' : undefined,
        access_type: mustVouch(settings) ? 'offline' : undefined,
      }),
      // The `hd` claim must be checked. The parameter only shapes Google's page, and anyone can make a private account
      // with a company's address.
      review: (claims) =>
        !hostedDomains || hostedDomains.includes(claims.hd as string)
          ? { ...claims, auth_time: undefined, email_verified: isGooglesOwn(claims) && claims.email_verified }
          : 'the user is in none of the hostedDomains',
    },
  );
}

/**
 * For `common` and `organizations`, the discovered issuer is a template, and one key set serves all tenants. Each key
 * then names the issuer that it may sign for, so that the key for personal accounts cannot vouch for a company's user.
 */
function isEntraIssuer({ claims: { iss, tid }, signers }: Verified, discovered: string): boolean {
  if (!z.guid().safeParse(tid).success) return false;
  const matches = (issuer: string): boolean => iss === issuer.replace(TENANT_SLOT, tid as string);
  if (!TENANT_SLOT.test(discovered)) return iss === discovered;
  return matches(discovered) && signers.every((key) => !('issuer' in key) || matches(String(key.issuer)));
}

export function entraProvider(web: Web, settings: ProviderOfType<'entra'>): Provider {
  const { authority = 'https://login.microsoftonline.com', tenant, allowedTenants } = settings;
  const issuer = `${authority.replace(/\/$/, '')}/${tenant}/v2.0`;
  return new OidcProvider(
    web,
    // `sub` differs for each app registration. `oid` stays when that is replaced, and comes with the scope `profile`.
    {
      clientAuth: 'post',
      ...settings,
      issuer,
      scopes: ['profile', ...(settings.scopes ?? ['email', ...(mustVouch(settings) ? ['offline_access'] : [])])],
      profile: { id: 'oid', ...settings.profile },
    },
    {
      isIssuer: isEntraIssuer,
      skipsUserinfo: true,
      complete: (claims, accessToken) => withAllGroups(web, settings, claims, accessToken),
      // Any tenant's admin can enter any address. Only the optional claim `xms_edov` shows that the tenant owns its
      // domain.
      review: (claims) =>
        !allowedTenants || allowedTenants.includes(claims.tid as string)
          ? { ...claims, email_verified: [true, 'true', '1'].includes(claims.xms_edov as string) }
          : 'the user is in none of the allowedTenants',
    },
  );
}

const githubAddresses = z.array(z.object({ email: z.string(), primary: z.boolean(), verified: z.boolean() }));

export function githubProvider(web: Web, settings: ProviderOfType<'github'>): Provider {
  const server = settings.serverUrl?.replace(/\/$/, '');
  const [site, api] = server ? [server, `${server}/api/v3`] : ['https://github.com', 'https://api.github.com'];
  const { scopes = ['user:email'] } = settings;
  return oauth2Provider(
    web,
    {
      clientAuth: 'post',
      ...settings,
      scopes,
      authorizationUrl: `${site}/login/oauth/authorize`,
      tokenUrl: `${site}/login/oauth/access_token`,
      userinfoUrl: `${api}/user`,
      profile: { id: 'id', username: 'login', ...settings.profile },
    },
    {
      parameters: ({ isFresh }) => ({ prompt: isFresh ? 'select_account' : undefined }),
      // The profile has only the address that the user shows in public, if any.
      async complete(user, accessToken) {
        if (!scopes.includes('user:email') && !scopes.includes('user')) return user;
        const addresses = githubAddresses.safeParse(
          await readResource(web, `${api}/user/emails?per_page=100`, accessToken),
        );
        if (!addresses.success) throw badReply("the user's addresses cannot be read");
        const primary = addresses.data.find((address) => address.primary);
        return { ...user, email: primary?.email, email_verified: primary?.verified };
      },
    },
  );
}
