import { delegateResource } from '../config/resources/delegate.js';
import { providerResource } from '../config/resources/identity-provider.js';
import { webhookResource } from '../config/resources/webhook.js';
import { WEBHOOK_JOB } from '../realms/audit/events.js';
import { realmKind } from '../realms/kinds/realm-record.js';
import { keyIn, kindIn, resourceKind } from '../realms/kinds/resources.js';
import type { Realms } from '../realms/registry/realms.js';
import { nameInKey } from '../realms/resources/resource-keys.js';
import { coalesce } from '../store/turns.js';
import { isUnavailable } from '../telemetry/errors.js';
import type { Log } from '../telemetry/log.js';
import { type Connectors, webhookIn } from './connectors.js';

const SERVER_KINDS: string[] = [delegateResource.kind, providerResource.kind, webhookResource.kind];

/**
 * From now on, closes the connections to each server that a realm removes or changes. Nothing else would, since no more
 * calls go there.
 */
export async function closeOutdated(connectors: Connectors, realms: Realms, log: Log): Promise<void> {
  /** By realm, the aliases of the providers that have changed, or `undefined` if any provider may have. */
  const changed = new Map<string, Set<string> | undefined>();

  async function review(name: string, aliases: Set<string> | undefined): Promise<void> {
    const realm = await realms.find(name);
    if (!realm) return connectors.close([name]);
    const removed = connectors.webhooksOf(name).filter((webhook) => !webhookIn(realm, webhook));
    await connectors.prune(realm, aliases);
    // Retries the removed webhook's deliveries now, so that each finds it gone and ends. Otherwise they would show as
    // failing.
    for (const destination of removed) {
      const home = await realms.shards.find(name);
      await home?.shard.jobs.retryLane({ type: WEBHOOK_JOB, realm: name, destination });
    }
  }

  const reviewAll = coalesce(async () => {
    for (const [name, aliases] of changed) {
      changed.delete(name);
      await review(name, aliases).catch((err) => {
        // An outage needs no log line or retry: when it ends, the journal resets, and every realm is reviewed again.
        if (!isUnavailable(err)) log.error({ err, realm: name }, "could not close a realm's outdated connections");
      });
    }
  });

  /**
   * The journal does not wait for this, since thousands of realms may have to be loaded.
   *
   * @param id The resource that has changed. Left out: anything may have.
   */
  function note(name: string, id?: string): void {
    if (!connectors.has(name) || (id !== undefined && !SERVER_KINDS.includes(kindIn(id)))) return;
    const aliases = changed.has(name) ? changed.get(name) : new Set<string>();
    const isProvider = id !== undefined && kindIn(id) === providerResource.kind;
    if (isProvider) aliases?.add(nameInKey(keyIn(id)));
    changed.set(name, id === undefined ? undefined : aliases);
    void reviewAll();
  }

  for (const { journal } of realms.shards.all) {
    await journal.follow({
      kinds: [realmKind, resourceKind],
      changed(entries) {
        for (const { realm, kind, record } of entries) note(realm, kind === resourceKind.table ? record : undefined);
      },
      reset() {
        for (const realm of connectors.realms) note(realm);
      },
    });
  }
}
