import { WEBHOOK_JOB } from '../realms/audit/events.js';
import { resourceKind } from '../realms/kinds/resources.js';
import { realmKind } from '../realms/kinds/setup.js';
import type { Realms } from '../realms/realms.js';
import { coalesce } from '../store/turns.js';
import { isUnavailable } from '../telemetry/errors.js';
import type { Log } from '../telemetry/log.js';
import { type Connectors, webhookIn } from './connectors.js';

/**
 * From now on, closes the connections to each server that a realm removes or changes. Nothing else would, since no more
 * calls go there.
 */
export async function closeOutdated(connectors: Connectors, realms: Realms, log: Log): Promise<void> {
  const changed = new Set<string>();

  async function review(name: string): Promise<void> {
    if (!connectors.has(name)) return;
    const realm = await realms.find(name);
    const removed = connectors.webhooksOf(name).filter((webhook) => realm && !webhookIn(realm, webhook));
    connectors.prune(name, realm);
    // Retries the removed webhook's deliveries now, so that each finds it gone and ends. Otherwise they would show as
    // failing.
    for (const destination of removed) {
      const home = await realms.shards.find(name);
      await home?.shard.jobs.retryLane({ type: WEBHOOK_JOB, realm: name, destination });
    }
  }

  const reviewAll = coalesce(async () => {
    for (const name of changed) {
      changed.delete(name);
      await review(name).catch((err) => {
        // An outage needs no log line or retry: when it ends, the journal resets, and every realm is reviewed again.
        if (!isUnavailable(err)) log.error({ err, realm: name }, "could not close a realm's outdated connections");
      });
    }
  });

  /** The journal does not wait for this, since thousands of realms may have to be loaded. */
  function note(names: Iterable<string>): void {
    for (const name of names) changed.add(name);
    void reviewAll();
  }

  for (const { journal } of realms.shards.all) {
    await journal.follow({
      kinds: [realmKind, resourceKind],
      changed: (entries) => note(entries.map(({ realm }) => realm)),
      reset: () => note(connectors.realms),
    });
  }
}
