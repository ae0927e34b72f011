import { decodeJwt } from 'jose';
import { beforeAll, describe, expect, test } from 'vitest';
import { resourceKind } from '../../src/realms/kinds/resources.js';
import { client, exportFile, PASSWORD, realm, runImport, user } from '../keycloak/exports.js';
import { App, admin, CALLBACK } from '../support/app.js';
import { SECRETS } from '../support/command.js';
import { send } from '../support/http.js';
import { type InProcess, startInProcess } from '../support/in-process.js';
import { type AdminCall, adminAs, callerWith, robot, SECRET } from './admin-api.js';
import { clientCalls, constant, idIn, mapper, tokensOf } from './client-calls.js';

const LOGINS = { publicClient: true, directAccessGrantsEnabled: true };
const CLAIMS = [
  { name: 'team', attribute: 'team' },
  { name: 'app', from: 'clientId' },
];

let ballast: InProcess;
let boss: AdminCall;
let { ok, make, scopeId, clientPath } = {} as ReturnType<typeof clientCalls>;

const own = (method: string, path: string, body?: object) => admin(ballast.urls, method, `/realms/acme${path}`, body);
const app = (clientId: string, secret?: string) => new App(ballast.urls, 'acme', clientId, secret);
const serviceToken = (clientId: string, secret: string) =>
  app(clientId, secret).post('token', { grant_type: 'client_credentials' });
const roleBody = async (name: string) => [{ id: (await own('GET', `/roles/${name}`)).json.uid, name }];

async function refusalOf(method: string, path: string, body?: unknown, status = 400): Promise<string> {
  const reply = await boss(method, path, body);
  expect(reply.status, reply.text).toBe(status);
  return reply.json.error_description;
}

beforeAll(async () => {
  const acme = {
    keycloakAdminApi: true,
    tokens: { algorithm: 'ES256' },
    roles: ['staff', 'auditor', 'member'],
    defaultRoles: ['member'],
    groups: [{ name: 'web', attributes: { team: ['web'] } }],
    clientScopes: { plan: { claims: [{ name: 'plan', value: 5 }], audience: ['billing'] } },
    clients: {
      boss: robot('realm-admin'),
      keeper: robot('manage-clients'),
      viewer: robot('view-clients'),
      filed: {
        secret: SECRET,
        grants: ['password'],
        claims: CLAIMS,
        backchannelLogoutUrl: 'https://app.test/out?key=k',
      },
    },
    users: [{ username: 'ada', password: PASSWORD, firstName: 'Ada', roles: ['staff', 'auditor'], groups: ['web'] }],
  };
  ballast = await startInProcess({ realms: { acme } }, 'identity');
  boss = await adminAs(ballast.urls, 'acme', 'boss');
  ({ ok, make, scopeId, clientPath } = clientCalls(boss));
});

describe('clients', () => {
  test("a new client has Keycloak's defaults, and its service account starts like a new user", async () => {
    const path = await make('/clients', { id: 'my-id', clientId: 'batch', serviceAccountsEnabled: true, name: null });
    const shown = await ok('GET', path);
    expect(shown).toMatchObject({ id: 'my-id', enabled: true, publicClient: false, fullScopeAllowed: true });
    expect(shown.defaultClientScopes.toSorted()).toEqual([
      'acr',
      'basic',
      'email',
      'profile',
      'roles',
      'service_account',
      'web-origins',
    ]);
    const claims = decodeJwt((await serviceToken('batch', shown.secret)).json.access_token);
    expect(claims).toMatchObject({ clientAddress: '127.0.0.1', realm_access: { roles: ['member'] } });
    expect(await ok('GET', `${path}/service-account-user`)).toMatchObject({
      id: claims.sub,
      username: 'service-account-batch',
    });

    expect((await boss('POST', '/clients', { clientId: 'batch' })).json.errorMessage).toBe(
      'Client batch already exists',
    );
    await refusalOf('POST', '/clients', { id: 'my-id', clientId: 'other' }, 409);
    await ok('DELETE', path);
    expect(await boss('GET', path)).toMatchObject({ status: 404, json: { error: 'Could not find client' } });
    expect((await serviceToken('batch', shown.secret)).status).toBe(401);
  });

  test("what was written reads back, until Ballast's own API changes what it became", async () => {
    const written = {
      clientId: 'shop',
      description: 'Two\nlines',
      rootUrl: 'https://app.test',
      baseUrl: '/home',
      redirectUris: ['/callback'],
      webOrigins: ['+'],
      publicClient: true,
      attributes: { owner: 'web', 'post.logout.redirect.uris': '+', 'access.token.lifespan': '60' },
    };
    const path = await make('/clients', written);
    expect(await ok('GET', path)).toMatchObject(written);
    expect((await own('GET', '/clients/shop')).json).toMatchObject({
      redirectUris: [CALLBACK],
      attributes: { owner: 'web' },
    });
    expect((await app('shop').signIn('ada', PASSWORD)).expires_in).toBe(60);
    const withoutPkce = app('shop').authorizationUrl({ code_challenge: undefined, code_challenge_method: undefined });
    expect((await send(withoutPkce)).headers.location).toContain('error=invalid_request');

    await own('PATCH', '/clients/shop', { redirectUris: ['https://new.test/cb'], allowedRoles: ['staff'] });
    await ok('PUT', path, { name: 'Shop', attributes: { owner: '', tier: '1' } });
    const shown = await ok('GET', path);
    expect(shown).toMatchObject({ name: 'Shop', baseUrl: '/home', redirectUris: ['https://new.test/cb'] });
    expect(shown.attributes).not.toHaveProperty('owner');
    expect((await own('GET', '/clients/shop')).json).toMatchObject({
      allowedRoles: ['staff'],
      attributes: { tier: '1' },
    });
  });

  test('a client that states its protocol is public, as in Keycloak, unless it brings a secret', async () => {
    const stated = { protocol: 'openid-connect', rootUrl: 'https://app.test' };
    const usual = { publicClient: true, directAccessGrantsEnabled: true, redirectUris: ['https://app.test/*'] };
    expect(await ok('GET', await make('/clients', stated))).toMatchObject(usual);
    expect(await ok('GET', await make('/clients', { ...stated, secret: SECRET }))).toMatchObject({
      publicClient: false,
    });
  });

  test('a change of levels never loses a maxAge', async () => {
    const path = await make('/clients', { clientId: 'bank' });
    await own('PATCH', '/clients/bank', { stepUp: { maxAge: '5m' } });
    await ok('PUT', path, { attributes: { 'minimum.acr.value': '2' } });
    expect((await own('GET', '/clients/bank')).json.stepUp).toEqual({ secondFactor: true, maxAge: '5m' });
    await own('PATCH', '/clients/bank', { acrLevels: { gold: { secondFactor: true, maxAge: '1m' } } });
    expect(await refusalOf('PUT', path, { attributes: { 'acr.loa.map': '{"gold":2,"tin":1}' } })).toContain('maxAge');
  });

  test('lists are searched and paged', async () => {
    for (const clientId of ['page-b', 'page-a', 'Page-c'])
      await make('/clients', { clientId, attributes: { is: clientId } });
    const names = async (query: string) => (await ok('GET', `/clients?${query}`)).map(({ clientId }) => clientId);
    expect(await names('clientId=page')).toEqual([]);
    expect(await names('clientId=PAGE&search=true')).toEqual(['Page-c', 'page-a', 'page-b']);
    expect(await names('clientId=page&search=true&first=1&max=1')).toEqual(['page-a']);
    expect(await names('q=is:page-b')).toEqual(['page-b']);
  });

  test('what the file manages can be sent back or disabled, and not changed', async () => {
    const path = await clientPath('filed');
    const shown = await ok('GET', path);
    expect(JSON.stringify(shown)).not.toMatch(/key=k|"secret"/);
    await ok('PUT', path, shown);
    expect(await refusalOf('PUT', path, { ...shown, name: 'x' }, 409)).toContain('config file');
    await ok('PUT', path, { ...shown, enabled: false });
    expect((await app('filed', SECRET).passwordGrant('ada', PASSWORD)).status).toBe(401);
    await ok('PUT', path, shown);
    expect((await tokensOf(app('filed', SECRET))).access.app).toBe('filed');
  });

  test.each([
    [{ implicitFlowEnabled: true }, 'implicit flow'],
    [{ authorizationServicesEnabled: true }, 'authorization services'],
    [{ attributes: { 'dpop.bound.access.tokens': 'true' } }, 'DPoP'],
    [{ attributes: { 'id.token.signed.response.alg': 'PS512' } }, 'PS512'],
    [{ attributes: { 'access.token.lifespan': '90000' } }, 'over 12h'],
    [{ protocolMappers: [mapper('js', 'script-based-protocol')] }, 'oidc-script-based-protocol-mapper'],
    [{ protocolMappers: [constant('iss', 'x')] }, 'reserved'],
    [{ clientAuthenticatorType: 'client-x509' }, 'client-x509'],
    [{ authenticationFlowBindingOverrides: { browser: 'x' } }, 'authenticationFlowBindingOverrides'],
    [{ consentRequired: true, fullScopeAllowed: true }, 'fullScopeAllowed'],
    [{ redirectUris: ['https://*.app.test/'] }, 'redirectUris'],
    [{ attributes: { 'backchannel.logout.url': 'http://127.0.0.1:1/' } }, 'public address'],
    [{ attributes: { note: 'x'.repeat(20_000) } }, 'attributes.note'],
    [{ protocol: 'docker-v2' }, 'protocol'],
    [{ protocol: 'saml', redirectUris: [CALLBACK] }, 'certificate'],
    [{ enabled: 'perhaps' }, 'enabled'],
    [{ colour: 'red' }, 'colour'],
  ])('%j is refused by name', async (fields, named) => {
    expect(await refusalOf('POST', '/clients', fields)).toContain(named);
  });

  test('a SAML client gets attributes from its own mappers and from its scopes, and follows their changes', async () => {
    const attribute = (name: string) => ({
      name,
      protocol: 'saml',
      protocolMapper: 'saml-hardcode-attribute-mapper',
      config: { 'attribute.name': name, 'attribute.value': 'x' },
    });
    const attributes = { 'saml.client.signature': 'false', saml_assertion_consumer_url_post: 'https://sp.test/acs' };
    const path = await make('/clients', {
      clientId: 'sp',
      protocol: 'saml',
      attributes,
      protocolMappers: [attribute('own')],
    });
    const scope = await make('/client-scopes', { name: 'xml', protocol: 'saml' });
    const names = async () => (await own('GET', '/clients/sp')).json.saml.attributes.map(({ name }) => name).sort();
    await ok('PUT', `${path}/default-client-scopes/${idIn(scope)}`);
    await make(`${scope}/protocol-mappers/models`, attribute('shared'));
    expect(await names()).toEqual(['Role', 'own', 'shared']);
    expect(await ok('GET', path)).toMatchObject({ attributes, protocolMappers: [attribute('own')] });
    await refusalOf('POST', `${scope}/scope-mappings/realm`, await roleBody('staff'));
    const { scopes_supported } = (await send(`${app('sp').issuer}/.well-known/openid-configuration`)).json;
    expect(scopes_supported.filter((name) => ['xml', 'role_list', 'plan'].includes(name))).toEqual(['plan']);
    await ok('DELETE', scope);
    expect(await names()).toEqual(['Role', 'own']);
  });
});

describe('secrets', () => {
  test('a secret can be read and replaced, is stored sealed, and shows nowhere else', async () => {
    const path = await make('/clients', { clientId: 'vault', serviceAccountsEnabled: true });
    const { value: first } = await ok('GET', `${path}/client-secret`);
    const { value } = await ok('POST', `${path}/client-secret`);
    await ok('PUT', path, { ...(await ok('GET', path)), name: 'Vault' });
    expect(await ok('GET', `${path}/client-secret`)).toEqual({ type: 'secret', value });
    expect([(await serviceToken('vault', first)).status, (await serviceToken('vault', value)).status]).toEqual([
      401, 200,
    ]);

    const exported = await ballast.installation.run(['export', '--realm', 'acme']);
    expect(exported.stdout).toContain('vault');
    const seen: unknown[] = [ballast.logLines, exported];
    for (const other of ['/clients/vault', '/clients', '/events?limit=1000']) {
      const { status, text } = await own('GET', other);
      expect(status, other).toBe(200);
      seen.push(text);
    }
    await ballast.writeBehind('acme', async (transaction) => seen.push(await transaction.findStored(resourceKind)));
    expect(JSON.stringify(seen)).not.toMatch(new RegExp(`${first}|${value}`));
  });

  test('only a manager of clients who is no weaker than the service account gets it', async () => {
    const [keeper, viewer] = [
      await adminAs(ballast.urls, 'acme', 'keeper'),
      await adminAs(ballast.urls, 'acme', 'viewer'),
    ];
    await own('POST', '/clients', { id: 'strong', ...robot('manage-users') });
    const [strong, plain] = [await clientPath('strong'), await make('/clients', { clientId: 'plain' })];
    expect((await ok('GET', `${strong}/client-secret`)).value).toBe(SECRET);
    expect((await keeper('GET', `${plain}/client-secret`)).status).toBe(200);
    for (const [caller, path] of [
      [keeper, strong],
      [viewer, plain],
    ] as const) {
      expect((await caller('GET', `${path}/client-secret`)).status).toBe(403);
      expect((await caller('POST', `${path}/client-secret`)).status).toBe(403);
      expect((await caller('PUT', path, { secret: SECRET })).status).toBe(403);
      expect((await caller('GET', path)).json).not.toHaveProperty('secret');
    }
  });

  test("the file's secret is never shown", async () => {
    expect(await refusalOf('GET', `${await clientPath('filed')}/client-secret`, undefined, 409)).toContain(
      'config file',
    );
  });

  test('a short secret is refused where it alone gets tokens', async () => {
    const path = await make('/clients', { clientId: 'short', secret: 'short', directAccessGrantsEnabled: true });
    await tokensOf(app('short', 'short'));
    expect(await refusalOf('PUT', path, { serviceAccountsEnabled: true })).toContain('32 characters');
    await ok('PUT', path, { serviceAccountsEnabled: true, secret: SECRET });
    await refusalOf('PUT', path, { secret: 'short' });
  });

  test('a client that becomes public loses its secret, and gets a new one when it goes back', async () => {
    const path = await make('/clients', { clientId: 'turning', secret: SECRET, directAccessGrantsEnabled: true });
    await ok('PUT', path, { publicClient: true });
    await tokensOf(app('turning'));
    expect(await ok('GET', `${path}/client-secret`)).toEqual({ type: 'secret' });
    await ok('PUT', path, { publicClient: false });
    for (const secret of [undefined, SECRET])
      expect((await app('turning', secret).passwordGrant('ada', PASSWORD)).status).toBe(401);
    await tokensOf(app('turning', (await ok('GET', path)).secret));
  });
});

describe('mappers and scopes', () => {
  test('a mapper keeps its id and its name, reaches tokens, and is audited', async () => {
    const models = `${await make('/clients', { clientId: 'mapped', ...LOGINS })}/protocol-mappers/models`;
    const path = await make(models, constant('tier', 'gold'));
    await ok('POST', models.replace('models', 'add-models'), [
      mapper('api', 'audience', { 'included.custom.audience': 'api' }),
    ]);
    expect((await boss('POST', models, constant('tier', 'x'))).status).toBe(409);
    await ok('PUT', path, constant('tier', 'silver'));
    expect(await ok('GET', path)).toMatchObject({ id: idIn(path), ...constant('tier', 'silver') });
    expect(await tokensOf(app('mapped'))).toMatchObject({
      access: { tier: 'silver', aud: 'api' },
      id: { tier: 'silver' },
    });
    expect((await own('GET', '/events?type=client.updated')).text).toContain('silver');
    await own('PATCH', '/clients/mapped', { standardScopes: false });
    await ok('PUT', await clientPath('mapped'), { name: 'Without its mappers' });
    expect(await ok('GET', models)).toEqual([]);
    await own('PATCH', '/clients/mapped', { standardScopes: true });
    await ok('DELETE', path);
    expect((await tokensOf(app('mapped'))).access).not.toHaveProperty('tier');
    expect((await boss('GET', path)).json.error).toBe('Model not found');
  });

  test("Ballast's own claims show as mappers, and keep their meaning when another changes", async () => {
    await own('POST', '/clients', { id: 'native', grants: ['password'], claims: CLAIMS, audience: ['old'] });
    const models = `${await clientPath('native')}/protocol-mappers/models`;
    const before = await ok('GET', models);
    await make(models, constant('tier', 'gold'));
    expect((await own('GET', '/clients/native')).json.claims).toEqual(CLAIMS);
    await ok('DELETE', `${models}/${before.find(({ name }) => name === 'audience old').id}`);
    expect(await ok('GET', models)).toEqual(expect.arrayContaining(before.slice(0, 2)));
    const { access } = await tokensOf(app('native'));
    expect(access).toMatchObject({ app: 'native', tier: 'gold', aud: 'native', given_name: 'Ada' });
    // Keycloak's mapper would have taken it from her group.
    expect(access).not.toHaveProperty('team');
  });

  test('a scope gives its claims by default or on request, and leaves its clients when it is deleted', async () => {
    const written = {
      name: 'tier',
      description: 'For admins',
      attributes: { own: '1' },
      protocolMappers: [constant('tier', 'gold')],
    };
    const [scope, path] = [
      await make('/client-scopes', written),
      await make('/clients', { clientId: 'scoped', ...LOGINS }),
    ];
    expect(await ok('GET', scope)).toMatchObject(written);
    const tier = async (asked?: string) => (await tokensOf(app('scoped'), asked)).access.tier;
    await ok('PUT', `${path}/optional-client-scopes/${idIn(scope)}`);
    expect([await tier(), await tier('openid tier')]).toEqual([undefined, 'gold']);
    await ok('DELETE', `${path}/optional-client-scopes/${idIn(scope)}`);
    for (const id of [idIn(scope), await scopeId('plan')]) await ok('PUT', `${path}/default-client-scopes/${id}`);
    expect((await tokensOf(app('scoped'))).access).toMatchObject({ tier: 'gold', plan: 5, aud: 'billing' });

    await ok('PUT', `/default-default-client-scopes/${idIn(scope)}`);
    await ok('PUT', scope, { description: 'Changed' });
    expect((await ok('GET', await make('/clients', { clientId: 'later' }))).defaultClientScopes).toContain('tier');
    await ok('DELETE', scope);
    expect(await tier()).toBeUndefined();
    await refusalOf('DELETE', `/client-scopes/${await scopeId('plan')}`, undefined, 409);
  });

  test('scope mappings limit the roles in tokens, and who gets a scope', async () => {
    const path = await make('/clients', { clientId: 'limited', ...LOGINS });
    const roles = async () => (await tokensOf(app('limited'))).access.realm_access.roles.toSorted();
    await ok('POST', `${path}/scope-mappings/realm`, await roleBody('staff'));
    expect(await roles()).toEqual(['auditor', 'member', 'staff']);
    await ok('PUT', path, { fullScopeAllowed: false });
    expect(await roles()).toEqual(['staff']);
    const scope = await make('/client-scopes', { name: 'audit' });
    await ok('POST', `${scope}/scope-mappings/realm`, await roleBody('auditor'));
    await ok('PUT', `${path}/default-client-scopes/${idIn(scope)}`);
    await ok('DELETE', `${path}/scope-mappings/realm`, await roleBody('staff'));
    expect(await roles()).toEqual(['auditor']);
    expect(await ok('GET', `${scope}/scope-mappings`)).toMatchObject({ realmMappings: [{ name: 'auditor' }] });
  });

  test('a stock scope keeps its ids once it is changed, and stays deleted', async () => {
    const operator = callerWith(ballast.urls.management, 'fresh', SECRETS.BALLAST_ADMIN_TOKEN);
    const users = [{ username: 'ada', password: PASSWORD, roles: ['staff'] }];
    const clients = { web: { grants: ['password'] } };
    await admin(ballast.urls, 'PUT', '/realms/fresh', {
      tokens: { algorithm: 'ES256' },
      roles: ['staff'],
      users,
      clients,
    });
    const { ok, scopeId } = clientCalls(operator);
    const models = `/client-scopes/${await scopeId('roles')}/protocol-mappers/models`;
    const before = await ok('GET', models);
    const roles = before.find(({ name }) => name === 'realm roles');
    await ok('PUT', `${models}/${roles.id}`, { ...roles, config: { ...roles.config, 'id.token.claim': 'true' } });
    expect((await ok('GET', models)).map(({ id }) => id)).toEqual(before.map(({ id }) => id));
    const tokens = await tokensOf(new App(ballast.urls, 'fresh', 'web'));
    for (const claims of [tokens.access, tokens.id]) expect(claims.realm_access).toEqual({ roles: ['staff'] });
    await ok('DELETE', `/client-scopes/${await scopeId('microprofile-jwt')}`);
    expect((await ok('GET', '/client-scopes')).map(({ name }) => name)).not.toContain('microprofile-jwt');
  });
});

test("an import keeps mappers' ids, and what it could not honour stands in no later edit's way", async () => {
  const protocolMappers = [
    { id: 'm1', ...constant('tier', 'gold') },
    { id: 'm2', ...mapper('js', 'script-based-protocol') },
  ];
  const written = { rootUrl: 'https://app.test', redirectUris: ['/callback'], protocolMappers };
  const held = { attributes: { 'dpop.bound.access.tokens': 'true' } };
  const file = exportFile(
    realm('moved', {
      defaultSignatureAlgorithm: 'ES256',
      users: [user('ada')],
      clientScopes: [{ id: 's1', name: 'old', protocolMappers }],
      defaultDefaultClientScopes: ['old'],
      clients: [client('app', { id: 'c1', ...written }), client('held', { id: 'c2', ...held })],
    }),
  );
  await runImport(ballast.installation, file);
  const operator = callerWith(ballast.urls.management, 'moved', SECRETS.BALLAST_ADMIN_TOKEN);
  await admin(ballast.urls, 'PATCH', '/realms/moved/settings', { keycloakAdminApi: true });
  const { ok, make } = clientCalls(operator);
  const shown = await ok('GET', '/clients/c1');
  expect(shown).toMatchObject(written);
  expect(await ok('GET', '/client-scopes/s1')).toMatchObject({ protocolMappers });
  await ok('PUT', '/clients/c1', { ...shown, name: 'App' });
  await make('/clients', { clientId: 'new', ...LOGINS });
  expect((await tokensOf(new App(ballast.urls, 'moved', 'new'))).access.tier).toBe('gold');

  expect((await operator('PUT', '/clients/c2', { enabled: true })).json.error_description).toContain('DPoP');
  await ok('PUT', '/clients/c2', { enabled: true, attributes: { 'dpop.bound.access.tokens': '' } });
  expect((await ok('GET', '/clients/c2')).enabled).toBe(true);

  expect((await operator('GET', '/clients/c1/client-secret')).json.error_description).toContain('only a digest');
  await runImport(ballast.installation, file);
  expect((await ok('GET', '/clients/c1/client-secret')).value).toBe('app-secret');
});
