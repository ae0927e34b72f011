import { z } from 'zod';
import { type IdentityProvider, identityProviderSchema, providerAlias } from '../identity-provider.js';
import { isSocial } from '../social-providers.js';
import { defineResource } from './definition.js';
import type { OriginalProvider } from './original.js';
import { hasQuery } from './paths.js';

export type ProviderSettings = IdentityProvider & { original?: OriginalProvider | undefined };

export const PROVIDER_TERMS = {
  domain: (domain: string): string => `domain ${domain}`,
  /** Only an enabled provider has these two. */
  hasButton: 'button',
  hasDomains: 'domains',
};

export const providerResource = defineResource({
  kind: 'identityProviders',
  noun: 'identity provider',
  name: providerAlias,
  schema: identityProviderSchema as z.ZodType<ProviderSettings>,
  section: z
    .record(providerAlias, identityProviderSchema)
    .optional()
    .describe('Outside providers that users sign in through, by alias.'),
  limit: 10_000,
  isLoadedOnDemand: true,
  references: [
    { at: 'rules.*.roles', to: 'roles' },
    { at: 'rules.*.groups', to: 'groups' },
  ],
  layering: 'whole',
  whenUndeclared: 'delete',
  secrets: [
    ...['clientSecret', 'decryptionKey', 'tls.key', 'original'].map((at) => ({ at })),
    ...['tokenUrl', 'userinfoUrl', 'jwksUrl', 'metadataUrl'].map((at) => ({ at, when: hasQuery })),
  ],
  sealed: { except: ['type', 'enabled', 'button', 'domains', 'rules', 'assertionAlgorithm'] },
  notInFile: ['original'],
  unique: ({ enabled, domains }) =>
    enabled ? domains.map((value, index) => ({ what: 'domain', value, path: ['domains', index] })) : [],
  // A social provider's default depends on the realm's settings.
  inForce: (provider) => ({
    ...provider,
    createUsers: provider.createUsers ?? (isSocial(provider as IdentityProvider) ? undefined : true),
  }),
  terms: ({ enabled, button, domains }) => [
    ...domains.map(PROVIDER_TERMS.domain),
    ...(enabled && button ? [PROVIDER_TERMS.hasButton] : []),
    ...(enabled && domains.length > 0 ? [PROVIDER_TERMS.hasDomains] : []),
  ],
  // Few SAML providers know any algorithm but RSA.
  tokens: (provider) => ({ algorithm: provider.type === 'saml' ? 'RS256' : provider.assertionAlgorithm }),
});
