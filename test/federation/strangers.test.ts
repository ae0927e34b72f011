import { decodeJwt } from 'jose';
import { describe, expect, test } from 'vitest';
import { literalPattern, matcherOf } from '../../src/config/claim-pattern.js';
import { delegateSchema } from '../../src/config/delegate.js';
import { PERSONAL_ACCOUNTS } from '../../src/config/entra-tenants.js';
import { identityProviderSchema } from '../../src/config/identity-provider.js';
import { isSocial } from '../../src/config/social-providers.js';
import { eventsOf } from '../audit/fixture.js';
import { appsOf, CLIENTS } from '../identity/acme.js';
import { admin, CALLBACK } from '../support/app.js';
import { logLineOf, startInProcess } from '../support/in-process.js';
import { MailServer } from '../support/mail-server.js';
import { PlainBrowser } from '../support/plain-browser.js';
import { CLIENT, startMock } from './outside-provider.js';

const TENANT = '11111111-2222-3333-4444-555555555555';
const STAFF_GROUP = '99999999-2222-3333-4444-555555555555';

const mock = await startMock();
const oidc = { type: 'oidc', issuer: mock.url, ...CLIENT };
const github = { type: 'github', serverUrl: mock.url, ...CLIENT };
const entra = { type: 'entra', authority: mock.url, tenant: TENANT, ...CLIENT };
const byAddress = [{ claim: 'email', matches: '*@corp.example', roles: ['staff'] }];
const byGroup = [{ claim: 'groups', equals: STAFF_GROUP, roles: ['staff'] }];
const realm = { tokens: { algorithm: 'ES256' }, clients: CLIENTS, roles: ['staff'] };
const ballast = await startInProcess({
  realms: {
    closed: {
      ...realm,
      identityProviders: {
        github,
        invited: { ...github, createUsers: true },
        trusted: { ...oidc, social: true, createUsers: true, trustEmail: true },
        forum: { ...oidc, social: true, createUsers: true, rules: byAddress },
        corp: { ...oidc, rules: [...byAddress, { claim: 'scope', matches: '\\*', roles: ['staff'] }] },
        entra: { ...entra, rules: byGroup },
        graph: { ...entra, graphUrl: mock.url, rules: byGroup },
      },
    },
    open: {
      ...realm,
      mail: { url: (await MailServer.start()).url, from: 'login@acme.test' },
      accounts: { registration: true },
      identityProviders: { github },
    },
  },
});

let count = 0;

/** Gives the account, or nothing if the login ends at a page. */
async function comeBy(kc_idp_hint: string, answers: object, name = 'closed') {
  mock.reset(answers);
  const { shop } = appsOf(ballast.urls, name);
  const reply = await new PlainBrowser([ballast.urls.identity, mock.url]).open(shop.authorizationUrl({ kc_idp_hint }));
  if (!reply.headers.location?.startsWith(`${CALLBACK}?code=`)) return undefined;
  const { sub } = decodeJwt((await shop.redeem(reply)).json.id_token);
  return { ...(await admin(ballast.urls, 'GET', `/realms/${name}/users/${sub}`)).json, reply };
}

const atGithub = (login: string, emails: object[] = []) => ({
  replies: { '/api/v3/user': { id: ++count, login }, '/user/emails': emails },
});

describe('a provider that anyone can join', () => {
  test('makes an account only where sign-up is on, or where it is told to', async () => {
    expect(await comeBy('github', atGithub('admin'))).toBeUndefined();
    expect((await admin(ballast.urls, 'GET', '/realms/closed/users')).json.items).toEqual([]);
    expect(await comeBy('github', atGithub('admin'), 'open')).toMatchObject({ username: 'github.admin' });
    expect(await comeBy('invited', atGithub('admin'))).toMatchObject({ username: 'invited.admin' });
  });

  test('gives a stranger no username but an address that they have proved', async () => {
    const proved = atGithub('root', [{ email: 'eve@home.test', primary: true, verified: true }]);
    expect(await comeBy('invited', proved)).toMatchObject({ username: 'eve@home.test' });

    const typed = { sub: 'typist', preferred_username: 'boss@corp.example', email: 'boss@corp.example' };
    expect(await comeBy('trusted', { claims: typed })).toMatchObject({ username: 'trusted.boss_corp.example' });
    await comeBy('trusted', { claims: { sub: 'mover', email: 'mover@home.test', email_verified: true } });
    const moved = await comeBy('trusted', { claims: { sub: 'mover', email: 'chief@corp.example' } });
    expect(moved).toMatchObject({ username: 'mover@home.test' });
  });

  const plain = (authorizationUrl: string) => ({
    type: 'oauth2',
    authorizationUrl,
    tokenUrl: mock.url,
    userinfoUrl: mock.url,
  });
  test.each([
    [{ type: 'github' }, true],
    [{ type: 'github', serverUrl: 'https://git.corp.example', social: false }, false],
    [{ type: 'google' }, true],
    [{ type: 'google', hostedDomains: ['corp.example'] }, false],
    [{ type: 'entra', tenant: 'organizations' }, true],
    [{ type: 'entra', tenant: PERSONAL_ACCOUNTS }, true],
    [{ type: 'entra', tenant: 'common', allowedTenants: [TENANT, PERSONAL_ACCOUNTS] }, true],
    [{ type: 'entra', tenant: 'common', allowedTenants: [TENANT] }, false],
    [{ type: 'oidc', issuer: 'https://accounts.google.com' }, true],
    [{ type: 'oidc', issuer: 'https://www.linkedin.com/oauth' }, true],
    [{ type: 'oidc', issuer: 'https://gitlab.company.example' }, false],
    [{ type: 'oidc', issuer: `https://login.microsoftonline.com/${TENANT}/v2.0` }, false],
    [plain('https://login.microsoftonline.com/common/oauth2/v2.0/authorize'), true],
    [plain('https://id.linux.com/authorize'), false],
    [{ type: 'oidc', issuer: `https://shop.b2clogin.com/${TENANT}/v2.0/` }, true],
    [{ type: 'oidc', issuer: `https://shop.ciamlogin.com/${TENANT}/v2.0` }, true],
    [{ type: 'oidc', issuer: `https://shop.ciamlogin.com/${TENANT}/v2.0`, social: false }, false],
    [{ type: 'entra', tenant: TENANT, authority: 'https://shop.ciamlogin.com' }, true],
  ])('is told from its settings: %j', (settings, expected) => {
    expect(isSocial(identityProviderSchema.parse({ ...settings, ...CLIENT }))).toBe(expected);
  });

  test.each([
    ['https://shop.b2clogin.com/shop.onmicrosoft.com/policy/samlp/metadata', true],
    ['https://accounts.google.com/o/saml2/metadata', false],
  ])('over SAML, is told from %s', (metadataUrl, expected) => {
    expect(isSocial(identityProviderSchema.parse({ type: 'saml', metadataUrl }))).toBe(expected);
  });
});

describe('a pattern', () => {
  test.each([
    ['corp', { email: 'Ada@Corp.Example' }, ['staff']],
    ['corp', { email: 'ada@corp.example.evil.test', email_verified: true }, []],
    ['corp', { email: 'typed@corp.example', email_verified: false }, []],
    ['forum', { email: 'unproved@corp.example' }, []],
    ['forum', { email: 'proved@corp.example', email_verified: true }, ['staff']],
    ['corp', { scope: '*' }, ['staff']],
    ['corp', { scope: 'read' }, []],
  ])('at %s, %j gives %j', async (alias, claims, roles) => {
    expect(await comeBy(alias, { claims: { sub: `user${++count}`, ...claims } })).toMatchObject({ roles });
  });

  const withRule = (rule: object) => ({ rules: [{ claim: 'email', roles: ['staff'], ...rule }] });
  test.each([
    [withRule({ equals: '*@corp.example' }), 'use matches'],
    [withRule({ equals: '%@corp.example' }), 'use matches'],
    [withRule({ equals: '(ada|bob)@corp.example' }), 'use matches'],
    [withRule({ equals: '^staff-.+$' }), 'use matches'],
    [withRule({ equals: 'admin|staff' }), 'use matches'],
    [withRule({ equals: 'team1|team2' }), 'use matches'],
    [withRule({ equals: 'admin-%' }), 'use matches'],
    [withRule({ equals: 'corp\\.example$' }), 'use matches'],
    [withRule({ equals: 'ada@corp\\.example' }), 'use matches'],
    [withRule({ equals: 'eng-?' }), 'use matches'],
    [withRule({ matches: 'admin|staff' }), 'Give each choice a rule'],
    [withRule({ matches: 'admin-%' }), 'only * is special'],
    [withRule({ matches: '^.*@corp.example$' }), 'no regular expression'],
    [withRule({ matches: '.*@corp\\.example' }), 'backslash'],
    [withRule({ equals: 'a', matches: 'a*' }), 'not both'],
    [withRule({ claim: 'resource_access.*.roles' }), 'one claim'],
    [{ domains: ['*.corp.example'] }, 'no pattern'],
    [{ domains: ['corp.example,corp.test'] }, 'no pattern'],
    [{ hostedDomains: ['%.corp.example'] }, 'no pattern'],
  ])('is refused where it would not work: %j', (settings, fault) => {
    expect(identityProviderSchema.safeParse({ type: 'google', ...CLIENT, ...settings }).error?.message).toContain(
      fault,
    );
  });

  const isTaken = (rule: object): boolean =>
    identityProviderSchema.safeParse({ type: 'google', ...CLIENT, ...withRule(rule) }).success;

  test.each(['auth0|123', 'samlp|corp|ada@corp.example', 'CORP\\domain users', 'https://corp.example/a%20b'])(
    'is not seen in the value %s',
    (equals) => expect(isTaken({ equals })).toBe(true),
  );

  test.each(['admin|staff', 'github|7', '100%', 'HOST$', 'corp\\.example', 'why?'])(
    'can spell the value %s',
    (value) => {
      const matches = literalPattern(value);
      expect([isTaken({ matches }), matcherOf(matches)(value)]).toEqual([true, true]);
    },
  );

  test("is refused for a directory's groups", () => {
    const faultOf = (groups: object) =>
      delegateSchema.safeParse({
        type: 'ldap',
        endpoints: ['ldaps://ldap.corp.example'],
        bindTemplate: '{username}@corp.example',
        baseDn: 'dc=corp',
        groups: { baseDn: 'dc=corp', ...groups },
      }).error?.message;
    expect(faultOf({ paths: { 'eng-*': 'eng' } })).toContain('no pattern');
    expect(faultOf({ baseDn: 'ou=*,dc=corp' })).toContain('no pattern');
    expect(faultOf({ paths: { '\\*all': 'all' } })).toBeUndefined();
  });

  test('matches as the regular expression that it stands for', () => {
    let seed = 7;
    const below = (limit: number): number => {
      seed = (seed * 48_271) % 2_147_483_647;
      return seed % limit;
    };
    const text = (most: number): string => Array.from({ length: below(most + 1) }, () => 'aab*\\$'[below(6)]).join('');
    for (let round = 0; round < 2000; round++) {
      const [pieces, value] = [Array.from({ length: 1 + below(3) }, () => literalPattern(text(2))), text(5)];
      const pattern = pieces.join('*');
      expect(matcherOf(pattern)(value), `${pattern} on ${value}`).toBe(
        new RegExp(`^${pieces.join('.*')}$`).test(value),
      );
    }
  });
});

describe("Entra's overage", () => {
  const answers = (oid: string, claims: object, getMemberObjects: unknown) => ({
    discovery: { issuer: `${mock.url}/${TENANT}/v2.0` },
    claims: { iss: `${mock.url}/${TENANT}/v2.0`, tid: TENANT, oid, ...claims },
    replies: { getMemberObjects },
  });
  const overage = { _claim_names: { groups: 'src1' }, _claim_sources: { src1: { endpoint: `${mock.url}/named` } } };

  test('is followed up at Graph', async () => {
    const user = await comeBy('graph', answers('many', overage, { value: [TENANT, STAFF_GROUP] }));
    expect(user.roles).toEqual(['staff']);
    expect(mock.asked.scope).toBe('openid profile email offline_access');
    expect(mock.calls.at(-1)).toMatchObject({
      path: '/v1.0/me/getMemberObjects',
      headers: { authorization: 'Bearer the-access-token' },
    });
    expect((await comeBy('graph', answers('many', overage, { value: [TENANT] }))).roles).toEqual([]);
  });

  test.each([
    ['graph', overage],
    ['entra', { hasgroups: true }],
  ])('or else is reported, with its remedy: %s', async (alias, claims) => {
    const oid = `user${++count}`;
    expect((await comeBy(alias, answers(oid, { groups: [STAFF_GROUP] }, 403))).roles).toEqual(['staff']);
    const { id, roles, reply } = await comeBy(alias, answers(oid, claims, 403));
    expect(roles).toEqual([]);
    await expect.poll(() => logLineOf(ballast, reply)?.detail).toContain('Groups assigned to the application');
    const events = await eventsOf(ballast.urls, 'closed', { userId: id, type: 'user.claim_withheld' });
    expect(events).toMatchObject([{ provider: alias, name: 'groups' }]);
  });
});
