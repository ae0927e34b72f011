import type { ServerResponse } from 'node:http';
import { HEARTBEAT_INTERVAL, type LinkRequest } from '../link/contract.js';
import { batchesOf } from '../queues/batches.js';
import { within } from '../queues/deadline.js';
import { realmKind } from '../realms/kinds/realm-record.js';
import { resourceKind } from '../realms/kinds/resources.js';
import { revocationKind } from '../realms/kinds/sessions.js';
import { keyKind } from '../realms/kinds/signing-keys.js';
import { userKind } from '../realms/kinds/users.js';
import type { Realms } from '../realms/registry/realms.js';
import { revocationOf } from '../realms/revocations/revocations.js';
import type { JournalEntry } from '../store/engines/engine.js';
import { listRealms, recordPages } from '../store/queries/across-realms.js';
import type { AnyKind } from '../store/records/kind.js';
import type { Store } from '../store/store.js';
import type { Log } from '../telemetry/log.js';
import type { BatteryReconciler } from './battery-reconciler.js';
import { changesIn } from './realm-changes.js';
import { REALMS_PER_PAGE, Snapshots } from './snapshots.js';
import { Subscriber } from './subscriber.js';

const { send } = Subscriber;
const INTRODUCTION_MS = 200;

function ofKinds(entries: JournalEntry[], ...kinds: AnyKind[]): JournalEntry[] {
  return entries.filter((entry) => kinds.some((kind) => kind.table === entry.kind));
}

function realmsIn(entries: JournalEntry[]): string[] {
  return [...new Set(entries.map(({ realm }) => realm))];
}

function realmPagesIn(entries: JournalEntry[]): Iterable<string[]> {
  return batchesOf(realmsIn(entries), REALMS_PER_PAGE);
}

/** Turns each shard's journal into change events for the gateways. */
export class Feed {
  readonly #gateways = new Set<Subscriber>();
  readonly #snapshots: Snapshots;
  readonly #heartbeat = setInterval(() => this.#beat(), HEARTBEAT_INTERVAL).unref();
  #closed = false;

  private constructor(
    private readonly realms: Realms,
    private readonly battery: BatteryReconciler,
    log: Log,
  ) {
    this.#snapshots = new Snapshots(realms, log);
    battery.onChange = () => send(this.#gateways, { type: 'battery', switch: battery.current });
  }

  static async open(realms: Realms, battery: BatteryReconciler, log: Log): Promise<Feed> {
    const feed = new Feed(realms, battery, log);
    for (const shard of realms.shards.all) {
      await shard.journal.follow({
        kinds: [realmKind, keyKind, resourceKind, userKind, revocationKind],
        changed: (entries) => feed.#publish(shard, entries),
        reset: () => {
          for (const gateway of feed.#gateways) void feed.#snapshots.sendShard(gateway, shard);
        },
        interrupted: () => {
          for (const gateway of feed.#gateways) feed.#snapshots.lose(gateway, shard);
        },
      });
    }
    return feed;
  }

  serve(response: ServerResponse, wanted: LinkRequest<'feed'>): void {
    if (this.#closed || response.destroyed) return void response.destroy();
    const gateway = new Subscriber(response, wanted);
    this.#gateways.add(gateway);
    response.on('close', () => this.#gateways.delete(gateway));
    response.writeHead(200, { 'content-type': 'application/x-ndjson', 'x-accel-buffering': 'no' });
    gateway.send({ type: 'battery', switch: this.battery.current });
    for (const shard of this.realms.shards.all) {
      if (!shard.isServing) this.#snapshots.lose(gateway, shard);
      else void this.#snapshots.sendShard(gateway, shard);
    }
  }

  close(): void {
    this.#closed = true;
    clearInterval(this.#heartbeat);
    for (const { response } of this.#gateways) response.destroy();
  }

  #beat(): void {
    send(this.#gateways, { type: 'heartbeat', now: Date.now() });
    for (const gateway of this.#gateways) {
      // A snapshot can fail while the journal does not, and then no reset will come.
      for (const shard of gateway.unavailable) {
        if (shard.isServing && !gateway.underWay.has(shard)) void this.#snapshots.sendShard(gateway, shard);
      }
    }
  }

  #followersOf(realm: string): Subscriber[] {
    return [...this.#gateways].filter((gateway) => gateway.realms.has(realm));
  }

  async #publish(shard: Store, all: JournalEntry[]): Promise<void> {
    if (this.#gateways.size === 0) return;
    for (const names of realmPagesIn(ofKinds(all, realmKind))) await this.#introduce(shard, names);
    const followed = new Set(realmsIn(all).filter((realm) => this.#followersOf(realm).length > 0));
    const entries = all.filter(({ realm }) => followed.has(realm));

    const revoked = ofKinds(entries, revocationKind);
    const ids = revoked.map(({ record }) => record);
    for await (const page of recordPages(shard, revocationKind, realmsIn(revoked), { ids })) {
      for (const [realm, records] of page)
        send(this.#followersOf(realm), { type: 'revoked', realm, revocations: records.map(revocationOf) });
    }
    for (const changes of batchesOf(changesIn(entries), REALMS_PER_PAGE))
      await this.#snapshots.sendChanges([...this.#gateways], shard, changes);
    this.#publishUsers(entries);
  }

  #publishUsers(entries: JournalEntry[]): void {
    const users = new Map<string, string[]>();
    for (const { realm, record, change } of ofKinds(entries, userKind)) {
      if (change === 'created') continue;
      if (!users.has(realm)) users.set(realm, []);
      users.get(realm)?.push(record);
    }
    for (const [realm, userIds] of users) send(this.#followersOf(realm), { type: 'accounts', realm, userIds });
  }

  /** Sends realms that were just made, took a template, or arrived from another shard, to the gateways that want them. */
  async #introduce(shard: Store, names: string[]): Promise<void> {
    const lacks = (gateway: Subscriber, name: string): boolean =>
      gateway.sourceOf(name)?.shard !== shard && (gateway.underWay.has(shard) || !gateway.unavailable.has(shard));
    const strange = names.filter((name) => [...this.#gateways].some((gateway) => lacks(gateway, name)));
    if (strange.length === 0) return;
    const listed = (await listRealms(shard, { names: strange })).filter(({ isHome }) => isHome);
    const snapshots = [...this.#gateways].map((gateway) => {
      const wanted = listed.filter((realm) => gateway.wants(realm) || gateway.realms.has(realm.name));
      const lacking = wanted.map(({ name }) => name).filter((name) => lacks(gateway, name));
      return this.#snapshots.sendRealms(gateway, shard, lacking);
    });
    // A new realm's snapshot is tiny, and its creator's next request needs it. A stuck gateway must not stop the journal.
    await within(INTRODUCTION_MS, Promise.all(snapshots));
  }
}
