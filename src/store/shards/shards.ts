import { createHash } from 'node:crypto';
import { setTimeout as pause } from 'node:timers/promises';
import { MAIN_SHARD } from '../../config/database.js';
import { SECOND } from '../../config/values.js';
import { Failure, isUnavailable } from '../../telemetry/errors.js';
import type { Log } from '../../telemetry/log.js';
import { databaseUnavailable } from '../engines/engine.js';
import { isMisconfigured } from '../engines/faults.js';
import { inByteOrder } from '../queries/page.js';
import type { RealmStore } from '../realm-store.js';
import type { Fields, Kind, View } from '../records/kind.js';
import { type Location, type RealmQuery, Store, type StoreOptions } from '../store.js';
import {
  completeArrival,
  type Presence,
  presenceIn,
  recordPlacement,
  refuseBlankShard,
  shardsInUse,
} from './placement.js';

/** How long a write waits for its realm to arrive on another shard. */
const MAX_MOVE_WAIT = 5 * SECOND;
const MOVE_POLL_MS = 50;

export type Home = Pick<Presence, 'shard' | 'isMoving' | 'fence'>;

/** What several shards gave, and which of them could not be asked. */
export interface Gathered<Item> {
  items: Item[];
  unavailable: string[];
}

/**
 * The databases of one site. Each is a complete store, and a realm lives in the one that holds its record. So finding
 * a realm needs no other shard than its own. The main shard only decides where a new realm goes.
 */
export class Shards {
  readonly all: readonly Store[];

  constructor(
    readonly main: Store,
    others: Store[] = [],
    /** The shards that get a realm only if its declaration asks for them. */
    private readonly reserved: readonly string[] = [],
  ) {
    this.all = [main, ...others];
    for (const shard of this.all) shard.onFenced((realm) => this.#afterMove(realm));
  }

  /**
   * A shard that is down is opened when it is back. If all are down this throws, unless `mayBeDown` is set. It always
   * throws if they all refuse the process, as for a wrong password, so that a bad setup is not rolled out as a healthy one.
   */
  static async open(
    locations: { [MAIN_SHARD]: Location } & Record<string, Location>,
    { reserved, mayBeDown, ...options }: Omit<StoreOptions, 'location' | 'shard'> & { reserved?: string[] },
  ): Promise<Shards> {
    const { [MAIN_SHARD]: location, ...more } = locations;
    const isAlone = Object.keys(more).length === 0;
    if (isAlone && !mayBeDown) return new Shards(await Store.open({ ...options, location }));
    const open = (shard: string, at: Location, refuseBlank?: () => Promise<void>): Promise<Store> => {
      const log = isAlone ? options.log : (options.log.child({ shard }) as Log);
      return Store.open({ ...options, location: at, shard, log, mayBeDown: true, refuseBlank });
    };
    // First, so that a new shard starts under the master key that the main one is under.
    const main = await open(MAIN_SHARD, location);
    const results = await Promise.allSettled(
      Object.entries(more).map(([shard, at]) => open(shard, at, () => refuseBlankShard(main, shard))),
    );
    const shards = new Shards(
      main,
      results.flatMap((result) => (result.status === 'fulfilled' ? result.value : [])),
      reserved,
    );
    try {
      for (const result of results) if (result.status === 'rejected') throw result.reason;
      const isUnusable = ({ journal }: Store): boolean =>
        mayBeDown ? isMisconfigured(journal.fault) : journal.isFailing;
      if (shards.all.every(isUnusable)) main.journal.requireFollowing();
      return shards;
    } catch (error) {
      await shards.close();
      throw error;
    }
  }

  named(name: string): Store | undefined {
    return this.all.find((shard) => shard.name === name);
  }

  /** Where the realm lives, or nothing if there is no such realm. Throws if a shard that may hold it is down. */
  async find(realm: string): Promise<Home | undefined> {
    const asking = this.all.map((shard) => presenceIn(shard, realm));
    const found = await Promise.any(
      asking.map(async (presence) => ((await presence).isHome ? presence : Promise.reject())),
    ).catch(() => undefined);
    return found ?? this.#findUnclaimed(realm, await Promise.allSettled(asking));
  }

  async locate(realm: string): Promise<RealmStore | undefined> {
    return (await this.find(realm))?.shard.realm(realm);
  }

  /** The shard that the realm has, or now gets. */
  async homeFor(realm: string, wanted?: string): Promise<Store> {
    const existing = await this.find(realm);
    if (existing) return existing.shard;
    const choice = this.firstChoice(realm, wanted);
    // A realm is placed only on a shard that answers. A placement then proves that the shard's database was set up. See
    // `refuseBlankShard`.
    choice.journal.requireFollowing();
    return this.#require(await recordPlacement(this.main, realm, choice.name), realm);
  }

  /** Where a new realm would go: to the shard that is wanted, or else to one by its name's hash. */
  firstChoice(realm: string, wanted?: string): Store {
    const names = this.all
      .map(({ name }) => name)
      .filter((name) => !this.reserved.includes(name))
      .sort();
    const byHash = names[createHash('sha256').update(realm).digest().readUInt32BE() % names.length] as string;
    const shard = this.named(wanted ?? byHash);
    if (!shard) throw new Failure('invalid', 'unknown_shard', `The file has no shard "${wanted}".`);
    return shard;
  }

  /** For work that must miss no realm. Throws unless the file has every shard, and each answers. */
  async requireAll(): Promise<void> {
    for (const shard of this.all) await shard.ping();
    for (const { shard, realm } of await shardsInUse(this.main)) this.#require(shard, realm);
  }

  /** Asks every shard. A shard that is down is named, unless all are. */
  async gather<Item>(ask: (shard: Store) => Promise<Item[]>): Promise<Gathered<Item>> {
    const results = await Promise.allSettled(this.all.map(ask));
    const gathered: Gathered<Item> = { items: [], unavailable: [] };
    for (const [index, result] of results.entries()) {
      if (result.status === 'fulfilled') gathered.items = gathered.items.concat(result.value);
      else if (!isUnavailable(result.reason) || gathered.unavailable.length === results.length - 1) throw result.reason;
      else gathered.unavailable.push((this.all[index] as Store).name);
    }
    return gathered;
  }

  /** The realms' own records in the order of their names, in one query for each shard. */
  async realmRecords<Own extends Fields>(kind: Kind<Own>, query: RealmQuery = {}): Promise<Gathered<View<Own>>> {
    const { items, unavailable } = await this.gather((shard) => shard.realmRecords(kind, query));
    return {
      items: items.sort((first, second) => inByteOrder(first.id, second.id)).slice(0, query.limit),
      unavailable,
    };
  }

  async close(): Promise<void> {
    await Promise.all(this.all.map((shard) => shard.close()));
  }

  #require(name: string, realm: string): Store {
    const shard = this.named(name);
    if (!shard) throw databaseUnavailable(`realm ${realm} is on the shard "${name}", which this node's file lacks`);
    return shard;
  }

  /** No shard says that the realm is at home there. */
  async #findUnclaimed(realm: string, results: PromiseSettledResult<Presence>[]): Promise<Home | undefined> {
    const answers = results.flatMap((result) => (result.status === 'fulfilled' ? result.value : []));
    const departures = answers.flatMap(({ fence }) => (fence?.state === 'left' ? fence.move : []));
    // The move was decided, and its mover has yet to say so here, or has died.
    const arrival = answers.find(({ fence }) => fence?.state === 'arriving' && departures.includes(fence.move));
    if (arrival?.fence) {
      await completeArrival(arrival.shard, realm, arrival.fence.move);
      return { shard: arrival.shard, isMoving: false, fence: undefined };
    }
    const inMain = answers.find(({ shard }) => shard === this.main);
    const isPlaced = inMain?.placedOn !== undefined || departures.length > 0;
    const silent = results.find((result) => result.status === 'rejected');
    if (silent && (!inMain || isPlaced)) throw silent.reason;
    if (inMain?.placedOn !== undefined) this.#require(inMain.placedOn, realm);
    if (departures.length > 0)
      throw databaseUnavailable(`realm ${realm} has moved to a shard that this node's file lacks`);
    return undefined;
  }

  /** Waits until the realm takes writes again, wherever that is. */
  async #afterMove(realm: string): Promise<Store> {
    for (const deadline = performance.now() + MAX_MOVE_WAIT; performance.now() < deadline; await pause(MOVE_POLL_MS)) {
      const home = await this.find(realm);
      // A fence still says `paused` after its time is up. Writes pass it then.
      if (home && (home.fence?.state !== 'paused' || home.fence.until < home.shard.now)) return home.shard;
    }
    throw new Failure('unavailable', 'realm_moving', 'The realm is being moved to another database.');
  }
}
