/**
 * How a client, a client scope or a provider was written for Keycloak, where Ballast's settings no longer tell. A redirect address
 * may have been relative to a root, and a claim came from a mapper with an id and a name. Programs such as Terraform
 * compare what they read with what they wrote, so Keycloak's admin API answers with this. No token depends on it.
 */

export const MAX_ORIGINAL_KEYS = 200;
/** Enough for a certificate, or a set of public keys. */
export const MAX_ORIGINAL_TEXT = 16 * 1024;

export interface OriginalMapper {
  id: string;
  name: string;
  protocol: string;
  protocolMapper: string;
  config: Partial<Record<string, string>>;
}

/** A value as it was written. It is shown until the file or Ballast's own API changes the setting that it became. */
export interface Spelling<Value = unknown> {
  /** `null` if it was left out. */
  value: Value | null;
  /** A digest of what the settings alone showed in its place, unless that was nothing. */
  insteadOf?: string | undefined;
}

export interface OriginalClient {
  fields: Record<string, Spelling>;
  attributes: Record<string, Spelling<string>>;
  /** Missing if it has too many. */
  mappers?: Spelling<OriginalMapper[]> | undefined;
}

export type ScopeUse = 'default' | 'optional';

/** It needs no digests, since whoever changes a scope replaces all of its settings. */
export interface OriginalScope {
  protocol: string;
  /** For admins. Ballast's `description` is for the consent page. */
  description?: string | undefined;
  attributes: Partial<Record<string, string>>;
  /** Missing if it has too many. */
  mappers?: OriginalMapper[] | undefined;
  /** How a client gets it that is made through Keycloak's admin API with no lists of its own. Left out: it does not. */
  forNewClients?: ScopeUse | undefined;
}

export interface OriginalProviderMapper {
  id?: string | undefined;
  name?: string | undefined;
  identityProviderMapper: string;
  config: Partial<Record<string, string>>;
}

export interface OriginalProviderMappers {
  /** The mapper behind each of the provider's `rules`, in their order. */
  rules: (OriginalProviderMapper | null)[];
  /** The mapper behind a field of its `profile`. */
  profile: Partial<Record<string, OriginalProviderMapper>>;
}

/** It needs no digests, since whoever changes a provider replaces all of its settings. */
export interface OriginalProvider extends OriginalProviderMappers {
  providerId: string;
  /** Without the secret. Missing if it asks for a check that Ballast does not make, or is too large. */
  config?: Partial<Record<string, string>> | undefined;
}
