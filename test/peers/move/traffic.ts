import { setTimeout as pause } from 'node:timers/promises';
import { atEnd } from '../../support/cleanup.js';
import { until } from '../../support/processes.js';

/** Keeps the load small while a test waits for something slow, such as an export. */
const IDLE_PACE = 1000;

/** Callers that each repeat one task, side by side, and never retry. A task fails by throwing. */
export class Traffic {
  readonly failures: string[] = [];
  readonly #rounds = new Map<string, number>();
  readonly #callers: Promise<void>[] = [];
  #pace: 'idle' | 'full' | 'stopped' = 'idle';

  constructor() {
    atEnd(() => this.stop());
  }

  add(tasks: Record<string, () => Promise<unknown>>): void {
    for (const [name, task] of Object.entries(tasks)) this.#callers.push(this.#repeat(name, task));
  }

  /** Makes the change at full pace, with whole rounds of every task before and after it. */
  async around(change: () => Promise<unknown>): Promise<void> {
    this.#pace = 'full';
    await this.#moreRounds(2);
    await change();
    await this.#moreRounds(3);
    this.#pace = 'idle';
  }

  async stop(): Promise<void> {
    this.#pace = 'stopped';
    await Promise.all(this.#callers);
  }

  async #repeat(name: string, task: () => Promise<unknown>): Promise<void> {
    for (let round = 0; this.#pace !== 'stopped'; round++) {
      this.#rounds.set(name, round);
      await task().catch((error) => this.failures.push(`${name}: ${error.message}`));
      if (this.#pace === 'idle') await pause(IDLE_PACE);
    }
  }

  async #moreRounds(count: number): Promise<void> {
    const before = new Map(this.#rounds);
    await until('more traffic', () => [...before].every(([name, round]) => this.#rounds.get(name) >= round + count));
  }
}
