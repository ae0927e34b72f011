/** The program that each of `--workers` runs. The first process tells it everything, so it reads no file. */

import cluster from 'node:cluster';
import { Registry } from 'prom-client';
import type { Config } from '../config/schema.js';
import type { Address } from '../config/values.js';
import type { Note } from '../gateway/state/notes.js';
import type { Listener } from '../http/listener.js';
import type { BatterySwitch } from '../link/battery.js';
import { Meter } from '../overview/meter.js';
import { explain } from '../telemetry/errors.js';
import type { ExceptionGroup, Exceptions } from '../telemetry/exceptions.js';
import { createLog } from '../telemetry/log.js';
import { addProcessMetrics } from '../telemetry/process-metrics.js';
import { CRASH } from './crash-file.js';
import { type GatewayPlan, type GatewaySetup, LocalGateway } from './gateway-role.js';
import { bindListener } from './role.js';

export interface WorkerStart {
  setup: GatewaySetup;
  address: Address;
  plan: GatewayPlan;
  battery: BatterySwitch;
  logLevel: Config['log']['level'];
}

const metrics = new Registry();
addProcessMetrics(metrics);
const meter = new Meter(metrics);
let exceptions: Exceptions | undefined;
let gateway: LocalGateway;
let started: Promise<void> | undefined;
let hearOthers: ((note: Note) => void) | undefined;
let isStopping = false;

const calls = {
  start({ setup, address, plan, battery, logLevel }: WorkerStart): Promise<void> {
    const listen = async (): Promise<Listener> => {
      await gateway.switchBattery(battery);
      return bindListener('gateway', { ...address, tls: plan.certificate });
    };
    const log = createLog(logLevel);
    exceptions = log.exceptions;
    gateway = new LocalGateway(setup, listen, log, metrics);
    started = gateway.start(plan).then(() => {
      hearOthers = gateway.share((note) => tell({ note }));
    });
    return started;
  },
  configure: (plan: GatewayPlan) => gateway.configure(plan),
  switchBattery: (next: BatterySwitch) => gateway.switchBattery(next),
  hear: async (note: Note) => hearOthers?.(note),
  health: async (_: null) => gateway.health(),
  metrics: (_: null): Promise<object> => metrics.getMetricsAsJSON(),
  reading(_: null) {
    passOnExceptions();
    return meter.read();
  },
};

export type WorkerCalls = typeof calls;
export type WorkerRequest = { id: number; call: keyof WorkerCalls; argument: unknown };
export type WorkerMessage =
  'loaded' | { note: Note } | { exceptions: ExceptionGroup[] } | { id: number; result?: unknown; error?: string };

function tell(message: WorkerMessage): void {
  // It fails only when the first process is gone, and Node then ends this one.
  process.send?.(message, () => {});
}

function passOnExceptions(): void {
  const groups = exceptions?.take() ?? [];
  if (groups.length > 0) tell({ exceptions: groups });
}

async function stop(): Promise<void> {
  if (isStopping) return;
  isStopping = true;
  if (started) {
    // The first process has been told if the start failed.
    await started.catch(() => {});
    await gateway.close();
  }
  passOnExceptions();
  cluster.worker?.disconnect();
}

process.on('message', async ({ id, call, argument }: WorkerRequest) => {
  try {
    tell({ id, result: await calls[call](argument as never) });
  } catch (error) {
    tell({ id, error: explain(error) });
  }
});
process.on('uncaughtExceptionMonitor', (error) => {
  exceptions?.add(error, CRASH);
  passOnExceptions();
});
process.on('SIGTERM', stop);
// A terminal sends these to every process of the group, but only the first process should act on them.
process.on('SIGINT', () => {}).on('SIGHUP', () => {});
tell('loaded');
