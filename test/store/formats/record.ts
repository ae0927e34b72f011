/**
 * Has the release of format 2 write `2/setups.*` and `2/sites.*`. It needs that release, built, so no test run includes it:
 *
 *     TEST_BALLAST=../ballast-0.1.0/dist/cli/main.js npx vitest run --config test/store/formats/vitest.config.ts
 */
import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { afterAll, expect, test } from 'vitest';
import { sqliteOf, succeed } from '../../backup/fixture.js';
import * as keycloak from '../../keycloak/exports.js';
import { Directory } from '../../scim/directory.js';
import { admin } from '../../support/app.js';
import { runCleanups } from '../../support/cleanup.js';
import { Installation } from '../../support/command.js';
import { findProgram } from '../../support/processes.js';
import { Clouds, type Site, startSiteServers } from '../../support/sites.js';
import {
  APP,
  commandAnswers,
  ES256,
  EXPORT,
  EXPORTED,
  editAnswers,
  FILE,
  type Held,
  PASSWORD,
  provider,
  readAnswers,
  webhook,
} from '../released-setups.js';

function keep(name: string, content: string | Buffer): void {
  writeFileSync(`test/store/formats/2/${name}.gz`, gzipSync(content, { level: 9 }));
}

function apiOf({ urls }: Pick<Installation, 'urls'>, realm: string) {
  return async (method: string, path: string, body?: object) => {
    const { status, json, text } = await admin(urls, method, `/realms/${realm}${path}`, body);
    expect(status, `${method} ${realm}${path}: ${text}`).toBeLessThan(300);
    return json;
  };
}

/** The file has had more than it has now. Some of that was pruned. */
async function applyEarlierFiles(installation: Installation, own: object): Promise<void> {
  const { filed } = FILE.realms;
  const earlier = (name: string, realms: object = {}) => {
    const more = {
      roles: [...filed.roles, { name, includes: ['staff'] }],
      groups: [...filed.groups, { name: `${name}/below`, roles: ['staff'], attributes: { site: ['rome'] } }],
      clients: { ...filed.clients, [name]: { ...APP, roles: ['own'] } },
    };
    return { ...own, ...FILE, realms: { ...FILE.realms, ...realms, filed: { ...filed, ...more } } };
  };
  for (const [file, ...args] of [
    [earlier('pruned')],
    [earlier('former', { left: ES256 }), '--prune'],
    [{ ...own, ...FILE }],
  ]) {
    installation.configure(file);
    await succeed(installation, ['apply', ...(args as string[])]);
  }
}

async function editFiled(installation: Installation): Promise<Held> {
  const api = apiOf(installation, 'filed');
  await api('PATCH', '/clients/paused', { enabled: false });
  await api('POST', '/roles', { name: 'again' });
  await api('DELETE', '/roles/again');
  await api('POST', '/roles', { name: 'again', includes: ['staff'] });
  await api('POST', '/roles', { name: 'helper' });
  await api('POST', '/groups', { name: 'eng/ops/night', roles: ['helper'], attributes: { site: ['lima'] } });
  await api('POST', '/clients', { id: 'own', ...APP, secret: undefined, generateSecret: true });
  await api('DELETE', '/clients/own');
  const { secret } = await api('POST', '/clients', { id: 'own', ...APP, secret: undefined, generateSecret: true });
  await api('POST', '/roles', { name: 'editor', client: 'own' });
  await api('PUT', '/identity-providers/own.idp', provider('own', { enabled: false }));
  await api('PUT', '/webhooks/own', webhook('own'));
  await api('PUT', '/webhooks/removed', webhook('removed'));
  await api('DELETE', '/webhooks/removed');
  const ada = { username: 'ada', password: PASSWORD, roles: ['again', 'former', 'own:editor'] };
  const { id } = await api('POST', '/users', ada);

  await api('POST', '/consumers', { name: 'deleted' });
  await api('DELETE', '/consumers/deleted');
  await api('POST', '/consumers', { name: 'limited', enabled: false, rateLimit: { limit: 5, per: '1m' } });
  const { key: revokedKey } = await api('POST', '/consumers', { name: 'directory', roles: ['provisioner'] });
  const { key: apiKey } = await api('POST', '/consumers/directory/keys', { overlap: '0s' });
  const directory = new Directory(installation.urls, 'filed', apiKey);
  const scimGroups = [(await directory.addGroup('plain')).path, (await directory.addGroup('adopted')).path];
  await api('PATCH', `/users/${id}`, { groups: ['eng/web', 'eng/ops/night', 'scim/adopted'] });
  return { secrets: { 'filed/own': secret }, apiKey, revokedKey, scimGroups };
}

async function editTenant(installation: Installation, { secrets }: Held): Promise<void> {
  const api = apiOf(installation, 'tenant');
  const own = {
    template: 'customer',
    displayName: 'Tenant',
    roles: [{ name: 'owner', includes: ['member'] }],
    groups: [{ name: 'sales', attributes: { site: ['kyiv'] } }],
    clients: { app: { ...APP, defaultScopes: ['plan'] } },
    identityProviders: { corp: provider('corp'), unwanted: provider('unwanted') },
    webhooks: { crm: webhook('crm') },
    users: [{ username: 'ada', password: PASSWORD, roles: ['owner'], groups: ['teams/all', 'sales'] }],
  };
  // The template comes later, and implies a group that the API has made.
  await api('PUT', '', ES256);
  await api('POST', '/roles', { name: 'teamed' });
  await api('POST', '/groups', { name: 'teams', roles: ['teamed'] });
  await api('PUT', '', { ...own, roles: [...own.roles, 'dropped'], clients: { ...own.clients, dropped: APP } });
  await api('PUT', '', own);
  await api('PATCH', '/clients/app', { accessTtl: '9m' });
  secrets['tenant/app'] = (await api('POST', '/clients/app/secret')).secret;
  await api('PATCH', '/roles/owner', { includes: ['member', 'portal:viewer'] });
  await api('PATCH', '/groups/sales', { roles: ['teamed'], attributes: { site: ['kyiv'], floor: ['3'] } });
  await api('PUT', '/identity-providers/corp', provider('corp', { clientId: 'edited' }));
  await api('DELETE', '/identity-providers/unwanted');
  await api('PUT', '/delegate', { type: 'http', endpoints: ['http://127.0.0.1:9/passwords'] });
  await api('DELETE', '/delegate');
}

async function editOthers(installation: Installation): Promise<void> {
  const imported = apiOf(installation, 'imported');
  await imported('DELETE', '/identity-providers/google');
  await imported('PATCH', '/identity-providers/github', { enabled: false });
  await imported('PATCH', '/clients/narrow', { name: 'Narrow', redirectUris: null });
  await imported('POST', '/roles', { name: 'added' });
  await imported('PATCH', '/groups/eng%2Fweb%2Fui', { roles: ['lead', 'added'] });

  for (const name of ['deleted', 'reborn']) {
    const api = apiOf(installation, name);
    await api('PUT', '', { ...ES256, roles: ['first'], clients: { app: APP }, webhooks: { crm: webhook('crm') } });
    await api('POST', '/consumers', { name: 'first' });
    await api('DELETE', '');
  }
  const reborn = apiOf(installation, 'reborn');
  await reborn('PUT', '', { ...ES256, clients: { app: APP }, users: [{ username: 'ada', password: PASSWORD }] });
  await reborn('PUT', '/delegate', { type: 'http', endpoints: ['http://127.0.0.1:9/passwords'] });
  await reborn('PATCH', '', { enabled: false });
}

/** Leaves the node running. @param own What the installation's file has besides `FILE`. */
async function makeSetups(installation: Installation, own: object) {
  installation.configure(own);
  await keycloak.runImport(installation, keycloak.exportFile(EXPORT));
  await applyEarlierFiles(installation, own);
  const node = await installation.start();
  const held = await editFiled(installation);
  await editTenant(installation, held);
  await editOthers(installation);
  return { node, held };
}

afterAll(runCleanups);

test('on SQLite', async () => {
  const installation = await Installation.create();
  const { node, held } = await makeSetups(installation, {});
  await node.stop();
  await succeed(installation, ['backup', 'backup']);
  keep('setups.backup', readFileSync(join(installation.folder, 'backup')));
  await sqliteOf(installation).sql(`VACUUM INTO '${installation.folder}/copy'`);
  keep('setups.db', readFileSync(join(installation.folder, 'copy')));

  await installation.start();
  const reads = await readAnswers(installation.urls, held);
  const commands = await commandAnswers(installation, {}, EXPORTED);
  const edits = await editAnswers(installation, held);
  keep('setups.json', JSON.stringify({ at: Date.now(), held, reads, commands, edits }));
});

/** Each site changes the same things in its own way. */
async function editAt(site: Site, round: string): Promise<void> {
  const [api, own] = [apiOf(site, 'filed'), `${round}-${site.name}`];
  await api('POST', '/clients', { id: round, name: own, enabled: site.name === 'a' });
  await api('PUT', `/identity-providers/${round}`, provider(round, { clientId: own }));
  await api('POST', '/roles', { name: own });
  await api('POST', '/groups', { name: round, roles: [own] });
  await api('POST', '/consumers', { name: round, roles: ['staff', own] });
  await apiOf(site, round)('PUT', '', { ...ES256, displayName: own });
}

test('at two sites with two shards each', async () => {
  const clouds = await Clouds.create(await startSiteServers(2), { shards: ['east'] });
  const [a, b] = clouds.sites as [Site, Site];
  const { node, held } = await makeSetups(a.installation, a.config);
  a.node = node;
  // The shard that it leaves keeps a fence.
  const { shard } = await apiOf(a, 'tenant')('GET', '');
  await succeed(a.installation, ['realm', 'move', '--realm', 'tenant', '--to', shard === 'main' ? 'east' : 'main']);
  b.configure(FILE);
  for (const site of [a, b]) await succeed(site.installation, ['sites', 'join']);
  await b.start();
  await clouds.untilLinked();

  const untilMerged = () =>
    expect
      .poll(
        async () => (await Promise.all([a, b].map(conflictsAt))).reduce((first, second) => first === second && first),
        {
          timeout: 60_000,
        },
      )
      .toBeTruthy();
  const conflictsAt = async (site: Site) => (await site.api('GET', '/conflicts')).text;
  for (const round of ['merged', 'unmerged']) {
    clouds.cut();
    for (const site of [a, b]) await editAt(site, round);
    for (const site of round === 'unmerged' ? [a, b] : []) {
      for (const [name, url] of Object.entries(site.databases)) {
        const options = ['--inserts', '--rows-per-insert=100', '--no-subscriptions', '--no-owner', url];
        const dump = execFileSync(findProgram('pg_dump') as string, options, { maxBuffer: 1e8 }).toString();
        // Lines with a backslash are for psql, and the settings differ from version to version.
        keep(`sites.${site.name}.${name}.sql`, dump.replace(/^(\\|SET transaction_timeout).*\n/gm, ''));
      }
    }
    clouds.heal();
    await clouds.untilLinked();
    for (const site of [a, b]) await succeed(site.installation, ['sites', 'repair']);
    await untilMerged();
  }
  const conflicts = (await a.api('GET', '/conflicts')).json.items;
  const reads = await readAnswers(a.urls, held);
  const commands = await commandAnswers(a.installation, a.config, []);
  keep('sites.json', JSON.stringify({ at: Date.now(), held, reads, commands, conflicts }));
});
