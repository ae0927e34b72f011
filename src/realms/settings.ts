import type { Delegate } from '../config/delegate.js';
import { recheckInterval } from '../config/ldap.js';
import { OPERATORS_REALM, REALM_DEFAULTS, REALM_SECTIONS, type StatedRealmSettings } from '../config/realm.js';
import { HOUR } from '../config/values.js';
import type { RealmRecord } from './kinds/setup.js';

export type RealmSettings = typeof REALM_DEFAULTS & StatedRealmSettings;
type Layers = Partial<Pick<RealmRecord, 'base' | 'declared'>>;
type Sections = Pick<RealmSettings, (typeof REALM_SECTIONS)[number]>;

/** As in Keycloak, this is off in an imported realm unless it says otherwise. */
const IMPORTED_DEFAULTS = {
  ...REALM_DEFAULTS,
  accounts: { ...REALM_DEFAULTS.accounts, passwordReset: false },
};

/** Neither an operator's password nor their mailbox may be enough, and a forgotten browser must not last for weeks. */
const OPERATOR_DEFAULTS = {
  ...REALM_DEFAULTS,
  sessions: { ...REALM_DEFAULTS.sessions, idle: 2 * HOUR, max: 12 * HOUR },
  accounts: { ...REALM_DEFAULTS.accounts, passwordReset: false },
  secondFactor: { ...REALM_DEFAULTS.secondFactor, required: true },
};

/** The settings whose default follows another key. They hold unless the declaration states them. */
function followingDefaults({ base, declared }: Layers): StatedRealmSettings {
  const registration = declared?.accounts?.registration ?? base?.accounts?.registration ?? false;
  const offlineMax = base?.sessions?.offlineMax ?? REALM_DEFAULTS.sessions.offlineMax;
  return {
    // Where users cannot sign up, their accounts are somebody else's to manage.
    accounts: { deletion: base?.accounts?.deletion ?? registration },
    // Whoever limits a login means its offline tokens too.
    sessions: { offlineMax: Math.min(offlineMax, declared?.sessions?.max ?? offlineMax) },
  };
}

/** The value of each key that `declared` leaves out, in a realm of this name that was not imported. */
export function defaultsFor(name: string, declared: StatedRealmSettings): typeof REALM_DEFAULTS {
  const defaults = usualDefaults(name);
  return { ...defaults, ...mergeSections(defaults, followingDefaults({ declared })) };
}

function usualDefaults(name: string): typeof REALM_DEFAULTS {
  return name === OPERATORS_REALM ? OPERATOR_DEFAULTS : REALM_DEFAULTS;
}

/** Each section with the keys of all the layers. A later layer wins. */
function mergeSections(...layers: (StatedRealmSettings | undefined)[]): Sections {
  const merged = REALM_SECTIONS.map((key) => [key, Object.assign({}, ...layers.map((layer) => layer?.[key]))]);
  return Object.fromEntries(merged);
}

/** The defaults, under what was imported, under what the file states. */
export function realmSettings({ id, base, declared, suspended }: RealmRecord): RealmSettings {
  const defaults = base && id !== OPERATORS_REALM ? IMPORTED_DEFAULTS : usualDefaults(id);
  return {
    ...REALM_DEFAULTS,
    ...base,
    ...declared,
    ...(suspended && { enabled: false }),
    ...mergeSections(defaults, base, followingDefaults({ base, declared }), declared),
  };
}

/** With no service account, only a new login can tell that a directory still has a user. So sessions end instead. */
export function withSessionCap(settings: RealmSettings, delegate: Delegate | undefined): RealmSettings {
  if (delegate?.type !== 'ldap' || delegate.bindDn !== undefined) return settings;
  const [{ sessions }, cap] = [settings, recheckInterval(delegate)];
  const capped = { max: Math.min(sessions.max, cap), offlineMax: Math.min(sessions.offlineMax, cap) };
  return { ...settings, sessions: { ...sessions, ...capped } };
}
