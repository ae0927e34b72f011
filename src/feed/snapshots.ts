import { realmKind } from '../realms/kinds/realm-record.js';
import { revocationKind } from '../realms/kinds/sessions.js';
import type { Realms } from '../realms/registry/realms.js';
import { revocationOf } from '../realms/revocations/revocations.js';
import { listRealms, recordPages } from '../store/queries/across-realms.js';
import type { Store } from '../store/store.js';
import { Turns } from '../store/turns.js';
import type { Log } from '../telemetry/log.js';
import { mayAffectConsumers } from './consumer-facts.js';
import { type RealmChange, readChanges } from './realm-changes.js';
import { readFacts } from './realm-facts.js';
import { type Source, Subscriber } from './subscriber.js';

export const REALMS_PER_PAGE = 500;

/** Sends gateways the state of their realms, each shard by itself. A shard that fails is reported as unavailable. */
export class Snapshots {
  /** By shard. Facts replace those before them, so an older reading must never be sent after a newer one. */
  readonly #factTurns = new Turns();

  constructor(
    private readonly realms: Realms,
    private readonly log: Log,
  ) {}

  /** Sends all that the gateway wants from the shard, in place of any earlier snapshot. */
  async sendShard(gateway: Subscriber, shard: Store): Promise<void> {
    const round = { shard, isStale: false };
    gateway.distrust(shard);
    gateway.underWay.set(shard, round);
    try {
      await this.#sendPages(gateway, round);
    } catch (err) {
      if (!round.isStale) this.#fail(gateway, shard, err);
    }
    if (round.isStale) return;
    gateway.underWay.delete(shard);
    gateway.unavailable.delete(shard);
    await this.#finish(gateway);
  }

  /** Sends realms that are new on the shard, or new to the gateway. */
  async sendRealms(gateway: Subscriber, shard: Store, names: string[]): Promise<void> {
    const sending = this.#sendPage(gateway, shard, names).catch((err) => this.#fail(gateway, shard, err));
    // It hears their change events from here on, but may have missed the last ones from where they were before.
    gateway.send(...names.map((realm) => ({ type: 'accounts', realm }) as const));
    await sending;
  }

  /** Tells the gateways that follow the realms what has changed in them on this shard. */
  sendChanges(gateways: Subscriber[], shard: Store, changes: RealmChange[]): Promise<void> {
    return this.#factTurns.take(shard.name, async () => {
      const messagesByRealm = await readChanges(this.realms, shard, changes);
      // A gateway of an earlier release does not know the message `changed`, and gets all of the realm's facts instead.
      const isOutdated = ({ wanted }: Subscriber): boolean => !wanted.takesChanges;
      const withNewFacts = changes.flatMap(({ realm, isOwn, ids }) =>
        isOwn || ids.some(mayAffectConsumers) ? realm : [],
      );
      const needsFacts = withNewFacts.length > 0 && gateways.some(isOutdated);
      const allFacts = needsFacts ? await readFacts(this.realms, shard, withNewFacts) : undefined;
      for (const { realm } of changes) {
        const followers = gateways.filter((gateway) => gateway.realms.has(realm));
        const fromHere = followers.filter((gateway) => gateway.realms.get(realm)?.shard === shard);
        const messages = messagesByRealm.get(realm);
        const told = messages ? fromHere.filter((gateway) => !isOutdated(gateway)) : [];
        // Without messages, the realm has been deleted or has left this shard.
        if (messages) Subscriber.send(told, ...messages);
        else for (const gateway of fromHere) void this.#seek(gateway, realm, shard);
        const facts = allFacts?.get(realm);
        if (facts) Subscriber.send(fromHere.filter(isOutdated), { type: 'realm', realm, facts });
        // The others cannot tell which accounts the change affects, so they drop all of the realm's.
        const others = followers.filter((gateway) => !told.includes(gateway));
        Subscriber.send(others, { type: 'accounts', realm });
      }
    });
  }

  /** Tells the gateway that no change event will come from the shard for now. */
  lose(gateway: Subscriber, shard: Store): void {
    const wasUnderWay = gateway.underWay.has(shard);
    if (gateway.unavailable.has(shard) && !wasUnderWay) return;
    gateway.unavailable.add(shard);
    // Heartbeats would keep it here, deaf, while another node may still reach the database.
    if (gateway.unavailable.size === this.realms.shards.all.length) return void gateway.response.destroy();
    gateway.distrust(shard);
    gateway.send({ type: 'unavailable', shard: shard.name });
    if (wasUnderWay) void this.#finish(gateway);
  }

  #fail(gateway: Subscriber, shard: Store, err: unknown): void {
    if (shard.isServing && !gateway.unavailable.has(shard) && !gateway.response.destroyed)
      this.log.error({ err, shard: shard.name }, 'could not send a gateway its snapshot');
    this.lose(gateway, shard);
  }

  async #sendPages(gateway: Subscriber, round: Source & { shard: Store }): Promise<void> {
    const { shard } = round;
    const { realms: names, templates } = gateway.wanted;
    shard.requireServing();
    let after: string | undefined;
    do {
      const page = await listRealms(shard, { names, templates, after, limit: REALMS_PER_PAGE });
      if (round.isStale || gateway.response.destroyed) return;
      const atHome = page.filter(({ isHome }) => isHome).map(({ name }) => name);
      await this.#sendPage(gateway, shard, atHome);
      // One that has just moved may have been on neither shard when each was read.
      for (const { name, isHome } of page) if (!isHome) await this.#seek(gateway, name, shard);
      after = page[REALMS_PER_PAGE - 1]?.name;
    } while (after !== undefined);
  }

  async #sendPage(gateway: Subscriber, shard: Store, names: string[]): Promise<void> {
    if (names.length === 0) return;
    const source = gateway.begin(names, shard);
    const isOurs = (realm: string): boolean => gateway.sourceOf(realm) === source && !gateway.response.destroyed;
    for await (const page of recordPages(shard, revocationKind, names)) {
      for (const [realm, records] of page) {
        if (isOurs(realm)) gateway.send({ type: 'revoked', realm, revocations: records.map(revocationOf) });
      }
      if (!names.some(isOurs)) return;
      await gateway.drained();
      // SQLite answers without yielding, and a long snapshot must not hold up requests.
      await new Promise(setImmediate);
    }
    const unsent = new Set(names);
    const departed: string[] = [];
    while (unsent.size > 0) {
      // The journal waits for these turns, so nothing in one may wait for a gateway.
      await this.#factTurns.take(shard.name, async () => {
        const read = await readFacts(this.realms, shard, [...unsent]);
        for (const realm of unsent) {
          const facts = read.get(realm);
          unsent.delete(realm);
          if (!isOurs(realm)) continue;
          if (facts) gateway.send({ type: 'realm', realm, facts }, { type: 'end', realm });
          else departed.push(realm);
          if (gateway.isBehind) return;
        }
      });
      await gateway.drained();
    }
    for (const realm of departed) await this.#seek(gateway, realm, shard);
  }

  /** Sends a realm from wherever it is, unless another shard than `left` has done so. It never rejects. */
  async #seek(gateway: Subscriber, realm: string, left?: Store): Promise<void> {
    const { shards } = this.realms;
    const isFound = (): boolean => ![undefined, left].includes(gateway.sourceOf(realm)?.shard);
    if (isFound()) return;
    try {
      const home = await shards.find(realm);
      // A deleted realm keeps its home, where its tombstone is.
      const exists = async (): Promise<boolean> => (await home?.shard.realm(realm).get(realmKind, realm)) !== undefined;
      const isThere = await exists();
      if (isFound()) return;
      if (home && isThere) return await this.sendRealms(gateway, home.shard, [realm]);
      gateway.send({ type: 'dropped', realm });
      gateway.begin([realm], undefined);
      gateway.send({ type: 'end', realm });
      // If it was declared again meanwhile, that change event went by while it still counted as sent.
      if (home && (await exists())) await this.sendRealms(gateway, home.shard, [realm]);
    } catch {
      if (!left) return;
      await Promise.all(shards.all.map(({ journal }) => journal.catchUp()));
      if (isFound()) return;
      gateway.realms.delete(realm);
      // With every shard up, it is on one that this node's file lacks, and no change event will ever come of it.
      gateway.send({ type: gateway.unavailable.size > 0 ? 'astray' : 'dropped', realm });
    }
  }

  async #finish(gateway: Subscriber): Promise<void> {
    if (gateway.underWay.size > 0) return;
    for (const realm of gateway.wanted.realms) if (!gateway.sourceOf(realm)) await this.#seek(gateway, realm);
    if (gateway.underWay.size > 0) return;
    for (const [realm, { isStale }] of gateway.realms) if (isStale) gateway.realms.delete(realm);
    gateway.send({ type: 'synced', unavailable: [...gateway.unavailable].map(({ name }) => name) });
  }
}
