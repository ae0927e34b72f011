import type { Delegate } from '../../config/delegate.js';
import { recheckInterval } from '../../config/ldap.js';
import { OPERATORS_REALM, REALM_DEFAULTS, REALM_SECTIONS, type StatedRealmSettings } from '../../config/realm.js';
import { type Settings, settingsResource } from '../../config/resources/settings.js';
import { HOUR } from '../../config/values.js';
import type { MasterKey } from '../../crypto/master-key.js';
import { combine, LAYERS } from '../kinds/layers.js';
import type { RealmRecord } from '../kinds/realm-record.js';
import { storedLayer, storedSettings } from '../kinds/resources.js';
import { LayerSeal, type Layers, openResource, type Resource } from './open-resource.js';

export type RealmSettings = typeof REALM_DEFAULTS & Settings;
type Sections = Pick<RealmSettings, (typeof REALM_SECTIONS)[number]>;

/** The settings that can be read off a realm's record alone: those that are not sealed, and name no other resource. */
export type PlainSettings = Omit<
  RealmSettings,
  'legacy' | 'mail' | 'defaultRoles' | 'defaultGroups' | 'secondFactor' | 'scim'
>;

/** As in Keycloak, this is off in an imported realm unless it says otherwise. */
const IMPORTED_DEFAULTS = {
  ...REALM_DEFAULTS,
  accounts: { ...REALM_DEFAULTS.accounts, passwordReset: false },
};

/**
 * Stricter defaults for the operators' realm. A stolen password or mailbox alone must not give access, and a forgotten
 * browser must not stay signed in for weeks.
 */
const OPERATOR_DEFAULTS = {
  ...REALM_DEFAULTS,
  sessions: { ...REALM_DEFAULTS.sessions, idle: 2 * HOUR, max: 12 * HOUR },
  accounts: { ...REALM_DEFAULTS.accounts, passwordReset: false },
  secondFactor: { ...REALM_DEFAULTS.secondFactor, required: true },
};

/** The settings whose default follows another key. @param own What the realm states over any import. */
function followingDefaults(stated: StatedRealmSettings, own: StatedRealmSettings): StatedRealmSettings {
  const offlineMax = stated.sessions?.offlineMax ?? REALM_DEFAULTS.sessions.offlineMax;
  return {
    // Where users cannot sign up, their accounts are somebody else's to manage.
    accounts: { deletion: stated.accounts?.deletion ?? stated.accounts?.registration ?? false },
    // If the realm sets `sessions.max`, that limits offline sessions too, unless it also sets `offlineMax`.
    sessions: { offlineMax: own.sessions?.offlineMax ?? Math.min(offlineMax, own.sessions?.max ?? offlineMax) },
  };
}

/** The value of each key that `declared` leaves out, in a realm of this name that was not imported. */
export function defaultsFor(name: string, declared: StatedRealmSettings): typeof REALM_DEFAULTS {
  const defaults = usualDefaults(name);
  const others = {
    accounts: { ...declared.accounts, deletion: undefined },
    sessions: { ...declared.sessions, offlineMax: undefined },
  };
  return { ...defaults, ...mergeSections(defaults, followingDefaults(others, others)) };
}

function usualDefaults(name: string): typeof REALM_DEFAULTS {
  return name === OPERATORS_REALM ? OPERATOR_DEFAULTS : REALM_DEFAULTS;
}

/** Each section with the keys of all the layers. A later layer wins. Realms share each section that they leave as it is. */
function mergeSections(defaults: typeof REALM_DEFAULTS, ...layers: StatedRealmSettings[]): Sections {
  const merged = REALM_SECTIONS.map((key) => {
    const stated = Object.assign({}, ...layers.map((layer) => layer[key]));
    const isDefault = Object.keys(stated).every((own) => stated[own] === Reflect.get(defaults[key], own));
    return [key, isDefault ? defaults[key] : { ...defaults[key], ...stated }];
  });
  return Object.fromEntries(merged);
}

/** The settings in force: what the realm states, over the defaults. */
export function realmSettings({
  name,
  settings,
  layers,
}: Pick<Resource<Settings>, 'name' | 'settings' | 'layers'>): RealmSettings {
  const defaults = layers.imported && name !== OPERATORS_REALM ? IMPORTED_DEFAULTS : usualDefaults(name);
  const own = combine(settingsResource, [layers.declared, layers.edited]);
  return { ...REALM_DEFAULTS, ...settings, ...mergeSections(defaults, settings, followingDefaults(settings, own)) };
}

export function plainSettings(record: RealmRecord): PlainSettings {
  const layers = Object.fromEntries(LAYERS.map((name) => [name, storedLayer(settingsResource, record, name)]));
  return realmSettings({
    name: record.id,
    settings: storedSettings(settingsResource, record),
    layers: layers as Layers<Settings>,
  });
}

export function sealedSettings(record: RealmRecord, masterKey: MasterKey): Pick<Settings, 'legacy' | 'mail'> {
  const { legacy, mail } = openResource(
    settingsResource,
    record,
    new LayerSeal(masterKey, record.id),
    () => undefined,
  ).settings;
  return { legacy, mail };
}

/**
 * Without a `bindDn`, Ballast cannot search the directory for users who have left. Only a new login shows that, so
 * sessions are cut to the recheck interval.
 */
export function withSessionCap(settings: RealmSettings, delegate: Delegate | undefined): RealmSettings {
  if (delegate?.type !== 'ldap' || delegate.bindDn !== undefined) return settings;
  const [{ sessions }, cap] = [settings, recheckInterval(delegate)];
  const capped = {
    max: Math.min(sessions.max, cap),
    offlineMax: Math.min(sessions.offlineMax, cap),
    rememberMeMax: sessions.rememberMeMax && Math.min(sessions.rememberMeMax, cap),
  };
  return { ...settings, sessions: { ...sessions, ...capped } };
}
