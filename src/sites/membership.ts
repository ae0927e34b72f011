/** What an operator does to a site's links. Each acts on every shard, and can be run again. */
import { setTimeout as pause } from 'node:timers/promises';
import { peersIn, type SiteSettings, urlOf } from '../config/sites.js';
import type { Statement } from '../store/engines/engine.js';
import { sql } from '../store/engines/sql.js';
import { NO_REALM } from '../store/realm-store.js';
import type { AnyKind } from '../store/records/kind.js';
import { DATABASE_NOW } from '../store/shards/fences.js';
import type { Store } from '../store/store.js';
import { Failure } from '../telemetry/errors.js';
import { heartbeatKind } from './heartbeat.js';
import { Peer } from './peer.js';
import { type Unmet, unmetPrerequisites } from './prerequisites.js';
import { caughtUp, fallBehind, WANT_COPIES } from './reconciler.js';
import { ddl, equip, publicationFor, recordPeers, unequip, YIELDING } from './schema.js';
import type { Sites } from './sites.js';
import { dropSlots, unsubscribe } from './subscription.js';

const LOCK_NOT_AVAILABLE = '55P03';
const LOCK_ATTEMPTS = 30;
/** A pause between attempts, which lets through the requests that queued behind the last attempt's lock. */
const LOCK_PAUSE_MS = 400;

async function withPeers<Result>(
  settings: SiteSettings,
  shard: Store,
  names: readonly string[],
  work: (peers: Peer[]) => Promise<Result>,
): Promise<Result> {
  const peers = names.map((name) => new Peer(name, urlOf(settings, name, shard.name), settings.site ?? ''));
  try {
    await Promise.all(peers.map((peer) => peer.check()));
    return await work(peers);
  } finally {
    await Promise.all(peers.map((peer) => peer.close()));
  }
}

async function commitAndAnnounce(shard: Store, statements: Statement[]): Promise<void> {
  for (let attempt = 1; ; attempt++) {
    try {
      await shard.engine.commit([YIELDING, ...statements]);
      break;
    } catch (error) {
      if (((error as Error).cause as { code?: string } | undefined)?.code !== LOCK_NOT_AVAILABLE) throw error;
      const message = 'Something holds on to the tables, such as a backup. Run this again when it has ended.';
      if (attempt === LOCK_ATTEMPTS) throw new Failure('unavailable', 'tables_locked', message);
      await pause(LOCK_PAUSE_MS);
    }
  }
  await shard.journal.announce();
}

/** Changes nothing unless every prerequisite holds. The links' reconciler then subscribes, and copies. */
export async function join({ shards, settings, replicated: { kinds } }: Sites): Promise<(Unmet & { shard: string })[]> {
  const [site, names] = [settings.site as string, peersIn(settings)];
  await shards.requireAll();
  const unmet = [];
  for (const shard of shards.all) {
    const others = shards.all.filter((other) => other !== shard);
    const found = await withPeers(settings, shard, names, (peers) =>
      unmetPrerequisites({ site, shard, others, peers, kinds }),
    );
    unmet.push(...found.map((one) => ({ ...one, shard: shard.name })));
  }
  if (unmet.length > 0) return unmet;
  const retry = {
    sql: sql`UPDATE ballast_sites.links SET state = 'connecting', detail = NULL WHERE state IN ('down', 'waiting')`,
  };
  // An empty site waits for its copy. If it served at once, it would know no user, and would make its own keys for the
  // file's realms.
  const isEmpty = (await Promise.all(shards.all.map((shard) => shard.realmNames()))).flat().length === 0;
  for (const shard of shards.all) {
    const waits = isEmpty && shard.identity.site === undefined ? [fallBehind('new')] : [];
    await commitAndAnnounce(shard, [...equip(site, names, kinds), retry, ...waits, ...recordPeers(site)]);
  }
  return [];
}

/** Makes a database that is being restored one of the sites again, which serves only once it has caught up. */
export function rejoinAfterRestore(settings: SiteSettings, kinds: readonly AnyKind[]): Statement[] {
  const site = settings.site as string;
  return [
    ...equip(site, peersIn(settings), [...kinds, heartbeatKind]),
    fallBehind('restored'),
    { sql: WANT_COPIES },
    ...recordPeers(site),
  ];
}

/** Has this site compare every record with each peer's, and each peer that answers do the same. */
export async function askForRepair({ shards, settings }: Sites): Promise<void> {
  for (const shard of shards.all) {
    const { site, peers: names } = shard.identity;
    await shard.engine.commit([{ sql: WANT_COPIES }]);
    await withPeers(settings, shard, names, (peers) =>
      Promise.allSettled(
        peers.map(async (peer) => peer.engine.commit([{ sql: sql`${WANT_COPIES} WHERE peer = ${site}` }])),
      ),
    );
  }
}

/** Lets a site serve although it could not catch up with the others. */
export function stopWaiting(shard: Store): Promise<void> {
  const alive = sql`UPDATE ballast_sites.standing SET alive_at = ${DATABASE_NOW}, incarnation = ${shard.identity.incarnation}`;
  return commitAndAnnounce(shard, [{ sql: alive }, { sql: WANT_COPIES }, ...caughtUp()]);
}

/** Tells whether the peer could be reached to drop the replication slot that this site has there. */
export async function removePeer({ settings, replicated }: Sites, shard: Store, name: string): Promise<boolean> {
  const { site, peers } = shard.identity;
  // The publication goes first, so that the peer makes no new slot. The peer's row goes last, so that a second run
  // finds what is left to do.
  await commitAndAnnounce(shard, [ddl(`DROP PUBLICATION IF EXISTS ${publicationFor(name)}`)]);
  await dropSlots(shard.engine, name);
  const forget = [
    unsubscribe(name),
    { sql: sql`DELETE FROM ballast_sites.links WHERE peer = ${name}` },
    { sql: sql`DELETE FROM ballast_sites.inbox WHERE sender = ${name}` },
    { sql: sql`DELETE FROM ballast_sites.set_aside WHERE sender = ${name}` },
    // With its old heartbeat, the peer would have a vote as soon as it was listed again, before it has joined.
    { sql: sql`DELETE FROM heartbeats WHERE realm = ${NO_REALM} AND id = ${name}` },
  ];
  await commitAndAnnounce(shard, [
    ...forget,
    ...(peers.length > 1 ? recordPeers(site as string) : unequip(replicated.kinds)),
  ]);
  // Once more, for a slot that the peer was making while the publication was dropped.
  await dropSlots(shard.engine, name);
  return withPeers(settings, shard, [name], async (gone) => {
    const results = await Promise.allSettled(gone.map(async (peer) => dropSlots(peer.engine, site as string)));
    return results[0]?.status === 'fulfilled';
  });
}
