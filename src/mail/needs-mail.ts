import { realmKind } from '../realms/kinds/realm-record.js';
import type { Realms } from '../realms/registry/realms.js';
import { plainSettings, sealedSettings } from '../realms/resources/realm-settings.js';

/** The other switches that use mail are on by default, and quietly do nothing without it. */
const SWITCHES = ['registration', 'verifyEmail'] as const;
const MAX_NAMES = 100;

/**
 * Queries that skip most realms without reading them. A layer with a mail server has `"mail":true` among its sealed keys.
 * A higher layer can take that server away with `"mail":null`, so those realms are read too.
 */
const CANDIDATES = [
  ...SWITCHES.map((key) => ({ containing: `"${key}":true`, lacking: ['"mail":true'] })),
  { containing: '"mail":null' },
];

type Switch = (typeof SWITCHES)[number];

export function switchesNeedingMail(accounts: Partial<Record<Switch, boolean | undefined>> = {}): Switch[] {
  return SWITCHES.filter((key) => accounts[key]);
}

/** The first hundred realms that need a mail server and have none, whether the file, the API or an import made them. */
export async function realmsLackingMail({ shards, masterKey }: Realms): Promise<string[]> {
  const names = new Set<string>();
  for (const query of CANDIDATES) {
    let after: string | undefined;
    do {
      const { items: records } = await shards.realmRecords(realmKind, { ...query, after, limit: MAX_NAMES });
      for (const record of records) {
        const { enabled, accounts } = plainSettings(record);
        if (enabled && switchesNeedingMail(accounts).length > 0 && !sealedSettings(record, masterKey).mail)
          names.add(record.id);
      }
      after = records[MAX_NAMES - 1]?.id;
    } while (after !== undefined && names.size < MAX_NAMES);
  }
  return [...names].slice(0, MAX_NAMES);
}
