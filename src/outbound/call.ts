import { CallFault } from './call-fault.js';

/** One try at one endpoint. */
export interface Call {
  /**
   * Must be called before anything is sent that is not safe to send twice. Until then, a failed try moves on to another
   * endpoint.
   */
  sending(): void;
  /** Set by the attempt, to close its sockets when the call is given up. */
  cancel?: (() => void) | undefined;
}

/** Ends a try on time, whatever the attempt does. */
export class TimedCall implements Call {
  wasSent = false;
  cancel: Call['cancel'];
  #isOver = false;
  #timer: NodeJS.Timeout | undefined;

  /** @param reachTime How long it may take until `sending`. From then on, it has until the deadline. */
  constructor(
    private readonly reachTime: number,
    private readonly deadline: number,
  ) {}

  sending(): void {
    // The call may have moved on to another endpoint, so this attempt must not send after all.
    if (this.#isOver) throw new CallFault('timeout', 'no answer in time');
    this.wasSent = true;
  }

  async run<Answer>(attempt: () => Promise<Answer>): Promise<Answer> {
    try {
      return await new Promise((resolve, reject) => {
        const expire = (): void => {
          const timeLeft = this.deadline - performance.now();
          if (this.wasSent && timeLeft > 1) this.#timer = setTimeout(expire, timeLeft);
          else reject(new CallFault('timeout', 'no answer in time'));
        };
        this.#timer = setTimeout(expire, Math.ceil(this.reachTime));
        attempt().then(resolve, reject);
      });
    } catch (error) {
      this.cancel?.();
      throw error;
    } finally {
      this.#isOver = true;
      clearTimeout(this.#timer);
    }
  }
}
