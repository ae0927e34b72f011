import { setMaxListeners } from 'node:events';
import { SECOND } from '../../config/values.js';
import { type JobHandlers, jobTypeOf } from './job-type.js';
import type { ClaimedJob, Jobs, Lane } from './jobs.js';

/** How long a process that is stopping waits for its jobs. */
const GRACE = 5 * SECOND;

function realmKeyOf({ type, realm }: Lane): string {
  return `${type}/${realm}`;
}

function keyOf(lane: Lane): string {
  return `${realmKeyOf(lane)}/${lane.destination}`;
}

/**
 * Decides which jobs this process runs at once. Lanes take turns, each within its type's limits, so a lane
 * whose jobs hang holds its own few places and no more.
 *
 * Only `poll` looks across lanes. Asking for the most urgent job outside the full lanes each time that a place
 * came free would read past their whole backlog for every job.
 */
export class JobRunner {
  /** The lanes that may have a job due, in the order of their turns. */
  #waiting = new Map<string, Lane>();
  /** How many jobs run, by type, by type and realm, and by lane. */
  readonly #counts = new Map<string, number>();
  readonly #running = new Set<Promise<void>>();
  readonly #cutOff = new AbortController();
  #filling: Promise<void> | undefined;
  #isStopping = false;

  constructor(
    private readonly jobs: Jobs,
    private readonly handlers: JobHandlers,
    private readonly onError: (error: unknown) => void,
  ) {
    setMaxListeners(0, this.#cutOff.signal);
  }

  /** Finds the lanes that have work, and starts what there is room for. */
  async poll(): Promise<void> {
    const lanes = await this.jobs.dueLanes(Object.keys(this.handlers));
    this.#waiting = new Map(lanes.map((lane) => [keyOf(lane), lane]));
    this.#fill();
  }

  /** Looks into one lane now, without waiting for the next poll. */
  wake(lane: Lane): void {
    this.#waiting.set(keyOf(lane), lane);
    this.#fill();
  }

  /** Starts no more jobs. Those that outlast the grace are handed back, for the next process to take at once. */
  async stop(): Promise<void> {
    this.#isStopping = true;
    const deadline = setTimeout(() => this.#cutOff.abort(), GRACE);
    await this.#filling;
    await Promise.all(this.#running);
    clearTimeout(deadline);
  }

  /** Jobs are claimed one at a time, so that two claims cannot both take the last free place. */
  #fill(): void {
    if (this.#filling || this.#isStopping) return;
    const lane = this.#takeTurn();
    if (!lane) return;
    this.#filling = this.#startNext(lane)
      .catch((error) => {
        this.#waiting.clear();
        this.onError(error);
      })
      .finally(() => {
        this.#filling = undefined;
        this.#fill();
      });
  }

  #takeTurn(): Lane | undefined {
    for (const [key, lane] of this.#waiting) {
      if (!this.#hasRoom(lane)) continue;
      this.#waiting.delete(key);
      this.#waiting.set(key, lane);
      return lane;
    }
    return undefined;
  }

  #hasRoom(lane: Lane): boolean {
    const { maxRunning, maxRunningPerRealm, maxRunningPerDestination } = jobTypeOf(this.handlers, lane.type);
    if (this.#count(lane.type) >= maxRunning) return false;
    const inRealm = this.#count(realmKeyOf(lane));
    if (inRealm >= maxRunningPerRealm) return false;
    if (maxRunningPerDestination === undefined) return true;
    // Once half of a realm's places are taken, each destination gets only one. Otherwise a few destinations that hang
    // would soon hold them all.
    return this.#count(keyOf(lane)) < (inRealm < maxRunningPerRealm / 2 ? maxRunningPerDestination : 1);
  }

  async #startNext(lane: Lane): Promise<void> {
    const job = await this.jobs.claim(lane, jobTypeOf(this.handlers, lane.type));
    if (!job) return void this.#waiting.delete(keyOf(lane));
    this.#addToCounts(lane, 1);
    const running = this.#run(job)
      .catch(this.onError)
      .finally(() => {
        this.#running.delete(running);
        this.#addToCounts(lane, -1);
        this.#fill();
      });
    this.#running.add(running);
  }

  async #run(job: ClaimedJob): Promise<void> {
    const state = await this.jobs.run(job, jobTypeOf(this.handlers, job.type), this.#cutOff.signal);
    // The lane rests until the next poll. Against a dead server, a long queue would otherwise fail at full speed.
    if (state === 'ready') this.#waiting.delete(keyOf(job));
  }

  #count(key: string): number {
    return this.#counts.get(key) ?? 0;
  }

  #addToCounts(lane: Lane, change: number): void {
    for (const key of [lane.type, realmKeyOf(lane), keyOf(lane)]) {
      const count = this.#count(key) + change;
      if (count === 0) this.#counts.delete(key);
      else this.#counts.set(key, count);
    }
  }
}
