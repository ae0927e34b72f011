import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { settingsResource } from '../../src/config/resources/settings.js';
import { DAY, HOUR } from '../../src/config/values.js';
import { combine } from '../../src/realms/kinds/layers.js';
import { realmSettings } from '../../src/realms/resources/realm-settings.js';
import { startInProcess } from '../support/in-process.js';

const IMPORTED = {
  sessions: { max: 10 * HOUR, offlineMax: 60 * DAY },
  accounts: { registration: true, deletion: false },
};

test.each([
  [{}, 3650 * DAY, false],
  [{ declared: { sessions: { max: HOUR }, accounts: { registration: true } } }, HOUR, true],
  [{ declared: { sessions: { max: HOUR, offlineMax: DAY }, accounts: { deletion: true } } }, DAY, true],
  [{ imported: IMPORTED }, 60 * DAY, false],
  [{ imported: IMPORTED, declared: { sessions: { max: HOUR }, accounts: { registration: true } } }, HOUR, false],
])('with the layers %j, offlineMax is %i and deletion is %s', (layers, offlineMax, deletion) => {
  const settings = combine(settingsResource, [layers.imported, layers.declared]);
  expect(realmSettings({ name: 'acme', settings, layers })).toMatchObject({
    sessions: { offlineMax },
    accounts: { deletion },
  });
});

test('an export states a key that would otherwise follow another', async () => {
  const acme = {
    tokens: { algorithm: 'ES256' },
    sessions: { max: '1h', offlineMax: '3650d' },
    accounts: { registration: true, deletion: false },
  };
  const mail = { url: 'smtp://127.0.0.1:1', from: 'login@acme.test' };
  const { installation } = await startInProcess({ mail, realms: { acme } });
  expect(parse((await installation.run(['export', '--realm', 'acme'])).stdout).realms.acme).toMatchObject(acme);
});
