/** What differs by a provider's type. Each must name a user by the very id that Keycloak stored in their link. */

import { SHARED_TENANTS } from '../../../config/entra-tenants.js';
import type { IdentityProvider } from '../../../config/identity-provider.js';
import type { ExportedProvider, ExportedRealm } from '../../read/export-schema.js';
import { asCertificate, isOn } from '../../read/export-values.js';
import { commaList, type Draft } from '../drafts.js';
import { decryptionKeyOf } from '../keys.js';
import type { MappedProvider } from './provider-mappers.js';

const MICROSOFT = 'https://login.microsoftonline.com';
const UNCHECKED = 'Keycloak did not check its signatures';

export interface TypedProvider {
  draft: Draft;
  profile: IdentityProvider['profile'];
  /** Why it cannot work, why it must be disabled, what may keep some users out, and how else it works differently. */
  faults: string[];
  holds: string[];
  risks: string[];
  changes: string[];
}

type Config = ExportedProvider['config'];
type Drafter = (
  config: Config,
  mapped: MappedProvider,
  realm: ExportedRealm,
) => Pick<TypedProvider, 'draft'> & Partial<TypedProvider>;

function when(condition: unknown, text: string): string[] {
  return condition ? [text] : [];
}

function authenticationOf(config: Config): Draft {
  const { clientAuthMethod: method, clientSecret, clientAssertionSigningAlg, clientAssertionAudience } = config;
  if (method !== 'private_key_jwt') {
    return { clientSecret, clientAuth: method?.startsWith('client_secret_basic') ? 'basic' : 'post' };
  }
  return {
    clientAuth: method,
    assertionAlgorithm: clientAssertionSigningAlg,
    assertionAudience: clientAssertionAudience,
  };
}

function clientOf(config: Config, usualScopes?: string): Draft {
  return {
    clientId: config.clientId,
    ...authenticationOf(config),
    scopes: (config.defaultScope ?? usualScopes)?.split(/[\s,]+/).filter(Boolean),
  };
}

function endpointsOf({ authorizationUrl, tokenUrl, userInfoUrl, disableUserInfo }: Config): Draft {
  return { authorizationUrl, tokenUrl, userinfoUrl: isOn(disableUserInfo) ? undefined : userInfoUrl };
}

/** Keycloak needs no issuer. Another Keycloak's follows from its address. */
const oidc: Drafter = (config) => {
  const ofKeycloak = /^(.+\/realms\/[^/]+)\/protocol\/openid-connect\/auth$/.exec(config.authorizationUrl ?? '')?.[1];
  const [issuer = ofKeycloak, ...others] = commaList(config.issuer);
  const hasFixedKey = isOn(config.validateSignature) && !isOn(config.useJwksUrl);
  return {
    draft: { type: 'oidc', issuer, ...endpointsOf(config), jwksUrl: config.jwksUrl, ...clientOf(config, 'openid') },
    holds: when(!isOn(config.validateSignature), UNCHECKED),
    risks: [
      ...when(hasFixedKey, 'its published keys are trusted, in place of one fixed key'),
      ...when(others.length > 0, 'only its first issuer is accepted'),
      ...when(isOn(config.disableNonce), 'it must now return the nonce'),
    ],
  };
};

/**
 * Keycloak stores the `id` of Microsoft Graph. In a company's directory that is the ID token's `oid`. For a personal
 * account it is in no claim, and Graph's fields are what mappers read, so those cases go on asking Graph.
 */
const microsoft: Drafter = (config, { readsClaims }) => {
  const tenant = config.tenantId?.trim().toLowerCase() || 'common';
  if (!readsClaims && !SHARED_TENANTS.includes(tenant)) {
    return { draft: { type: 'entra', tenant, ...clientOf(config), scopes: undefined }, profile: { id: 'oid' } };
  }
  return {
    draft: {
      type: 'oauth2',
      authorizationUrl: `${MICROSOFT}/${tenant}/oauth2/v2.0/authorize`,
      tokenUrl: `${MICROSOFT}/${tenant}/oauth2/v2.0/token`,
      userinfoUrl: 'https://graph.microsoft.com/v1.0/me/',
      ...clientOf(config, 'User.read'),
    },
    profile: { id: 'id', username: 'userPrincipalName', email: 'mail', firstName: 'givenName', lastName: 'surname' },
  };
};

const saml: Drafter = (config, _mapped, realm) => {
  const certificates = commaList(config.signingCertificate).map(asCertificate);
  // Keycloak takes only keys from the metadata, and then ignores those that it holds.
  const usesMetadata = isOn(config.useMetadataDescriptorUrl) || certificates.length === 0 || !config.idpEntityId;
  const metadataUrl = usesMetadata ? config.metadataDescriptorUrl : undefined;
  const isPinned = certificates.length > 0 && !(metadataUrl && isOn(config.useMetadataDescriptorUrl));
  const isEncrypted = isOn(config.wantAssertionsEncrypted);
  const decryptionKey = isEncrypted ? decryptionKeyOf(realm) : undefined;
  return {
    draft: {
      type: 'saml',
      metadataUrl,
      entityId: config.idpEntityId,
      ssoUrl: config.singleSignOnServiceUrl,
      binding: isOn(config.postBindingAuthnRequest) ? 'post' : 'redirect',
      certificates: isPinned ? certificates : undefined,
      ownEntityId: config.entityId,
      nameIdFormat: config.nameIDPolicyFormat,
      signRequests: isOn(config.wantAuthnRequestsSigned),
      decryptionKey,
    },
    profile: { id: config.principalType?.endsWith('ATTRIBUTE') ? config.principalAttribute : undefined },
    holds: when(!isOn(config.validateSignature), UNCHECKED),
    risks: [
      ...when(!isOn(config.postBindingResponse), 'it must now answer by the POST binding'),
      ...when(
        isEncrypted && !decryptionKey,
        "it must load Ballast's metadata, since the export has no key that Ballast can decrypt with",
      ),
    ],
    changes: when(isOn(config.forceAuthn), 'it is asked for a new login only when an app asks for one'),
  };
};

const DRAFTERS: Record<string, Drafter> = {
  oidc,
  'keycloak-oidc': oidc,
  microsoft,
  saml,

  oauth2: (config) => ({
    draft: { type: 'oauth2', ...endpointsOf(config), ...clientOf(config) },
    profile: {
      id: config.userIDClaim ?? 'sub',
      username: config.userNameClaim,
      email: config.emailClaim,
      firstName: config.givenNameClaim,
      lastName: config.familyNameClaim,
    },
  }),

  google(config) {
    const domains = commaList(config.hostedDomain);
    const isAny = domains.includes('*');
    return {
      draft: { type: 'google', hostedDomains: domains.length > 0 && !isAny ? domains : undefined, ...clientOf(config) },
      holds: when(isAny, 'it let in every Workspace domain and no private account; list hostedDomains'),
    };
  },

  github(config) {
    const server = config.baseUrl?.trim().replace(/\/$/, '');
    const serverUrl = server && server !== 'https://github.com' ? server : undefined;
    const api = serverUrl ? `${serverUrl}/api/v3` : 'https://api.github.com';
    return {
      draft: { type: 'github', serverUrl, ...clientOf(config) },
      faults: when(config.apiUrl && config.apiUrl.replace(/\/$/, '') !== api, `its API is not at ${api}`),
    };
  },
};

/** Gives nothing for a type that Ballast lacks. */
export function draftProvider(
  { providerId, config }: ExportedProvider,
  mapped: MappedProvider,
  realm: ExportedRealm,
): TypedProvider | undefined {
  const own = Object.hasOwn(DRAFTERS, providerId) ? DRAFTERS[providerId]?.(config, mapped, realm) : undefined;
  if (!own) return undefined;
  const method = config.clientAuthMethod ?? 'client_secret_post';
  const isKnown = /^(client_secret_(post|basic)|private_key_jwt$)/.test(method);
  const faults = [...(own.faults ?? []), ...when(!isKnown, `Keycloak authenticated to it by ${method}`)];
  return { profile: {}, holds: [], risks: [], changes: [], ...own, faults };
}
