/** From here on a clock counts as wrong. It is well below the difference at which new tokens are refused. */
export const MAX_OFFSET_MS = 10_000;
const READINGS = 3;

/** Compares this machine's clock with the times that another one sends. */
export class ClockOffset {
  #readings: number[] = [];

  constructor(
    /** Whose clock the other one is, such as "identity's". */
    private readonly reference: string,
  ) {}

  /**
   * How far this clock is ahead, in milliseconds. A time that was held up on its way makes it look further ahead than it is,
   * so the lowest of the latest readings counts.
   */
  get ahead(): number {
    return this.#readings.length === 0 ? 0 : Math.min(...this.#readings);
  }

  /** For health: says what is wrong, if anything is. */
  get fault(): string | undefined {
    return clockFault(this.ahead, this.reference);
  }

  observe(theirTime: number, ownTime: number = Date.now()): void {
    this.#readings = [...this.#readings, ownTime - theirTime].slice(-READINGS);
  }
}

/** Says how wrong a clock is that is this many milliseconds ahead of `reference`, unless it is near enough. */
export function clockFault(ahead: number, reference: string): string | undefined {
  if (Math.abs(ahead) < MAX_OFFSET_MS) return undefined;
  return `the clock is ${Math.round(Math.abs(ahead) / 1000)} s ${ahead > 0 ? 'ahead of' : 'behind'} ${reference}`;
}
