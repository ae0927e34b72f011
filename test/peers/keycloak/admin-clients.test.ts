/** The same calls of the admin API make clients and scopes in both servers. Their replies and their tokens must agree. */
import { beforeAll, expect, test } from 'vitest';
import { realm, user } from '../../keycloak/exports.js';
import { type AdminCall, callerWith, SECRET } from '../../keycloak-admin/admin-api.js';
import { clientCalls, constant, idIn, mapper, tokensOf } from '../../keycloak-admin/client-calls.js';
import { CALLBACK } from '../../support/app.js';
import { SECRETS } from '../../support/command.js';
import { type InProcess, startInProcess } from '../../support/in-process.js';
import { loadIntoBoth, onBoth, type Pair, type Side, sidesOf } from './both.js';
import { keycloak } from './server.js';

const REALM = 'clients-by-admin-api';
const VARYING = ['id', 'iss', 'sub', 'exp', 'iat', 'jti', 'sid', 'at_hash', 'client.secret.creation.time'];
/** docs/keycloak-compatibility.md lists these. */
const KNOWN_DIFFERENCES = ['ballast', 'amr', 'auth_time', 'client_id', 'resource_access'];

let ballast: InProcess;
let sides: Pair<Side>;

function callsOf({ server }: Side) {
  const onKeycloak: AdminCall = (method, path, body) => keycloak.admin(method, `/realms/${REALM}${path}`, body);
  const onBallast = callerWith(ballast.urls.management, REALM, SECRETS.BALLAST_ADMIN_TOKEN);
  return clientCalls(server === 'keycloak' ? onKeycloak : onBallast);
}

/** Keycloak keeps its lists in sets. */
function comparable(value): unknown {
  if (Array.isArray(value))
    return value.map(comparable).sort((one, other) => (JSON.stringify(one) < JSON.stringify(other) ? -1 : 1));
  if (typeof value !== 'object') return value;
  const keys = Object.keys(value).filter((key) => !VARYING.includes(key) && !KNOWN_DIFFERENCES.includes(key));
  return Object.fromEntries(
    keys.sort().map((key) => [key, key === 'scope' ? value.scope.split(' ').sort() : comparable(value[key])]),
  );
}

async function expectAlike(
  act: (side: Side, calls: ReturnType<typeof clientCalls>) => Promise<unknown>,
): Promise<void> {
  const results = await onBoth(sides, (side) => act(side, callsOf(side)));
  expect(comparable(results.ballast)).toEqual(comparable(results.keycloak));
}

beforeAll(async () => {
  ballast = await startInProcess({}, 'identity');
  const ada = user('ada', {
    firstName: 'Ada',
    lastName: 'King',
    email: 'ada@acme.test',
    attributes: { floor: ['3'], phoneNumber: ['555'] },
    realmRoles: ['staff', 'auditor'],
    groups: ['/web'],
  });
  const roles = { realm: [{ name: 'staff' }, { name: 'auditor' }] };
  await loadIntoBoth(ballast, realm(REALM, { roles, groups: [{ name: 'web' }], users: [ada] }));
  sides = sidesOf(ballast.urls, REALM);
});

test.each([
  { clientId: 'bare', secret: SECRET },
  { clientId: 'stated', protocol: 'openid-connect', rootUrl: 'http://localhost:3000' },
  { clientId: 'batch', protocol: 'openid-connect', publicClient: false, secret: SECRET, serviceAccountsEnabled: true },
  { clientId: 'bearer', bearerOnly: true, secret: SECRET, consentRequired: true },
  {
    clientId: 'site',
    publicClient: true,
    rootUrl: 'http://localhost:3000',
    baseUrl: '/',
    redirectUris: ['/back/*', CALLBACK],
    defaultClientScopes: ['email', 'unknown', 'role_list'],
    attributes: { owner: 'web', 'pkce.code.challenge.method': 'S256' },
    protocolMappers: [mapper('teams', 'group-membership', { 'claim.name': 'teams', 'userinfo.token.claim': 'false' })],
  },
])('$clientId reads back alike, before and after a change', (client) =>
  expectAlike(async (_, { ok, make }) => {
    const path = await make('/clients', client);
    const first = await ok('GET', path);
    await ok('PUT', path, { name: 'New', attributes: { owner: '', tier: '1' }, optionalClientScopes: ['phone'] });
    return { first, second: await ok('GET', path), mappers: await ok('GET', `${path}/protocol-mappers/models`) };
  }),
);

test('mappers, scopes and scope mappings give the same tokens', () =>
  expectAlike(async (side, { ok, make, scopeId }) => {
    const steps: Record<string, unknown> = {};
    const note = async (step: string, scope?: string) => {
      steps[step] = await tokensOf(side.app('shop', SECRET), scope);
    };
    const path = await make('/clients', {
      clientId: 'shop',
      secret: SECRET,
      directAccessGrantsEnabled: true,
      redirectUris: [CALLBACK],
      protocolMappers: [mapper('api', 'audience', { 'included.custom.audience': 'api' })],
    });
    await note('at first', 'openid phone microprofile-jwt');
    await ok('POST', `${path}/protocol-mappers/add-models`, [
      mapper('floor', 'usermodel-attribute', {
        'user.attribute': 'floor',
        'claim.name': 'at.floor',
        'jsonType.label': 'int',
      }),
      mapper('teams', 'group-membership', { 'claim.name': 'teams', 'full.path': 'true' }),
      mapper('crew', 'role-name', { role: 'staff', 'new.role.name': 'crew' }),
    ]);
    await ok('PUT', path, { webOrigins: ['https://other.test'] });
    await note('with its own mappers');

    const scope = await make('/client-scopes', { name: 'plan', protocol: 'openid-connect' });
    const plan = await make(`${scope}/protocol-mappers/models`, constant('plan', 'free'));
    await ok('PUT', `${path}/optional-client-scopes/${idIn(scope)}`);
    await ok('PUT', plan, { id: idIn(plan), ...constant('plan', 'gold') });
    await ok('DELETE', `${path}/default-client-scopes/${await scopeId('email')}`);
    await note('with a scope', 'openid plan');

    const models = `/client-scopes/${await scopeId('roles')}/protocol-mappers/models`;
    const roles = (await ok('GET', models)).find(({ name }) => name === 'realm roles');
    await ok('PUT', `${models}/${roles.id}`, { ...roles, config: { ...roles.config, 'id.token.claim': 'true' } });
    await ok('POST', `${path}/scope-mappings/realm`, [await ok('GET', '/roles/auditor')]);
    await ok('PUT', path, { fullScopeAllowed: false });
    await ok('DELETE', `/client-scopes/${await scopeId('web-origins')}`);
    await note('with fewer roles');
    return { steps, mappings: (await ok('GET', `${path}/scope-mappings/realm/composite`)).map(({ name }) => name) };
  }));
