import { isDeepStrictEqual } from 'node:util';
import { LRUCache } from 'lru-cache';
import type { MasterKey } from '../../crypto/master-key.js';
import type { JournalEntry } from '../../store/engines/engine.js';
import type { Home, Shards } from '../../store/shards/shards.js';
import type { Store } from '../../store/store.js';
import { coalesce } from '../../store/turns.js';
import { Failure } from '../../telemetry/errors.js';
import { Audit } from '../audit/audit.js';
import { requireUndamaged } from '../kinds/damaged-rows.js';
import { type RealmRecord, realmKind } from '../kinds/realm-record.js';
import { Guessers } from '../limits/guessers.js';
import { newHashQueues } from '../limits/hash-queue.js';
import { Lockout } from '../limits/lockout.js';
import { issuerOf, type Realm, type RealmServices } from '../realm.js';
import { LookUpCache } from '../resources/look-up-cache.js';
import { CACHED_KINDS, CachedRealm, isLoadedWithRealm } from './cached-realm.js';
import { realmCommitHook } from './commit-hook.js';

/** Across all cached realms. */
const MAX_CACHED_RECORDS = 200_000;

/** With more changes than this waiting, loading the realm again costs less than reading each. */
const MAX_WAITING_CHANGES = 2000;

export function unknownRealm(): Failure {
  return new Failure('not-found', 'unknown_realm', 'There is no realm of that name.');
}

interface Loaded extends Home {
  cached: CachedRealm;
  /** The changes that it has heard of and not yet read. */
  waiting: JournalEntry[];
  /** Reads the waiting changes. */
  catchUp(): Promise<void>;
}

interface Loading {
  result: Promise<Loaded | undefined>;
  waiting: JournalEntry[];
}

/** Finds realms by name. Each is loaded on first use. The journal names its changes, which its next request reads. */
export class Realms {
  readonly audit: Audit;
  readonly #cache = new LRUCache<string, Loaded>({
    maxSize: MAX_CACHED_RECORDS,
    sizeCalculation: ({ cached }) => Math.min(MAX_CACHED_RECORDS, cached.weight),
  });
  readonly #loading = new Map<string, Loading>();
  readonly #lookUps = new LookUpCache();
  readonly #services: RealmServices;
  readonly #publicUrl: string;

  private constructor(
    readonly shards: Shards,
    readonly masterKey: MasterKey,
    publicUrl: string,
  ) {
    this.audit = new Audit(shards, masterKey);
    const commitHook = realmCommitHook(masterKey, this.audit, (name) => {
      const loaded = this.#cache.peek(name);
      return loaded?.waiting.length === 0 ? loaded.cached.realm : undefined;
    });
    for (const shard of shards.all) shard.commitHook = commitHook;
    this.#services = {
      masterKey,
      hashQueues: newHashQueues(),
      lockout: new Lockout(),
      guessers: new Guessers(),
      audit: this.audit,
    };
    this.#publicUrl = publicUrl;
  }

  static async open(shards: Shards, masterKey: MasterKey, publicUrl: string): Promise<Realms> {
    const realms = new Realms(shards, masterKey, publicUrl);
    for (const shard of shards.all) {
      await shard.journal.follow({
        kinds: CACHED_KINDS,
        changed: (entries) => {
          for (const entry of entries) realms.#hear(entry);
        },
        reset: () => realms.#forgetAll(shard),
      });
    }
    return realms;
  }

  /** Sets what realms take from the top of the file. */
  configure(settings: Pick<RealmServices, 'mail' | 'consoleOrigins'>): void {
    if (isDeepStrictEqual({ ...this.#services, ...settings }, this.#services)) return;
    Object.assign(this.#services, settings);
    for (const shard of this.shards.all) this.#forgetAll(shard);
  }

  /**
   * If this process was paused or cut off, the cached realm may be stale. This then waits for the journal to catch up.
   */
  async find(name: string): Promise<Realm | undefined> {
    const cached = this.#cache.peek(name);
    const catchingUp = cached?.shard.journal.untilCurrent();
    if (catchingUp) await catchingUp;
    if (cached?.isMoving && !cached.shard.journal.isFailing) {
      const home = await this.shards.find(name);
      if (home?.shard !== cached.shard || !home.isMoving) this.#forget(name);
    }
    return this.findAsHeard(name);
  }

  /**
   * As `find`, but without waiting for the journal. The journal's own readers must use this, or they would wait for
   * themselves.
   */
  async findAsHeard(name: string): Promise<Realm | undefined> {
    const loaded = this.#cache.get(name) ?? (await (this.#loading.get(name)?.result ?? this.#load(name)));
    if (!loaded?.waiting.length) return loaded?.cached.realm;
    await loaded.catchUp();
    return this.#cache.peek(name) === loaded ? loaded.cached.realm : this.findAsHeard(name);
  }

  /** As `find`, for callers to whom a missing realm is an error. */
  async get(name: string): Promise<Realm> {
    const realm = await this.find(name);
    if (!realm) throw unknownRealm();
    return realm;
  }

  /** As `get`, for the public, to whom a disabled realm is not there. */
  async getEnabled(name: string): Promise<Realm> {
    const realm = await this.get(name);
    if (!realm.settings.enabled) throw new Failure('not-found', 'realm_disabled', 'This realm is disabled.');
    return realm;
  }

  issuerOf(record: RealmRecord): string {
    return issuerOf(record, this.#publicUrl);
  }

  #hear(entry: JournalEntry): void {
    const { realm: name, kind } = entry;
    const loaded = this.#cache.peek(name);
    const waiting = (loaded ?? this.#loading.get(name))?.waiting;
    if (!isLoadedWithRealm(entry)) loaded?.cached.forget(entry);
    // A load that has found no realm must not answer for the one that has just been made.
    else if (!loaded && kind === realmKind.table) this.#forget(name);
    else if (waiting && waiting.push(entry) > MAX_WAITING_CHANGES) this.#forget(name);
  }

  #forget(name: string): void {
    this.#cache.delete(name);
    this.#loading.delete(name);
  }

  #forgetAll(shard: Store): void {
    for (const [name, loaded] of [...this.#cache.entries()]) if (loaded.shard === shard) this.#cache.delete(name);
    this.#loading.clear();
  }

  /** If a read fails, the changes go on waiting. */
  async #catchUp(name: string, loaded: Loaded): Promise<void> {
    const entries = [...loaded.waiting];
    if (entries.length === 0) return;
    // A move between shards is announced as a change of the realm's own record.
    const home = entries.some(({ kind }) => kind === realmKind.table) ? await this.shards.find(name) : loaded;
    const isSame = home?.shard === loaded.shard && (await loaded.cached.follow(entries));
    loaded.waiting.splice(0, entries.length);
    if (this.#cache.peek(name) !== loaded) return;
    if (!isSame) return this.#forget(name);
    loaded.isMoving = home.isMoving;
    // The cache weighs an entry only when it is put in.
    this.#cache.delete(name);
    this.#cache.set(name, loaded);
  }

  async #load(name: string): Promise<Loaded | undefined> {
    const waiting: JournalEntry[] = [];
    const result = this.shards.find(name).then(async (home) => {
      if (!home) return undefined;
      await requireUndamaged(home.shard.realm(name));
      const cached = await CachedRealm.load(home.shard.realm(name), {
        services: this.#services,
        publicUrl: this.#publicUrl,
        lookUps: this.#lookUps,
        catchUp: () => home.shard.journal.catchUp().then(() => loaded?.catchUp()),
      });
      const loaded: Loaded | undefined = cached && {
        ...home,
        cached,
        waiting,
        catchUp: coalesce(() => this.#catchUp(name, loaded as Loaded)),
      };
      // A copy that may have missed a change serves the requests that asked for it, and no later one.
      if (loaded && this.#loading.get(name)?.waiting === waiting) this.#cache.set(name, loaded);
      return loaded;
    });
    this.#loading.set(name, { result, waiting });
    try {
      return await result;
    } finally {
      if (this.#loading.get(name)?.waiting === waiting) this.#loading.delete(name);
    }
  }
}
