import { readFileSync, writeFileSync } from 'node:fs';
import { beforeAll, expect, test } from 'vitest';
import { parse } from 'yaml';
import { client, exportFile, realm as keycloakRealm, runImport, SECRET } from '../keycloak/exports.js';
import { createAuthority, createSigner } from '../support/certificates.js';
import { Installation } from '../support/command.js';
import { ADA, ES256, PUBLIC } from './fixture.js';

const CERTIFICATE = readFileSync(createSigner().cert, 'utf8');
const OWN_KEY = createAuthority().issue();
const TLS = { cert: readFileSync(OWN_KEY.cert, 'utf8'), key: readFileSync(OWN_KEY.key, 'utf8') };

const DECLARED = {
  displayName: 'Costs $${PRICE} or $$${MORE}',
  tokens: { algorithm: 'ES256', accessTtl: '90s' },
  defaultRoles: ['staff'],
  secondFactor: { roles: ['admin'], trustDevice: '30d' },
  look: { logo: 'data:image/png;base64,AAAA', accent: '#123456', wording: { en: { 'signIn.title': 'Hello' } } },
  roles: [{ name: 'admin', includes: ['shop:clerk', 'staff'] }, 'staff'],
  groups: ['eng', { name: 'eng/web', roles: ['admin'], attributes: { site: ['paris'] } }],
  clientScopes: {
    phone: {},
    billing: {
      description: 'Your bills',
      roles: ['staff'],
      claims: [
        { name: 'b.site', attribute: 'site', inherit: 'merge' },
        { name: 'a', value: '$${1}' },
      ],
      tokenRoles: [{ name: 'employee', insteadOf: 'staff' }],
    },
  },
  keycloak: { url: 'https://old.test/auth', until: '2030-01-31', timeout: '4s' },
  identityProviders: {
    partner: {
      type: 'oidc',
      issuer: 'https://partner.test',
      tokenUrl: 'https://partner.test/token?key=hidden-6',
      clientId: 'acme',
      clientSecret: 'hidden-7',
      timeout: '3s',
      tls: TLS,
      rules: [{ claim: 'team', equals: 'ops', roles: ['staff'] }],
    },
    corp: { type: 'saml', entityId: 'urn:corp', ssoUrl: 'https://corp.test/sso', certificates: [CERTIFICATE] },
  },
  clients: {
    wiki: {
      saml: {
        acsUrls: ['https://wiki.test/acs'],
        certificates: [CERTIFICATE],
        attributes: [{ name: 'uid', from: 'id' }],
      },
    },
    blog: { saml: { metadataUrl: 'https://blog.test/metadata?key=hidden-10' } },
    agent: {
      jwks: [CERTIFICATE],
      grants: ['authorization_code', 'device_code', 'token_exchange'],
      exchange: { audiences: ['shop'], issuers: [{ provider: 'partner', audience: 'acme' }] },
      consent: true,
      requirePar: true,
      backchannelLogoutUrl: 'https://agent.test/logout?key=hidden-9',
      defaultScopes: ['billing'],
      roleScope: [],
      claims: [{ name: 'teams', from: 'groupNames', in: ['idToken'] }],
    },
    app: { ...PUBLIC, redirectUris: ['https://app.test/*'], postLogoutRedirectUris: [], stepUp: { maxAge: '1h' } },
    shop: { secret: 'hidden-1', grants: ['client_credentials'], serviceAccountRoles: ['staff'], roles: ['clerk'] },
  },
  delegate: {
    type: 'ldap',
    endpoints: ['ldaps://ldap.test'],
    bindDn: 'cn=b',
    bindPassword: 'hidden-2',
    baseDn: 'dc=a',
  },
  legacy: { cookie: 'old', url: 'https://old.test/?key=hidden-3', headers: { 'X-Key': 'hidden-4' }, sameUsers: true },
  mail: { url: 'smtp://acme:hidden-5@localhost', from: 'a@acme.test' },
};
const TEMPLATE = { ...ES256, roles: ['staff'], clients: { app: PUBLIC } };
let source: Installation;

beforeAll(async () => {
  const realms = { acme: { ...DECLARED, users: [ADA] }, tenant: { template: 'customer', lockout: { wait: '2m' } } };
  source = await Installation.create({ templates: { customer: TEMPLATE }, realms });
  await source.run(['apply']);
});

/** Applies the export to an empty database, whose own export must then be the same. */
async function roundTrip(realm: string, variables: Record<string, string> = {}) {
  const { stdout: text } = await source.run(['export', '--realm', realm]);
  expect([...text.matchAll(/^# {3}([A-Z_\d]+): /gm)].map(([, name]) => name).sort()).toEqual(
    Object.keys(variables).sort(),
  );
  const target = await Installation.create({}, { ...source.variables, ...variables });
  writeFileSync(target.file, text);
  expect(await target.run(['check'])).toMatchObject({ code: 0, stderr: '' });
  expect(await target.run(['apply'])).toMatchObject({ code: 0 });
  expect(parse((await target.run(['export', '--realm', realm])).stdout)).toEqual(parse(text));
  return { text, target, declaration: parse(text).realms[realm] };
}

test('a declared realm comes out as it went in, without its secrets', async () => {
  const { text, target } = await roundTrip('acme', {
    ACME_CLIENTS_SHOP_SECRET: 'hidden-1',
    ACME_CLIENTS_AGENT_BACKCHANNEL_LOGOUT_URL: DECLARED.clients.agent.backchannelLogoutUrl,
    ACME_CLIENTS_BLOG_SAML_METADATA_URL: DECLARED.clients.blog.saml.metadataUrl,
    ACME_DELEGATE_BIND_PASSWORD: 'hidden-2',
    ACME_LEGACY_URL_0: DECLARED.legacy.url,
    ACME_LEGACY_HEADERS_X_KEY: 'hidden-4',
    ACME_MAIL_URL: DECLARED.mail.url,
    ACME_IDENTITY_PROVIDERS_PARTNER_TOKEN_URL: DECLARED.identityProviders.partner.tokenUrl,
    ACME_IDENTITY_PROVIDERS_PARTNER_CLIENT_SECRET: 'hidden-7',
    ACME_IDENTITY_PROVIDERS_PARTNER_TLS_KEY: TLS.key,
  });
  expect(text).not.toMatch(/hidden|\bada\b|PRIVATE KEY/);
  target.configure({ realms: { acme: DECLARED } });
  expect((await target.run(['apply', '--dry-run'])).stdout).toContain('Nothing to change.');

  const changed = structuredClone(DECLARED);
  changed.identityProviders.partner.clientSecret = 'hidden-8';
  changed.clientScopes.billing.description = 'Invoices';
  changed.groups[1].attributes.site = ['rome'];
  changed.clients.agent.jwks.push(TLS.cert);
  target.configure({ realms: { acme: changed } });
  const { stdout } = await target.run(['apply', '--dry-run']);
  expect(stdout.match(/(?<=~ )\S+: .*/g)).toEqual([
    'clientScopes.billing.description: "Your bills" → Invoices',
    'identityProviders.partner: changed',
    'jwks: changed',
    'attributes.site: [paris] → [rome]',
  ]);
});

test('a template is written out', async () => {
  const { text, declaration } = await roundTrip('tenant');
  expect(declaration).toEqual({ ...TEMPLATE, lockout: { wait: '2m' } });
  expect(text).toContain('The template customer is written out');
});

test('an imported realm grants no more than it did', async () => {
  const imported = keycloakRealm('kc', {
    defaultSignatureAlgorithm: 'ES256',
    roles: { realm: [{ name: 'staff' }], client: { saml: [{ name: 'viewer' }] } },
    groups: [{ name: 'a', realmRoles: ['staff'] }, { name: 'b/c' }],
    identityProviders: [{ alias: 'github', providerId: 'github', config: { clientId: 'kc', clientSecret: SECRET } }],
    identityProviderMappers: [
      {
        identityProviderAlias: 'github',
        identityProviderMapper: 'oidc-hardcoded-group-idp-mapper',
        config: { group: '/b~/c' },
      },
    ],
    users: [
      { username: 'sa-app', serviceAccountClientId: 'app', enabled: true, groups: ['/a'] },
      { username: 'sa-paused', serviceAccountClientId: 'paused', enabled: false },
    ],
    clients: [
      client('app', { serviceAccountsEnabled: true, webOrigins: ['*'] }),
      client('paused', { serviceAccountsEnabled: true }),
      client('narrow', { fullScopeAllowed: false }),
      client('quiet', { defaultClientScopes: ['roles'] }),
      client('masked', { secret: '**********' }),
      client('saml', { protocol: 'saml', attributes: { 'saml.client.signature': 'true' } }),
    ],
  });
  await runImport(source, exportFile(imported));
  const ids = ['APP', 'PAUSED', 'NARROW', 'QUIET', 'MASKED'];
  const { text, declaration } = await roundTrip('kc', {
    ...Object.fromEntries(ids.map((id) => [`KC_CLIENTS_${id}_SECRET`, SECRET])),
    KC_IDENTITY_PROVIDERS_GITHUB_CLIENT_SECRET: SECRET,
  });
  const { clients, accounts } = declaration;
  expect(Object.keys(clients).filter((id) => clients[id].enabled !== false)).toEqual([
    'app',
    'narrow',
    'paused',
    'quiet',
  ]);
  expect(clients.narrow.roleScope).toEqual([]);
  expect(clients.quiet).toMatchObject({ standardScopes: false, defaultScopes: ['roles'] });
  expect(clients.app.serviceAccountRoles).toContain('staff');
  expect(clients.paused.grants).not.toContain('client_credentials');
  expect(accounts.passwordReset).toBe(false);
  expect([accounts.registration, accounts.deletion]).toEqual([undefined, undefined]);
  expect(text).toContain('Client masked is disabled here: it has no secret that works');
});

test('an imported name that the file cannot have as a key is never written', async () => {
  const app = client('app', { publicClient: true, defaultClientScopes: ['__proto__'] });
  const imported = keycloakRealm('odd', {
    defaultSignatureAlgorithm: 'ES256',
    clientScopes: [{ name: '__proto__' }],
    clients: [app, client('__proto__')],
  });
  await runImport(source, exportFile(imported));
  const { text, declaration } = await roundTrip('odd', {});
  expect(declaration.clients.app.defaultScopes).toEqual(['__proto__-2']);
  expect(text).toContain('Client __proto__ is left out');
});

test('an attribute that the file cannot have as a key is named with its place', async () => {
  const groups = [{ name: 'eng', attributes: { 'a${b': ['1'] } }];
  await runImport(source, exportFile(keycloakRealm('keyed', { defaultSignatureAlgorithm: 'ES256', groups })));
  const { code, stderr } = await source.run(['export', '--realm', 'keyed']);
  expect([code, stderr]).toEqual([1, expect.stringContaining('at realms.keyed.groups.eng.attributes')]);
});

test('an unknown realm is an error, and prints no file', async () => {
  const { code, stdout, stderr } = await source.run(['export', '--realm', 'acne']);
  expect([code, stdout, stderr]).toEqual([1, '', expect.stringContaining('did you mean "acme"?')]);
});
