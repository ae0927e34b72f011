import { loadConfig } from '../../config/load.js';
import { removeRealm } from '../../realms/setup/remove-realm.js';
import { storeOfRealm, withExistingRealms } from '../../service/open-realms.js';
import { plural } from '../../wording/plural.js';
import { report } from '../terminal/output.js';
import { progressLines } from '../terminal/progress.js';

export interface RealmDeleteOptions {
  config: string;
  realm: string;
  withUsers?: boolean;
  json?: boolean;
}

export async function realmDelete(options: RealmDeleteOptions): Promise<void> {
  const { config } = loadConfig(options.config, 'database', process.env);
  await withExistingRealms(config, async (realms) => {
    const { realm: name } = await storeOfRealm(realms, options.realm);
    const show = progressLines();
    const notes = await removeRealm(realms, name, {
      withUsers: options.withUsers === true,
      option: '--with-users',
      actor: realms.shards.main.actor,
      progress: (count) => show(`${name}: deleted ${plural(count, 'record')}`),
    });
    report(options, { realm: name, notes }, [`Deleted ${name}.`, ...notes.map(({ message }) => message)].join('\n'));
  });
}
