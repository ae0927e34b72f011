import { expect, onTestFinished, test } from 'vitest';
import { configFor } from '../backup/fixture.js';
import { admin } from '../support/app.js';
import { onEachEngine } from '../support/databases.js';
import { startInProcess } from '../support/in-process.js';
import { heldFor, loadReleased } from './released.js';

onEachEngine((newDatabase) => {
  test('the users that the release of format 2 wrote are found at once, and indexed while it serves', async () => {
    const database = await newDatabase();
    await loadReleased(database);
    const { urls, stop } = await startInProcess(configFor(database), 'identity');
    onTestFinished(stop);
    const { ada } = heldFor(database).ids;
    const found = async () =>
      (await admin(urls, 'GET', '/realms/acme/users?search=ada@acme&enabled=true&count=true')).json;
    const rows = () => database.sql('SELECT realm, id, revision, fields FROM users ORDER BY realm, id');
    const before = await rows();
    expect(await found()).toMatchObject({ items: [{ id: ada }], count: 1 });

    await expect.poll(() => database.countRows('unindexed')).toBe(0);
    expect(await found()).toMatchObject({ items: [{ id: ada }], count: 1 });
    expect(await rows()).toEqual(before);

    await database.sql("UPDATE users SET first_name = 'ada', last_name = 'king'");
    await admin(urls, 'DELETE', `/realms/acme/users/${ada}`);
    expect(await database.countRows(`terms WHERE id = '${ada}' AND kind = 'users'`)).toBe(0);
    const names = await database.sql(`SELECT first_name, last_name FROM users WHERE id = '${ada}'`);
    expect(names).toEqual([{ first_name: null, last_name: null }]);
  });
});
