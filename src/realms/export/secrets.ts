import { isMap, type Written } from '../../config/as-written.js';

/** The addresses of a provider or a client that no browser sees. */
const CALLED_URLS = ['tokenUrl', 'userinfoUrl', 'jwksUrl', 'metadataUrl', 'backchannelLogoutUrl'];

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
