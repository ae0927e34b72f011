/**
 * The clients, roles, groups and providers of a partial import. Keycloak overwrites one by deleting it, which takes a role
 * from its holders and empties a group. Ballast replaces its settings, and it keeps its id and all that refers to it.
 */
import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import type { Written } from '../../../config/as-written.js';
import { providerAlias } from '../../../config/identity-provider.js';
import { clientResource } from '../../../config/resources/client.js';
import { groupResource } from '../../../config/resources/group.js';
import { providerResource } from '../../../config/resources/identity-provider.js';
import { roleResource } from '../../../config/resources/role.js';
import { settingsResource } from '../../../config/resources/settings.js';
import { clientRoleId } from '../../../config/role-id.js';
import { name as ownName } from '../../../config/values.js';
import { mappingsOf } from '../../../keycloak/show/provider-mapper.js';
import { showStandInRole } from '../../../keycloak/show/role.js';
import { addressable, parse } from '../../../management/input.js';
import { requirePermission } from '../../../management/permissions.js';
import type { Resources } from '../../../realms/resources/resources.js';
import { writeResource } from '../../../realms/resources/write.js';
import { putClient } from '../../clients/put-client.js';
import { type Described, describedBody, describedEdits } from '../../roles/described.js';
import { refusal } from '../../translation.js';
import { translateMapper, writeProvider } from '../provider-edits.js';
import { namedProvider } from '../provider-routes.js';
import { fullRoleNames, type Item, roleNames } from './item.js';

const described = describedBody.extend({ name: addressable(ownName) });

export const sentRole = described.extend({ composites: z.object(roleNames).prefault({}) });

const groupFields = described.extend({ realmRoles: roleNames.realm, clientRoles: roleNames.client });
export type SentGroup = z.output<typeof groupFields> & { subGroups: SentGroup[] };
export const sentGroup: z.ZodType<SentGroup> = groupFields.extend({
  subGroups: z.array(z.lazy(() => sentGroup)).default([]),
});

export const sentClient = z.looseObject({ clientId: ownName });
export const sentProvider = z.looseObject(namedProvider.shape);
export const sentMapper = z.looseObject({ name: ownName, identityProviderAlias: providerAlias });

/** What is left out is cleared. */
function replacing(before: Described | undefined, sent: z.output<typeof described>): object | undefined {
  return describedEdits(before ?? {}, { description: sent.description ?? '', attributes: sent.attributes ?? {} });
}

function isSameSet(first: string[] = [], second: string[]): boolean {
  return first.length === second.length && new Set([...first, ...second]).size === second.length;
}

export function clientItem(sent: z.output<typeof sentClient>): Item {
  const { clientId } = sent;
  return {
    resourceType: 'CLIENT',
    resourceName: clientId,
    conflict: `Client id '${clientId}' already exists`,
    find: async ({ resources }) => (await resources.find(clientResource, clientId))?.record.uid,
    write: async (editing) => (await putClient(editing, sent)).record.uid,
  };
}

/** The id of the role that stands in for the realm's `defaultRoles`, if that has this name. */
async function standInNamed(resources: Resources, name: string): Promise<string | undefined> {
  const standIn = await showStandInRole(resources, await resources.get(settingsResource));
  return standIn?.name === name ? standIn.id : undefined;
}

export function roleItem(sent: z.output<typeof sentRole>, client?: string): Item {
  const name = client === undefined ? sent.name : clientRoleId(client, sent.name);
  const includes = fullRoleNames(sent.composites.realm, sent.composites.client);
  return {
    resourceType: client === undefined ? 'REALM_ROLE' : 'CLIENT_ROLE',
    resourceName: client === undefined ? name : `${client}-->${sent.name}`,
    conflict:
      client === undefined
        ? `Realm role '${name}' already exists.`
        : `Client role '${sent.name}' for client '${client}' already exists.`,
    find: async ({ resources }) =>
      (await resources.find(roleResource, name))?.record.uid ?? standInNamed(resources, name),
    async write({ resources }) {
      const before = await resources.find(roleResource, name);
      const standIn = before ? undefined : await standInNamed(resources, name);
      if (standIn) return standIn;
      if (before && before.parent !== client) throw refusal('name', `another role is ${name} in Ballast`);
      if (client !== undefined) await resources.get(clientResource, client);
      const settings = replacing(before?.settings, sent);
      if (before && !settings) return before.record.uid;
      const edit = { by: 'api', settings: settings ?? {} } as const;
      return (await writeResource(resources, roleResource, { name, parent: client }, edit)).record.uid;
    },
    async link({ resources, caller, realm }) {
      const role = await resources.find(roleResource, name);
      const had = role ? role.settings.includes : (await resources.get(settingsResource)).settings.defaultRoles;
      if (isSameSet(had, includes)) return;
      // As in the call for composites, only someone who manages a role may put it into another.
      if (Object.keys(sent.composites.client).length > 0) requirePermission(caller, 'clients:write', realm.name);
      if (role) await writeResource(resources, roleResource, name, { by: 'api', settings: { includes } });
      else
        await writeResource(resources, settingsResource, undefined, {
          by: 'api',
          settings: { defaultRoles: includes },
        });
    },
  };
}

/** A subgroup that is not sent stays. Gives the group's id. */
async function writeTree(resources: Resources, sent: SentGroup, parent?: string): Promise<string> {
  const { name } = parse(z.object({ name: ownName }), {
    name: parent === undefined ? sent.name : `${parent}/${sent.name}`,
  });
  const before = await resources.find(groupResource, name);
  if (before && before.parent !== parent) throw refusal('name', `another group has the path /${name}`);
  const roles = fullRoleNames(sent.realmRoles, sent.clientRoles);
  const settings = {
    ...replacing(before?.settings, sent),
    ...(!isSameSet(before?.settings.roles, roles) && { roles }),
  };
  const isAsSent = before && Object.keys(settings).length === 0;
  const group = isAsSent
    ? before
    : await writeResource(resources, groupResource, { name, parent }, { by: 'api', settings });
  for (const child of sent.subGroups) await writeTree(resources, child, name);
  return group.record.uid;
}

export function groupItem(sent: SentGroup): Item {
  return {
    resourceType: 'GROUP',
    resourceName: sent.name,
    conflict: `Group '/${sent.name}' already exists`,
    find: async ({ resources }) => (await resources.find(groupResource, sent.name))?.record.uid,
    write: ({ resources }) => writeTree(resources, sent),
  };
}

export function providerItem(sent: z.output<typeof sentProvider>): Item {
  const { alias } = sent;
  return {
    resourceType: 'IDP',
    resourceName: alias,
    conflict: `Identity Provider '${alias}' already exists.`,
    find: async ({ resources }) => (await resources.find(providerResource, alias))?.record.uid,
    async write(editing) {
      const before = await editing.resources.find(providerResource, alias);
      const usual: Written = { displayName: '', enabled: true, trustEmail: false, hideOnLogin: false, config: {} };
      return (await writeProvider(editing, before, { sent: { ...usual, ...sent } })).record.uid;
    },
  };
}

export function mapperItem(sent: z.output<typeof sentMapper>): Item {
  const { name, identityProviderAlias: alias } = sent;
  return {
    resourceType: 'IDP_MAPPER',
    resourceName: name,
    conflict: `Identity Provider Mapper'${name}' already exists.`,
    async find({ realm, resources }) {
      const provider = await resources.find(providerResource, alias);
      return provider && mappingsOf(realm, provider).find(({ mapper }) => mapper?.name === name)?.mapper?.id;
    },
    async write(editing) {
      const provider = await editing.resources.get(providerResource, alias);
      const before = mappingsOf(editing.realm, provider);
      const old = before.find(({ mapper }) => mapper?.name === name);
      const id = old?.mapper?.id ?? randomUUID();
      const mapping = translateMapper(editing.realm, alias, id, sent);
      const mappings = old ? before.map((one) => (one === old ? mapping : one)) : [...before, mapping];
      await writeProvider(editing, provider, { mappings });
      return id;
    },
  };
}
