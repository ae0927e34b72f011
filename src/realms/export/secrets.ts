import { isMap, type Written } from '../../config/as-written.js';
import type { IdentityProvider } from '../../config/identity-provider.js';
import type { ClientTls } from '../../config/outbound.js';
import type { SecretSettings } from '../sealed-settings.js';

/** The addresses of a provider or a client that no browser sees. */
const CALLED_URLS = ['tokenUrl', 'userinfoUrl', 'jwksUrl', 'metadataUrl', 'backchannelLogoutUrl'];

const PROVIDER_SECRETS = ['clientSecret', 'decryptionKey'];

/** Some servers take a key in the query. */
export function isSecretUrl(key: string, value: unknown): boolean {
  return CALLED_URLS.includes(key) && typeof value === 'string' && value.includes('?');
}

/** Stands where a secret was. It is no string, so that escaping tells it from a value that only looks like one. */
export class Variable {
  constructor(readonly name: string) {}
}

/** Names the variables of one export. */
export class Variables {
  /** What each must hold, by name. */
  readonly meanings = new Map<string, string>();

  constructor(private readonly realm: string) {}

  /** @param path The key that it stands at. */
  at(...path: string[]): Variable {
    const words = [this.realm, ...path].join('_').replace(/([a-z])([A-Z])/g, '$1_$2');
    const stem = words
      .toUpperCase()
      .replace(/[^A-Z\d]+/g, '_')
      .replace(/^(?=\d)/, '_');
    let name = stem;
    for (let count = 2; this.meanings.has(name); count++) name = `${stem}_${count}`;
    this.meanings.set(name, path.join('.'));
    return new Variable(name);
  }
}

/** A client's settings, or its `saml`, with a variable in place of each address that may hold a secret. */
export function withoutSecretUrls(settings: Written, variables: Variables, ...path: string[]): Written {
  const entries = Object.entries(settings).map(([key, value]) => {
    if (key === 'saml' && isMap(value)) return [key, withoutSecretUrls(value, variables, ...path, key)];
    return [key, isSecretUrl(key, value) ? variables.at(...path, key) : value];
  });
  return Object.fromEntries(entries);
}

/** The sealed settings, with what `at` gives in place of each part that may be a secret. */
export function withoutSecrets(settings: SecretSettings, variables: { at(...path: string[]): unknown }): Written {
  const { delegate, legacy, mail, identityProviders, webhooks } = settings;
  const hidden = (value: string | undefined, ...path: string[]): unknown =>
    value === undefined ? undefined : variables.at(...path);
  const tls = (own: ClientTls | undefined, ...section: string[]): object | undefined =>
    own && { ...own, key: hidden(own.key, ...section, 'tls', 'key') };
  const headers = (own: Record<string, string>, section: string): object =>
    Object.fromEntries(Object.keys(own).map((name) => [name, variables.at(section, 'headers', name)]));
  const urls = (own: string[], ...path: string[]): unknown[] =>
    own.map((url, index) => (url.includes('?') ? variables.at(...path, String(index)) : url));
  const provider = (own: IdentityProvider, ...path: string[]): object => {
    const hides = (key: string, value: unknown): boolean => PROVIDER_SECRETS.includes(key) || isSecretUrl(key, value);
    const shown = Object.entries(own).map(([key, value]) => [
      key,
      hides(key, value) ? variables.at(...path, key) : value,
    ]);
    return { ...Object.fromEntries(shown), tls: tls(own.tls, ...path) };
  };

  return {
    identityProviders:
      identityProviders &&
      Object.fromEntries(
        Object.entries(identityProviders).map(([alias, own]) => [alias, provider(own, 'identityProviders', alias)]),
      ),
    webhooks:
      webhooks &&
      Object.fromEntries(
        Object.entries(webhooks).map(([name, own]) => [
          name,
          // Many receivers have a secret in their path.
          { ...own, url: variables.at('webhooks', name, 'url'), secret: variables.at('webhooks', name, 'secret') },
        ]),
      ),
    delegate: delegate && {
      ...delegate,
      endpoints: urls(delegate.endpoints, 'delegate', 'endpoints'),
      ...(delegate.type === 'ldap'
        ? { bindPassword: hidden(delegate.bindPassword, 'delegate', 'bindPassword') }
        : { headers: headers(delegate.headers, 'delegate') }),
      tls: tls(delegate.tls, 'delegate'),
    },
    legacy: legacy && {
      ...legacy,
      url: urls(legacy.url, 'legacy', 'url'),
      headers: headers(legacy.headers, 'legacy'),
      tls: tls(legacy.tls, 'legacy'),
    },
    mail: mail && {
      ...mail,
      url: mail.url.includes('@') ? variables.at('mail', 'url') : mail.url,
      password: hidden(mail.password, 'mail', 'password'),
      tls: tls(mail.tls, 'mail'),
    },
  };
}
