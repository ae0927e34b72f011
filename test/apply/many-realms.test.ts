import { expect, onTestFinished, test, vi } from 'vitest';
import { realmSchema } from '../../src/config/declaration.js';
import { settingsResource } from '../../src/config/resources/settings.js';
import { configSchema } from '../../src/config/schema.js';
import { MasterKey } from '../../src/crypto/master-key.js';
import { Secret } from '../../src/crypto/secret.js';
import { realmsLackingMail } from '../../src/mail/needs-mail.js';
import { Realms } from '../../src/realms/registry/realms.js';
import { writeResource } from '../../src/realms/resources/write.js';
import { Declarations } from '../../src/realms/setup/api-declarations.js';
import { applyFile } from '../../src/realms/setup/apply-file.js';
import { editResources } from '../../src/realms/setup/edit.js';
import { SqliteEngine } from '../../src/store/engines/sqlite.js';
import { Shards } from '../../src/store/shards/shards.js';
import { createLog } from '../../src/telemetry/log.js';
import { admin } from '../support/app.js';
import { onEachEngine } from '../support/databases.js';
import { startInProcess } from '../support/in-process.js';
import { ADA, ES256 } from './fixture.js';

const LDAP = { type: 'ldap', endpoints: ['ldap://127.0.0.1'], bindDn: 'cn=b', bindPassword: 'b', baseDn: 'dc=a' };

onEachEngine((newDatabase) => {
  async function open() {
    const database = await newDatabase();
    const store = await database.open();
    return { database, store, realms: await Realms.open(new Shards(store), new MasterKey(new Secret('key')), '') };
  }

  test("an unchanged file writes nothing, loads no realm and reads none of the API's", async () => {
    const { store, realms } = await open();
    const customer = {
      ...ES256,
      accounts: { registration: true },
      mail: { url: 'smtp://localhost', from: 'a@a.test' },
    };
    const file = configSchema.parse({
      templates: { customer },
      realms: { acme: { template: 'customer', users: [ADA] } },
    });
    await applyFile(realms, file);
    const api = Object.assign(new Declarations(realms, createLog('silent')), { templates: file.templates });
    for (const name of ['one', 'two', 'three']) await api.put(name, realmSchema.parse({ template: 'customer' }));

    const [read, readPage, lookUp, commit] = ['read', 'readPage', 'lookUp', 'commit'].map((method) =>
      vi.spyOn(store.engine, method),
    );
    await applyFile(realms, file);
    expect(await realmsLackingMail(realms)).toEqual([]);
    const results = [...read.mock.settledResults, ...readPage.mock.settledResults];
    const rows = results.flatMap(({ value }) => value?.items ?? value ?? []).filter((row) => row.fields);
    // PostgreSQL reads its pages through `read`.
    expect([[...new Set(rows.map(({ id }) => id))], lookUp.mock.calls, commit.mock.calls]).toEqual([['acme'], [], []]);

    const { realms: orphans } = await applyFile(realms, configSchema.parse({ realms: { acme: ES256 } }));
    expect(orphans.filter(({ notes }) => /template customer/.test(notes[0]?.message))).toHaveLength(3);
  });

  test('a realm lacks a mail server once the API has taken its imported one away', async () => {
    const { realms } = await open();
    await applyFile(realms, configSchema.parse({ realms: { acme: { ...ES256, accounts: { registration: true } } } }));
    const acme = await realms.get('acme');
    const write = (by, mail) =>
      editResources(acme, (resources) =>
        writeResource(resources, settingsResource, undefined, { by, settings: { mail } }),
      );
    await write('import', { url: 'smtp://localhost', from: 'a@a.test' });
    expect(await realmsLackingMail(realms)).toEqual([]);
    await write('api', null);
    expect(await realmsLackingMail(realms)).toEqual(['acme']);
  });

  test("an unchanged file mends the chain of a directory's rechecks", async () => {
    const { database, realms } = await open();
    const file = configSchema.parse({ realms: { acme: { ...ES256, delegate: LDAP } } });
    await applyFile(realms, file);
    await database.sql('DELETE FROM jobs');
    await applyFile(realms, file);
    expect(await database.countRows('jobs')).toBe(1);
  });
});

test('listing 1,000 realms takes one query for each page', async () => {
  const realms = Object.fromEntries(Array.from({ length: 1000 }, (_, index) => [`r${index}`, { template: 'plain' }]));
  const { urls } = await startInProcess({ templates: { plain: ES256 }, realms }, 'identity');
  const read = vi.spyOn(SqliteEngine.prototype, 'read');
  const readPage = vi.spyOn(SqliteEngine.prototype, 'readPage');
  onTestFinished(() => [read, readPage].forEach((spy) => void spy.mockRestore()));
  const first = (await admin(urls, 'GET', '/realms?limit=600')).json;
  const second = (await admin(urls, 'GET', `/realms?limit=600&cursor=${first.next}`)).json;
  expect([...first.items, ...second.items].map(({ name }) => name)).toEqual(Object.keys(realms).sort());
  const all = [...read.mock.calls.map(([query]) => query), ...readPage.mock.calls.map(([{ select }]) => select)];
  const queries = all.map((query) => query.compile(() => '?').text);
  const background = /FROM "?(journal|sqlite_sequence|jobs|tallies|nodes)\b|^SELECT id FROM realms/;
  expect(queries.filter((text) => !background.test(text))).toHaveLength(2);
});
