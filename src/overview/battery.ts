/** The battery's state as it is reported, over all the roles of a process. */
import { z } from 'zod';
import { timestamp } from '../config/values.js';
import { time } from '../http/reply-fields.js';
import { type BatteryState, type BatterySwitch, latestOf } from '../link/battery.js';

/** What a role offers for the battery. Neither method may need the database or the link. */
export interface BatteryHolder {
  battery(): Promise<BatteryState>;
  switchBattery(next: BatterySwitch): Promise<void>;
}

export const batteryView = z.object({
  on: z.boolean(),
  mode: z.enum(['manual', 'auto']).optional(),
  until: time.nullable().describe('When the switch turns itself off, while it is on.'),
  switchedAt: time.nullable(),
});

export type BatteryReport = z.output<typeof batteryView>;

export function batteryReport({ on, mode, until, setAt }: BatteryState): BatteryReport {
  return {
    on,
    mode,
    until: until > Date.now() ? timestamp(until) : null,
    switchedAt: setAt > 0 ? timestamp(setAt) : null,
  };
}

export function mergeBatteries(states: BatteryState[]): BatteryState {
  const { until, setAt } = latestOf(states);
  return { until, setAt, on: states.some(({ on }) => on), mode: states.find(({ mode }) => mode)?.mode };
}
