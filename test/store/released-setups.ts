/** Realms whose setup every sort of writer has changed. `formats/record.ts` had the release make them, and asked it these questions. */
import { decodeJwt } from 'jose';
import { parse } from 'yaml';
import * as keycloak from '../keycloak/exports.js';
import { Directory } from '../scim/directory.js';
import { App, admin, CALLBACK } from '../support/app.js';
import type { Installation, Urls } from '../support/command.js';

export const { PASSWORD, SECRET } = keycloak;
export const ES256 = { tokens: { algorithm: 'ES256' } };
export const APP = { secret: SECRET, redirectUris: [CALLBACK], grants: ['password', 'refresh_token'] };

/** Nothing ever calls these two. */
export function provider(name: string, more: object = {}) {
  const issuer = `http://127.0.0.1:9/${name}`;
  return { type: 'oidc', issuer, clientId: name, clientSecret: `secret-of-${name}`, createUsers: true, ...more };
}

export function webhook(name: string) {
  const secret = `whsec_${Buffer.alloc(32, name).toString('base64')}`;
  return { url: `http://127.0.0.1:9/${name}`, secret, events: ['user.deleted'] };
}

export const FILE = {
  publicUrl: 'https://login.acme.test',
  templates: {
    customer: {
      tokens: { algorithm: 'ES256', accessTtl: '7m' },
      roles: ['member'],
      groups: [{ name: 'teams/all', roles: ['member'] }],
      clients: { portal: { ...APP, roles: ['viewer'] } },
      clientScopes: { plan: { claims: [{ name: 'plan', value: 'gold' }] } },
      identityProviders: { shared: provider('shared') },
    },
  },
  realms: {
    filed: {
      ...ES256,
      displayName: 'Filed',
      defaultRoles: ['staff'],
      secondFactor: { roles: ['root'] },
      scim: { role: 'provisioner', provider: 'partner' },
      roles: ['staff', 'root', 'provisioner', { name: 'lead', includes: ['staff', 'app:clerk'] }],
      groups: [{ name: 'eng/web', roles: ['lead'], attributes: { site: ['paris'] } }],
      clientScopes: {
        billing: {
          roles: ['staff'],
          claims: [{ name: 'site', attribute: 'site', inherit: 'merge' }],
          tokenRoles: [{ name: 'employee', insteadOf: 'staff' }],
        },
      },
      clients: {
        app: { ...APP, roles: ['clerk'], defaultScopes: ['billing'], claims: [{ name: 'groups', from: 'groupNames' }] },
        narrow: { ...APP, roleScope: ['lead'], allowedRoles: ['staff'] },
        robot: { secret: SECRET, grants: ['client_credentials'], serviceAccountRoles: ['lead'] },
        paused: APP,
      },
      identityProviders: {
        partner: provider('partner', {
          domains: ['partner.test'],
          rules: [{ claim: 'team', equals: 'web', roles: ['staff'], groups: ['eng/web'] }],
        }),
      },
      webhooks: { siem: webhook('siem') },
      mail: { url: 'smtp://filed:password-of-mail@127.0.0.1:9', from: 'login@filed.test' },
    },
    delegated: {
      ...ES256,
      delegate: { type: 'http', endpoints: ['http://127.0.0.1:9/passwords'], headers: { 'X-Key': 'key-of-delegate' } },
      legacy: { cookie: 'old', url: 'http://127.0.0.1:9/sessions?key=key-of-legacy', sameUsers: true },
    },
    imported: {
      lockout: { wait: '2m' },
      roles: [{ name: 'staff', includes: ['extra'] }, 'extra'],
      groups: [{ name: 'eng', attributes: { site: ['oslo'] } }],
      clients: { app: { accessTtl: '3m' } },
      identityProviders: { partner: provider('partner') },
    },
  },
};

/** Keycloak's, of the realm `imported`. */
export const EXPORT = keycloak.realm('imported', {
  defaultSignatureAlgorithm: 'ES256',
  roles: {
    realm: [{ name: 'lead', composites: { realm: ['staff'], client: { api: ['write'] } } }, { name: 'staff' }],
    client: { api: [{ name: 'write' }], absent: [{ name: 'viewer' }] },
  },
  groups: [
    {
      name: 'eng',
      attributes: { site: ['bern'], floor: ['2'] },
      subGroups: [{ name: 'web/ui', realmRoles: ['lead'] }],
    },
  ],
  users: [keycloak.user('ada', { groups: ['/eng/web~/ui'], clientRoles: { absent: ['viewer'] } })],
  clients: [
    keycloak.client('app'),
    keycloak.client('api'),
    keycloak.client('narrow', { fullScopeAllowed: false }),
    keycloak.client('robot', { serviceAccountsEnabled: true }),
  ],
  scopeMappings: [{ client: 'narrow', roles: ['staff'] }],
  identityProviders: ['github', 'google'].map((alias) => ({
    alias,
    providerId: alias,
    config: { clientId: alias, clientSecret: SECRET },
  })),
});

/** It changes or drops something of every kind. */
function changedFile(): object {
  const file = structuredClone(FILE);
  const { templates, realms } = file;
  templates.customer.tokens.accessTtl = '8m';
  templates.customer.roles.push('guest');
  templates.customer.identityProviders.shared.clientSecret = 'another';
  Object.assign(realms.filed, { displayName: 'Changed', webhooks: undefined, mail: undefined });
  realms.filed.groups = [{ name: 'eng/web', roles: ['staff'], attributes: { site: ['rome'] } }];
  realms.filed.clientScopes.billing.roles = ['lead'];
  Object.assign(realms.filed.clients, {
    narrow: undefined,
    robot: { ...realms.filed.clients.robot, secret: 'another' },
  });
  Object.assign(realms, { imported: undefined, delegated: ES256 });
  return file;
}

const LISTS = ['clients', 'roles', 'groups', 'consumers', 'identity-providers', 'webhooks', 'users', 'delegate'];

/** What the release showed only once. */
export interface Held {
  /** By realm and client. */
  secrets: Record<string, string>;
  apiKey: string;
  revokedKey: string;
  scimGroups: string[];
}

async function tokenAnswers(urls: Urls, realm: string, clients: { id: string }[], { secrets }: Held) {
  const answers = {};
  for (const { id } of clients) {
    const app = new App(urls, realm, id, secrets[`${realm}/${id}`] ?? SECRET);
    const { status, json } = await (id.endsWith('robot')
      ? app.post('token', { grant_type: 'client_credentials' })
      : app.passwordGrant('ada', PASSWORD));
    const { scope, aud, sub, realm_access, resource_access, site, groups, plan } =
      status === 200 ? decodeJwt(json.access_token) : json;
    answers[id] = {
      status,
      expiresIn: json.expires_in,
      scope,
      aud,
      sub,
      realm_access,
      resource_access,
      site,
      groups,
      plan,
    };
  }
  return answers;
}

/** What the API lists, and what each client's tokens say. It changes no setup. */
export async function readAnswers(urls: Urls, held: Held) {
  const get = async (path: string) => {
    const { status, json } = await admin(urls, 'GET', path);
    return status === 200 ? (json.items ?? json) : status;
  };
  const answers = { '/realms': await get('/realms') };
  for (const { name } of answers['/realms']) {
    for (const list of LISTS) answers[`${name}/${list}`] = await get(`/realms/${name}/${list}`);
    answers[`${name}/tokens`] = await tokenAnswers(urls, name, answers[`${name}/clients`], held);
  }
  for (const key of ['apiKey', 'revokedKey']) {
    answers[key] = (await new Directory(urls, 'filed', held[key]).get('/Groups')).status;
  }
  return JSON.parse(JSON.stringify(answers));
}

/** Whether each is allowed depends on who set what. */
const EDITS: [method: string, path: string, body?: object][] = [
  ['PATCH', 'filed/clients/app', { name: 'Mine' }],
  ['DELETE', 'filed/roles/former'],
  ['DELETE', 'filed/groups/eng'],
  ['DELETE', 'filed/webhooks/siem'],
  ['DELETE', 'filed/roles/helper'],
  ['DELETE', 'filed/roles/again'],
  ['DELETE', 'filed/identity-providers/own.idp'],
  ['POST', 'filed/roles', { name: 'pruned' }],
  ['DELETE', 'delegated/delegate'],
  ['PATCH', 'tenant/clients/portal', { name: 'Mine' }],
  ['DELETE', 'tenant/roles/member'],
  ['DELETE', 'tenant/identity-providers/shared'],
  ['DELETE', 'tenant/clients/app'],
  ['DELETE', 'tenant/groups/sales'],
  ['PATCH', 'tenant/roles/owner', { includes: [] }],
  ['PATCH', 'tenant/roles/owner', { includes: ['member'] }],
  ['DELETE', 'tenant/roles/dropped'],
  ['DELETE', 'tenant/clients/dropped'],
  ['DELETE', 'tenant/identity-providers/corp'],
  ['DELETE', 'imported/roles/staff'],
  ['PATCH', 'imported/roles/lead', { includes: [] }],
  ['DELETE', 'imported/clients/api'],
];

export async function editAnswers(installation: Installation, { apiKey, scimGroups }: Held) {
  const { urls } = installation;
  const answers: string[] = [];
  for (const [method, path, body] of EDITS) {
    const { status, json } = await admin(urls, method, `/realms/${path}`, body);
    answers.push([method, path, status, json?.code].join(' ').trim());
  }
  const directory = new Directory(urls, 'filed', apiKey);
  for (const path of scimGroups) await directory.call('DELETE', path);
  // A second import must not undo what the API did.
  await keycloak.runImport(installation, keycloak.exportFile(EXPORT));
  for (const path of ['filed/groups?search=scim', 'imported/identity-providers', 'imported/groups']) {
    const { items } = (await admin(urls, 'GET', `/realms/${path}`)).json;
    answers.push(...items.map(({ name, roles = [] }) => `${path} has ${name} [${roles}]`));
  }
  return answers;
}

/** @param own What the installation's file has besides `FILE`. */
export async function commandAnswers(installation: Installation, own: object, exported: string[]) {
  const diff = async (file: object, ...args: string[]) => {
    installation.configure({ ...own, ...file });
    const { stdout, stderr } = await installation.run(['apply', '--dry-run', ...args]);
    // By realm. The order of a realm's lines is not promised.
    return (stdout + stderr).split('\n\n').map((realm) => realm.split('\n').sort());
  };
  const answers = { changed: await diff(changedFile()), pruned: await diff(FILE, '--prune'), same: await diff(FILE) };
  for (const realm of exported) answers[realm] = parse((await installation.run(['export', '--realm', realm])).stdout);
  return answers;
}

export const EXPORTED = ['filed', 'delegated', 'imported', 'tenant'];
