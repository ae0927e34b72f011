/** What must hold before two databases are linked. Each fault comes with its fix. */
import { formatDuration, SECOND } from '../config/values.js';
import type { Engine } from '../store/engines/engine.js';
import { name, sql } from '../store/engines/sql.js';
import { type Installation, readInstallation } from '../store/installation.js';
import type { AnyKind } from '../store/records/kind.js';
import { DATABASE_NOW, ELSEWHERE } from '../store/shards/fences.js';
import type { Store } from '../store/store.js';
import { explain } from '../telemetry/errors.js';
import type { Peer } from './peer.js';
import { ddl } from './schema.js';

/**
 * The merge is correct under any clock skew. But codes last a minute, and the `latest` policy should pick the latest
 * write.
 */
const MAX_SKEW = 5 * SECOND;
const MIN_VERSION = 15;
const INSUFFICIENT_PRIVILEGE = '42501';
const REALMS_PER_PAGE = 5000;

export interface Unmet {
  site: string;
  fault: string;
  fix: string;
}

interface Server {
  version: number;
  role: string;
  wal_level: string;
  keep_size: string;
  /** How many more slots, senders and workers the server has room for, not counting those that Ballast already uses. */
  slots: number;
  senders: number;
  workers: number;
  now: number;
  /** The server's start time, which tells it from every other server. */
  started: string;
  /** Tells one database from every other. */
  identity: string;
  installed: boolean;
}

async function readServer(engine: Engine): Promise<Server & { skew: number }> {
  const setting = (name: string): unknown => sql`current_setting(${name})::integer`;
  const asked = Date.now();
  const [server] = await engine.read(sql<Server>`
    SELECT ${setting('server_version_num')} / 10000 AS version, quote_ident(current_user) AS role,
      current_setting('wal_level') AS wal_level, current_setting('max_slot_wal_keep_size') AS keep_size,
      ${setting('max_replication_slots')} - (SELECT count(*) FROM pg_replication_slots WHERE slot_name !~ '^ballast_') AS slots,
      ${setting('max_wal_senders')} - (SELECT count(*) FROM pg_stat_replication WHERE application_name !~ '^ballast_') AS senders,
      least(${setting('max_logical_replication_workers')}, ${setting('max_worker_processes')} - 1)
        - (SELECT count(*) FROM pg_stat_subscription WHERE pid IS NOT NULL AND subname !~ '^ballast_') AS workers,
      extract(epoch FROM pg_postmaster_start_time())::text AS started,
      concat(pg_postmaster_start_time() AT TIME ZONE 'UTC', current_database()) AS identity,
      to_regclass('installation') IS NOT NULL AS installed, ${DATABASE_NOW} AS now`);
  const { now } = server as Server;
  // The server read its clock at some moment during the query, so only a difference beyond the query's duration is
  // skew.
  return { ...(server as Server), skew: Math.max(asked - now, now - Date.now(), 0) };
}

/**
 * Whether PostgreSQL refuses for lack of a privilege. Managed services name these rights differently, so only trying
 * tells.
 */
async function isRefused(attempt: Promise<unknown>): Promise<boolean> {
  return attempt.then(
    () => false,
    (error) => error.cause?.code === INSUFFICIENT_PRIVILEGE,
  );
}

function serverFaults(site: string, server: Server & { skew: number }, links: number): Unmet[] {
  const unmet: Unmet[] = [];
  const fail = (fault: string, fix: string): number => unmet.push({ site, fault, fix });
  const restart = (name: string, value: string | number): string =>
    `Run ALTER SYSTEM SET ${name} = ${value}; and restart PostgreSQL.`;
  if (server.version < MIN_VERSION)
    fail(`It runs PostgreSQL ${server.version}.`, `Upgrade to ${MIN_VERSION} or newer.`);
  if (server.wal_level !== 'logical') fail(`Its wal_level is ${server.wal_level}.`, restart('wal_level', 'logical'));
  if (server.keep_size === '-1') {
    const fix =
      "Run ALTER SYSTEM SET max_slot_wal_keep_size = '10GB'; SELECT pg_reload_conf(); with a size that the disk can spare.";
    fail('Its max_slot_wal_keep_size has no limit, so a dead peer would fill its disk.', fix);
  }
  for (const [free, name] of [
    [server.slots, 'max_replication_slots'],
    [server.senders, 'max_wal_senders'],
    [server.workers, 'max_logical_replication_workers and max_worker_processes'],
  ] as const) {
    if (free < links) fail(`It has room for ${free} of its ${links} links.`, `Raise ${name}, and restart PostgreSQL.`);
  }
  if (server.skew > MAX_SKEW) {
    const skew = formatDuration(Math.round(server.skew / SECOND) * SECOND);
    fail(
      `Its clock is ${skew} away from this machine's.`,
      `Use NTP everywhere. At most ${formatDuration(MAX_SKEW)} is allowed.`,
    );
  }
  return unmet;
}

/** Whether a peer's database is what the file says it is. */
export function identityFaults(site: string, own: Store, theirs: Installation): Unmet[] {
  const unmet: Unmet[] = [];
  const checkUrl = `Check the URLs under sites.${site}.`;
  if (theirs.site && theirs.site !== site) {
    unmet.push({
      site,
      fault: `Its database has joined as the site ${theirs.site}.`,
      fix: `Give each site a name of its own. ${checkUrl}`,
    });
  }
  if (theirs.shard && theirs.shard !== own.name) {
    unmet.push({ site, fault: `Its database is the shard ${theirs.shard}, not ${own.name}.`, fix: checkUrl });
  }
  if (!own.masterKey.has(theirs.key_id)) {
    const fix =
      'Give every site the same BALLAST_SECRET. "ballast secret rotate" changes that of a site that has data.';
    unmet.push({ site, fault: 'Its database is under another master key.', fix });
  }
  return unmet;
}

/** Finds a realm that is on different shards at the two sites. After a join, each site would have it on both. */
async function misplacedRealm(peer: Peer, shard: Store, others: Store[]): Promise<Unmet[]> {
  for (let after: string | undefined = ''; after !== undefined && others.length > 0; ) {
    const page: { realm: string }[] = await peer.engine.read(sql<{ realm: string }>`
      SELECT realm FROM realms WHERE realm > ${after} AND realm NOT IN (${ELSEWHERE}) ORDER BY realm LIMIT ${REALMS_PER_PAGE}`);
    const names = page.map(({ realm }) => realm);
    for (const other of others) {
      const [clash] = await other.engine.read(sql<{ realm: string }>`
        SELECT realm FROM realms WHERE realm = ANY (${names}) AND realm NOT IN (${ELSEWHERE}) LIMIT 1`);
      if (!clash) continue;
      const fault = `It has the realm ${clash.realm} on the shard ${shard.name}, and this site has it on ${other.name}.`;
      return [{ site: peer.name, fault, fix: 'Run "ballast realm move" at one of them.' }];
    }
    after = names[REALMS_PER_PAGE - 1];
  }
  return [];
}

export interface Inspection {
  site: string;
  shard: Store;
  others: Store[];
  peers: Peer[];
  kinds: readonly AnyKind[];
}

async function peerFaults(peer: Peer, inspection: Inspection, seen: Map<string, string>): Promise<Unmet[]> {
  const { shard, others, peers, kinds } = inspection;
  const site = peer.name;
  await peer.check();
  const server = await readServer(peer.engine);
  const twin = seen.get(server.identity);
  if (twin) return [{ site, fault: `Its database is that of ${twin}.`, fix: 'Give each site a database of its own.' }];
  seen.set(server.identity, site);

  const unmet = serverFaults(site, server, peers.length);
  if (await isRefused(peer.engine.read(sql`SELECT pg_drop_replication_slot('ballast_none')`))) {
    unmet.push({
      site,
      fault: `The role ${server.role} may not replicate.`,
      fix: `Run ALTER ROLE ${server.role} REPLICATION; there.`,
    });
  }
  if (!server.installed) return unmet;
  if (await isRefused(peer.engine.read(sql`SELECT FROM installation, ${name(kinds[0]?.table as string)} LIMIT 0`))) {
    return [
      ...unmet,
      { site, fault: `The role ${server.role} may not read Ballast's tables.`, fix: 'Use the role that owns them.' },
    ];
  }
  const theirs = await readInstallation(peer.engine);
  if (theirs.version !== shard.installation.version) {
    const fault = `Its database has format ${theirs.version}, and this one ${shard.installation.version}.`;
    return [...unmet, { site, fault, fix: 'Run the same release at both.' }];
  }
  return [...unmet, ...identityFaults(site, shard, theirs), ...(await misplacedRealm(peer, shard, others))];
}

async function ownFaults({ site, shard, others, peers }: Inspection, seen: Map<string, string>): Promise<Unmet[]> {
  const server = await readServer(shard.engine);
  seen.set(server.identity, site);
  const otherServers = await Promise.all(others.map(({ engine }) => readServer(engine)));
  const shardsOnIt = 1 + otherServers.filter(({ started }) => started === server.started).length;
  const unmet = serverFaults(site, server, shardsOnIt * peers.length);
  const trial = ddl(
    `CREATE SUBSCRIPTION ballast_trial CONNECTION 'password=none' PUBLICATION none WITH (connect = false)`,
  );
  if (await isRefused(shard.engine.commit([trial, { sql: sql`SELECT WHERE false`, guard: 'only a trial' }]))) {
    const grant =
      server.version > MIN_VERSION
        ? `GRANT pg_create_subscription TO ${server.role}`
        : `ALTER ROLE ${server.role} SUPERUSER`;
    unmet.push({
      site,
      fault: `The role ${server.role} may not create subscriptions.`,
      fix: `Run ${grant}; and let it own the database.`,
    });
  }
  return unmet;
}

/** Every fault of one shard, here and at each peer. It changes nothing. */
export async function unmetPrerequisites(inspection: Inspection): Promise<Unmet[]> {
  const seen = new Map<string, string>();
  const unmet = await ownFaults(inspection, seen);
  for (const peer of inspection.peers) {
    const fix = `Check the URLs under sites.${peer.name}, the firewall, and pg_hba.conf there.`;
    const found = peerFaults(peer, inspection, seen);
    unmet.push(...(await found.catch((error) => [{ site: peer.name, fault: explain(error), fix }])));
  }
  return unmet;
}
