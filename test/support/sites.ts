import { isDeepStrictEqual } from 'node:util';
import pg from 'pg';
import { loadConfig } from '../../src/config/load.js';
import { REPLICATED_KINDS } from '../../src/realms/kinds/all.js';
import { openRealms } from '../../src/service/open-realms.js';
import { join } from '../../src/sites/membership.js';
import { createLog } from '../../src/telemetry/log.js';
import { admin } from './app.js';
import { atEnd } from './cleanup.js';
import { Installation } from './command.js';
import { type Reply, send } from './http.js';
import { Postgres } from './postgres.js';
import { type Program, until } from './processes.js';
import { Relay } from './relay.js';

/** As docs/sites.md asks, but quicker to notice a fault and to try again. */
const REPLICATING = {
  wal_level: 'logical',
  max_slot_wal_keep_size: '1GB',
  wal_retrieve_retry_interval: '200ms',
  wal_receiver_timeout: '10s',
  wal_sender_timeout: '10s',
  max_logical_replication_workers: '8',
  max_worker_processes: '12',
};

/** For tests that wait for many heartbeats. In others, the queries of quick ones cost more time than is saved. */
export const QUICK_HEARTBEAT = { siteHeartbeat: '400ms' };

export function startSiteServers(count: number): Promise<Postgres[]> {
  return Promise.all(Array.from({ length: count }, () => Postgres.start(REPLICATING)));
}

/** One site: a database on a server of its own, and a node. */
export class Site {
  node: Program | undefined;
  config: object = {};
  /** By the name of the site that each leads to. All of this site's traffic to that one goes through it. */
  readonly relays = new Map<string, Relay>();
  /** By URL. A new connection costs PostgreSQL ten times as much as a query for every record. */
  readonly #pools = new Map<string, pg.Pool>();

  constructor(
    readonly name: string,
    readonly server: Postgres,
    /** By shard. */
    readonly databases: Record<string, string> & { main: string },
    readonly installation: Installation,
  ) {}

  get urls(): Installation['urls'] {
    return this.installation.urls;
  }

  configure(changes: object): void {
    this.config = { ...this.config, ...changes };
    this.installation.configure(this.config);
  }

  async start(...args: string[]): Promise<void> {
    this.node = await this.installation.start(...args);
  }

  /** Runs a command with `--json`. */
  async run(...args: string[]): Promise<Reply['json']> {
    const { code, stdout, stderr } = await this.installation.run([...args, '--json']);
    if (!stdout) throw new Error(`${args.join(' ')} ended with ${code}: ${stderr}`);
    return { code, ...JSON.parse(stdout) };
  }

  api(method: string, path: string, body?: unknown): Promise<Reply> {
    return admin(this.urls, method, path, body);
  }

  async query(text: string, values: unknown[] = [], shard = 'main'): Promise<pg.QueryResult['rows']> {
    return (await this.#poolAt(this.databases[shard] as string).query(text, values)).rows;
  }

  /** Every live record that replicates, by shard, table, realm and id. */
  async records(): Promise<Record<string, unknown>> {
    const live =
      "(expires_at IS NULL OR expires_at > $1) AND realm NOT IN (SELECT realm FROM fences WHERE state = 'left')";
    const selects = REPLICATED_KINDS.map(
      ({ table }) => `SELECT concat('${table}/', realm, '/', id) AS key, fields FROM ${table} WHERE ${live}`,
    );
    const records: Record<string, unknown> = {};
    for (const shard of Object.keys(this.databases)) {
      const rows = await this.query(selects.join(' UNION ALL '), [Date.now()], shard);
      for (const { key, fields } of rows) records[`${shard}/${key}`] = JSON.parse(fields);
    }
    return records;
  }

  /** The node and the database, with no warning. */
  async crash(): Promise<void> {
    await Promise.all([this.node?.stop('SIGKILL'), this.server.crash()]);
  }

  /** As `sites join` does, but it saves a process, and leaves the copying to the node. */
  async joinInProcess(): Promise<void> {
    const { file, variables } = this.installation;
    const { config } = loadConfig(file, 'database', variables);
    const options = { publicUrl: '', duty: 'command', log: createLog('silent') } as const;
    const { sites, close } = await openRealms(config, variables, options);
    const unmet = await join(sites).finally(close);
    if (unmet.length > 0) throw new Error(`${this.name} did not join: ${JSON.stringify(unmet)}`);
  }

  #poolAt(connectionString: string): pg.Pool {
    const known = this.#pools.get(connectionString);
    if (known) return known;
    // Tests crash servers and drop databases. The pool then replaces its connections.
    const pool = new pg.Pool({ connectionString }).on('error', () => {});
    this.#pools.set(connectionString, pool);
    atEnd(() => pool.end());
    return pool;
  }
}

export interface CloudsOptions {
  /** What every site's file has besides its database and the sites. */
  config?: object;
  shards?: string[];
}

/** Sites named a, b, c and so on, one for each server. They share the first one's `publicUrl`. */
export class Clouds {
  private constructor(readonly sites: Site[]) {}

  /** With their files written, and nothing run. */
  static async create(servers: Postgres[], { config = {}, shards = [] }: CloudsOptions = {}): Promise<Clouds> {
    const sites: Site[] = [];
    for (const [index, server] of servers.entries()) {
      const databases: Site['databases'] = { main: await server.createDatabase() };
      for (const shard of shards) databases[shard] = await server.createDatabase();
      sites.push(new Site('abcdefgh'.charAt(index), server, databases, await Installation.create()));
    }
    for (const site of sites) {
      for (const other of sites) if (other !== site) site.relays.set(other.name, await Relay.start(other.server.port));
      const reach = ({ name, databases }: Site): object => {
        const at = (shard: string): object => {
          const url = databases[shard] as string;
          return { database: site.relays.get(name)?.inFrontOf(url) ?? url };
        };
        return { ...at('main'), shards: Object.fromEntries(shards.map((shard) => [shard, at(shard)])) };
      };
      const listed = Object.fromEntries(sites.map((other) => [other.name, reach(other)]));
      site.configure({ publicUrl: sites[0]?.urls.identity, ...config, ...reach(site), site: site.name, sites: listed });
    }
    return new Clouds(sites);
  }

  /** Joined, and all serving. */
  static async running(servers: Postgres[], options: CloudsOptions = {}): Promise<Clouds> {
    const clouds = await Clouds.create(servers, options);
    const [first, ...others] = clouds.sites as [Site, ...Site[]];
    // The first site applies the file, and the others copy it.
    await first.start();
    for (const site of clouds.sites) await site.joinInProcess();
    await Promise.all(others.map((site) => site.start()));
    await clouds.untilLinked();
    for (const { name, urls } of clouds.sites) {
      const health = `${urls.management}/health/ready?role=all`;
      await until(`${name} is healthy`, async () => (await send(health)).json.degraded.length === 0);
    }
    return clouds;
  }

  /** The relays between two sites, between one and all others, or between all. */
  relays(one?: Site, other?: Site): Relay[] {
    return this.sites.flatMap((from) =>
      [...from.relays].flatMap(([to, relay]) =>
        [one, other].every((end) => !end || end === from || end.name === to) ? relay : [],
      ),
    );
  }

  cut(one?: Site, other?: Site): void {
    for (const relay of this.relays(one, other)) relay.cut();
  }

  heal(): void {
    for (const relay of this.relays()) relay.heal();
  }

  /** What `work` writes at different sites is concurrent. The links stay up, which saves waiting for new ones. */
  async apart<Result>(work: () => Promise<Result>): Promise<Result> {
    await this.untilEqual();
    for (const relay of this.relays()) relay.drop();
    const result = await work().finally(() => this.heal());
    await this.untilEqual();
    return result;
  }

  /** In each direction. */
  delay(milliseconds: number): void {
    for (const relay of this.relays()) relay.delay(milliseconds);
  }

  async untilLinked(sites: Site[] = this.sites): Promise<void> {
    for (const site of sites) {
      await until(`the links of ${site.name} stream`, async () => {
        const { items, shards } = (await site.api('GET', '/sites')).json;
        const links = items?.filter((link: { site: string }) => sites.some(({ name }) => name === link.site));
        return (
          links?.length === (sites.length - 1) * Object.keys(site.databases).length &&
          links.every((link: { state: string; inTouch: boolean }) => link.state === 'streaming' && link.inTouch) &&
          shards.every((shard: { serves: string }) => shard.serves === 'everything')
        );
      });
    }
  }

  /** Waits until the sites hold the same records, and gives them. */
  async untilEqual(sites: Site[] = this.sites): Promise<Record<string, unknown>> {
    let differing: string[] = [];
    const waiting = until('the sites are equal', async () => {
      const all = await Promise.all(sites.map((site) => site.records()));
      const keys = [...new Set(all.flatMap((records) => Object.keys(records)))];
      differing = keys.filter((key) => all.some((records) => !isDeepStrictEqual(records[key], all[0]?.[key])));
      return differing.length === 0 ? all[0] : undefined;
    });
    return waiting.catch((cause) => Promise.reject(new Error(`these differ: ${differing.slice(0, 9)}`, { cause })));
  }

  /** Frees the servers for other sites. */
  async close(): Promise<void> {
    await Promise.all(this.sites.map(({ node }) => node?.stop('SIGKILL')));
    this.cut();
    for (const { server } of this.sites) {
      for (const { datname, subname } of (await server.query('postgres', SUBSCRIPTIONS)).rows) {
        const alter = `ALTER SUBSCRIPTION ${subname}`;
        await server.query(datname, `${alter} DISABLE; ${alter} SET (slot_name = NONE); DROP SUBSCRIPTION ${subname}`);
      }
    }
    for (const { server } of this.sites) {
      await server.query('postgres', 'SELECT pg_terminate_backend(active_pid, 5000) FROM pg_replication_slots');
      await server.query('postgres', 'SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots');
    }
  }
}

const SUBSCRIPTIONS = 'SELECT datname, subname FROM pg_subscription JOIN pg_database ON pg_database.oid = subdbid';
