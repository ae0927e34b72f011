import { beforeAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { CATALOGUE, isSettledBy, NOTICE_CODES } from '../../src/keycloak/notices.js';
import { admin } from '../support/app.js';
import { type InProcess, startInProcess } from '../support/in-process.js';
import { BLOCKED_REALMS, type BlockedRealm } from './blocked-realms.js';
import { appOf, client, exportFile, hashed, pbkdf2, realm, runImport, user } from './exports.js';

const BLOCKERS = NOTICE_CODES.filter((code) => CATALOGUE[code][0] === 'action');

type Reports = Awaited<ReturnType<typeof runImport>>;

const blockersIn = ({ notices }) => notices.filter(({ level }) => level === 'action');
const itemsIn = (report) => Object.fromEntries(blockersIn(report).map(({ code, items }) => [code, items]));
const codesIn = (reports: Reports) =>
  [...new Set(Object.values(reports).flatMap((one) => Object.keys(itemsIn(one))))].sort();

/** An ES256 key is quick to make. */
function configOf(stated: (one: BlockedRealm) => object | undefined) {
  const realms = BLOCKED_REALMS.filter(stated).map((one) => [
    one.exported.realm,
    { ...stated(one), tokens: { algorithm: 'ES256' } },
  ]);
  return { realms: Object.fromEntries(realms) };
}

let ballast: InProcess;

beforeAll(async () => {
  ballast = await startInProcess(configOf(({ before }) => before));
  await runImport(ballast.installation, exportFile(BLOCKED_REALMS.flatMap(({ earlier }) => earlier ?? [])));
});

describe('every blocker in the catalogue', () => {
  const file = exportFile(BLOCKED_REALMS.map(({ exported }) => exported));
  let first: Reports;

  const acceptedFor = ({ exported }: BlockedRealm) => {
    const acceptable = blockersIn(first[exported.realm]).filter(({ accept }) => accept);
    const escaped = (text: string) => text.replaceAll('${', () => '$${');
    return Object.fromEntries(acceptable.map(({ code, accept }) => [code, accept.map(escaped)]));
  };

  test('is raised alike by a dry run, the import, and each later run', async () => {
    const run = (...args: string[]) => runImport(ballast.installation, file, args);
    const dry = await run('--dry-run');
    first = await run();
    expect(codesIn(first)).toEqual(BLOCKERS.toSorted());
    for (const other of [dry, await run(), await run('--dry-run')]) {
      expect(Object.values(other).map(itemsIn)).toEqual(Object.values(first).map(itemsIn));
    }
  });

  test('goes when it is accepted, if the catalogue says that it can be', async () => {
    await ballast.reconfigure(configOf((one) => ({ ...one.before, keycloakAccepted: acceptedFor(one) })));
    const reports = await runImport(ballast.installation, file, ['--dry-run']);
    expect(codesIn(reports)).toEqual(BLOCKERS.filter((code) => !isSettledBy('accept', code)).sort());
    expect(reports.clients.items.accepted).toContain('client_feature: implicit (implicit flow)');
    expect(Object.values(reports).flatMap(({ items }) => items.accepted_in_vain ?? [])).toEqual([]);
  });

  test('goes when its advice is followed, unless it can only be accepted', async () => {
    await ballast.reconfigure(configOf(({ mended }) => mended ?? {}));
    for (const { exported, patches = {} } of BLOCKED_REALMS) {
      for (const [id, patch] of Object.entries(patches)) {
        expect((await admin(ballast.urls, 'PATCH', `/realms/${exported.realm}/users/${id}`, patch)).status).toBe(200);
      }
    }
    const again = exportFile(BLOCKED_REALMS.map(({ exported, exportedAgain }) => ({ ...exported, ...exportedAgain })));
    const reports = await runImport(ballast.installation, again);
    expect(codesIn(reports)).toEqual(BLOCKERS.filter((code) => CATALOGUE[code][3].join() === 'accept').sort());
    expect(reports.clients).toMatchObject({
      ready: true,
      items: { dormant: expect.arrayContaining(['client_feature: implicit (implicit flow)']) },
    });
  });
});

describe('a report', () => {
  const shop = (name: string, rest: object) => realm(name, { defaultSignatureAlgorithm: 'ES256', ...rest });
  const reportOn = async (exported: { realm: string }) =>
    (await runImport(ballast.installation, exportFile(exported)))[exported.realm];

  test('prints lines that accept just what it named, or everyone with one cause', async () => {
    const features = { implicitFlowEnabled: true, attributes: { '${odd}': 'on' } };
    const credentials = [hashed({ ...pbkdf2(), algorithm: 'bcrypt' })];
    const users = [user('ada', { credentials }), user('bob', { credentials }), user('cat', { credentials: [] })];
    const exported = shop('printed', { users, clients: [client('app', features)] });
    const { stdout } = await ballast.installation.run(['import', 'keycloak', exportFile(exported)]);
    const keycloakAccepted = {
      ...parse(/^ +client_feature: .*/m.exec(stdout)[0]),
      no_password: ['* (hashed with bcrypt)'],
      client_secret: ['app'],
    };
    await ballast.reconfigure({ realms: { printed: { keycloakAccepted } } });
    const report = await reportOn({
      ...exported,
      clients: [client('app', { ...features, authorizationServicesEnabled: true })],
    });
    expect(itemsIn(report)).toEqual({
      client_feature: ['app (authorization services)'],
      client_setting: ['app ("grants" is from an earlier export)'],
      no_password: ['cat (none in the export)'],
    });
    expect(report.items.accepted_in_vain).toEqual(['client_secret: app']);
  });

  test('says so when its line accepts only some', async () => {
    const users = Array.from({ length: 11 }, (_, index) => user(`user${index}`, { credentials: [] }));
    const file = exportFile(shop('many', { users }));
    const { stdout } = await ballast.installation.run(['import', 'keycloak', file, '--dry-run']);
    expect(stdout).toContain('Or accept these 10 (--json has the texts for all)');
  });

  test('blocks on what a later export has mended, and Ballast still has wrong', async () => {
    const users = [user('ada', { credentials: [] }), user('bob', { totp: true })];
    await reportOn(
      shop('stale', { users, clients: [client('app', { attributes: { 'dpop.bound.access.tokens': 'true' } })] }),
    );
    expect(itemsIn(await reportOn(shop('stale', { users: [user('ada'), user('bob')] })))).toEqual({
      client_setting: ['app ("enabled" is from an earlier export)'],
      no_password: ['ada (a later import sets none)'],
      second_factor: ['bob (otp)'],
    });
  });

  test('is ready though disabled users and clients could not work, and new users join the default groups', async () => {
    const report = await reportOn(
      shop('idle', {
        groups: [{ name: 'all' }],
        defaultGroups: ['/all'],
        users: [user('ada'), user('gone', { enabled: false, credentials: [] })],
        clients: [client('app'), client('old', { enabled: false, secret: '' })],
      }),
    );
    expect(report.ready).toBe(true);
    expect(report.items.dormant).toEqual([
      'no_password: gone (none in the export)',
      'client_secret: old (none in the export)',
    ]);
    expect((await admin(ballast.urls, 'POST', '/realms/idle/users', { username: 'new' })).json.groups).toEqual(['all']);
  });

  test('is ready though the export has much that did nothing in Keycloak, or that no app can miss', async () => {
    const script = { protocolMapper: 'oidc-script-based-protocol-mapper' };
    const account = (id: string, rest: object) =>
      user(`service-account-${id}`, { serviceAccountClientId: id, ...rest });
    const report = await reportOn(
      shop('inert', {
        resetPasswordAllowed: true,
        eventsListeners: ['metrics-listener'],
        identityProviders: [{ alias: 'facebook', providerId: 'facebook', enabled: false }],
        clients: [
          client('partner', { consentRequired: true }),
          client('api', { bearerOnly: true, implicitFlowEnabled: true, protocolMappers: [script] }),
          client('typed', { redirectUris: ['+'], attributes: { 'refresh.token.lifespan': '60' } }),
          client('trader', { attributes: { 'standard.token.exchange.enabled': 'true' } }),
          client('robot', { serviceAccountsEnabled: true }),
          client('retired', { serviceAccountsEnabled: true, enabled: false }),
        ],
        users: [
          user('ada'),
          account('robot', { email: 'service-account-robot@placeholder.org' }),
          account('retired', { clientRoles: { 'realm-management': ['view-users'] } }),
        ],
      }),
    );
    expect(itemsIn(report)).toEqual({});
    expect(report.items).toMatchObject({
      waits_for_mail: ['passwordReset'],
      dormant: ['admin_api: service-account-retired'],
    });
  });

  test("a user's token at the grant of Keycloak's authorization services is told that there is no such grant", async () => {
    const anonymous = appOf(ballast.urls, 'idle', 'no such client');
    const { status, json } = await anonymous.post('token', {
      grant_type: 'urn:ietf:params:oauth:grant-type:uma-ticket',
    });
    expect([status, json.error]).toEqual([400, 'unsupported_grant_type']);
  });
});
