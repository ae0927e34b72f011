/** The stored format of what identity keeps for the gateways. */

import type { BatterySwitch } from '../../link/battery.js';
import { value } from '../../store/records/fields.js';
import { defineKind } from '../../store/records/kind.js';
import type { MergeRule } from './merge-rules.js';

/** A form that a gateway sealed, while its sender signs in. */
export const stashKind = defineKind({ table: 'parcels', fields: { sealed: value<string>() } });

/** What an old system's session was exchanged for. The id is a keyed digest of its cookie or header. */
export const legacyKind = defineKind({
  table: 'legacy_sessions',
  fields: { opened: value<{ userId: string; grantId: string } | undefined>() },
});

const BATTERY: MergeRule<BatterySwitch> = { rank: (state) => [state?.setAt ?? 0, -(state?.until ?? 0)] };

/** The battery's switch, and its history. These belong to no realm. */
export const batteryKind = defineKind({
  table: 'battery',
  announced: true,
  fields: { state: value<BatterySwitch>(BATTERY) },
});
