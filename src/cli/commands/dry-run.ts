import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { MAIN_SHARD } from '../../config/database.js';
import type { Config } from '../../config/schema.js';
import { Realms } from '../../realms/registry/realms.js';
import { masterKeyFile, refuseLostDatabase, refuseLostKey } from '../../service/data-files.js';
import { locationsOf, reservedShards } from '../../service/open-realms.js';
import { masterKeyOf } from '../../service/secrets.js';
import { readInstallation } from '../../store/installation.js';
import { FORMAT } from '../../store/migrations.js';
import { Shards } from '../../store/shards/shards.js';
import { type Location, openEngine, Store } from '../../store/store.js';
import { isConverting } from '../../store/upgrade.js';
import { Failure, isUnavailable } from '../../telemetry/errors.js';
import { createLog } from '../../telemetry/log.js';

/** The last format that the database has reached in full. Gives nothing if Ballast has never run there. */
async function formatAt(location: Location): Promise<number | undefined> {
  if (!(await Store.exists(location))) return undefined;
  const engine = await openEngine(location);
  try {
    await engine.connect();
    const installation = await readInstallation(engine);
    return installation.version - Number(isConverting(installation));
  } finally {
    await engine.close();
  }
}

/** Opens the file's databases without creating or migrating one. A blank store stands in for each that is missing. */
export async function withUntouchedRealms<Result>(
  config: Config,
  work: (realms: Realms) => Promise<Result>,
): Promise<Result> {
  refuseLostDatabase(config);
  const folder = mkdtempSync(join(tmpdir(), 'ballast-'));
  let shards: Shards | undefined;
  try {
    const locations = locationsOf(config);
    let isBlank = false;
    for (const [shard, location] of Object.entries(locations)) {
      // Opening reports a shard that is down.
      const format = await formatAt(location).catch((error) => (isUnavailable(error) ? FORMAT : Promise.reject(error)));
      if (format === undefined) {
        locations[shard] = { sqlite: join(folder, `${shard}.db`) };
        isBlank ||= shard === MAIN_SHARD;
      } else if (format < FORMAT) {
        const subject = shard === MAIN_SHARD ? 'the database' : `the shard ${shard}`;
        const message = `A migration of ${subject} from format ${format} to ${FORMAT} is due. A dry run does not migrate, so it cannot show the difference. "ballast start --no-apply" migrates and applies nothing.`;
        throw new Failure('conflict', 'migration_due', message);
      }
    }
    const lacksKey = process.env.BALLAST_SECRET === undefined && !existsSync(masterKeyFile(config));
    if (lacksKey && !isBlank) {
      if (config.database === undefined) refuseLostKey(config);
      throw new Failure(
        'invalid',
        'missing_secret',
        'BALLAST_SECRET must be set to the key that this database was made with.',
      );
    }
    const masterKey = masterKeyOf(isBlank ? { ...config, dataDir: folder } : config, process.env);
    const log = createLog('warn', process.stderr);
    shards = await Shards.open(locations, { masterKey, log, reserved: reservedShards(config) });
    return await work(await Realms.open(shards, masterKey, ''));
  } finally {
    await shards?.close();
    rmSync(folder, { recursive: true });
  }
}
