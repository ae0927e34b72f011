import type { Registry } from 'prom-client';
import { Secret } from '../crypto/secret.js';
import { Gateway, type GatewayOptions, type GatewaySettings } from '../gateway/gateway.js';
import type { ListenAddress, Listener } from '../http/listener.js';
import type { BatteryState, BatterySwitch } from '../link/battery.js';
import type { Health, Observed } from '../overview/health.js';
import type { Log } from '../telemetry/log.js';

/** What is fixed while a gateway runs, as plain data that can be sent to a worker. */
export interface GatewaySetup extends Omit<GatewayOptions, 'secret' | 'log' | 'metrics'> {
  secret: string;
}

/** What a reload can change. */
export interface GatewayPlan extends GatewaySettings {
  certificate: ListenAddress['tls'];
}

/** The gateway, in this process or in workers. */
export interface GatewayRole extends Observed {
  start(plan: GatewayPlan): Promise<void>;
  configure(plan: GatewayPlan): Promise<void>;
  /** Lets the requests in flight finish first. */
  close(): Promise<void>;
}

export class LocalGateway implements GatewayRole {
  readonly #gateway: Gateway;
  #listener: Listener | undefined;

  /** @param listen Called once the gateway can serve. */
  constructor(
    setup: GatewaySetup,
    private readonly listen: () => Promise<Listener>,
    log: Log,
    metrics: Registry,
  ) {
    this.#gateway = new Gateway({ ...setup, secret: new Secret(setup.secret), log, metrics });
  }

  async start(plan: GatewayPlan): Promise<void> {
    await this.#gateway.start(plan);
    this.#listener = await this.listen();
    this.#listener.serve(this.#gateway.handle);
  }

  async configure(plan: GatewayPlan): Promise<void> {
    await this.#gateway.configure(plan);
    this.#listener?.useCertificate(plan.certificate);
  }

  health(): Health {
    return this.#gateway.health();
  }

  async battery(): Promise<BatteryState> {
    return this.health().battery;
  }

  switchBattery(next: BatterySwitch): Promise<void> {
    return this.#gateway.switchBattery(next);
  }

  readonly share: Gateway['share'] = (tell) => this.#gateway.share(tell);

  async close(): Promise<void> {
    this.#gateway.drain();
    await this.#listener?.close();
    await this.#gateway.close();
  }
}
