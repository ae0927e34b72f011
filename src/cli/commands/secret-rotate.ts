import { loadConfig } from '../../config/load.js';
import { peersIn } from '../../config/sites.js';
import { rotateMasterKey } from '../../realms/keys/master-key-rotation.js';
import { withExistingRealms } from '../../service/open-realms.js';
import { plural } from '../../wording/plural.js';
import { report } from '../terminal/output.js';
import { progressLines } from '../terminal/progress.js';

export async function secretRotate(options: { config: string; json?: boolean }): Promise<void> {
  const { config } = loadConfig(options.config, 'database', process.env);
  const show = progressLines();
  const { resealed, wasDone } = await withExistingRealms(config, (realms) =>
    rotateMasterKey(realms, (done, total) => show(`checking and sealing anew, ${done} of ${plural(total, 'realm')}`)),
  );
  if (wasDone) {
    const check = 'If that is the old key, swap it with BALLAST_PREVIOUS_SECRET.';
    return report(options, { ok: true, resealed }, `The database was under BALLAST_SECRET already. ${check}`);
  }
  const elsewhere =
    peersIn(config).length > 0 ? '\nRun this at every other site before any node drops the old key.' : '';
  const text = `The database is under the new master key; ${plural(resealed, 'record')} had to be sealed anew.${elsewhere}
Cookies, refresh tokens and mailed links from before work for as long as BALLAST_PREVIOUS_SECRET is set.
If the old key has leaked, remove that variable and restart every node now.`;
  report(options, { ok: true, resealed }, text);
}
