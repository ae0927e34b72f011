/** What the cases of the scale benchmark share: a PostgreSQL server, Ballast on it, and the measuring of both. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import { atEnd } from '../../test/support/cleanup.js';
import { Installation } from '../../test/support/command.js';
import type { Reply } from '../../test/support/http.js';
import { Postgres } from '../../test/support/postgres.js';
import { cpuSoFar, interleave, median, repeat } from '../measure.js';
import { requireProgram } from '../servers.js';

export const LANES = 8;
const ROUNDS = 3;
const WARM_UP_ROUNDS = 2;
const SECONDS = 1;

/** The size, or the share of it that `BENCH_SIZE` asks for, such as 0.1 for a quick look. */
export function sized(full: number): number {
  const share = Number(process.env.BENCH_SIZE ?? 1);
  if (!(share >= 0.01 && share <= 10)) throw new Error('BENCH_SIZE must be a number from 0.01 to 10.');
  return Math.round(full * share);
}

export interface Site {
  installation: Installation;
  database: pg.Client;
  url: string;
}

export async function postmasterOf(postgres: Postgres): Promise<number> {
  const { rows } = await postgres.query('postgres', 'SHOW data_directory');
  return Number.parseInt(readFileSync(join(rows[0].data_directory, 'postmaster.pid'), 'utf8'), 10);
}

export class Rig {
  private constructor(
    private readonly postgres: Postgres,
    private readonly postmaster: number,
  ) {}

  static async start(): Promise<Rig> {
    requireProgram('postgres', 'postgresql');
    const postgres = await Postgres.start();
    // So that seeding sets off no checkpoint that is still running when the rounds begin.
    await postgres.query('postgres', "ALTER SYSTEM SET max_wal_size = '16GB'");
    await postgres.query('postgres', 'SELECT pg_reload_conf()');
    return new Rig(postgres, await postmasterOf(postgres));
  }

  get postgresCpu(): number {
    return cpuSoFar(this.postmaster);
  }

  /** An installation with a database of its own. */
  async site(config: object): Promise<Site> {
    const url = await this.postgres.createDatabase();
    const database = new pg.Client(url);
    await database.connect();
    atEnd(() => database.end());
    return { installation: await Installation.create({ ...config, database: url }), database, url };
  }

  /** One round: what an operation costs the server, and PostgreSQL. */
  async cost(pid: number, lanes: (() => unknown)[]): Promise<Cost> {
    const [server, postgres] = [cpuSoFar(pid), this.postgresCpu];
    const { count } = await repeat(lanes, SECONDS);
    return {
      server: ((cpuSoFar(pid) - server) * 1e6) / count,
      postgres: ((this.postgresCpu - postgres) * 1e6) / count,
    };
  }
}

/** Microseconds of CPU for one operation. */
export interface Cost {
  server: number;
  postgres: number;
}

/** The same for this process, which does the bare work. */
export async function ownCost(operation: () => unknown): Promise<Cost> {
  const before = process.cpuUsage();
  const { count } = await repeat([operation, operation], SECONDS / 2);
  const { user, system } = process.cpuUsage(before);
  return { server: (user + system) / count, postgres: 0 };
}

/** Each contender's median, over interleaved rounds. */
export async function medianCosts(contenders: (() => Promise<Cost>)[], warmUp = WARM_UP_ROUNDS): Promise<Cost[]> {
  const samples = await interleave(contenders, warmUp + ROUNDS, (round) => round());
  return [...samples.values()].map((costs) => ({
    server: median(costs.slice(warmUp).map((cost) => cost.server)),
    postgres: median(costs.slice(warmUp).map((cost) => cost.postgres)),
  }));
}

export function inLanes(step: () => unknown): (() => unknown)[] {
  return Array.from({ length: LANES }, () => step);
}

/** Gives every number below `size` once before any comes again, and no two neighbours in a row. */
export function scattered(size: number): () => number {
  const LARGE_PRIME = 15_485_863;
  let current = 0;
  return () => {
    current = (current + LARGE_PRIME) % size;
    return current;
  };
}

/** A refusal is cheap, and must not count as work done. */
export async function succeeded(pending: Promise<Reply>): Promise<Reply['json']> {
  const { status, url, text, json } = await pending;
  if (status >= 300) throw new Error(`${url} answered ${status}: ${text}`);
  return json;
}
