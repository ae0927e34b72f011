import { describe, expect, test } from 'vitest';
import { planRealm } from '../../src/keycloak/plan/plan.js';
import type { Inner } from '../../src/keycloak/read/fields/rules.js';
import { describeFinding, TABLES, unhonoured } from '../../src/keycloak/read/fields/unhonoured.js';
import { readExport } from '../../src/keycloak/read/read-export.js';
import { Spool } from '../../src/keycloak/spool.js';
import { EVERY_PART } from './every-part.js';
import { client, exportFile, hashed, pbkdf2, planOf, plansOf, realm, user, writeFiles } from './exports.js';

const isObject = (value: unknown): value is object => typeof value === 'object' && value !== null;

/** Maps whose keys are names that an admin chose, so that no key in them is unknown. */
const OF_NAMES =
  /^(users\.attributes|(groups|subGroups)\.attributes|\w+\.(client|application)(Roles)?|realm\.\w+ScopeMappings)$/;

test('an unknown key is named wherever it stands, and its value never is', () => {
  const keys: string[] = [];
  const withUnknownKeys = (value: unknown, owner: string, key: string): unknown => {
    if (Array.isArray(value)) return value.map((item) => withUnknownKeys(item, owner, key));
    if (!isObject(value)) return value;
    const entries = Object.entries(value).map(([own, inner]) => [own, withUnknownKeys(inner, key, own)]);
    if (OF_NAMES.test(`${owner}.${key}`)) return Object.fromEntries(entries);
    keys.push(`odd${keys.length}In${key}`);
    return Object.fromEntries([...entries, [keys.at(-1), /omponents$/.test(key) ? [{ name: 'hunter2' }] : 'hunter2']]);
  };
  const [{ items }] = plansOf(exportFile(withUnknownKeys(EVERY_PART, '', 'realm')));
  const report = JSON.stringify(items);
  expect(keys.length).toBeGreaterThan(100);
  expect(keys.filter((key) => !report.includes(key))).toEqual([]);
  expect(report).not.toContain('hunter2');
});

test('an unknown key blocks if it is in use, under the client that has it, and once for all users', () => {
  const credentials = [hashed({ ...pbkdf2(), pepper: 'id-1' })];
  const { items } = planOf({
    tier: 'gold',
    attributes: { trial: 'false' },
    clients: [client('app', { attributes: { tier: 'gold', trial: '' } })],
    users: [user('ada', { credentials }), user('bob', { credentials })],
  });
  expect(items).toMatchObject({
    unknown_key: ['tier', 'users.credentials[password].credentialData.pepper'],
    unused_key: ['attributes.trial'],
    client_feature: ['app (the unknown key attributes.tier)'],
    client_change: ['app (the unknown key attributes.trial)'],
  });
});

test("a users file's other keys are named, since only the realm's own file is read for them", () => {
  const folder = writeFiles({
    'acme.json': realm('acme'),
    'acme-users-0.json': { realm: 'acme', clients: [client('b')] },
  });
  expect(plansOf(folder)[0].items.unknown_key).toEqual(['clients']);
});

test.each([
  [{ implicitFlowEnabled: 'true' }, ['breaks: implicit flow']],
  [{ implicitFlowEnabled: false, attributes: { 'request.object.required': 'not required' } }, []],
  [{ attributes: { 'dpop.bound.access.tokens': 'true' } }, ['weakens: DPoP-bound tokens']],
  [{ attributes: { 'user.info.response.signature.alg': 'RS256' } }, ['breaks: signed userinfo']],
  [{ attributes: { 'user.info.response.signature.alg': 'unsigned' } }, []],
  [{ attributes: { 'saml.artifact.binding': 'true' } }, []],
  [{ protocol: 'saml', attributes: { 'saml.artifact.binding': 'true' } }, ['breaks: the artifact binding']],
  [{ constructor: 'x' }, ['breaks: the unknown key constructor']],
])('a client with %j has %j', (fields, expected) => {
  expect(unhonoured('client', fields).map((found) => `${found.effect}: ${describeFinding(found)}`)).toEqual(expected);
});

describe('a key that a table calls translated', () => {
  /** Each as `owner.key`, where the owner is the key of the map or list that has it. The schema nests a credential's keys. */
  function keysReadByPlan(): Set<string> {
    const read = new Set<string>();
    const watched = (value: unknown, owner: string): unknown => {
      if (!isObject(value)) return value;
      if (Array.isArray(value)) return value.map((item) => watched(item, owner));
      const copy = Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, watched(inner, key)]));
      // A spread asks for each key's descriptor and then for its value. Copying a key is not using it.
      let copied: unknown;
      return new Proxy(copy, {
        getOwnPropertyDescriptor(target, key) {
          copied = key;
          return Reflect.getOwnPropertyDescriptor(target, key);
        },
        get(target, key) {
          if (key !== copied) read.add(`${owner.replace(/^(password|given)$/, 'credentials')}.${String(key)}`);
          copied = undefined;
          return Reflect.get(target, key);
        },
      });
    };
    const [spool, progress] = [new Spool(), () => {}];
    const [source] = readExport(exportFile(EVERY_PART), undefined, { environment: {}, spool, progress });
    const seen = { ...source, exported: watched(source.exported, 'realm'), users: watched([...source.users], 'users') };
    planRealm(seen as typeof source, spool, Date.now(), progress);
    spool.close();
    return read;
  }

  /** The translated keys of each table that applies to a map in the value. */
  function* translatedIn(value: unknown, inner: Inner, owner: string, holder = {}): Generator<string> {
    for (const map of [value].flat().filter(isObject)) {
      const table = typeof inner === 'function' ? inner(map, holder) : inner;
      for (const [key, rule] of Object.entries(table)) {
        if (rule.is !== 'translated' || key.endsWith('*')) continue;
        if (rule.inner) yield* translatedIn(map[key], rule.inner, key, map);
        else yield `${owner}.${key}`;
      }
    }
  }

  test('is read when a realm is planned', () => {
    const read = keysReadByPlan();
    const unread = [...new Set(translatedIn(EVERY_PART, TABLES.realm, 'realm'))].filter((key) => !read.has(key));
    expect(unread).toEqual([]);
  });
});

describe('the report', () => {
  const robot = client('robot', { serviceAccountsEnabled: true, directAccessGrantsEnabled: false, redirectUris: [] });
  const spas = [client('spa', { publicClient: true }), client('app')];
  const trader = client('trader', { attributes: { 'standard.token.exchange.enabled': 'true' } });
  const roles = { client: { app: [{ name: 'reader' }], account: [{ name: 'view-profile' }] } };
  const wiki = client('wiki', {
    protocol: 'saml',
    protocolMappers: [{ name: 'class', protocolMapper: 'saml-authn-context-class-ref-mapper' }],
  });
  const steps = ['conditional-level-of-authentication', 'auth-username-password-form'];
  const levels = {
    authenticationFlows: [
      { alias: 'browser', authenticationExecutions: steps.map((authenticator) => ({ authenticator })) },
    ],
  };
  const policies = (providerId: string) => ({
    components: { 'org.keycloak.services.clientregistration.policy.ClientRegistrationPolicy': [{ providerId }] },
  });

  test.each([
    ['no_users', undefined, { users: [], clients: [robot] }],
    ['no_users', ['acme'], { users: [], clients: [robot, client('app')] }],
    ['old_adapter', ['spa'], { keycloakVersion: '24.0.5', clients: spas }],
    ['old_adapter', undefined, { keycloakVersion: '25.0.0', clients: spas }],
    ['client_exchange', ['trader (app)'], { roles, clients: [trader, client('app'), client('account')] }],
    [
      'client_secret',
      ['api (${UNSET} is not set)'],
      { clients: [client('api', { bearerOnly: true, secret: '${UNSET}' })] },
    ],
    ['client_secret', undefined, { clients: [client('api', { bearerOnly: true, secret: undefined })] }],
    ['claim', undefined, { clients: [wiki] }],
    ['claim', ['wiki (class: Ballast has no saml-authn-context-class-ref-mapper)'], { clients: [wiki], ...levels }],
    ['unsupported', ['clients that register themselves (no Trusted Hosts policy)'], policies('max-clients')],
    ['unsupported', undefined, policies('trusted-hosts')],
  ])('has under %s: %j', (code, expected, fields) => {
    expect(planOf(fields).items[code]).toEqual(expected);
  });
});

test.each([
  [{ publicClient: true }, { pkce: ['app'] }],
  [{ publicClient: true, redirectUris: [] }, {}],
  [{ publicClient: true, attributes: { 'pkce.code.challenge.method': 'S256' } }, {}],
  [{ attributes: { 'pkce.code.challenge.method': 'plain' } }, { client_feature: ['app (plain PKCE)'] }],
])('of PKCE at a client with %j, the report says %j', (fields, expected) => {
  const { pkce, client_feature } = planOf({ clients: [client('app', fields)] }).items;
  expect({ pkce, client_feature }).toEqual(expected);
});
