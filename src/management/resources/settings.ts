/** A realm's own settings. Some reach beyond the realm, and those are not its admins' to change. */

import { z } from 'zod';
import { isMap, type Written } from '../../config/as-written.js';
import { DEFAULT_RETENTION } from '../../config/audit-retention.js';
import { REALM_SECTIONS, realmSettingsSchema } from '../../config/realm.js';
import { DEFINITIONS } from '../../config/resources/all.js';
import { type Settings, settingsResource } from '../../config/resources/settings.js';
import { addToLog } from '../../http/api-server.js';
import { texts } from '../../http/reply-fields.js';
import { switchesNeedingMail } from '../../mail/needs-mail.js';
import { combine, type Values } from '../../realms/kinds/layers.js';
import { layersAfter } from '../../realms/resources/layer-changes.js';
import type { Layers, Resource } from '../../realms/resources/open-resource.js';
import { keysOfFile, requireChangeable } from '../../realms/resources/ownership.js';
import { realmSettings } from '../../realms/resources/realm-settings.js';
import type { Resources } from '../../realms/resources/resources.js';
import { BadFields } from '../../telemetry/errors.js';
import { requireOperator } from '../callers.js';
import { badInput } from '../input.js';
import type { ApiCaller, Route } from '../route.js';
import { COMMON_FIELDS, type Exposure, pathOf, type RealmCall, visible } from './exposure.js';
import { MergePatch, valueAt } from './merge-patch.js';
import { type Changes, patchRoute, routesOf } from './routes.js';
import { withSwitch } from './switch.js';

/**
 * Whether a realm's admins may change each key. A new key must be entered here before the code compiles. Where it is a
 * list, they may change all but those.
 */
const FOR_ADMINS: Record<keyof typeof realmSettingsSchema.shape, boolean | { except: string[] }> = {
  displayName: true,
  loginWithEmail: true,
  defaultRoles: true,
  defaultGroups: true,
  tokens: true,
  sessions: true,
  accounts: true,
  secondFactor: true,
  acrLevels: true,
  scim: true,
  // It rations the hashes that all realms share.
  lockout: { except: ['perAddress'] },
  // A domain above the realm's host may be other realms' too.
  passkeys: { except: ['rpId'] },
  // The texts go out as mail from the operators' server.
  look: { except: ['wording'] },
  // These decide whether, where and on which routes the realm is served.
  enabled: false,
  publicUrl: false,
  template: false,
  keycloakAdminApi: false,
  // Only operators import.
  keycloakAccepted: false,
  // The log is what holds admins to account.
  audit: false,
  // Ballast calls these addresses without the address guard, which `outbound` loosens.
  mail: false,
  legacy: false,
  keycloak: false,
  outbound: false,
};

const settingsView = z
  .looseObject({
    ...COMMON_FIELDS,
    managedKeys: texts.describe('The keys that only the config file can change, such as `tokens.accessTtl`.'),
  })
  .describe('With every setting, as the file writes it. Defaults are filled in, and each secret is null.');

const mergePatch = new MergePatch(settingsResource);

/** As the file writes them, with defaults filled in and null for each secret. */
export function inForce(resource: Pick<Resource<Settings>, 'name' | 'settings' | 'layers'>): Written {
  return visible(settingsResource, { audit: { retention: DEFAULT_RETENTION }, ...realmSettings(resource) });
}

const exposure: Exposure<Settings, z.output<typeof settingsView>> = {
  definition: settingsResource,
  path: pathOf(settingsResource),
  view: settingsView,
  async show(resource, common, resources) {
    const keys = await keysOfFile(resources, settingsResource, resource);
    const managedKeys = keys === 'all' ? Object.keys(realmSettingsSchema.shape) : keys;
    return { ...common, managedKeys, ...inForce(resource) };
  },
};

function requireRight(caller: ApiCaller, { settings }: Resource<Settings>, changes: Written): void {
  for (const [key, change] of Object.entries(changes)) {
    const rule = FOR_ADMINS[key as keyof typeof FOR_ADMINS];
    if (rule === false) requireOperator(caller, key);
    if (typeof rule !== 'object') continue;
    // Clearing a section clears each key that it has.
    const touched = change ?? valueAt(settings, [key]);
    const own = rule.except.find((own) => valueAt(touched, [own]) !== undefined);
    if (own !== undefined) requireOperator(caller, `${key}.${own}`);
  }
}

/** Stored alone, these would do nothing, or only part of what they say. */
function requireEffective({ template, publicUrl }: Written): void {
  const refuse = (field: string, detail: string): never => {
    throw new BadFields('invalid_input', [{ field, detail }]);
  };
  if (template !== undefined) refuse('template', 'can only be changed by a PUT of the realm, which applies it');
  if (typeof publicUrl === 'string' && /[^/]/.test(new URL(publicUrl).pathname)) {
    refuse('publicUrl', 'can have a path only in the config file, from which each node learns the paths to serve');
  }
}

/** The file has these among a realm's keys, so callers look for them here. */
const ELSEWHERE = new Map([
  ...DEFINITIONS.map((definition) => [definition.kind, pathOf({ kind: definition.kind })] as const),
  ['users', '/realms/:realm/users'],
]);

function requireOnlySettings(sent: unknown): void {
  const faults = Object.keys(isMap(sent) ? sent : {}).flatMap((key) => {
    const path = key === settingsResource.kind ? undefined : ELSEWHERE.get(key)?.replace(':realm', '{realm}');
    return path ? { path: [key], message: `is not a setting; it has its own routes, under ${path}` } : [];
  });
  if (faults.length > 0) throw badInput(faults);
}

/** As in the file, this is no fault: the top-level mail server may come later. */
function warnOfMissingMail({ realm, request, reply }: RealmCall, { accounts, mail }: Written): void {
  if (realm.mail || mail) return;
  const notes = switchesNeedingMail((accounts ?? {}) as Record<string, boolean>).map(
    (key) => `accounts.${key} needs a mail server, and this realm has none`,
  );
  if (notes.length === 0) return;
  addToLog(request, { notes });
  reply.header('ballast-warning', notes.join('; '));
}

/**
 * Some defaults follow another key, as `accounts.deletion` follows `registration`. A key that is sent with its present
 * value is a change too, if it would otherwise move with the rest.
 */
function withFollowers(before: Resource<Settings>, body: Written, changes: Written): Written {
  const settings = mergePatch.editFor(before, changes);
  const layers = layersAfter(settingsResource, before.layers as Layers<Values>, { by: 'api', settings });
  const stated = combine(settingsResource, [layers.imported, layers.declared, layers.edited]);
  const moved = mergePatch.changesTo(
    { ...inForce(before), ...sectionsOf(inForce({ ...before, layers, settings: stated })) },
    sectionsOf(body),
  );
  const sections = REALM_SECTIONS.filter((key) => moved[key]).map((key) => [
    key,
    { ...(moved[key] as Written), ...(changes[key] as Written) },
  ]);
  return { ...changes, ...Object.fromEntries(sections) };
}

function sectionsOf(settings: Written): Written {
  return Object.fromEntries(REALM_SECTIONS.map((key) => [key, settings[key]]));
}

/**
 * Holds a change of the settings to the caller's rights, and gives what is to be written.
 *
 * @param call Its body has only what changes, as a merge patch.
 * @param sent All that the caller states, changed or not.
 */
export async function settingsAsEntered(
  call: RealmCall<Written>,
  before: Resource<Settings>,
  resources: Resources,
  sent: Written,
): Promise<Changes<Settings>> {
  const { caller, body: changes } = call;
  requireRight(caller, before, changes);
  const edits = mergePatch.editFor(before, withFollowers(before, sent, changes));
  if (!edits) return {};
  await requireChangeable(resources, settingsResource, before, edits);
  requireEffective(changes);
  warnOfMissingMail(call, changes);
  return withSwitch(settingsResource, before, edits);
}

export const settingsRoutes: Route[] = routesOf(exposure, [
  patchRoute(exposure, {
    summary: "Change some of the realm's settings, by a JSON merge patch",
    body: mergePatch.schema,
    example: { displayName: 'Acme', tokens: { accessTtl: '10m' }, look: { accent: null } },
    read(sent, current) {
      requireOnlySettings(sent);
      return mergePatch.changesTo(current, sent);
    },
    edit: (call, before, resources) => settingsAsEntered(call, before, resources, call.request.body as Written),
  }),
]);
