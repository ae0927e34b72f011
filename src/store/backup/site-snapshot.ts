/**
 * Snapshots of all shards, which together hold each realm exactly once. Two databases cannot be read at the same
 * instant, and a realm may move in between. So the snapshots are checked, and taken again if a realm is missing or
 * doubled.
 */
import { setTimeout as pause } from 'node:timers/promises';
import type { MasterKey } from '../../crypto/master-key.js';
import { Failure } from '../../telemetry/errors.js';
import { sql } from '../engines/sql.js';
import { type Installation, refuseForeign, refuseOtherSchema } from '../installation.js';
import type { FenceState } from '../shards/fences.js';
import { isConverting } from '../upgrade.js';
import { type Locations, type ShardSnapshot, snapshotsOf } from './shard-snapshot.js';

const MAX_ATTEMPTS = 5;
const RETRY_MS = 100;

export interface Source extends ShardSnapshot {
  readonly installation: Installation;
  /** The realms that live here. */
  readonly homes: readonly string[];
  /** The realms whose rows here are only a copy, or what is left of one. */
  readonly elsewhere: ReadonlySet<string>;
  readonly departures: readonly Fence[];
}

interface Fence {
  realm: string;
  state: FenceState;
  move: string;
}

/** The main shard comes first. One that Ballast has never run on is left out. The caller closes them. */
export async function snapshotSite(locations: Locations, masterKey: MasterKey): Promise<[Source, ...Source[]]> {
  const decidedMoves = new Set<string>();
  for (let attempt = 1; ; attempt++) {
    const snapshots = await snapshotsOf(locations);
    let sources: Source[] = [];
    try {
      const found = await surveyAll(snapshots, masterKey, decidedMoves);
      const fault = await findMiscount(found);
      if (fault === undefined) {
        sources = found;
        return sources as [Source, ...Source[]];
      }
      if (attempt === MAX_ATTEMPTS) throw new Failure('conflict', 'realm_astray', fault);
      for (const { move } of found.flatMap(({ departures }) => departures)) decidedMoves.add(move);
    } finally {
      for (const snapshot of snapshots) if (!sources.some(({ shard }) => shard === snapshot.shard)) snapshot.close();
    }
    await pause(RETRY_MS);
  }
}

async function surveyAll(
  snapshots: [ShardSnapshot, ...ShardSnapshot[]],
  masterKey: MasterKey,
  decidedMoves: ReadonlySet<string>,
): Promise<Source[]> {
  const format = snapshots[0].installation?.version;
  if (!format) throw new Failure('not-found', 'no_database', 'There is no database to back up. Check --config.');
  const sources: Source[] = [];
  for (const snapshot of snapshots) {
    const { shard, installation } = snapshot;
    if (!installation) continue;
    refuseForeign(installation, masterKey, shard);
    if (installation.version !== format) {
      const message = `The shard ${shard} has format ${installation.version}, and the main one ${format}.`;
      throw new Failure('conflict', 'mixed_formats', `${message} Run "ballast start" to finish the upgrade.`);
    }
    if (isConverting(installation)) {
      const message = `The migration of the shard ${shard} to format ${format} has not finished.`;
      throw new Failure('conflict', 'mixed_formats', `${message} Run "ballast start" to finish the upgrade.`);
    }
    // A restore makes its own indexes, so one that is missing here must not cost a backup.
    await refuseOtherSchema(snapshot, shard, format, 'columns');
    sources.push({ ...snapshot, installation, ...(await survey(snapshot, decidedMoves)) });
  }
  return sources;
}

/**
 * @param decidedMoves Those known to be decided before this snapshot was taken. Their copies are whole, so each is its
 * realm's home even if the mover died before it could say so.
 */
async function survey(
  snapshot: ShardSnapshot,
  decidedMoves: ReadonlySet<string>,
): Promise<Pick<Source, 'homes' | 'elsewhere' | 'departures'>> {
  const fences = await snapshot.read(sql<Fence>`SELECT realm, state, move FROM fences`);
  const departures = fences.filter(({ state }) => state === 'left');
  const copies = fences.filter(({ state, move }) => state === 'arriving' && !decidedMoves.has(move));
  const elsewhere = new Set([...departures, ...copies].map(({ realm }) => realm));
  const realms = await snapshot.read(sql<{ realm: string }>`SELECT realm FROM realms`);
  return { homes: realms.map(({ realm }) => realm).filter((realm) => !elsewhere.has(realm)), elsewhere, departures };
}

/** Describes a realm that has two homes, or has none though it should. */
async function findMiscount(sources: Source[]): Promise<string | undefined> {
  const homeOf = new Map<string, string>();
  for (const { shard, homes } of sources) {
    for (const realm of homes) {
      if (homeOf.has(realm)) return `The realm ${realm} is on both the shards ${homeOf.get(realm)} and ${shard}.`;
      homeOf.set(realm, shard);
    }
  }
  const placements = sql<{ realm: string; shard: string }>`SELECT realm, shard FROM placements`;
  for (const { realm, shard } of await (sources[0] as Source).read(placements)) {
    if (!homeOf.has(realm) && !sources.some((source) => source.shard === shard)) {
      return `The realm ${realm} is on the shard ${shard}, which the file lacks or gives an empty database.`;
    }
  }
  const lost = sources.flatMap(({ departures }) => departures).find(({ realm }) => !homeOf.has(realm));
  return lost && `The realm ${lost.realm} has moved to a shard that the file lacks.`;
}
