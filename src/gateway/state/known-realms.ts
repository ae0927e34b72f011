import { isDeepStrictEqual } from 'node:util';
import { REALM_LABEL, type Route } from '../../config/route.js';
import { encodeHeaderValue } from '../../http/header-value.js';
import { type AccessClaims, TokenVerifier } from '../../link/access-token.js';
import type { ConsumerFacts, OwnFacts, RealmFacts, Revocation } from '../../link/contract.js';
import { Refusal } from '../request/refusal.js';
import { RevocationList } from './revocation-list.js';

function nameAndTime({ name, createdAt }: Pick<ConsumerFacts, 'name' | 'createdAt'>): string {
  return `${name} ${createdAt}`;
}

/** A realm as the gateway last heard of it. */
export class KnownRealm {
  facts: OwnFacts | undefined;
  /** The enabled consumers, by id. */
  readonly consumers = new Map<string, ConsumerFacts>();
  /** Missing if the realm does not exist, or if identity could not tell which shard holds it. */
  shard: string | undefined;
  /** Replaced only when the keys or the issuer change, so what it verified stays verified until then. */
  verifier = new TokenVerifier('', []);
  /** Whether a whole snapshot of it has arrived. Until then, some of its revocations may be missing. */
  isSynced = false;
  revoked = new RevocationList();
  /** The list that fills while a snapshot arrives. The old list stays in force until this one is complete. */
  #arriving: RevocationList | undefined;

  readonly #byName = new Map<string, ConsumerFacts>();

  readonly nameHeader: string;

  constructor(readonly name: string) {
    this.nameHeader = encodeHeaderValue(name);
  }

  isRevoked(claims: AccessClaims): boolean {
    return this.revoked.covers(claims, this.facts?.epoch ?? {});
  }

  /** The consumer's current facts. One that was deleted and made again under the same name does not match. */
  findConsumer(consumer: Pick<ConsumerFacts, 'name' | 'createdAt'>): ConsumerFacts | undefined {
    return this.#byName.get(nameAndTime(consumer));
  }

  /** Adds, replaces or removes a consumer. Only `KnownRealms` calls this, since it also indexes the API keys. */
  setConsumer(id: string, consumer: ConsumerFacts | undefined): void {
    const before = this.consumers.get(id);
    if (before) this.#byName.delete(nameAndTime(before));
    if (!consumer) return void this.consumers.delete(id);
    this.consumers.set(id, consumer);
    this.#byName.set(nameAndTime(consumer), consumer);
  }

  learnRevocations(revocations: Revocation[]): void {
    for (const revocation of revocations) {
      this.revoked.add(revocation);
      this.#arriving?.add(revocation);
    }
  }

  beginSnapshot(shard: string | undefined): void {
    this.shard = shard;
    // At the first snapshot there is no old list, so `revoked` is filled directly.
    this.#arriving = this.isSynced ? new RevocationList() : undefined;
  }

  endSnapshot(): void {
    this.revoked = this.#arriving ?? this.revoked;
    this.#arriving = undefined;
    this.isSynced = true;
  }
}

export type ServedRealm = KnownRealm & { facts: OwnFacts };

function ifServed(realm: KnownRealm | undefined): ServedRealm | undefined {
  return realm?.isSynced && realm.facts ? (realm as ServedRealm) : undefined;
}

/** The realms that identity has sent. No request can add to them. */
export class KnownRealms {
  readonly #byName = new Map<string, KnownRealm>();
  readonly #byIssuer = new Map<string, KnownRealm>();
  readonly #byApiKey = new Map<string, { realm: KnownRealm; consumer: ConsumerFacts; expiresAt: number }>();
  /** Whether a whole snapshot has ever arrived. */
  isReady = false;
  /** The shards from which no change events arrive, each with the time since when. */
  readonly unavailable = new Map<string, number>();

  /** Whether the gateway knows all realms, so that an unknown one surely does not exist. */
  get isComplete(): boolean {
    return this.isReady && this.unavailable.size === 0;
  }

  get all(): KnownRealm[] {
    return [...this.#byName.values()];
  }

  /** Since when the realm's shard is unavailable, if it is. */
  cutOffSince({ shard }: KnownRealm): number | undefined {
    if (shard !== undefined) return this.unavailable.get(shard);
    return this.unavailable.size > 0 ? Math.min(...this.unavailable.values()) : undefined;
  }

  /** Whether a request may be for a realm that exists but that the gateway has not heard of. */
  mayLack(route: Route | undefined, hostname: string): boolean {
    const name = route && realmNameOf(route, hostname);
    return !this.isComplete && (name === undefined || !this.find(name));
  }

  /** Finds or adds a realm. Only the feed may call this, so that no request can add one. */
  named(name: string): KnownRealm {
    const realm = this.#byName.get(name) ?? new KnownRealm(name);
    this.#byName.set(name, realm);
    return realm;
  }

  learnAll(realm: KnownRealm, { consumers, ...facts }: RealmFacts): void {
    this.learnFacts(realm, facts);
    this.replaceConsumers(realm, [...realm.consumers.keys()], consumers);
  }

  learnFacts(realm: KnownRealm, facts: OwnFacts): void {
    if (!isDeepStrictEqual([facts.issuer, facts.keys], [realm.facts?.issuer, realm.facts?.keys])) {
      realm.verifier = new TokenVerifier(facts.issuer, facts.keys);
    }
    this.#byIssuer.delete(realm.facts?.issuer ?? '');
    realm.facts = facts;
    this.#byIssuer.set(facts.issuer, realm);
  }

  replaceConsumers(realm: KnownRealm, ids: string[], consumers: ConsumerFacts[]): void {
    for (const id of ids) {
      for (const { digest } of realm.consumers.get(id)?.keys ?? []) this.#byApiKey.delete(digest);
      realm.setConsumer(id, undefined);
    }
    for (const consumer of consumers) {
      realm.setConsumer(consumer.id ?? consumer.name, consumer);
      for (const { digest, expiresAt = Number.POSITIVE_INFINITY } of consumer.keys)
        this.#byApiKey.set(digest, { realm, consumer, expiresAt });
    }
  }

  forget(realm: KnownRealm): void {
    this.#byIssuer.delete(realm.facts?.issuer ?? '');
    this.replaceConsumers(realm, [...realm.consumers.keys()], []);
    this.#byName.delete(realm.name);
    // Open streams still hold this object. Their next check sees the flag, and closes them.
    realm.isSynced = false;
  }

  /** The realm, if the gateway knows enough of it to decide. */
  find(name: string): ServedRealm | undefined {
    return ifServed(this.#byName.get(name));
  }

  findByIssuer(issuer: string | undefined): ServedRealm | undefined {
    return ifServed(this.#byIssuer.get(issuer ?? ''));
  }

  findApiKey(digest: string, now: number): { realm: ServedRealm; consumer: ConsumerFacts } | undefined {
    const found = this.#byApiKey.get(digest);
    const realm = ifServed(found?.realm);
    return found && realm?.facts.enabled && found.expiresAt > now ? { realm, consumer: found.consumer } : undefined;
  }

  require(name: string): ServedRealm {
    const realm = this.#byName.get(name);
    if (!realm?.isSynced) throw new Refusal('not_ready');
    if (!realm.facts) throw new Refusal('unknown_realm');
    return realm as ServedRealm;
  }

  /**
   * The realm that a route serves on this host. Gives nothing if the request's token or cookie must choose the realm.
   */
  ofRoute(route: Route, hostname: string): ServedRealm | undefined {
    const name = realmNameOf(route, hostname);
    if (name === undefined) return undefined;
    if (typeof route.realm === 'string') return this.require(name);
    const realm = this.find(name);
    if (realm && this.serves(route, hostname, realm)) return realm;
    throw new Refusal(this.mayLack(route, hostname) ? 'not_ready' : 'unknown_tenant');
  }

  serves(route: Route, hostname: string, realm: ServedRealm): boolean {
    if (typeof route.realm !== 'object') return route.realm === realm.name;
    return route.realm.template === realm.facts.template && (realmNameOf(route, hostname) ?? realm.name) === realm.name;
  }
}

/** The name that the route or the host gives, whether or not there is such a realm. */
export function realmNameOf({ realm, host }: Route, hostname: string): string | undefined {
  if (typeof realm !== 'object') return realm;
  return host?.startsWith(REALM_LABEL) ? hostname.slice(0, hostname.indexOf('.')) : undefined;
}
