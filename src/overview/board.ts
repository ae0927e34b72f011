import { LRUCache } from 'lru-cache';
import { atMost } from '../config/cache-size.js';
import { HOUR, MINUTE } from '../config/values.js';
import { type Delivery, type NodeReport, nodeReport, STEP, STEPS } from '../link/report.js';
import { within } from '../queues/deadline.js';
import {
  type FailingLane,
  failingLanes,
  MAX_NODES,
  Reports,
  type StoredError,
  type StoredReport,
} from '../store/reports.js';
import type { Shards } from '../store/shards/shards.js';
import { isUnavailable } from '../telemetry/errors.js';
import type { Log } from '../telemetry/log.js';
import { DATABASE_TIMEOUT } from './observer.js';

/** A report is kept for as long as its traffic shows in the charts. */
const KEPT = STEPS * STEP;
export const RECENT_ERRORS = 15 * MINUTE;
const RECENT_DEATHS = HOUR;
const OVERDUE = 10 * MINUTE;

export interface Heard {
  report: NodeReport;
  /** By the clock of the identity node that took it. */
  at: number;
}

export interface BoardReading {
  heard: Heard[];
  /** False if the database did not answer, so that the rest is from this node's memory. */
  complete: boolean;
  /** Since when reports can be stored. A node does not count as silent for any time before that. */
  listeningSince: number;
  recentErrors: number;
  lanes: FailingLane[];
}

/** Where the site's processes leave their reports: the main shard, and this node's memory for when that is down. */
export class Board {
  readonly #reports: Reports;
  readonly #heard = new LRUCache<string, Heard>(atMost(MAX_NODES));
  #listeningSince: number | undefined;
  #prunedAt = 0;

  constructor(
    private readonly shards: Shards,
    private readonly log: Log,
  ) {
    this.#reports = new Reports(shards.main.engine);
  }

  /** Tells whether the report was stored. If not, the sender keeps its exceptions and sends them again. */
  async receive({ report, batch }: Delivery): Promise<boolean> {
    const at = Date.now();
    this.#heard.set(report.id, { report, at });
    const isStored = await this.#attempt(async () => {
      await this.#reachable().save(report.id, at, report);
      const errors = batch.exceptions.map((group) => ({ ...group, node: report.name, version: report.version }));
      if (errors.length > 0) await this.#reports.countErrors(report.id, batch.number, errors);
      if (at - this.#prunedAt > MINUTE) {
        this.#prunedAt = at;
        await this.#reports.prune(at - KEPT, at);
      }
      return true;
    });
    this.#listeningSince = isStored ? (this.#listeningSince ?? at) : undefined;
    return isStored ?? false;
  }

  /** Never fails, and never waits long. */
  async read(): Promise<BoardReading> {
    const now = Date.now();
    const ask = <Result>(question: () => Promise<Result>): Promise<Result | undefined> =>
      within(DATABASE_TIMEOUT, this.#attempt(question));
    const limits = { diedSince: now - RECENT_DEATHS, dueBefore: now - OVERDUE };
    const serving = this.shards.all.filter(({ isServing }) => isServing);
    const [rows, recentErrors = 0, lanes] = await Promise.all([
      ask(() => this.#reachable().since(now - KEPT)),
      ask(() => this.#reachable().countErrorsSince(now - RECENT_ERRORS)),
      Promise.all(serving.map(({ engine }) => ask(() => failingLanes(engine, limits)))),
    ]);
    for (const row of rows?.toReversed() ?? []) this.#remember(row);
    if (!rows) this.#listeningSince = undefined;
    return {
      heard: [...this.#heard.values()].filter(({ at }) => at > now - KEPT),
      complete: rows !== undefined,
      listeningSince: this.#listeningSince ?? now,
      recentErrors,
      lanes: lanes.flatMap((found) => found ?? []),
    };
  }

  errors(): Promise<StoredError[]> {
    return this.#reachable().errors(Date.now());
  }

  dismiss(fingerprint: string): Promise<boolean> {
    return this.#reachable().dismiss(fingerprint);
  }

  #remember({ id, at, report: stored }: StoredReport): void {
    if (at <= (this.#heard.get(id)?.at ?? 0)) return;
    // Another version may have written it.
    const report = nodeReport.safeParse(JSON.parse(stored)).data;
    if (report) this.#heard.set(id, { report, at });
  }

  #reachable(): Reports {
    this.shards.main.journal.requireFollowing();
    return this.#reports;
  }

  async #attempt<Result>(work: () => Promise<Result>): Promise<Result | undefined> {
    try {
      return await work();
    } catch (err) {
      if (!isUnavailable(err)) this.log.error({ err }, "could not read or store the nodes' reports");
      return undefined;
    }
  }
}
