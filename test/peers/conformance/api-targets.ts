/** Real objects for the operations' paths to name. Each operation gets its own, so that none can spoil another's. */
import { appOf, codeOf, exportFile, findUser, otp, PASSWORD, realm, runImport, user } from '../../keycloak/exports.js';
import { admin } from '../../support/app.js';
import type { Installation, Urls } from '../../support/command.js';
import { until } from '../../support/processes.js';

type Parameters = Record<string, string>;

/** Its keys take no time to make. */
const REALM = { tokens: { algorithm: 'ES256' } };
const ROLE = 'given';
const USER_PATH = '/realms/{realm}/users/{id}';

async function api(urls: Urls, method: string, path: string, body?: object) {
  const { status, json, text } = await admin(urls, method, path, body);
  if (status >= 300) throw new Error(`${method} ${path} gave ${status}: ${text}`);
  return json;
}

/** Only an import gives users a factor and a link without a browser. */
async function importUsers(installation: Installation, usernames: string[], standIn: string): Promise<void> {
  const users = usernames.map((name) => {
    const made = user(name, {
      email: `${name}@example.test`,
      realmRoles: ['offline_access'],
      federatedIdentities: [{ identityProvider: 'corp', userId: name }],
    });
    return { ...made, credentials: [...made.credentials, otp()] };
  });
  const config = {
    issuer: standIn,
    authorizationUrl: standIn,
    tokenUrl: standIn,
    jwksUrl: standIn,
    clientId: 'ballast',
  };
  const identityProviders = [{ alias: 'corp', providerId: 'oidc', config }];
  await runImport(installation, exportFile(realm('moved', { users, identityProviders })));
}

/** By the start of an operation or of its path, the longest first. `standIn` is a server on loopback. */
function makers(urls: Urls, standIn: string): Record<string, (name: string) => Promise<Parameters>> {
  const inAcme = (method: string, path: string, body?: object) => api(urls, method, `/realms/acme${path}`, body);
  const inMoved = async (username: string, list: string): Promise<Parameters> => {
    await api(urls, 'POST', `/realms/moved/${list}`, { name: username });
    return { realm: 'moved', id: (await findUser(urls, 'moved', username)).id, name: username };
  };
  const signIn = async (username: string, scope = 'openid'): Promise<string> => {
    const form = { grant_type: 'password', username, password: PASSWORD, totp: codeOf(), scope };
    await appOf(urls, 'moved').post('token', form);
    return (await findUser(urls, 'moved', username)).id;
  };
  return {
    [`PUT ${USER_PATH}/identities/`]: async (name) => {
      const { id } = await findUser(urls, 'moved', name);
      await api(urls, 'DELETE', `/realms/moved/users/${id}/identities/corp`);
      return { realm: 'moved', id, alias: 'corp' };
    },
    [`${USER_PATH}/consents/`]: async (name) => ({
      realm: 'moved',
      id: await signIn(name, 'offline_access'),
      clientId: 'app',
    }),
    [`${USER_PATH}/roles/`]: (name) => inMoved(name, 'roles'),
    [`${USER_PATH}/groups/`]: (name) => inMoved(name, 'groups'),
    [USER_PATH]: async (name) => {
      const id = await signIn(name);
      const firstOf = async (what: string) => (await api(urls, 'GET', `/realms/moved/users/${id}/${what}`)).items[0].id;
      return {
        realm: 'moved',
        id,
        alias: 'corp',
        factorId: await firstOf('factors'),
        sessionId: await firstOf('sessions'),
      };
    },
    '/realms/{realm}/users': async () => ({ realm: 'moved' }),
    '/realms/{realm}/events': async () => ({ realm: 'moved' }),
    '/realms/{realm}/clients/': async (id) => {
      await inAcme('POST', '/clients', { id, generateSecret: true });
      return { realm: 'acme', id };
    },
    '/realms/{realm}/roles/': async (id) => {
      await inAcme('POST', '/roles', { name: id });
      return { realm: 'acme', id, role: ROLE };
    },
    '/realms/{realm}/client-scopes/': async (name) => {
      await inAcme('PUT', `/client-scopes/${name}`, {});
      return { realm: 'acme', name };
    },
    '/realms/{realm}/groups/': async (name) => {
      await inAcme('POST', '/groups', { name });
      return { realm: 'acme', name, role: ROLE };
    },
    '/realms/{realm}/consumers/': async (name) => {
      const { keys } = await inAcme('POST', '/consumers', { name });
      return { realm: 'acme', name, keyId: keys[0].id };
    },
    '/realms/{realm}/identity-providers/': async (name) => {
      await inAcme('PUT', `/identity-providers/${name}`, { type: 'oidc', issuer: standIn, clientId: 'ballast' });
      return { realm: 'acme', name };
    },
    '/realms/{realm}/webhooks/': async (name) => {
      await inAcme('PUT', `/webhooks/${name}`, { url: standIn, secret: 's'.repeat(32), events: ['key.deleted'] });
      return { realm: 'acme', name };
    },
    '/realms/{realm}/keys/': async () => {
      const { items } = await inAcme('POST', '/keys', {});
      return { realm: 'acme', kid: items.find(({ state }) => state === 'waiting').kid };
    },
    // The mail server refuses every mail for good, so an invitation's job dies.
    '/realms/{realm}/jobs/': async (name) => {
      await api(urls, 'PUT', `/realms/${name}`, REALM);
      await api(urls, 'POST', `/realms/${name}/invitations`, { users: [{ email: 'ada@example.test' }] });
      const job = await until('a dead job', async () => (await api(urls, 'GET', `/jobs?realm=${name}`)).items[0]);
      return { realm: name, id: job.id };
    },
    '/realms/{realm}/delegate': async (name) => {
      await api(urls, 'PUT', `/realms/${name}`, REALM);
      await api(urls, 'PUT', `/realms/${name}/delegate`, { type: 'http', endpoints: [standIn] });
      return { realm: name };
    },
    '/realms/{realm}/settings': async (name) => {
      await api(urls, 'PUT', `/realms/${name}`, REALM);
      return { realm: name };
    },
    '/realms/{realm}/': async () => ({ realm: 'acme' }),
    '/realms/{realm}': async (name) => {
      await api(urls, 'PUT', `/realms/${name}`, REALM);
      return { realm: name };
    },
  };
}

/** The path parameters of each operation, which is written as `GET /realms/{realm}`. */
export async function makeTargets(
  installation: Installation,
  operations: string[],
  standIn: string,
): Promise<Record<string, Parameters>> {
  const nameOf = (operation: string): string => `target-${operations.indexOf(operation)}`;
  await importUsers(installation, operations.filter((operation) => operation.includes(USER_PATH)).map(nameOf), standIn);
  await api(installation.urls, 'PUT', '/realms/acme', { ...REALM, roles: [ROLE] });
  const all = Object.entries(makers(installation.urls, standIn));
  const targets: Record<string, Parameters> = {};
  for (const operation of operations) {
    const [, make] = all.find(([start]) => ` ${operation}`.includes(` ${start}`)) ?? [];
    targets[operation] = (await make?.(nameOf(operation))) ?? {};
  }
  return targets;
}
