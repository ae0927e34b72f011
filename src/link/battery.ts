/** The battery's manual switch. Identity and each gateway keep the latest that they have heard of, and pass it on. */
export interface BatterySwitch {
  /** The switch is on until this time. */
  until: number;
  setAt: number;
}

export interface BatteryState extends BatterySwitch {
  /** In `auto` mode it can be on while the switch is off. */
  on: boolean;
  /** Only a gateway has a mode. */
  mode?: 'manual' | 'auto' | undefined;
}

export const NEVER_SWITCHED: BatterySwitch = { until: 0, setAt: 0 };

export function isLater(next: BatterySwitch, current: BatterySwitch): boolean {
  return next.setAt === current.setAt ? next.until < current.until : next.setAt > current.setAt;
}

export function latestOf(switches: BatterySwitch[]): BatterySwitch {
  return switches.reduce((latest, next) => (isLater(next, latest) ? next : latest), NEVER_SWITCHED);
}

/** @param length 0 turns it off. */
export function flip(current: BatterySwitch, now: number, length: number): BatterySwitch {
  // It must win over the last change even if this machine's clock is behind.
  return { until: length === 0 ? 0 : now + length, setAt: Math.max(now, current.setAt + 1) };
}
