/** Finds a realm's outside providers. One that is disabled signs nobody in. */

import type { IdentityProvider } from '../../config/identity-provider.js';
import { PROVIDER_TERMS } from '../../config/resources/identity-provider.js';
import { isSocial } from '../../config/social-providers.js';
import type { Realm } from '../realm.js';

/** With the defaults that depend on its other settings, or on the realm's. */
export type NamedProvider = IdentityProvider & {
  alias: string;
  displayName: string;
  social: boolean;
  createUsers: boolean;
};

type RealmProviders = Pick<Realm, 'identityProviders' | 'settings'>;

const PRESET_NAMES: Partial<Record<IdentityProvider['type'], string>> = {
  google: 'Google',
  entra: 'Microsoft',
  github: 'GitHub',
};

function namedProvider({ settings }: RealmProviders, alias: string, own: IdentityProvider): NamedProvider {
  const social = isSocial(own);
  const displayName = own.displayName || (PRESET_NAMES[own.type] ?? alias);
  // Anyone can open an account at a social provider, so making users for it amounts to open registration.
  const createUsers = own.createUsers ?? (!social || settings?.accounts.registration === true);
  return { ...own, alias, displayName, social, createUsers };
}

/** As they are stated, and also of a provider that is disabled. */
export function providerSettings(
  realm: RealmProviders,
  alias: string | undefined,
): Promise<IdentityProvider | undefined> {
  return realm.identityProviders.get(alias);
}

export async function findProvider(
  realm: RealmProviders,
  alias: string | undefined,
): Promise<NamedProvider | undefined> {
  const own = await providerSettings(realm, alias);
  return own?.enabled ? namedProvider(realm, alias as string, own) : undefined;
}

/** Those of the aliases that are enabled, in the same order. */
export async function findProviders(realm: RealmProviders, aliases: Iterable<string>): Promise<NamedProvider[]> {
  const found = await realm.identityProviders.getEach(aliases);
  return [...found].flatMap(([alias, own]) => (own.enabled ? namedProvider(realm, alias, own) : []));
}

export function aliasesWithButton(realm: RealmProviders): Promise<readonly string[]> {
  return realm.identityProviders.namesWith(PROVIDER_TERMS.hasButton);
}

/** Whether an address can lead to any provider but this one. */
export async function hasDomains(realm: RealmProviders, except: string | undefined): Promise<boolean> {
  return (await realm.identityProviders.namesWith(PROVIDER_TERMS.hasDomains, 2)).some((alias) => alias !== except);
}

/** The alias of the provider that has a normalised address's domain. A disabled one keeps a domain that no other has. */
export async function ownerOfAddress(realm: RealmProviders, address: string): Promise<string | undefined> {
  const domain = /^[^@]+@([^@]+)$/.exec(address)?.[1];
  const aliases = domain ? await realm.identityProviders.namesWith(PROVIDER_TERMS.domain(domain)) : [];
  for (const alias of aliases.length > 1 ? aliases : []) if (await findProvider(realm, alias)) return alias;
  return aliases[0];
}

/**
 * Whether the provider's users may link other providers. By default only a social provider's may: an employee could
 * otherwise still sign in after leaving the company.
 */
export function letsLinkOthers(provider: NamedProvider | undefined): boolean {
  return provider !== undefined && (provider.linkOthers ?? provider.social);
}
