import type { Route } from '../../config/route.js';
import { SECOND } from '../../config/values.js';
import { Endpoint } from '../../outbound/balancer.js';
import { Connections } from '../../outbound/connections.js';
import type { Log } from '../../telemetry/log.js';

const CONNECT_TIMEOUT = 5 * SECOND;
const MAX_HEADER_BYTES = 64 * 1024;
const FAILED_CHECKS_TO_LEAVE = 2;

/**
 * One server of a service: its connections, breaker and health. Routes with the same origin, `tls` and `health` share
 * it.
 */
export class Upstream extends Endpoint<Connections> {
  #failedChecks = 0;
  #checking: NodeJS.Timeout | undefined;

  constructor(origin: string, { tls, health }: Route, log: Log) {
    super(origin, new Connections(origin, { tls, connectTimeout: CONNECT_TIMEOUT, maxHeaderSize: MAX_HEADER_BYTES }));
    if (!health) return;
    const check = async (): Promise<void> => {
      const wasHealthy = this.isHealthy;
      this.#failedChecks = (await this.#answers(health)) ? 0 : this.#failedChecks + 1;
      if (wasHealthy !== this.isHealthy)
        log.warn({ upstream: origin }, wasHealthy ? 'an upstream is unhealthy' : 'an upstream is healthy again');
      // A server that has come back need not wait out its breaker.
      if (!wasHealthy && this.isHealthy) this.breaker.succeeded(performance.now());
      this.#checking?.refresh();
    };
    this.#checking = setTimeout(check, health.interval).unref();
  }

  get isHealthy(): boolean {
    return this.#failedChecks < FAILED_CHECKS_TO_LEAVE;
  }

  /** Requests in flight still finish. */
  close(): void {
    clearTimeout(this.#checking);
    this.#checking = undefined;
    this.target.close();
  }

  /**
   * Checks on a new connection each time, since a server may go on serving old connections while it accepts no new
   * ones.
   */
  async #answers({ path, interval }: NonNullable<Route['health']>): Promise<boolean> {
    const connection = this.target.open();
    const deadline = setTimeout(() => connection.destroy(), Math.max(interval, SECOND)).unref();
    try {
      const { statusCode, body } = await connection.client.request({ method: 'GET', path });
      body.on('error', () => {});
      return statusCode < 400;
    } catch {
      return false;
    } finally {
      clearTimeout(deadline);
      connection.destroy();
    }
  }
}
