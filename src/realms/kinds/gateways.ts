/** The stored format of what identity keeps for the gateways. */

import type { Quota } from '../../config/route.js';
import type { BatterySwitch } from '../../link/battery.js';
import type { ConsumerKey } from '../../link/contract.js';
import { set, value } from '../../store/records/fields.js';
import { defineKind } from '../../store/records/kind.js';
import { BATTERY, CONSUMER, CONSUMER_KEYS } from './merge-rules.js';

export interface ConsumerSettings {
  enabled: boolean;
  roles: string[];
  rateLimit?: Quota | undefined;
  createdAt: number;
}

/** The id is the name. Deleting a consumer clears its fields, so that the name can be used again. */
export const consumerKind = defineKind({
  table: 'consumers',
  announced: true,
  fields: {
    settings: value<ConsumerSettings | undefined>(CONSUMER),
    keys: value<ConsumerKey[] | undefined>(CONSUMER_KEYS),
    bindings: set('add'),
  },
  listsConflicts: ['settings', 'keys'],
  columns: { name: (consumer) => consumer.settings && consumer.id },
});

/** A form that a gateway sealed, while its sender signs in. */
export const stashKind = defineKind({ table: 'parcels', fields: { sealed: value<string>() } });

/** What an old system's session was exchanged for. The id is a keyed digest of its cookie or header. */
export const legacyKind = defineKind({
  table: 'legacy_sessions',
  fields: { opened: value<{ userId: string; grantId: string } | undefined>() },
});

/** The battery's switch, and its history. These belong to no realm. */
export const batteryKind = defineKind({
  table: 'battery',
  announced: true,
  fields: { state: value<BatterySwitch>(BATTERY) },
});
