import { beforeAll, describe, expect, test } from 'vitest';
import { admin } from '../support/app.js';
import { SECRETS } from '../support/command.js';
import { serve } from '../support/http.js';
import { type InProcess, startInProcess } from '../support/in-process.js';
import { type AdminCall, adminAs, callerWith, createdId, robot } from './admin-api.js';

const AT = '/identity-provider/instances';
const MASK = '**********';
/** The realm's admins may enter this address, and not 127.0.0.1. Nothing here calls it. */
const ALLOWED = 'http://127.0.0.2:1';
const config = {
  issuer: ALLOWED,
  tokenUrl: `${ALLOWED}/token`,
  useJwksUrl: 'true',
  validateSignature: 'true',
  clientId: 'acme',
  clientSecret: 'the-secret-of-the-provider',
  defaultScope: 'openid,email',
  syncMode: 'IMPORT',
  guiOrder: '2',
};

let ballast: InProcess;
let boss: AdminCall;
let operator: AdminCall;

beforeAll(async () => {
  const acme = {
    keycloakAdminApi: true,
    tokens: { algorithm: 'ES256' },
    outbound: { allow: ['127.0.0.2'] },
    clients: {
      boss: robot('realm-admin'),
      broker: robot('manage-identity-providers'),
      'my.app': { roles: ['editor'] },
    },
    roles: ['staff', 'guest'],
    groups: ['eng'],
    identityProviders: { declared: { type: 'github', clientId: 'id', clientSecret: 'secret' } },
  };
  ballast = await startInProcess({ realms: { acme } }, 'identity');
  boss = await adminAs(ballast.urls, 'acme', 'boss');
  operator = callerWith(ballast.urls.management, 'acme', SECRETS.BALLAST_ADMIN_TOKEN);
});

function own(method: string, path: string, json?: unknown) {
  return admin(ballast.urls, method, `/realms/acme${path}`, json);
}

async function settingsOf(alias: string) {
  return (await own('GET', `/identity-providers/${alias}`)).json.settings;
}

async function create(alias: string): Promise<string> {
  return `${AT}/${createdId(await boss('POST', AT, { alias, providerId: 'keycloak-oidc', config }))}`;
}

describe('providers', () => {
  test('one can go from a key back to a secret', async () => {
    const at = await create('keyed');
    for (const [clientAuthMethod, clientAuth] of [
      ['private_key_jwt', 'private_key_jwt'],
      ['client_secret_post', 'post'],
    ]) {
      expect((await boss('PUT', at, { config: { ...config, clientAuthMethod } })).status).toBe(204);
      expect((await settingsOf('keyed')).clientAuth).toBe(clientAuth);
    }
    await boss('DELETE', at);
  });

  test('one reads back as it was written, but for its secret, and is a provider like any other', async () => {
    const path = await create('corp');
    const { json } = await boss('GET', path);
    expect(json).toMatchObject({ alias: 'corp', providerId: 'keycloak-oidc', enabled: true });
    expect(json.config).toEqual({ ...config, clientSecret: MASK });
    const settings = await settingsOf('corp');
    expect(settings).toMatchObject({ type: 'oidc', scopes: ['openid', 'email'], sync: 'first', publicOnly: true });
    expect(settings).not.toHaveProperty('original');
    expect((await boss('GET', `${AT}?search=cor`)).json).toEqual([json]);
    expect((await boss('POST', AT, json)).json.errorMessage).toBe('Identity Provider corp already exists');
    expect((await boss('DELETE', `${AT}/${json.internalId}`)).status).toBe(204);
    expect((await boss('GET', path)).status).toBe(404);
  });

  test('a change keeps what Keycloak has no words for', async () => {
    const stated = { type: 'oidc', issuer: 'http://127.0.0.1:1', clientId: 'id', clientSecret: 's', recheck: '2h' };
    await own('PUT', '/identity-providers/native', { ...stated, domains: ['acme.test'] });
    const before = await settingsOf('native');
    const { json } = await boss('GET', `${AT}/native`);
    expect((await boss('PUT', `${AT}/native`, { ...json, displayName: 'Work', enabled: false })).status).toBe(204);
    expect(await settingsOf('native')).toEqual({ ...before, displayName: 'Work', enabled: false });
  });

  test("the file's provider can be sent back, and not changed", async () => {
    const { json } = await boss('GET', `${AT}/declared`);
    expect((await boss('PUT', `${AT}/declared`, json)).status).toBe(204);
    expect((await boss('PUT', `${AT}/declared`, { enabled: false })).json.errorMessage).toContain('config file');
  });

  test('a secret that is masked or left out goes to no other server', async () => {
    const path = await create('moving');
    const { clientSecret: _, ...moved } = { ...config, tokenUrl: 'http://127.0.0.2:2/token' };
    for (const sent of [moved, { ...moved, clientSecret: MASK }]) {
      expect((await boss('PUT', path, { config: sent })).json.errorMessage).toContain('must be sent again');
    }
    expect((await boss('PUT', path, { config: { ...moved, clientSecret: 'new' } })).status).toBe(204);
  });

  test.each([
    ['public address', { config: { ...config, tokenUrl: 'http://127.0.0.1:1/token' } }],
    ['only for linking', { linkOnly: true }],
    ['ran after each login', { postBrokerLoginFlowAlias: 'otp' }],
    ['firstBrokerLoginFlowAlias', { firstBrokerLoginFlowAlias: 'approval' }],
    ['a certain team', { config: { ...config, filteredByClaim: 'true', claimFilterName: 'team' }, enabled: false }],
    ['tokens are not kept', { storeToken: true }],
    ['masked', { config: { ...config, clientSecret: MASK } }],
    ['providerId', { providerId: 'twitter' }],
  ])('what Ballast cannot honour is refused: %s', async (reason, sent) => {
    expect(await boss('POST', AT, { alias: 'refused', providerId: 'oidc', config, ...sent })).toMatchObject({
      status: 400,
      json: { errorMessage: expect.stringContaining(reason) },
    });
  });

  test('import-config reads a discovery document, under the address guard', async () => {
    let calls = 0;
    const document = { issuer: ALLOWED, authorization_endpoint: ALLOWED, token_endpoint: ALLOWED, jwks_uri: ALLOWED };
    const fromUrl = await serve((_, response) => {
      calls++;
      response.end(JSON.stringify(document));
    });
    const ask = (caller: AdminCall) =>
      caller('POST', '/identity-provider/import-config', { providerId: 'oidc', fromUrl });
    expect((await ask(boss)).json.errorMessage).toContain('outbound.allow');
    expect(calls).toBe(0);
    expect((await ask(operator)).json).toMatchObject({ issuer: ALLOWED, jwksUrl: ALLOWED, validateSignature: 'true' });
  });
});

describe('mappers', () => {
  const mapper = (name: string, type: string, own: object) => ({
    name,
    identityProviderMapper: `oidc-${type}-idp-mapper`,
    config: { syncMode: 'INHERIT', ...own },
  });

  test('they become rules and the profile, and read back as written', async () => {
    const path = `${await create('mapped')}/mappers`;
    const sent = [
      mapper('mail', 'user-attribute', { claim: 'upn', 'user.attribute': 'email' }),
      mapper('editors', 'role', { claim: 'team', 'claim.value': 'docs', role: 'my.app.editor' }),
      mapper('all', 'hardcoded-group', { group: '/eng' }),
    ];
    const ids: string[] = [];
    for (const one of sent) ids.push(createdId(await boss('POST', path, one)));
    const shown = sent.map((one, index) => ({ ...one, id: ids[index], identityProviderAlias: 'mapped' }));
    expect((await boss('GET', path)).json).toEqual(shown);
    expect(await settingsOf('mapped')).toMatchObject({
      sync: 'first',
      profile: { email: 'upn' },
      rules: [{ claim: 'team', equals: 'docs', roles: ['my.app:editor'] }, { groups: ['eng'] }],
    });

    const edited = { ...shown[1], config: { ...sent[1]?.config, role: 'staff', syncMode: 'FORCE' } };
    expect((await boss('PUT', `${path}/${ids[1]}`, edited)).status).toBe(204);
    await boss('DELETE', `${path}/${ids[0]}`);
    expect((await boss('GET', path)).json).toEqual([edited, shown[2]]);
    const { sync, profile, rules } = await settingsOf('mapped');
    expect([sync, profile, rules[0].roles]).toEqual(['always', {}, ['staff']]);
    expect((await boss('GET', `${path}/${ids[0]}`)).status).toBe(404);
  });

  test('a mapper follows its role through a rename', async () => {
    const path = `${await create('renaming')}/mappers`;
    await own('POST', '/roles', { name: 'old' });
    const id = createdId(await boss('POST', path, mapper('one', 'hardcoded-role', { role: 'old' })));
    await own('PATCH', '/roles/old', { name: 'new' });
    expect((await boss('GET', `${path}/${id}`)).json.config.role).toBe('new');
  });

  test("Ballast's own rules show as mappers, and deleting one leaves the rest as they were", async () => {
    const hidden = { claim: 'team', equals: 'x', attribute: 'inX', value: 'yes' };
    const rules = [{ claim: 'team', matches: 'eng.*', roles: ['staff', 'guest'] }, hidden];
    await own('PUT', '/identity-providers/ruled', { type: 'github', clientId: 'id', clientSecret: 's', rules });
    const [staff, guest, ...others] = (await boss('GET', `${AT}/ruled/mappers`)).json;
    expect([JSON.parse(staff.config.claims), others]).toEqual([[{ key: 'team', value: 'eng\\..*' }], []]);
    expect((await boss('PUT', `${AT}/ruled/mappers/${guest.id}`, guest)).status).toBe(204);
    expect((await boss('DELETE', `${AT}/ruled/mappers/${staff.id}`)).status).toBe(204);
    expect((await boss('GET', `${AT}/ruled/mappers`)).json).toEqual([guest]);
    expect((await settingsOf('ruled')).rules).toMatchObject([{ matches: 'eng.*', roles: ['guest'] }, hidden]);
  });

  test('none gives an admin role that the caller lacks', async () => {
    const [path, broker] = [`${await create('guarded')}/mappers`, await adminAs(ballast.urls, 'acme', 'broker')];
    const give = async (role: string) => (await broker('POST', path, mapper(role, 'hardcoded-role', { role }))).status;
    expect([await give('staff'), await give('realm-management.realm-admin')]).toEqual([201, 403]);
  });

  test('one that Ballast cannot run is refused', async () => {
    const path = `${await create('strict')}/mappers`;
    const refusalOf = async (sent: object) => (await boss('POST', path, sent)).json.errorMessage;
    const claims = JSON.stringify([{ key: 'team', value: 'a|b' }]);
    const regex = mapper('regex', 'advanced-role', { claims, 'are.claim.values.regex': 'true', role: 'staff' });
    expect(await refusalOf(regex)).toContain('regular expression');
    expect(await refusalOf(mapper('none', 'hardcoded-role', { role: 'nobody' }))).toContain('does not exist');
    expect((await boss('GET', path)).json).toEqual([]);
  });
});
