import { loadConfig } from '../../config/load.js';
import { reopenRealm } from '../../realms/setup/reopen-realm.js';
import { storeOfRealm, withExistingRealms } from '../../service/open-realms.js';
import { report } from '../terminal/output.js';

export interface RealmReopenOptions {
  config: string;
  realm: string;
  dryRun?: boolean;
  json?: boolean;
}

export async function realmReopen(options: RealmReopenOptions): Promise<void> {
  const { realm, dryRun = false } = options;
  const { config } = loadConfig(options.config, 'database', process.env);
  await withExistingRealms(config, async (realms) => {
    const store = (await storeOfRealm(realms, realm)).as(realms.shards.main.actor);
    const { deleted, kept } = await reopenRealm(store, realms.masterKey, dryRun);
    const lines = [
      ...deleted.map((id) => `${dryRun ? 'Would delete' : 'Deleted'} ${id}.`),
      ...kept.map((id) => `Another site has sent its state of ${id}, which holds.`),
      dryRun ? 'Nothing was changed.' : `${realm} is open. "ballast apply" makes again what the file declares.`,
    ];
    report(options, { realm, dryRun, deleted, kept }, lines.join('\n'));
  });
}
