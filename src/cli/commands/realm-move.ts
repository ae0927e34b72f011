import { suggestion } from '../../config/faults.js';
import { loadConfig } from '../../config/load.js';
import { INDEXED_KINDS } from '../../realms/kinds/all.js';
import { realmNamed, withExistingRealms } from '../../service/open-realms.js';
import { moveRealm } from '../../store/shards/move.js';
import { Failure } from '../../telemetry/errors.js';
import { plural } from '../../wording/plural.js';
import { report } from '../terminal/output.js';
import { progressLines } from '../terminal/progress.js';

export async function realmMove(options: { config: string; realm: string; to: string; json?: boolean }): Promise<void> {
  const { config } = loadConfig(options.config, 'database', process.env);
  await withExistingRealms(config, async (realms) => {
    const { shards } = realms;
    const target = shards.named(options.to);
    if (!target) {
      const hint =
        suggestion(
          options.to,
          shards.all.map(({ name }) => name),
        ) || '.';
      throw new Failure('invalid', 'unknown_shard', `The file has no shard "${options.to}"${hint}`);
    }
    // A deleted realm leaves a tombstone, which must move too before its shard can go.
    const name = (await shards.find(options.realm)) ? options.realm : (await realmNamed(realms, options.realm)).name;
    const show = progressLines();
    const moved = await moveRealm(shards, name, target, INDEXED_KINDS, (step, rows) =>
      show(`${name}: ${step}, ${plural(rows, 'row')} so far`),
    );
    const text = moved
      ? `Moved ${name} from ${moved.from} to ${moved.to}: ${plural(moved.rows, 'row')}. Its writes paused for ${moved.pausedMs} ms.`
      : `${name} is on ${target.name} already.`;
    report(options, { realm: name, moved: moved !== undefined, to: target.name, ...moved }, text);
  });
}
