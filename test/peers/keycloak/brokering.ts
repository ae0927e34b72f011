/** What an admin does in Keycloak's console to connect another server, and a browser that travels between the two. */

import { readFileSync } from 'node:fs';
import type { Pair } from '../../federation/saml-app.js';
import { type Reply, send } from '../../support/http.js';
import { hiddenFields, PlainBrowser } from '../../support/plain-browser.js';
import { keycloak } from './server.js';

export const PASSWORD = 'correct horse battery';
/** A realm's `passwordPolicy`. With its default hash, that would be the costliest part of each login. */
export const CHEAP_HASHES = 'hashAlgorithm(pbkdf2-sha256) and hashIterations(10)';

/** Posts each form that carries a SAML message between its origins, as a page's own script would. */
export class Traveller extends PlainBrowser {
  /** The XML of those messages, oldest first. */
  readonly carried: string[] = [];

  override async open(...sent: Parameters<PlainBrowser['open']>): Promise<Reply> {
    const page = await super.open(...sent);
    const fields = hiddenFields(page);
    const message = fields.SAMLRequest ?? fields.SAMLResponse;
    if (message === undefined) return page;
    this.carried.push(Buffer.from(message, 'base64').toString());
    return this.submit(page, fields);
  }
}

export function person(username: string, rest: object = {}) {
  const names = { firstName: username.toUpperCase(), lastName: 'Müller' };
  return { username, email: `${username}@corp.test`, emailVerified: true, ...names, ...rest };
}

export function mapper(protocol: 'saml' | 'openid-connect', protocolMapper: string, config: Record<string, string>) {
  return { name: `${protocolMapper} ${Object.values(config).join(' ')}`, protocol, protocolMapper, config };
}

/** One of a realm's `org.keycloak.keys.KeyProvider` components: a key that signs (`rsa`) or decrypts (`rsa-enc`). */
export function keyProvider(providerId: 'rsa' | 'rsa-enc', { key, base64 }: Pair) {
  const privateKey = readFileSync(key, 'utf8').replace(/-----.*-----|\s/g, '');
  return {
    name: providerId,
    providerId,
    config: { privateKey: [privateKey], certificate: [base64], priority: ['100'] },
  };
}

/** "Import client" with an app's SAML metadata. */
export async function importClient(realm: string, metadataUrl: string, change = (client: object) => client) {
  const { text } = await send(metadataUrl);
  const { json } = await keycloak.admin('POST', `/realms/${realm}/client-description-converter`, text);
  await keycloak.admin('POST', `/realms/${realm}/clients`, change(json));
}

/** "Add provider" with the address of a discovery document or of metadata. `settings` are those that an admin types. */
export async function addProvider(
  realm: string,
  { alias, providerId, fromUrl }: { alias: string; providerId: string; fromUrl: string },
  settings: Record<string, string>,
  mappers: [type: string, config: Record<string, string>][],
) {
  const path = `/realms/${realm}/identity-provider`;
  const { json: found } = await keycloak.admin('POST', `${path}/import-config`, { providerId, fromUrl });
  await keycloak.admin('POST', `${path}/instances`, { alias, providerId, config: { ...found, ...settings } });
  for (const [index, [identityProviderMapper, config]] of mappers.entries()) {
    await keycloak.admin('POST', `${path}/instances/${alias}/mappers`, {
      name: `mapper ${index}`,
      identityProviderAlias: alias,
      identityProviderMapper,
      config: { syncMode: 'INHERIT', ...config },
    });
  }
}
