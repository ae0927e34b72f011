import { loadConfig } from '../../config/load.js';
import { exportRealm } from '../../realms/export/export.js';
import { realmNamed, withExistingRealms } from '../../service/open-realms.js';

export async function exportCommand(options: { config: string; realm: string }): Promise<void> {
  const { config } = loadConfig(options.config, 'database', process.env);
  const file = await withExistingRealms(config, async (realms) => exportRealm(await realmNamed(realms, options.realm)));
  process.stdout.write(file);
}
