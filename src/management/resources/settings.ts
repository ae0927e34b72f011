/** A realm's own settings. Some reach beyond the realm, and those are not its admins' to change. */
import { z } from 'zod';
import type { Written } from '../../config/as-written.js';
import { DEFAULT_RETENTION } from '../../config/audit-retention.js';
import { REALM_SECTIONS, realmSettingsSchema } from '../../config/realm.js';
import { type Settings, settingsResource } from '../../config/resources/settings.js';
import { texts } from '../../http/reply-fields.js';
import { combine, type Values } from '../../realms/kinds/layers.js';
import { layersAfter } from '../../realms/resources/layer-changes.js';
import type { Layers, Resource } from '../../realms/resources/open-resource.js';
import { keysOfFile, requireChangeable } from '../../realms/resources/ownership.js';
import { realmSettings } from '../../realms/resources/realm-settings.js';
import { BadFields } from '../../telemetry/errors.js';
import { requireOperator } from '../callers.js';
import type { ApiCaller, Route } from '../route.js';
import { COMMON_FIELDS, type Exposure, pathOf, visible } from './exposure.js';
import { MergePatch, valueAt } from './merge-patch.js';
import { patchRoute, routesOf } from './routes.js';
import { withSwitch } from './switch.js';

/**
 * Whether a realm's admins may change each key. A new key must be entered here before the code compiles. Where it is a
 * list, they may change all but those.
 */
const FOR_ADMINS: Record<keyof typeof realmSettingsSchema.shape, boolean | { except: string[] }> = {
  displayName: true,
  loginWithEmail: true,
  defaultRoles: true,
  tokens: true,
  sessions: true,
  accounts: true,
  secondFactor: true,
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

const ignored = z.unknown().optional().describe('Ignored, so that a reply can be sent back.');
const mergePatch = new MergePatch(settingsResource, { uid: ignored, managedBy: ignored, managedKeys: ignored });

function inForce(resource: Pick<Resource<Settings>, 'name' | 'settings' | 'layers'>): Written {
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

function changesIn(body: unknown, shown: Written): Written {
  const { uid: _uid, managedBy: _managedBy, managedKeys: _managedKeys, ...changes } = mergePatch.changesTo(shown, body);
  return changes;
}

/**
 * Some defaults follow another key, as `accounts.deletion` follows `registration`. A key that is sent with its present
 * value is a change too, if it would otherwise move with the rest.
 */
function withFollowers(before: Resource<Settings>, body: Written, changes: Written): Written {
  const settings = mergePatch.editFor(before, changes);
  const layers = layersAfter(settingsResource, before.layers as Layers<Values>, { by: 'api', settings });
  const stated = combine(settingsResource, [layers.imported, layers.declared, layers.edited]);
  const moved = changesIn(body, {
    ...inForce(before),
    ...sectionsOf(inForce({ ...before, layers, settings: stated })),
  });
  const sections = REALM_SECTIONS.filter((key) => moved[key]).map((key) => [
    key,
    { ...(moved[key] as Written), ...(changes[key] as Written) },
  ]);
  return { ...changes, ...Object.fromEntries(sections) };
}

function sectionsOf(settings: Written): Written {
  return Object.fromEntries(REALM_SECTIONS.map((key) => [key, settings[key]]));
}

export const settingsRoutes: Route[] = routesOf(exposure, [
  patchRoute(exposure, {
    summary: "Change some of the realm's settings, by a JSON merge patch",
    body: mergePatch.schema,
    checksBody: true,
    example: { displayName: 'Acme', tokens: { accessTtl: '10m' }, look: { accent: null } },
    async edit({ caller, request }, before, resources) {
      const changes = changesIn(request.body, inForce(before));
      requireRight(caller, before, changes);
      const edits = mergePatch.editFor(before, withFollowers(before, request.body as Written, changes));
      if (!edits) return {};
      await requireChangeable(resources, settingsResource, before, edits);
      requireEffective(changes);
      return withSwitch(settingsResource, before, edits);
    },
  }),
]);
