/** What each role of a process says about its own health. */
import type { BatteryState } from '../link/battery.js';
import { within } from '../queues/deadline.js';
import type { BatteryHolder } from './battery.js';
import type { Reading } from './meter.js';

export type RoleName = 'identity' | 'gateway';

export interface Health {
  ready: boolean;
  /** `ok`, or what is degraded. */
  detail: string;
  battery: BatteryState;
  workers?: { serving: number; wanted: number };
}

export interface Observed extends BatteryHolder {
  health(): Health | Promise<Health>;
  /** What the role's other processes have measured, with one list of metrics for each. */
  workerMetrics?(): Promise<object[]>;
  workerReadings?(): Promise<Reading[]>;
}

export type ObservedRoles = Partial<Record<RoleName, Observed>>;

export function rolesIn(running: ObservedRoles): [RoleName, Observed][] {
  return Object.entries(running) as [RoleName, Observed][];
}

/** Identity asks its database, which may hang. A gateway answers from memory. */
export async function healthOf(role: RoleName, observed: Observed, timeout: number): Promise<Health> {
  const asked = Promise.resolve(observed.health());
  const health = await (role === 'identity' ? within(timeout, asked) : asked);
  return health ?? { ready: false, detail: 'the database is slow to answer', battery: await observed.battery() };
}

export function workersOf({ workers }: Health): string[] {
  return workers ? [`${workers.serving} of ${workers.wanted} workers serve`] : [];
}

export function faultsOf(role: RoleName, health: Health): string[] {
  const { detail, workers } = health;
  const faults = [
    ...(detail === 'ok' ? [] : [detail]),
    ...(workers?.serving === workers?.wanted ? [] : workersOf(health)),
  ];
  return faults.map((fault) => `${role}: ${fault}`);
}
