/** Compares the tokens that both servers give for one realm. */
import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { sorted } from '../../keycloak/claim-cases.js';
import { exportFile, hashed, PASSWORD, runImport, SECRET } from '../../keycloak/exports.js';
import { startInProcess } from '../../support/in-process.js';
import { Side, sidesOf } from './both.js';
import type { Comparison } from './comparison.js';
import { REPORTED } from './differences/claims.js';
import type { Mismatch } from './differences.js';
import { type Caller, INSPECTOR, issuedTokens, type Login } from './issued-tokens.js';
import { keycloak } from './server.js';

const USERS_PER_CLIENT = 2;
const KEYS = 'org.keycloak.keys.KeyProvider';
const PARTS = ['response', 'access', 'id', 'userinfo', 'introspection'];

/** Keycloak's own clients, which an import disables. */
const BUILT_IN = /^(account(-console)?|admin-cli|broker|realm-management|security-admin-console)$/;

const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
const SOME_KEY = {
  name: 'known',
  providerId: 'rsa',
  config: { privateKey: [privateKey.export({ type: 'pkcs1', format: 'pem' })], priority: ['1000'] },
};

interface Source {
  realm: { realm: string };
  /** Those whose passwords are known. */
  logins?: Login[];
}

/** A copy in which each user has an id and a known password, each client a known secret, and the realm a signing key. */
function withKnownCredentials({ realm, logins = [] }: Source) {
  const users = realm.users.map((user) => {
    const isKept = user.serviceAccountClientId || logins.some(({ username }) => username === user.username);
    return { id: randomUUID(), ...user, ...(!isKept && { credentials: [hashed()], totp: false, requiredActions: [] }) };
  });
  const keys = realm.components?.[KEYS] ?? [];
  return {
    ...realm,
    users,
    clients: [...realm.clients.map((client) => ({ ...client, secret: SECRET })), INSPECTOR],
    components: {
      ...realm.components,
      [KEYS]: keys.some(({ config }) => config.privateKey) ? keys : [...keys, SOME_KEY],
    },
    // Otherwise Keycloak would spend most of the test's time on hashing.
    passwordPolicy: 'hashAlgorithm(pbkdf2-sha256) and hashIterations(10)',
  };
}

/** What Keycloak would export now. Its admin API leaves out people and organizations, and masks secrets, so those are the file's. */
async function ownExportOf(file) {
  const path = `/realms/${file.realm}/partial-export?exportClients=true&exportGroupsAndRoles=true`;
  const { json } = await keycloak.admin('POST', path);
  return {
    ...json,
    users: [...file.users.filter((user) => !user.serviceAccountClientId), ...(json.users ?? [])],
    organizations: file.organizations,
    clients: json.clients.map((client) => ({ ...client, secret: SECRET })),
    components: { ...json.components, [KEYS]: file.components[KEYS] },
  };
}

export function redirectUriOf({ rootUrl = '', redirectUris }): string | undefined {
  return redirectUris
    .map((pattern: string) => (pattern.startsWith('/') ? rootUrl + pattern : pattern))
    .map((pattern: string) => (pattern === '*' ? 'http://127.0.0.1/' : pattern.replace(/\*$/, '')))
    .find((uri: string) => uri.startsWith('http'));
}

function canSignIn({ redirectUri, hasPasswordGrant, hasServiceAccount, logins }: Caller): boolean {
  return hasServiceAccount || (logins.length > 0 && (hasPasswordGrant || redirectUri !== undefined));
}

/** Each OpenID Connect client that is in use. They take turns with the users, so that a large realm uses many of them. */
function callersOf(realm, documented: Login[]): Caller[] {
  const logins = realm.users
    .filter((user) => user.enabled && !user.serviceAccountClientId)
    .map(({ username }) => documented.find((login) => login.username === username) ?? { username, password: PASSWORD });
  const nextLogin = (): Login => {
    logins.push(logins.shift());
    return logins.at(-1);
  };
  return realm.clients
    .filter((client) => client.enabled && client.protocol !== 'saml' && !client.bearerOnly)
    .filter((client) => client.publicClient || client.clientAuthenticatorType === 'client-secret')
    .filter(({ clientId }) => !BUILT_IN.test(clientId) && clientId !== INSPECTOR.clientId)
    .map((client) => ({
      clientId: client.clientId,
      secret: client.publicClient ? undefined : SECRET,
      redirectUri: client.standardFlowEnabled ? redirectUriOf(client) : undefined,
      hasPasswordGrant: client.directAccessGrantsEnabled,
      hasServiceAccount: client.serviceAccountsEnabled,
      optionalScopes: client.optionalClientScopes,
      logins: Array.from({ length: Math.min(USERS_PER_CLIENT, logins.length) }, nextLogin),
    }));
}

/** Takes out what cannot be the same: times, order, and the ids that each server had to make itself. */
function comparable(issued, file) {
  if (typeof issued !== 'object') return issued;
  const copy = sorted(issued);
  for (const claims of PARTS.map((part) => copy[part]).filter((each) => typeof each === 'object')) {
    if (claims.exp) claims.exp -= claims.iat;
    for (const time of ['iat', 'auth_time']) if (Number.isInteger(claims[time])) claims[time] = '{time}';
    if (claims.scope) claims.scope = claims.scope.split(' ').sort().join(' ');
    if (claims.sub && !file.users.some(({ id }) => id === claims.sub)) claims.sub = '{new id}';
  }
  if (copy.id?.jti) copy.id.jti = '{id}';
  return copy;
}

/** Marks each claim that Ballast lacks, if the import's report names its mapper for this client. */
function markReported(expected, actual, lost: string[]): void {
  const claims = lost.map((item) => /\((.+?)( in scope \S+)?:/.exec(item)[1]);
  for (const part of PARTS) {
    for (const claim of claims) if (expected?.[part]?.[claim] !== undefined) actual[part][claim] ??= REPORTED;
  }
}

/** In these realms, only a token that lasts this many seconds can be cut short by the end of its session. */
const SHORTEST_SESSION = 600;

/**
 * The two servers had the login at different times, so a lifetime that counts down from it may differ by that much.
 * Any other may differ by a second, which can pass between two readings of the clock.
 */
function isSameLifetime({ path, keycloak, ballast }: Mismatch, secondsTaken: number): boolean {
  const leeway = path.endsWith('refresh_expires_in') || Number(keycloak) >= SHORTEST_SESSION ? secondsTaken : 1;
  return /(\.exp|expires_in)$/.test(path) && Math.abs(Number(keycloak) - Number(ballast)) <= leeway;
}

export async function loadIntoKeycloak(realm: { realm: string }): Promise<void> {
  await keycloak.loadRealm(realm);
  // Keycloak would ask a user who lacks a name or an address for it, where these tests want to see the claims.
  const path = `/realms/${realm.realm}/authentication/required-actions`;
  const action = (await keycloak.admin('GET', path)).json.find(({ alias }) => alias === 'VERIFY_PROFILE');
  if (action?.enabled) await keycloak.admin('PUT', `${path}/${action.alias}`, { ...action, enabled: false });
}

async function importInto(kind: string, realms) {
  const { installation, urls } = await startInProcess({});
  return { kind, urls, realms, reports: await runImport(installation, exportFile(realms)) };
}

const clientIn = (name: string): string => name.split(' ')[0];

/**
 * Loads the realms into Keycloak, and gives ways to compare each. Users bring files that they wrote
 * and files that Keycloak wrote, so each kind is imported, into a Ballast of its own.
 */
export async function loadForComparison(comparison: Comparison, sources: Source[]) {
  const files = sources.map(withKnownCredentials);
  const exports = [];
  for (const file of files) {
    await loadIntoKeycloak(file);
    exports.push(await ownExportOf(file));
  }
  const imports = [await importInto('file', files), await importInto('export', exports)];

  async function compareTokens(realm: string) {
    const index = files.findIndex((file) => file.realm === realm);
    const callers = callersOf(exports[index], sources[index].logins ?? []);
    const began = performance.now();
    const expected = await issuedTokens(new Side('keycloak', keycloak.urls, realm), callers);
    const unexplained: Mismatch[] = [];
    for (const { kind, urls, realms, reports } of imports) {
      const actual = await issuedTokens(new Side('ballast', urls, realm), callers);
      const secondsTaken = Math.ceil((performance.now() - began) / 1000);
      for (const name of new Set([...expected.keys(), ...actual.keys()])) {
        const [theirs, ours] = [expected, actual].map((issued) => comparable(issued.get(name), realms[index]));
        const { claim = [], client_change: changes = [] } = reports[realm].items;
        const reported = [...claim, ...changes.filter((item: string) => item.includes('(email: '))];
        const lost = reported.filter((item) => item.startsWith(`${clientIn(name)} (`));
        markReported(theirs, ours, lost);
        const mismatches = comparison.unexplained(`${kind} ${name}`, theirs, ours);
        unexplained.push(...mismatches.filter((mismatch) => !isSameLifetime(mismatch, secondsTaken)));
      }
    }
    const granted = [...expected].filter(([, issued]) => issued !== 'refused').map(([name]) => clientIn(name));
    return {
      unexplained,
      /** A client that both servers refuse would compare as equal, and show nothing. */
      withoutTokens: callers
        .filter(canSignIn)
        .map(({ clientId }) => clientId)
        .filter((id) => !granted.includes(id)),
      counts: `${new Set(granted).size} clients, ${granted.length} token responses`,
    };
  }

  /** The realm on both servers, with the report on its file, and what Keycloak says that it holds. */
  function loaded(realm: string) {
    const [{ urls, reports }] = imports;
    return { sides: sidesOf(urls, realm), report: reports[realm], held: exports.find((one) => one.realm === realm) };
  }
  return { compareTokens, loaded };
}
