import { MINUTE, SECOND } from '../config/values.js';
import { type BatteryState, type BatterySwitch, latestOf, NEVER_SWITCHED } from '../link/battery.js';
import { mergeBatteries } from '../overview/battery.js';
import type { Health } from '../overview/health.js';
import type { Reading } from '../overview/meter.js';
import { within } from '../queues/deadline.js';
import type { Log } from '../telemetry/log.js';
import { keepCounts } from '../telemetry/metrics.js';
import type { GatewayPlan, GatewayRole } from './gateway-role.js';
import type { WorkerStart } from './worker.js';
import { WorkerProcess } from './worker-process.js';

const FIRST_RESTART_MS = 100;
const SLOWEST_RESTART = 10 * SECOND;
/** A worker that lived this long was not in a crash loop. */
const STEADY_AFTER = MINUTE;
/** A stuck worker must not hold up health, metrics or the battery. */
const ANSWER_TIMEOUT = 3 * SECOND;
const RELOAD_TIMEOUT = 30 * SECOND;

/** One position in the pool, which a new worker fills when the last one ends. The number picks the state file. */
interface Slot {
  readonly number: number;
  worker?: WorkerProcess;
  isServing: boolean;
  restartDelay: number;
  restart?: NodeJS.Timeout;
  /**
   * The worker's last metrics. They stand in when it is slow to answer, since Prometheus reads a dip in a counter as a
   * reset.
   */
  metrics: object;
}

/** Runs the gateway in several processes that share its port, and replaces those that die. */
export class WorkerPool implements GatewayRole {
  readonly #slots: Slot[];
  #plan!: GatewayPlan;
  /** The battery's switch, for workers that start later. While identity is down, nobody else could tell them. */
  #switch = NEVER_SWITCHED;
  #endedCounts: object = [];
  /** A reading that comes late waits here for the next report, since no other reading has its counts. */
  readonly #readings: Reading[] = [];
  #isClosed = false;

  constructor(
    count: number,
    private readonly fixed: Omit<WorkerStart, 'plan' | 'battery'>,
    private readonly log: Log,
  ) {
    this.#slots = Array.from({ length: count }, (_, index) => ({
      number: index + 1,
      isServing: false,
      restartDelay: FIRST_RESTART_MS,
      metrics: [],
    }));
  }

  async start(plan: GatewayPlan): Promise<void> {
    this.#plan = plan;
    await Promise.all(this.#slots.map((slot) => this.#fill(slot)));
    // Each worker has read its own state file, and some may hold an older switch.
    await this.switchBattery(await this.battery());
  }

  /** A worker that cannot take the plan is replaced, so that none keeps serving the old routes. */
  async configure(plan: GatewayPlan): Promise<void> {
    this.#plan = plan;
    await this.#ask(
      RELOAD_TIMEOUT,
      (worker) => worker.call('configure', plan),
      (worker) => void worker.stop(),
    );
  }

  async health(): Promise<Health> {
    const answers = await this.#ask(ANSWER_TIMEOUT, (worker) => worker.call('health', null));
    const worst = answers.find(({ ready }) => !ready) ?? answers.find(({ detail }) => detail !== 'ok') ?? answers[0];
    const workers = { serving: answers.length, wanted: this.#slots.length };
    const own = { ...this.#switch, on: this.#switch.until > Date.now(), mode: this.#plan.battery.mode };
    const battery = mergeBatteries([...answers.map((answer) => answer.battery), ...(answers.length > 0 ? [] : [own])]);
    return { ready: worst?.ready ?? false, detail: worst?.detail ?? 'no worker answers', battery, workers };
  }

  async battery(): Promise<BatteryState> {
    return (await this.health()).battery;
  }

  async switchBattery({ until, setAt }: BatterySwitch): Promise<void> {
    this.#switch = latestOf([this.#switch, { until, setAt }]);
    await this.#ask(ANSWER_TIMEOUT, (worker) => worker.call('switchBattery', this.#switch));
  }

  async workerMetrics(): Promise<object[]> {
    await this.#ask(ANSWER_TIMEOUT, async (worker, slot) => {
      slot.metrics = await worker.call('metrics', null);
    });
    return [...this.#slots.map(({ metrics }) => metrics), this.#endedCounts];
  }

  async workerReadings(): Promise<Reading[]> {
    await this.#ask(ANSWER_TIMEOUT, async (worker) => this.#readings.push(await worker.call('reading', null)));
    return this.#readings.splice(0);
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    for (const { restart } of this.#slots) clearTimeout(restart);
    await Promise.all(this.#slots.map(({ worker }) => worker?.stop()));
  }

  /** Gives the answers that come in time, from the workers that serve. */
  async #ask<Answer>(
    timeout: number,
    ask: (worker: WorkerProcess, slot: Slot) => Promise<Answer>,
    onSilence?: (worker: WorkerProcess) => void,
  ): Promise<Answer[]> {
    const asked = this.#slots.map(async (slot) => {
      const { worker, isServing } = slot;
      if (!worker || !isServing) return [];
      const answered = ask(worker, slot).then(
        (answer) => [answer],
        () => [],
      );
      const answer: Answer[] = (await within(timeout, answered)) ?? [];
      if (answer.length === 0) onSilence?.(worker);
      return answer;
    });
    return (await Promise.all(asked)).flat();
  }

  async #fill(slot: Slot): Promise<void> {
    const worker = new WorkerProcess(this.log, (note) => {
      for (const other of this.#slots) if (other !== slot && other.isServing) other.worker?.tell(note);
    });
    const startedAt = performance.now();
    slot.worker = worker;
    void worker.ended.then((how) => this.#replace(slot, how, performance.now() - startedAt));

    const setup = { ...this.fixed.setup, stateFile: `${this.fixed.setup.stateFile}.${slot.number}` };
    let plan = this.#plan;
    await worker.call('start', { ...this.fixed, setup, plan, battery: this.#switch });
    // A reload or a switch may have come while it started.
    while (plan !== this.#plan) {
      plan = this.#plan;
      await worker.call('configure', plan);
    }
    const switched = worker.call('switchBattery', this.#switch);
    slot.isServing = true;
    await switched;
    this.log.info({ worker: slot.number, pid: worker.pid }, 'a worker serves');
  }

  #replace(slot: Slot, how: string, lifetime: number): void {
    slot.isServing = false;
    this.#endedCounts = keepCounts(this.#endedCounts, slot.metrics);
    slot.metrics = [];
    if (this.#isClosed) return;
    const delay = lifetime > STEADY_AFTER ? FIRST_RESTART_MS : slot.restartDelay;
    slot.restartDelay = Math.min(SLOWEST_RESTART, 2 * delay);
    this.log.error({ worker: slot.number, how, restartInMs: delay }, 'a worker ended');
    slot.restart = setTimeout(() => this.#refill(slot), delay);
  }

  async #refill(slot: Slot): Promise<void> {
    try {
      await this.#fill(slot);
    } catch (err) {
      if (!this.#isClosed) this.log.error({ err, worker: slot.number }, 'a worker could not start');
      await slot.worker?.stop();
    }
  }
}
