/** Other projects' realms, where they lie beside this project, made fit to load into a server that tests share. */
import { randomUUID } from 'node:crypto';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { fillPlaceholders } from '../../../src/keycloak/read/placeholders.js';
import { mapTexts, withStandIns } from './stand-ins.js';

const ID_FIELD = /^(id|_id|internalId)$/;
const UUID = /[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}/g;

const FOLDERS = ['../shared/keycloak-realms', '../shared/keycloak-apps']
  .filter((parent) => existsSync(parent))
  .flatMap((parent) => readdirSync(resolve(parent), { withFileTypes: true }))
  .filter((entry) => entry.isDirectory())
  .map((entry) => join(entry.parentPath, entry.name));

/** The names of their folders. It is empty where they are absent. */
export const PUBLIC_REALMS = FOLDERS.map((folder) => basename(folder));

/** The least that must change before a plain Keycloak 26 loads the realm and signs its users in. */
const REPAIRS = {
  // Its project fills this key in from variables, and publishes no values for them.
  'apiman-env': ({ components }) => components['org.keycloak.keys.KeyProvider'].shift(),
  // It is written for keycloak-config-cli, which has fields of its own and takes a flow's name for its id.
  'config-cli-moped': (realm) => {
    realm.enabled = true;
    delete realm.messageBundles;
    delete realm.clients[0].authenticationFlowBindingOverrides;
  },
  // Its own flows need a Java extension.
  'home-idp-discovery': (realm) => {
    realm.browserFlow = 'browser';
    for (const client of realm.clients) delete client.authenticationFlowBindingOverrides;
  },
};

function readJson(path: string) {
  return JSON.parse(readFileSync(path, 'utf8'));
}

function readRealm(folder: string) {
  const parts = readdirSync(folder).flatMap((file) => readJson(join(folder, file)));
  const realm = parts.find((part) => part.clients);
  return { ...realm, users: parts.flatMap((part) => part.users ?? []) };
}

/** Keycloak's ids are unique across realms, so a second copy of a realm needs new ones. */
export function withNewIds<T>(realm: T): T {
  const ids = new Map<string, string>();
  const renewed = mapTexts(realm, (text, field) => {
    if (!ID_FIELD.test(field)) return text;
    if (!ids.has(text)) ids.set(text, randomUUID());
    return ids.get(text);
  });
  return mapTexts(renewed, (text) => text.replace(UUID, (id) => ids.get(id) ?? id));
}

/**
 * The realm with the users of its users files, its placeholders filled, new ids, and a stand-in for every host.
 * Its name is `PREFIX-NAME`. The logins are those that its project documents.
 */
export async function publicRealm(name: string, prefix: string) {
  const folder = FOLDERS.find((path) => basename(path) === name);
  const loginsFile = join(dirname(folder), 'logins.json');
  const logins = (existsSync(loginsFile) ? readJson(loginsFile) : []).filter((login) => login.folder === name);
  const filled = mapTexts(readRealm(folder), (text) => fillPlaceholders(text, logins[0]?.env ?? {}));
  REPAIRS[name]?.(filled);
  return withStandIns({ realm: { ...withNewIds(filled), realm: `${prefix}-${name}` }, logins });
}
