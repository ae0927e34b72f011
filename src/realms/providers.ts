/** Finds a realm's outside providers. One that is disabled signs nobody in. */
import type { IdentityProvider } from '../config/identity-provider.js';
import { isSocial } from '../config/social-providers.js';
import type { Realm } from './realm.js';

/** With the defaults that depend on its other settings, or on the realm's. */
export type NamedProvider = IdentityProvider & {
  alias: string;
  displayName: string;
  social: boolean;
  createUsers: boolean;
};

type WithProviders = Pick<Realm, 'identityProviders'>;
type Setup = WithProviders & Partial<Pick<Realm, 'settings'>>;

const PRESET_NAMES: Partial<Record<IdentityProvider['type'], string>> = {
  google: 'Google',
  entra: 'Microsoft',
  github: 'GitHub',
};

function named({ settings }: Setup, alias: string, own: IdentityProvider): NamedProvider {
  const social = isSocial(own);
  const displayName = own.displayName || (PRESET_NAMES[own.type] ?? alias);
  // An account for whoever comes from a social provider is sign-up by another name.
  const createUsers = own.createUsers ?? (!social || settings?.accounts.registration === true);
  return { ...own, alias, displayName, social, createUsers };
}

export function enabledProviders(realm: Setup): NamedProvider[] {
  return Object.entries(realm.identityProviders ?? {})
    .filter(([, { enabled }]) => enabled)
    .map(([alias, own]) => named(realm, alias, own));
}

/** As they are stated, and also of a provider that is disabled. */
export function providerSettings(
  { identityProviders = {} }: WithProviders,
  alias: string,
): IdentityProvider | undefined {
  return Object.hasOwn(identityProviders, alias) ? identityProviders[alias] : undefined;
}

export function findProvider(realm: Setup, alias: string | undefined): NamedProvider | undefined {
  const own = alias === undefined ? undefined : providerSettings(realm, alias);
  return own?.enabled ? named(realm, alias as string, own) : undefined;
}

/** The alias of the provider that has a normalised address's domain. Disabling it frees the domain for no other. */
export function ownerOfAddress({ identityProviders = {} }: WithProviders, address: string): string | undefined {
  const domain = /^[^@]+@([^@]+)$/.exec(address)?.[1] ?? '';
  return Object.entries(identityProviders).find(([, { domains }]) => domains.includes(domain))?.[0];
}

/** Whether its users may give themselves another way in. An employer's would then outlive their leaving. */
export function letsLinkOthers(provider: NamedProvider | undefined): boolean {
  return provider !== undefined && (provider.linkOthers ?? provider.social);
}
