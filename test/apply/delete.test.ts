import { generateKeyPairSync } from 'node:crypto';
import { decodeJwt, decodeProtectedHeader } from 'jose';
import { beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { loadConfig } from '../../src/config/load.js';
import { planRealm } from '../../src/keycloak/plan/plan.js';
import { readExport } from '../../src/keycloak/read/read-export.js';
import { Spool } from '../../src/keycloak/spool.js';
import { writeRealm } from '../../src/keycloak/write/realm.js';
import { userKind } from '../../src/realms/kinds/users.js';
import { CONTENT_KINDS } from '../../src/realms/setup/deletion-steps.js';
import { openRealms } from '../../src/service/open-realms.js';
import { RealmStore } from '../../src/store/realm-store.js';
import { createLog } from '../../src/telemetry/log.js';
import { appOf, codeOf, exportFile, findUser, otp, PASSWORD, realm, runImport, user } from '../keycloak/exports.js';
import { admin } from '../support/app.js';
import { bearer, send, serveEcho } from '../support/http.js';
import { type InProcess, startInProcess } from '../support/in-process.js';
import { ADA, ES256 } from './fixture.js';

let ballast: InProcess;
const api = (method: string, path: string, body?: object, headers?) => admin(ballast.urls, method, path, body, headers);

beforeAll(async () => {
  const route = { path: '/', upstream: await serveEcho(), realm: 'trial', clients: ['app'] };
  ballast = await startInProcess({ realms: { declared: ES256 }, gateway: { routes: [route] } });
});

test("the API deletes its own realms, with users only if told so, and never the file's or the operators'", async () => {
  for (const name of ['tenant', 'ballast']) await api('PUT', `/realms/${name}`, { ...ES256, users: [ADA] });
  const refusal = async (path: string, headers?) => (await api('DELETE', path, undefined, headers)).json.code;
  expect(await refusal('/realms/tenant')).toBe('realm_has_users');
  expect(await refusal('/realms/tenant?withUsers=true', { 'if-match': '"old"' })).toBe('changed_meanwhile');
  expect(await refusal('/realms/declared')).toBe('managed_by_file');
  expect(await refusal('/realms/ballast?withUsers=true')).toBe('in_use');

  expect((await api('DELETE', '/realms/tenant?withUsers=true')).status).toBe(204);
  expect(await refusal('/realms/tenant')).toBe('unknown_realm');
  expect((await api('GET', '/realms/ballast/events?type=realm.deleted')).json.items).toMatchObject([
    { name: 'tenant', actor: { type: 'admin-token' } },
  ]);
  expect((await api('PUT', '/realms/tenant', ES256)).status).toBe(201);
  expect((await api('GET', '/realms/tenant/users')).json.items).toEqual([]);
  expect((await api('DELETE', '/realms/tenant')).status).toBe(204);
});

test("a deleted import comes back as the export has it, under the same key, and the trial's tokens stay dead", async () => {
  const { installation, urls } = ballast;
  const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
  const config = { privateKey: [privateKey.export({ type: 'pkcs1', format: 'der' }).toString('base64')] };
  const cy = user('cy', { federatedIdentities: [{ identityProvider: 'github', userId: '7' }] });
  cy.credentials.push(otp());
  const file = exportFile(
    realm('trial', {
      users: [user('ada'), user('bob'), cy],
      identityProviders: [{ alias: 'github', providerId: 'github', config: { clientId: 'a', clientSecret: 'b' } }],
      components: { 'org.keycloak.keys.KeyProvider': [{ providerId: 'rsa-generated', config }] },
    }),
  );
  const app = appOf(urls, 'trial');
  const signIn = async (username: string, rest = {}) =>
    (await app.post('token', { grant_type: 'password', username, password: PASSWORD, ...rest })).json;
  const atGateway = async ({ access_token }) => (await send(urls.gateway, { headers: bearer(access_token) })).status;

  const first = (await runImport(installation, file)).trial;
  expect(first.added).toMatchObject({ users: 3, factors: 1, links: 1, keys: 1 });
  const old = await signIn('ada');
  await expect.poll(() => atGateway(old)).toBe(200);
  await api('DELETE', `/realms/trial/users/${(await findUser(urls, 'trial', 'bob')).id}`);

  const deleted = await installation.run(['realm', 'delete', '--realm', 'trial', '--with-users']);
  expect(deleted).toEqual({ code: 0, stdout: 'Deleted trial.\n', stderr: '' });
  await expect.poll(() => atGateway(old)).not.toBe(200);

  expect((await runImport(installation, file)).trial.added).toEqual(first.added);
  await expect.poll(async () => atGateway(await signIn('bob'))).toBe(200);
  expect(await atGateway(await signIn('cy', { otp: codeOf() }))).toBe(200);
  const { access_token } = await signIn('ada');
  expect(decodeJwt(access_token).sub).toBe(decodeJwt(old.access_token).sub);
  expect(decodeProtectedHeader(access_token).kid).toBe(decodeProtectedHeader(old.access_token).kid);
  expect([await atGateway(old), (await app.userinfo(old.access_token)).status]).toEqual([401, 401]);
  expect((await app.refresh(old.refresh_token)).json.error).toBe('invalid_grant');
});

test('an import stops once its realm is deleted, and the next one brings all of it and nothing else', async () => {
  const { installation } = ballast;
  const { config } = loadConfig(installation.file, 'database', installation.variables);
  const file = exportFile(realm('raced', { roles: { realm: [{ name: 'staff' }] }, users: [user('ada'), user('bob')] }));
  const [spool, progress] = [new Spool(), () => {}];
  onTestFinished(() => spool.close());
  const [source] = readExport(file, undefined, { environment: {}, spool, progress });
  const plan = planRealm(source, spool, Date.now(), progress);
  const opening = { publicUrl: '', duty: 'command', log: createLog('silent') };
  const { realms, close } = await openRealms(config, installation.variables, opening);
  onTestFinished(close);
  const { batches } = plan;
  const store = realms.shards.main.realm('raced');
  const transact = RealmStore.prototype.transact;
  // The deletion comes at the worst moment: after the batch has read the realm, and before it commits.
  const racing = vi.spyOn(RealmStore.prototype, 'transact');
  plan.batches = () => {
    racing.mockImplementationOnce(function (work) {
      let isFirst = true;
      return transact.call(this, async (transaction) => {
        const result = await work(transaction);
        if (isFirst) expect((await api('DELETE', '/realms/raced?withUsers=true')).status).toBe(204);
        isFirst = false;
        return result;
      });
    });
    return batches();
  };
  const options = { dryRun: false, shared: { mail: false, publicUrl: false }, progress };
  await expect(writeRealm(realms, plan, options)).rejects.toThrow('The realm raced was deleted meanwhile.');
  racing.mockRestore();
  expect((await api('GET', '/realms/raced')).status).toBe(404);
  for (const kind of CONTENT_KINDS) expect(await store.find(kind), kind.table).toEqual([]);
  // As a request that was in flight would leave it.
  await store.transact((transaction) => transaction.patch(userKind, 'stray', { username: 'stray', enabled: true }));

  expect((await runImport(installation, file)).raced.present).toMatchObject({ users: 0, roles: 0 });
  expect((await api('GET', '/realms/raced/users')).json.items.map(({ username }) => username)).toEqual(['ada', 'bob']);
});
