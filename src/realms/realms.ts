import { isDeepStrictEqual } from 'node:util';
import { LRUCache } from 'lru-cache';
import type { MasterKey } from '../crypto/master-key.js';
import type { JournalEntry } from '../store/engines/engine.js';
import type { Home, Shards } from '../store/shards/shards.js';
import type { Store } from '../store/store.js';
import { Failure } from '../telemetry/errors.js';
import { Audit } from './audit/audit.js';
import { Guessers } from './credentials/guessers.js';
import { newHashQueues } from './credentials/hash-queue.js';
import { Lockout } from './credentials/lockout.js';
import type { RealmRecord } from './kinds/setup.js';
import { userKind } from './kinds/users.js';
import { issuerOf, loadRealm, type Realm, type RealmServices, SETUP_KINDS } from './realm.js';

/** Across all cached realms. */
const MAX_CACHED_RECORDS = 200_000;

/** Each client, role, group and key counts as a record, and so does each kilobyte of logo and wording. */
function weightOf({ clients, roleGraph, keys, settings }: Realm): number {
  const look = Math.floor(JSON.stringify(settings.look).length / 1024);
  return clients.size + roleGraph.roles.size + roleGraph.groups.size + keys.keys.length + look;
}

export function unknownRealm(): Failure {
  return new Failure('not-found', 'unknown_realm', 'There is no realm of that name.');
}

interface Loaded extends Home {
  realm: Realm;
}

/** Finds realms by name. Each is loaded on first use, and dropped when the journal tells of a change. */
export class Realms {
  readonly audit: Audit;
  readonly #cache = new LRUCache<string, Loaded>({
    maxSize: MAX_CACHED_RECORDS,
    sizeCalculation: ({ realm }) => Math.min(MAX_CACHED_RECORDS, weightOf(realm)),
  });
  readonly #loading = new Map<string, Promise<Loaded | undefined>>();
  readonly #services: RealmServices;
  readonly #publicUrl: string;

  private constructor(
    readonly shards: Shards,
    readonly masterKey: MasterKey,
    publicUrl: string,
  ) {
    this.audit = new Audit(shards, masterKey, (name) => this.#cache.peek(name)?.realm);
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
        kinds: [...SETUP_KINDS, userKind],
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

  /** A copy that may have missed change events, because this process was paused or cut off, is not used before they are in. */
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

  /** As `find`, for the journal's readers, which it would wait for. */
  async findAsHeard(name: string): Promise<Realm | undefined> {
    return (this.#cache.get(name) ?? (await (this.#loading.get(name) ?? this.#load(name))))?.realm;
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

  #hear({ realm, kind, record }: JournalEntry): void {
    if (kind === userKind.table) this.#cache.peek(realm)?.realm.serviceAccounts.forget(record);
    else this.#forget(realm);
  }

  #forget(name: string): void {
    this.#cache.delete(name);
    this.#loading.delete(name);
  }

  #forgetAll(shard: Store): void {
    for (const [name, loaded] of [...this.#cache.entries()]) if (loaded.shard === shard) this.#cache.delete(name);
    this.#loading.clear();
  }

  async #load(name: string): Promise<Loaded | undefined> {
    const loading = this.shards.find(name).then(async (home) => {
      const realm = home && (await loadRealm(home.shard.realm(name), this.#services, this.#publicUrl));
      return realm && { ...home, realm };
    });
    this.#loading.set(name, loading);
    try {
      const loaded = await loading;
      // If the realm changed meanwhile, this copy serves the requests that asked for it, and no later one.
      if (loaded && this.#loading.get(name) === loading) this.#cache.set(name, loaded);
      return loaded;
    } finally {
      if (this.#loading.get(name) === loading) this.#loading.delete(name);
    }
  }
}
