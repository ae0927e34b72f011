import { realmKind } from '../realms/kinds/setup.js';
import type { Realms } from '../realms/realms.js';
import { plainSettings, sealedSettings } from '../realms/settings.js';

/** The other switches that use mail are on by default, and quietly do nothing without it. */
const SWITCHES = ['registration', 'verifyEmail'] as const;
const MAX_NAMES = 100;

type Switch = (typeof SWITCHES)[number];

export function switchesNeedingMail(accounts: Partial<Record<Switch, boolean | undefined>> = {}): Switch[] {
  return SWITCHES.filter((key) => accounts[key]);
}

/** The first hundred realms that need a mail server and have none, whether the file, the API or an import made them. */
export async function realmsLackingMail({ shards, masterKey }: Realms): Promise<string[]> {
  const names = new Set<string>();
  for (const key of SWITCHES) {
    const query = { containing: `"${key}":true`, limit: MAX_NAMES };
    let after: string | undefined;
    do {
      const { items: records } = await shards.realmRecords(realmKind, { ...query, after });
      for (const record of records) {
        const { enabled, accounts } = plainSettings(record);
        if (enabled && accounts[key] && !sealedSettings(record, masterKey).mail) names.add(record.id);
      }
      after = records[MAX_NAMES - 1]?.id;
    } while (after !== undefined && names.size < MAX_NAMES);
  }
  return [...names].slice(0, MAX_NAMES);
}
