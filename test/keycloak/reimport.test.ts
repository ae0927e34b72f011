import { expect, test } from 'vitest';
import { admin } from '../support/app.js';
import { startInProcess } from '../support/in-process.js';
import { appOf, exportFile, PASSWORD, realm, runImport, user } from './exports.js';

test('a plain password comes back with a realm that was deleted', async () => {
  const { installation, urls } = await startInProcess({});
  const ada = user('ada', { id: 'ada-id', credentials: [{ type: 'password', value: PASSWORD }] });
  const file = exportFile(realm('acme', { users: [ada] }));
  await runImport(installation, file);
  expect((await admin(urls, 'DELETE', '/realms/acme?withUsers=true')).status).toBeLessThan(300);
  await runImport(installation, file);
  await expect.poll(async () => (await appOf(urls, 'acme').passwordGrant('ada', PASSWORD)).status).toBe(200);
});
