/** A Keycloak realm's directory and identity providers, after an import. */
import { createPrivateKey, generateKeyPairSync, X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { decodeJwt } from 'jose';
import Provider from 'oidc-provider';
import { beforeAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { ldapDelegate } from '../../src/config/ldap.js';
import { DAY } from '../../src/config/values.js';
import { appOf, codeOf, exportFile, findUser, hashed, otp, planOf, realm, runImport } from '../keycloak/exports.js';
import { admin } from '../support/app.js';
import { createSigner } from '../support/certificates.js';
import { send, serve } from '../support/http.js';
import { type InProcess, startInProcess } from '../support/in-process.js';
import { describeWith } from '../support/needs.js';
import { PlainBrowser } from '../support/plain-browser.js';
import { until } from '../support/processes.js';
import { GROUPS, PASSWORD, PEOPLE, SERVICE, Slapd, SUFFIX } from '../support/slapd.js';
import { startMockTokenEndpoint } from './mock-token-endpoint.js';

const lists = (config: object) => Object.fromEntries(Object.entries(config).map(([key, value]) => [key, [value]]));
const mapper = (providerId: string, config: object) => ({ name: providerId, providerId, config: lists(config) });
const attribute = (name: string, from: string) =>
  mapper('user-attribute-ldap-mapper', { 'user.model.attribute': name, 'ldap.attribute': from });

function directory(connectionUrl: string, config: object = {}, mappers: object[] = [], id = 'corp') {
  const usual = { vendor: 'other', usersDn: PEOPLE, bindDn: SERVICE.bindDn, bindCredential: SERVICE.bindPassword };
  return {
    id,
    name: id,
    providerId: 'ldap',
    config: lists({ connectionUrl, ...usual, editMode: 'READ_ONLY', ...config }),
    subComponents: { 'org.keycloak.storage.ldap.mappers.LDAPStorageMapper': mappers },
  };
}

const storing = (...all: object[]) => ({ components: { 'org.keycloak.storage.UserStorageProvider': all } });
const linked = (username: string, LDAP_ID: string, rest: object = {}) => ({
  id: `id-of-${username}`,
  username,
  enabled: true,
  federationLink: 'corp',
  attributes: { LDAP_ID: [LDAP_ID] },
  ...rest,
});

let ballast: InProcess;
let mock: Awaited<ReturnType<typeof startMockTokenEndpoint>>;

beforeAll(async () => {
  mock = await startMockTokenEndpoint({});
  const end = new Date(Date.now() + DAY).toISOString();
  ballast = await startInProcess({ realms: { uncopied: { keycloak: { url: mock.url, until: end } } } });
});

describeWith(['slapd'], 'a directory', () => {
  let slapd: Slapd;
  let reports: Awaited<ReturnType<typeof runImport>>;
  let ada: string;

  const signIn = async (name: string, username: string, more = {}) => {
    const { json } = await appOf(ballast.urls, name).post('token', {
      grant_type: 'password',
      username,
      password: PASSWORD,
      ...more,
    });
    return json.access_token ? decodeJwt(json.access_token) : undefined;
  };

  beforeAll(async () => {
    slapd = await Slapd.start();
    ada = await slapd.addPerson('ada', { mail: 'ada@acme.test', departmentNumber: '7' });
    const guid = [Buffer.from('00112233445566778899aabbccddeeff', 'hex')];
    await slapd.addPerson('win', { objectGUID: guid, sAMAccountName: 'win' });
    for (const name of ['new', 'Mixed', 'otto', 'twin', 'unseen', 'changed']) await slapd.addPerson(name);
    await slapd.addPerson('guest', { employeeType: 'guest' });
    await slapd.add(`ou=former,${PEOPLE}`, { objectClass: 'organizationalUnit' });
    await slapd.addPerson('gone', {}, `uid=gone,ou=former,${PEOPLE}`);
    await slapd.add(`ou=roles,${SUFFIX}`, { objectClass: 'organizationalUnit' });
    await slapd.add(`cn=clerk,ou=roles,${SUFFIX}`, { objectClass: 'groupOfNames', member: ada });
    for (const name of ['web', 'admins']) await slapd.addGroup(name, [ada]);

    const mappers = [
      attribute('firstName', 'cn'),
      attribute('department', 'departmentNumber'),
      attribute('secret', 'userPassword'),
      mapper('group-ldap-mapper', {
        'groups.dn': GROUPS,
        mode: 'READ_ONLY',
        'groups.path': '/ldap',
        'preserve.group.inheritance': 'true',
      }),
      mapper('role-ldap-mapper', {
        'roles.dn': `ou=roles,${SUFFIX}`,
        mode: 'LDAP_ONLY',
        'use.realm.roles.mapping': 'false',
        'client.id': 'app',
      }),
    ];
    const narrow = { searchScope: '1', customUserSearchFilter: '(!(employeeType=guest))', editMode: 'UNSYNCED' };
    const adas = linked('ada.old', await slapd.idOf(ada), {
      groups: ['/ldap/left', '/local'],
      clientRoles: { app: ['boss'] },
    });
    const twin = linked('twin', '', { federationLink: 'second', attributes: {} });
    const corp = {
      ...storing(
        directory('ldaps://second.test', { priority: '1' }, [], 'second'),
        directory(slapd.url, narrow, mappers),
      ),
      roles: { client: { app: [{ name: 'clerk' }, { name: 'boss' }] } },
      groups: [
        { name: 'admins', realmRoles: ['root'] },
        { name: 'local' },
        {
          name: 'ldap',
          subGroups: [{ name: 'left' }, { name: 'eng', realmRoles: ['engineer'], subGroups: [{ name: 'web' }] }],
        },
      ],
      users: [adas, twin, linked('changed', await slapd.idOf(`uid=changed,${PEOPLE}`), { credentials: [hashed()] })],
    };
    const ad = { vendor: 'ad', usernameLDAPAttribute: 'sAMAccountName', userObjectClasses: 'person, user' };
    const realms = [
      realm('corp', corp),
      realm('windows', {
        ...storing(directory(slapd.url, ad)),
        users: [linked('renamed', '33221100-5544-7766-8899-aabbccddeeff')],
      }),
      realm('uncopied', {
        ...storing(directory(slapd.url, { importEnabled: 'false' })),
        users: [],
        federatedUsers: [{ id: 'f:corp:otto', credentials: [otp()] }],
      }),
      realm('masked', { ...storing(directory(slapd.url, { bindCredential: '**********' })), users: [adas] }),
      realm('earlier', { ...corp, components: {} }),
    ];
    reports = await runImport(ballast.installation, exportFile(realms));
    await until('the realms are loaded', () => signIn('uncopied', 'new'));
    expect(await signIn('earlier', 'ada')).toBeUndefined();
    await runImport(ballast.installation, exportFile(realm('earlier', corp)));
    await until('the directory is added', () => signIn('earlier', 'new'));
  });

  test.each(['corp', 'earlier'])(
    'in %s, a renamed user keeps their sub, and gets what the mappers give',
    async (name) => {
      const claims = await signIn(name, 'ada');
      expect(claims).toMatchObject({
        sub: 'id-of-ada.old',
        given_name: 'ada',
        resource_access: { app: { roles: ['clerk'] } },
      });
      expect(claims.realm_access).toEqual({ roles: ['engineer'] });
      const account = await findUser(ballast.urls, name, 'ada');
      expect(account.groups.toSorted()).toEqual(['ldap/admins', 'ldap/eng/web', 'local']);
      expect(account.attributes.department).toEqual(['7']);
    },
  );

  test.each(['corp', 'earlier'])(
    'in %s, nobody gets in whom Keycloak kept out, or under a replaced password',
    async (name) => {
      for (const username of ['guest', 'gone', 'twin', 'changed']) expect(await signIn(name, username)).toBeUndefined();
    },
  );

  test('the report says who is kept, and who is not', () => {
    expect(reports.corp.ready).toBe(false);
    expect(reports.corp.items).toMatchObject({
      directory_user_kept: ['ada.old'],
      directory_left_out: ['second (a realm has one directory)'],
      directory_mark: [expect.stringMatching(/^twin/), expect.stringMatching(/^changed/)],
      source_mapper: [expect.stringContaining('may hold a secret')],
    });
    expect(JSON.stringify(reports)).not.toContain(SERVICE.bindPassword);
  });

  test("Active Directory's GUID is matched in Keycloak's form", async () => {
    expect((await signIn('windows', 'win')).sub).toBe('id-of-renamed');
  });

  test('users whom Keycloak did not copy keep their f: id, and their second factor', async () => {
    expect((await signIn('uncopied', 'mixed')).sub).toBe('f:corp:Mixed');
    expect(await signIn('uncopied', 'otto')).toBeUndefined();
    expect((await signIn('uncopied', 'otto', { otp: codeOf() })).sub).toBe('f:corp:otto');
  });

  test('such a user is handed over before Ballast has seen them, if the directory has them', async () => {
    const app = appOf(ballast.urls, 'uncopied');
    const redeem = async (sub: string) => app.refresh((await mock.signIn(app, sub)).refresh_token);
    const claims = decodeJwt((await redeem('f:corp:unseen')).json.access_token);
    expect(claims).toMatchObject({ sub: 'f:corp:unseen', family_name: 'Tester' });
    expect((await redeem('f:corp:nobody')).json.error).toBe('invalid_grant');
  });

  test('a masked credential lets nobody in, and the report has the settings to write', async () => {
    expect(await signIn('masked', 'ada')).toBeUndefined();
    const [item] = reports.masked.items.directory_left_out;
    const { delegate } = parse(/to write: (.*)\)$/.exec(item)[1]);
    expect(ldapDelegate.parse(delegate)).toMatchObject({
      baseDn: PEOPLE,
      bindPassword: expect.stringMatching(/^\$\{MASKED_/),
    });
    expect(reports.masked.items.directory_user).toEqual(['ada.old']);
  });
});

test.each([
  [{ bindCredential: `\${vault.ldap}` }, {}, 'vault'],
  [{ connectionUrl: 'ldap://ldap.acme.test' }, {}, 'without TLS'],
  [{ authType: 'none' }, {}, 'anonymously'],
  [{ vendor: 'edirectory' }, {}, 'guid'],
  [{ customUserSearchFilter: '(a=b' }, {}, 'userFilter'],
  [
    {},
    {
      browserFlow: 'own',
      authenticationFlows: [
        {
          alias: 'own',
          authenticationExecutions: ['auth-username-password-form', 'sms'].map((authenticator) => ({ authenticator })),
        },
      ],
    },
    'sms',
  ],
])('a directory with %j %j is left out', (config, rest, cause) => {
  const plan = planOf({ ...storing(directory('ldaps://ldap.acme.test', config)), ...rest });
  expect(plan.directory.faults).toEqual([expect.stringContaining(cause)]);
});

const CLIENT = { clientId: 'ballast', clientSecret: 'secret-at-the-provider' };
const providerMapper = (identityProviderAlias: string, identityProviderMapper: string, config: object) => ({
  name: identityProviderMapper,
  identityProviderAlias,
  identityProviderMapper,
  config: { syncMode: 'INHERIT', ...config },
});

describe('an identity provider', () => {
  let issuer: string;
  let reports: Awaited<ReturnType<typeof runImport>>;
  let whole: object;
  const signer = createSigner();
  const certificate = new X509Certificate(readFileSync(signer.cert)).raw.toString('base64');

  beforeAll(async () => {
    let provider: Provider;
    issuer = await serve(async (request, response) => {
      if (!request.url.startsWith('/interaction')) return provider.callback()(request, response);
      const grant = new provider.Grant({ clientId: CLIENT.clientId, accountId: 'outside-1' });
      grant.addOIDCScope('openid');
      const result = { login: { accountId: 'outside-1' }, consent: { grantId: await grant.save() } };
      await provider.interactionFinished(request, response, result);
    });
    const callbacks = ['brokered', 'before'].flatMap((name) =>
      ['partner', 'plain'].map((alias) => `${ballast.urls.identity}/realms/${name}/broker/${alias}/endpoint`),
    );
    provider = new Provider(issuer, {
      clients: [
        {
          client_id: CLIENT.clientId,
          client_secret: CLIENT.clientSecret,
          redirect_uris: callbacks,
          token_endpoint_auth_method: 'client_secret_post',
        },
      ],
      jwks: { keys: [generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey.export({ format: 'jwk' })] },
      claims: { openid: ['sub', 'teams', 'org'] },
      ttl: { Interaction: 600, Grant: 600, Session: 600, AccessToken: 600, IdToken: 600 },
      features: { devInteractions: { enabled: false } },
      findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, teams: ['web'], org: { site: 'Oslo' } }) }),
    });
    const endpoints = {
      ...CLIENT,
      authorizationUrl: `${issuer}/auth`,
      tokenUrl: `${issuer}/token`,
      userInfoUrl: `${issuer}/me`,
    };
    const config = {
      ...endpoints,
      issuer,
      jwksUrl: `${issuer}/jwks`,
      useJwksUrl: 'true',
      validateSignature: 'true',
      syncMode: 'FORCE',
    };
    const privateKey = createPrivateKey(readFileSync(signer.key))
      .export({ type: 'pkcs1', format: 'der' })
      .toString('base64');
    const keys = (more: object) => ({
      'org.keycloak.keys.KeyProvider': [{ providerId: 'rsa', config: lists({ privateKey, ...more }) }],
    });
    const person = (username: string, ...aliases: string[]) => ({
      id: `id-of-${username}`,
      username,
      enabled: true,
      realmRoles: ['ops', 'staff'],
      attributes: { site: ['Bergen'] },
      federatedIdentities: aliases.map((identityProvider) => ({ identityProvider, userId: 'outside-1' })),
    });
    whole = {
      components: keys({ certificate }),
      roles: { client: { app: [{ name: 'web.editor' }] }, realm: [{ name: 'ops' }] },
      identityProviders: [
        { alias: 'partner', providerId: 'oidc', enabled: true, config },
        { alias: 'plain', providerId: 'oauth2', enabled: true, config: { ...endpoints, defaultScope: 'openid' } },
        { alias: 'unchecked', providerId: 'oidc', enabled: true, config: { ...config, validateSignature: 'false' } },
        { alias: 'masked', providerId: 'github', enabled: true, config: { ...CLIENT, clientSecret: '**********' } },
        { alias: 'facebook', providerId: 'facebook', enabled: true, config: CLIENT },
      ],
      identityProviderMappers: [
        providerMapper('partner', 'oidc-role-idp-mapper', {
          claim: 'teams',
          'claim.value': 'web',
          role: 'app.web.editor',
        }),
        providerMapper('partner', 'oidc-advanced-role-idp-mapper', {
          claims: '[{"key":"teams","value":"ops"}]',
          role: 'ops',
        }),
        providerMapper('partner', 'oidc-user-attribute-idp-mapper', { claim: 'org.site', 'user.attribute': 'site' }),
        providerMapper('partner', 'oidc-advanced-role-idp-mapper', {
          claims: '[{"key":"teams","value":".*"}]',
          'are.claim.values.regex': 'true',
          role: 'ops',
        }),
      ],
      users: [person('ada', 'partner'), person('bob', 'plain'), person('cat', 'unchecked'), person('copy', 'partner')],
    };
    const before = { components: keys({}), users: [person('ada'), person('bob')] };
    reports = await runImport(ballast.installation, exportFile([realm('brokered', whole), realm('before', before)]));
    await runImport(ballast.installation, exportFile(realm('before', whole)));
    await until('the providers are added', async () =>
      (await send(appOf(ballast.urls, 'before').authorizationUrl())).text.includes('/broker/'),
    );
  });

  async function signInAt(name: string, kc_idp_hint: string) {
    const app = appOf(ballast.urls, name);
    const reply = await new PlainBrowser([ballast.urls.identity, issuer]).open(app.authorizationUrl({ kc_idp_hint }));
    return reply.headers.location ? decodeJwt((await app.redeem(reply)).json.access_token) : undefined;
  }

  test.each(['brokered', 'before'])(
    'in %s, a linked user keeps their sub, and the rules decide what mappers did',
    async (name) => {
      const claims = await signInAt(name, 'partner');
      expect(claims).toMatchObject({ sub: 'id-of-ada', resource_access: { app: { roles: ['web.editor'] } } });
      expect(claims.realm_access).toEqual({ roles: ['staff'] });
      expect((await findUser(ballast.urls, name, 'ada')).attributes).toEqual({ site: ['Oslo'] });
      expect((await signInAt(name, 'plain')).sub).toBe('id-of-bob');
      expect(await signInAt(name, 'unchecked')).toBeUndefined();
    },
  );

  test('SAML apps find the certificate that they have pinned', async () => {
    const { text } = await send(`${ballast.urls.identity}/realms/brokered/protocol/saml/descriptor`);
    expect(text.replace(/\s/g, '')).toContain(certificate);
  });

  test('a link that was removed stays so, and the report has three parts', async () => {
    const path = '/realms/brokered/users/id-of-cat/identities';
    expect((await admin(ballast.urls, 'DELETE', `${path}/unchecked`)).status).toBe(204);
    const { stdout } = await ballast.installation.run(['import', 'keycloak', exportFile(realm('brokered', whole))]);
    expect((await admin(ballast.urls, 'GET', path)).json.items).toEqual([]);
    expect(stdout).toMatch(/added nothing.*to settle.*\nBlocks the move:\n.*\nChanges:\n.*\nCarries over:\n/s);
    expect(stdout).not.toContain(CLIENT.clientSecret);
  });

  test('the report names what is closed, and who is affected', () => {
    expect(reports.brokered.items).toMatchObject({
      provider: [
        expect.stringMatching(/^masked .*masked in the export.*to write: masked: /),
        'facebook (of the type facebook)',
      ],
      provider_disabled: [expect.stringContaining('did not check its signatures')],
      provider_user: ['cat (unchecked)'],
      link_left_out: [expect.stringMatching(/^copy /)],
      source_mapper: [expect.stringContaining('regular expression')],
    });
    expect(reports.brokered.items.no_password).toBeUndefined();
  });

  const TENANT = '0b1c2d3e-0000-4000-8000-123456789abc';
  const SAML = {
    singleSignOnServiceUrl: 'https://idp.test/sso',
    idpEntityId: 'idp',
    signingCertificate: certificate,
    validateSignature: 'true',
  };
  const OIDC = {
    ...CLIENT,
    validateSignature: 'true',
    authorizationUrl: 'https://id.test/realms/x/protocol/openid-connect/auth',
  };

  test.each([
    ['microsoft', { ...CLIENT, tenantId: TENANT }, {}, { type: 'entra', tenant: TENANT, profile: { id: 'oid' } }],
    [
      'microsoft',
      CLIENT,
      {},
      { type: 'oauth2', userinfoUrl: 'https://graph.microsoft.com/v1.0/me/', profile: { id: 'id' } },
    ],
    [
      'google',
      { ...CLIENT, hostedDomain: 'a.test, b.test' },
      {},
      { enabled: true, hostedDomains: ['a.test', 'b.test'] },
    ],
    ['google', { ...CLIENT, hostedDomain: '*' }, {}, { enabled: false }],
    ['github', CLIENT, { hideOnLogin: true }, { type: 'github', button: false, sync: 'first', createUsers: true }],
    ['github', CLIENT, { linkOnly: true }, { enabled: false }],
    ['github', CLIENT, { postBrokerLoginFlowAlias: 'otp' }, { enabled: false }],
    ['github', CLIENT, { firstBrokerLoginFlowAlias: 'invited only' }, { createUsers: false }],
    ['keycloak-oidc', OIDC, {}, { type: 'oidc', issuer: 'https://id.test/realms/x', enabled: true }],
    [
      'oidc',
      { ...OIDC, clientAuthMethod: 'private_key_jwt', clientSecret: '**********', clientAssertionAudience: 'corp' },
      {},
      { enabled: true, clientAuth: 'private_key_jwt', assertionAlgorithm: 'RS256', assertionAudience: 'corp' },
    ],
    ['oidc', { ...OIDC, filteredByClaim: 'true' }, {}, { enabled: false }],
    [
      'saml',
      { ...SAML, principalType: 'ATTRIBUTE', principalAttribute: 'uid' },
      {},
      { enabled: true, profile: { id: 'uid' } },
    ],
    ['saml', { ...SAML, validateSignature: 'false' }, {}, { type: 'saml', enabled: false }],
  ])('%s, case %#', (providerId, config, rest, settings) => {
    const plan = planOf({ identityProviders: [{ alias: 'one', providerId, config, ...rest }] });
    expect(plan.providers[0].settings).toMatchObject(settings);
  });
});
