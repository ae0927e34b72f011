import { beforeAll, expect, test } from 'vitest';
import { App } from '../support/app.js';
import { send } from '../support/http.js';
import { type InProcess, startInProcess } from '../support/in-process.js';
import { appOf, BOTH, client, exportFile, PASSWORD, realm, runImport, SECRET, user, waysIn } from './exports.js';

const CLOSED = {
  masked: [{ secret: '**********' }, 'client_secret'],
  unset: [{ secret: '${NO_SUCH_VARIABLE}' }, 'client_secret'],
  vault: [{ secret: '${vault.app}' }, 'client_secret'],
  blank: [{ secret: '' }, 'client_secret'],
  jwt: [{ clientAuthenticatorType: 'client-jwt' }, 'client_secret'],
  x509: [{ clientAuthenticatorType: 'client-x509' }, 'client_secret'],
  consent: [{ consentRequired: true, standardFlowEnabled: false }, 'client_change'],
  saml: [{ protocol: 'saml', attributes: { 'saml.client.signature': 'true' } }, 'client_held'],
  docker: [{ protocol: 'docker-v2' }, 'client_left_out'],
  off: [{ enabled: 'false' }, 'client_disabled'],
  bound: [{ attributes: { 'tls.client.certificate.bound.access.tokens': true } }, 'client_held'],
  dpop: [{ attributes: { 'dpop.bound.access.tokens': 'true' } }, 'client_held'],
  'admin-cli': [{ publicClient: true }, 'built_in_client'],
};

const REDIRECTS = {
  relative: { rootUrl: 'https://app.test/shop/', redirectUris: ['/cb/*'] },
  own: { rootUrl: '${authBaseUrl}', redirectUris: ['/console/*'] },
  local: { redirectUris: ['http://localhost:*'] },
  plain: { redirectUris: ['http://app.test/*'] },
  any: { redirectUris: ['*'] },
  hosts: { redirectUris: ['https://*', 'https://*.app.test/*'] },
};

let ballast: InProcess;
let reports: Awaited<ReturnType<typeof runImport>>;

beforeAll(async () => {
  ballast = await startInProcess({});
  const clients = [
    ...Object.entries(CLOSED).map(([id, [fields]]) => client(id, fields)),
    ...Object.entries(REDIRECTS).map(([id, fields]) => client(id, fields)),
    client('api', { bearerOnly: true, serviceAccountsEnabled: true }),
    client('defaults', { directAccessGrantsEnabled: null }),
    client('policies', {
      authorizationSettings: { policies: [{ type: 'js', config: { code: '$evaluation.grant();' } }] },
    }),
    client('robot', { serviceAccountsEnabled: true }),
    client('public-robot', { serviceAccountsEnabled: true, publicClient: true }),
  ];
  const robot = user('service-account-robot', { serviceAccountClientId: 'robot' });
  const realms = [
    realm('acme', { clients, users: [user('ada'), robot] }),
    realm('policy', { clientPolicies: { policies: [{ name: 'fapi', enabled: true }] } }),
  ];
  reports = await runImport(ballast.installation, exportFile(realms));
});

test.each(Object.entries(CLOSED))('the client "%s" is reported, and gives no token', async (id, [fields, code]) => {
  expect(reports.acme.items[code].map((item) => item.replace(/ \(.*/, ''))).toContain(id);
  expect(await waysIn(new App(ballast.urls, 'acme', id, fields.secret ?? SECRET))).toEqual([]);
});

test.each([
  ['acme', 'api', []],
  ['acme', 'defaults', ['form']],
  ['acme', 'policies', BOTH],
  ['policy', 'app', []],
])('in %s, the client "%s" has the ways in %j', async (name, id, ways) => {
  expect(await waysIn(appOf(ballast.urls, name, id))).toEqual(ways);
});

test('the config file opens a client that the import closed, and keeps its imported settings', async () => {
  await ballast.reconfigure({ realms: { acme: { clients: { 'admin-cli': { enabled: true } } } } });
  expect((await new App(ballast.urls, 'acme', 'admin-cli').passwordGrant('ada', PASSWORD)).status).toBe(200);
});

test.each([
  ['relative', 'https://app.test/shop/cb/x', 200],
  ['relative', 'https://app.test/cb/x', 400],
  ['own', '{identity}/console/x', 200],
  ['local', 'http://localhost:5173/any', 200],
  ['local', 'http://localhost.evil.test/', 400],
  ['any', 'http://127.0.0.1:3000/', 200],
  ['any', 'https://evil.test/', 400],
  ['hosts', 'https://evil.test/', 400],
])('the client "%s" asking for %s gets %i', async (id, address, status) => {
  const redirect_uri = address.replace('{identity}', ballast.urls.identity);
  expect((await send(appOf(ballast.urls, 'acme', id).authorizationUrl({ redirect_uri }))).status).toBe(status);
});

test('the report names wide redirects and policies', () => {
  expect(reports.acme.items).toMatchObject({
    any_redirect: ['any'],
    plaintext_redirect: ['plain'],
    bad_redirect: ['hosts (https://*)', 'hosts (https://*.app.test/*)'],
    client_feature: ['policies (authorization services)'],
  });
});

test('only a confidential client acts for itself, and nobody signs in as its account', async () => {
  const grant = (id) => appOf(ballast.urls, 'acme', id).post('token', { grant_type: 'client_credentials' });
  for (const id of ['api', 'public-robot']) expect((await grant(id)).json.error).toBe('unauthorized_client');
  expect(await waysIn(appOf(ballast.urls, 'acme', 'robot'), 'service-account-robot')).toEqual([]);
});
