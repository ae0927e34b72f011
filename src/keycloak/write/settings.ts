import { REALM_SECTIONS } from '../../config/realm.js';
import { type Settings, settingsResource } from '../../config/resources/settings.js';
import { type RealmRecord, realmKind } from '../../realms/kinds/realm-record.js';
import { realmSettings } from '../../realms/resources/realm-settings.js';
import { writeResource } from '../../realms/resources/write.js';
import { type RealmResource, realmIn, type Writing } from './writing.js';

/** Whether an import of this realm has ever come to its end, which is when `tokens` is written. */
export function isImported(realm: RealmRecord | undefined): boolean {
  return realm?.imported?.values.tokens !== undefined;
}

export async function importSettings({ resources }: Writing, settings: Settings, uid?: string): Promise<RealmResource> {
  return (await writeResource(resources, settingsResource, undefined, {
    by: 'import',
    settings,
    uid,
  })) as RealmResource;
}

/**
 * The settings while a first import writes users. A realm that it makes stays disabled. In one that is in use,
 * nobody may register a name that is still to come, and tokens keep the algorithm that the realm has a key for.
 */
function heldSettings(settings: Settings, before: RealmResource | undefined): Settings {
  const { tokens: _, ...rest } = settings;
  const wasOpen = before !== undefined && before.layers.imported?.enabled !== false;
  return { ...rest, enabled: wasOpen && settings.enabled, accounts: { ...settings.accounts, registration: false } };
}

/** Ends a first import, with the settings that it held back. */
export async function releaseSettings(writing: Writing, held: RealmResource): Promise<RealmResource> {
  const { transaction, plan } = writing;
  const { enabled, tokens, accounts } = plan.settings;
  const { epoch } = await transaction.patch(realmKind, plan.name, { epoch: plan.refusesOldTokens ? 1 : undefined });
  // Keycloak still judges its refresh tokens by its own revocations.
  const importedAt = Object.keys(epoch).length > 0 ? epoch : undefined;
  return importSettings(writing, { ...held.layers.imported, enabled, tokens, accounts, importedAt });
}

/** The first import writes the imported layer. A later one adds the sections that it lacks, and changes none. */
export async function writeSettings(writing: Writing, isFirst: boolean): Promise<void> {
  const { resources, plan, counterparts, notices } = writing;
  const planned = counterparts.translate(settingsResource, plan.settings);
  const before = await realmIn(resources);
  const current = isFirst ? heldSettings(planned, before) : (before?.layers.imported ?? {});
  const missing = isFirst ? [] : REALM_SECTIONS.filter((key) => planned[key] && !current[key]);
  const settings: Settings = { ...current, ...Object.fromEntries(missing.map((key) => [key, planned[key]])) };

  const mail = settings.mail ? undefined : plan.mail;
  if (mail) {
    settings.mail = mail;
    notices.add('mail_server', new URL(mail.url).host);
  }

  const filled = isFirst ? [] : [...missing, ...(mail ? ['mail'] : [])];
  for (const key of filled) notices.add('settings_added', key);
  const uid = isFirst ? counterparts.freeUid(settingsResource) : undefined;
  const realm = before && !isFirst && filled.length === 0 ? before : await importSettings(writing, settings, uid);
  if (!asksAsMuch(writing, realm)) notices.add('laxer_realm', plan.name);
}

/** Whether the realm asks a second factor of everyone whom the export does. */
export function asksAsMuch({ plan, counterparts }: Writing, realm: RealmResource): boolean {
  const { required = false, roles = [] } = counterparts.translate(settingsResource, plan.settings).secondFactor ?? {};
  const actual = realmSettings(realm).secondFactor;
  return actual.required || (!required && roles.every((role) => actual.roles.includes(role)));
}
