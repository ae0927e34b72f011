import { LRUCache } from 'lru-cache';
import { atMost } from '../../config/cache-size.js';
import { MAX_GRACE } from '../../config/gateway.js';
import { MAX_ACCESS_TTL } from '../../config/realm.js';
import { batchesOf } from '../../queues/batches.js';
import { Battery } from '../authentication/battery.js';
import { Accounts } from './accounts.js';
import { KnownRealms } from './known-realms.js';
import type { LinkClient } from './link-client.js';
import type { Note, OwedLogout } from './notes.js';

const NOTES_PER_BATCH = 2000;

/** All that the gateway decides by. It changes only by notes, so replaying them from disk restores it. */
export class Knowledge {
  readonly realms = new KnownRealms();
  readonly accounts: Accounts;
  readonly battery: Battery;
  /** By session. */
  readonly owedLogouts = new LRUCache<string, OwedLogout>(atMost(100_000));
  /** Each hears of a note once it has taken effect. */
  readonly listeners: ((note: Note) => void)[] = [];
  /** The realms whose snapshot was sent again. Their accounts may have changed while no change events arrived. */
  readonly #resent = new Set<string>();

  constructor(link: LinkClient) {
    this.accounts = new Accounts(link, (known) => this.learn({ type: 'loaded', accounts: [known] }));
    this.battery = new Battery(this.realms, (note) => this.learn(note));
  }

  learn(note: Note): void {
    const { realms, accounts, battery } = this;
    switch (note.type) {
      case 'heartbeat':
      case 'stale':
        return;
      case 'begin':
        realms.named(note.realm).beginSnapshot(note.shard);
        break;
      case 'revoked':
        realms.named(note.realm).learnRevocations(note.revocations);
        break;
      case 'realm':
        realms.learnAll(realms.named(note.realm), note.facts);
        break;
      case 'changed':
        if (note.facts) realms.learnFacts(realms.named(note.realm), note.facts);
        realms.replaceConsumers(realms.named(note.realm), note.consumers.ids, note.consumers.by);
        accounts.hearChange(note.realm, note.topics, note.facts?.accountPolicy);
        break;
      case 'end':
        realms.named(note.realm).endSnapshot();
        this.#resent.add(note.realm);
        break;
      case 'dropped':
        realms.forget(realms.named(note.realm));
        break;
      case 'astray':
        realms.named(note.realm).shard = undefined;
        break;
      case 'unavailable':
        this.#lose(note.shard);
        break;
      case 'synced':
        this.#sync(note.unavailable ?? []);
        break;
      case 'accounts':
        accounts.forget(note.realm, note.userIds);
        break;
      case 'loaded':
        for (const known of note.accounts) accounts.remember(known);
        break;
      case 'battery':
        if (!battery.adopt(note.switch)) return;
        break;
      case 'signedOut':
        this.owedLogouts.set(note.sessionId, note);
        realms
          .find(note.realm)
          ?.learnRevocations([
            { subject: 'session', id: note.sessionId, until: Date.now() + MAX_ACCESS_TTL + MAX_GRACE },
          ]);
        break;
      case 'refused':
        for (const grant of note.grants) battery.refused.set(grant, true);
        break;
    }
    for (const listener of this.listeners) listener(note);
  }

  /** Nothing that needs a realm is served after this, until identity has sent a snapshot. */
  forgetRealms(): void {
    for (const realm of this.realms.all) this.realms.forget(realm);
    this.realms.isReady = false;
  }

  /** The fewest notes that would rebuild it. */
  *notes(): Generator<Note> {
    yield { type: 'battery', switch: this.battery.switch };
    for (const { name: realm, shard, revoked, facts, consumers, isSynced } of this.realms.all) {
      yield { type: 'begin', realm, shard };
      for (const revocations of batchesOf(revoked.list(), NOTES_PER_BATCH))
        yield { type: 'revoked', realm, revocations };
      if (facts) yield { type: 'realm', realm, facts: { ...facts, consumers: [...consumers.values()] } };
      if (isSynced) yield { type: 'end', realm };
    }
    if (this.realms.isReady) yield { type: 'synced', unavailable: [...this.realms.unavailable.keys()] };
    for (const accounts of batchesOf(this.accounts.list(), NOTES_PER_BATCH)) yield { type: 'loaded', accounts };
    for (const grants of batchesOf([...this.battery.refused.rkeys()], NOTES_PER_BATCH))
      yield { type: 'refused', grants };
    for (const owed of [...this.owedLogouts.rvalues()] as OwedLogout[]) yield { ...owed, type: 'signedOut' };
  }

  #lose(shard: string): void {
    const { unavailable } = this.realms;
    if (!unavailable.has(shard)) unavailable.set(shard, this.battery.downSince ?? Date.now());
  }

  #sync(unavailable: string[]): void {
    const { realms } = this;
    realms.isReady = true;
    for (const shard of realms.unavailable.keys()) if (!unavailable.includes(shard)) realms.unavailable.delete(shard);
    for (const shard of unavailable) this.#lose(shard);
    // While a realm's shard is down, its accounts cannot be loaded again, so they are kept. The realm is sent once more
    // when the shard is back.
    for (const realm of realms.all) if (realms.cutOffSince(realm) !== undefined) this.#resent.delete(realm.name);
    this.accounts.forgetRealms(this.#resent);
    this.#resent.clear();
  }
}
