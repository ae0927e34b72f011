/** The order of a drill. */
import { setTimeout as pause } from 'node:timers/promises';
import { Dice } from './dice.js';
import { rounds, STRIKES } from './faults.js';
import { emptyHistory, FAULT_KINDS, type Fault, type FaultKind, type History } from './history.js';
import { Rig } from './rig.js';
import { Traffic } from './traffic/traffic.js';
import { observeWrites, watchWrites } from './traffic/writes.js';

const MERGE_POLICIES = ['remove-all', 'latest', 'preferred-site', 'preferred-non-null'];

/** The times are in milliseconds. */
export interface DrillOptions {
  seed: number;
  /** No round begins after this, once every kind of fault has struck. */
  duration: number;
  /** The least time that a fault lasts. */
  hold: number;
  /** Between the sites, in each direction. */
  delay: number;
  /** What a busy machine may add to any bound. */
  slack: number;
  /** How many times longer than usual each user rests between steps. */
  restFactor?: number;
  /** The `timers` of each site's file. Left out: Ballast's defaults. */
  timers?: object;
  onRound?(faults: Fault[]): void;
}

export class Drill {
  readonly history: History = emptyHistory();
  readonly #dice: Dice;
  readonly #traffic: Traffic;

  private constructor(
    readonly rig: Rig,
    private readonly options: DrillOptions,
  ) {
    this.#dice = new Dice(options.seed, 'faults');
    this.#traffic = new Traffic(rig.sites, rig.faultyTenant, this.history, options);
  }

  static async prepare(options: DrillOptions): Promise<Drill> {
    const merge = MERGE_POLICIES[options.seed % MERGE_POLICIES.length];
    const rig = await Rig.start({ partition: { merge, preferredSite: 'b' }, timers: options.timers }, options.delay);
    for (const { cloud } of rig.sites) await watchWrites(cloud);
    return new Drill(rig, options);
  }

  /** Fills the history. It throws if any step of a recovery takes over a minute. */
  async run(): Promise<void> {
    const { rig, history, options } = this;
    const end = performance.now() + options.duration;
    try {
      await this.#traffic.start();
      // News travels in order, so after this both sites have the sessions of those who stay signed in.
      await rig.untilRecovered();
      await this.#hold();
      for (const kinds of rounds(this.#dice)) {
        await this.#round(kinds);
        if (history.faults.length >= FAULT_KINDS.length && performance.now() > end) break;
        await pause(options.hold / 2);
      }
      await this.#traffic.finish();
    } finally {
      await this.#traffic.stop();
    }
    await rig.settledRecords();
    await rig.clashes.observe(history);
    history.records = await rig.settledRecords();
    history.written = await observeWrites(rig.clouds.sites, 'ledger');
  }

  async #round(kinds: FaultKind[]): Promise<void> {
    const struck = [];
    for (const kind of kinds) {
      const site = this.#dice.pick(this.rig.sites);
      const { description, strike, undo } = STRIKES[kind](this.rig, site, this.#dice, this.history);
      const fault = { kind, site: site.name, description, from: performance.now(), undoneAt: Infinity, to: Infinity };
      this.history.faults.push(fault);
      struck.push({ fault, undo });
      await strike();
    }
    await this.#hold();
    // The database comes back before the nodes do, so that they need not wait for it.
    struck.sort((first, second) => FAULT_KINDS.indexOf(second.fault.kind) - FAULT_KINDS.indexOf(first.fault.kind));
    const undoneAt = performance.now();
    for (const { undo } of struck) await undo();
    await this.rig.untilRecovered();
    const to = performance.now();
    const faults = struck.map(({ fault }) => Object.assign(fault, { undoneAt, to }));
    this.options.onRound?.(faults);
  }

  /** However slow the machine, every kind of traffic meets each fault. */
  async #hold(): Promise<void> {
    await Promise.all([pause(this.options.hold), this.#traffic.progress()]);
  }
}
