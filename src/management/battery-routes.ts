import { z } from 'zod';
import { DAY, duration, SECOND } from '../config/values.js';
import { type BatteryState, flip } from '../link/battery.js';
import {
  type BatteryHolder,
  type BatteryReport,
  batteryReport,
  batteryView,
  mergeBatteries,
} from '../overview/battery.js';
import { type Route, route } from './route.js';

export const batteryLength = duration(SECOND, DAY);

const switchOn = z.strictObject({ for: batteryLength.prefault('1h') });

export function batteryRoutes(holders: BatteryHolder[]): Route[] {
  const state = async (): Promise<BatteryState> =>
    mergeBatteries(await Promise.all(holders.map((holder) => holder.battery())));

  async function switchFor(length: number): Promise<BatteryReport> {
    const next = flip(await state(), Date.now(), length);
    await Promise.all(holders.map((holder) => holder.switchBattery(next)));
    return batteryReport(await state());
  }

  const common = { path: '/battery', access: 'emergency', reply: batteryView } as const;
  return [
    route({ ...common, method: 'GET', summary: 'Show the battery', handle: async () => batteryReport(await state()) }),
    route({
      ...common,
      method: 'PUT',
      summary: 'Switch the battery on',
      body: switchOn,
      handle: ({ body }) => switchFor(body.for),
    }),
    route({ ...common, method: 'DELETE', summary: 'Switch the battery off', handle: () => switchFor(0) }),
  ];
}
