import { expect, test } from 'vitest';
import { userKind } from '../../src/realms/kinds/users.js';
import { admin } from '../support/app.js';
import { startInProcess } from '../support/in-process.js';

test("a group that the file adds lists the directory's users who held its name already", async () => {
  const acme = { tokens: { algorithm: 'ES256' }, delegate: { type: 'http', endpoints: ['http://127.0.0.1:9/'] } };
  const ballast = await startInProcess({ realms: { acme } });
  // As format 2 stored a group without a record.
  const delegated = { subject: '1', roles: [], groups: ['ext'], attributes: [] };
  await ballast.writeBehind('acme', (transaction) =>
    transaction.patch(userKind, 'ada', { username: 'ada', enabled: true, delegated, groups: { add: ['ext'] } }),
  );
  await ballast.reconfigure({ realms: { acme: { ...acme, groups: [{ name: 'ext' }] } } });
  const members = async () => (await admin(ballast.urls, 'GET', '/realms/acme/groups/ext/members')).json.items;
  await expect.poll(members).toMatchObject([{ username: 'ada' }]);
});
