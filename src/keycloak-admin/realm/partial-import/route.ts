/**
 * Adds clients, roles, groups, providers and users to a realm, by the operations that add them one at a time. Clients, roles
 * and groups commit together, then the providers, then each user. So a refusal says what has been written before it.
 */

import { z } from 'zod';
import { ADMIN_ROLES_CLIENT, type Permission } from '../../../config/admin-roles.js';
import { roleId } from '../../../config/user.js';
import { parse } from '../../../management/input.js';
import { requirePermission } from '../../../management/permissions.js';
import type { ApiCaller, Route } from '../../../management/route.js';
import { endOfSlice } from '../../../queues/time-slice.js';
import { waitForTurn } from '../../../realms/limits/realm-turns.js';
import { actingAs, type Realm } from '../../../realms/realm.js';
import type { Realms } from '../../../realms/registry/realms.js';
import { editResources, readResources } from '../../../realms/setup/edit.js';
import { Failure } from '../../../telemetry/errors.js';
import { representationOf } from '../../body.js';
import { KeycloakError } from '../../errors.js';
import { adminRoute, REALM } from '../../route.js';
import { refusal, sentBody } from '../../translation.js';
import type { Item, ResourceType } from './item.js';
import {
  clientItem,
  groupItem,
  mapperItem,
  providerItem,
  roleItem,
  type SentGroup,
  sentClient,
  sentGroup,
  sentMapper,
  sentProvider,
  sentRole,
} from './resources.js';
import { userItem } from './users.js';

/** Of users, and of all else together. */
const MAX_ITEMS = 1000;
/** Each rewrites its provider. */
const MAX_MAPPERS = 200;

/** As in Keycloak, these and their roles are passed over, so that a whole export can be sent. */
const STOCK_CLIENTS = [
  'account',
  'account-console',
  'admin-cli',
  'broker',
  'security-admin-console',
  ADMIN_ROLES_CLIENT,
];

const PERMISSIONS: Record<ResourceType, Permission> = {
  CLIENT: 'clients:write',
  CLIENT_ROLE: 'clients:write',
  REALM_ROLE: 'realm:write',
  GROUP: 'users:write',
  USER: 'users:write',
  IDP: 'providers:write',
  IDP_MAPPER: 'providers:write',
};

function listOf<Schema extends z.ZodType>(item: Schema, most = MAX_ITEMS) {
  return z.array(z.unknown()).max(most).pipe(z.array(item)).default([]);
}

const sentRoles = listOf(representationOf('role', sentRole));
const sentImport = z.object({
  ifResourceExists: z.enum(['FAIL', 'SKIP', 'OVERWRITE']).default('FAIL'),
  clients: listOf(sentClient),
  roles: z.object({ realm: sentRoles, client: z.record(roleId, sentRoles).default({}) }).prefault({}),
  groups: listOf(representationOf('group', sentGroup)),
  identityProviders: listOf(sentProvider),
  identityProviderMappers: listOf(sentMapper, MAX_MAPPERS),
  users: listOf(z.unknown()),
});

type SentImport = z.output<typeof sentImport>;
type Policy = SentImport['ifResourceExists'];

interface Result extends Pick<Item, 'resourceType' | 'resourceName'> {
  action: 'ADDED' | 'SKIPPED' | 'OVERWRITTEN';
  id: string;
}

function conflictOver({ conflict }: Item<never>): KeycloakError {
  return new KeycloakError(409, 'name_taken', conflict, { errorMessage: conflict });
}

/** Rethrows a refusal with more text. */
function amended(error: unknown, amend: (message: string) => string): never {
  if (!(error instanceof Failure || error instanceof KeycloakError)) throw error;
  const message = amend(error.message);
  throw new KeycloakError(error.statusCode, error.code, message, { errorMessage: message });
}

function naming({ resourceType, resourceName }: Pick<Item, 'resourceType' | 'resourceName'>) {
  return (error: unknown): never => amended(error, (message) => `${resourceType} ${resourceName}: ${message}`);
}

async function apply<Context>(item: Item<Context>, context: Context, policy: Policy, isNew = false): Promise<Result> {
  const { resourceType, resourceName } = item;
  const present = isNew ? undefined : await item.find(context);
  if (present !== undefined && policy === 'FAIL') throw conflictOver(item);
  if (present !== undefined && policy === 'SKIP') return { action: 'SKIPPED', resourceType, resourceName, id: present };
  const id = await item.write(context).catch(naming(item));
  return { action: present === undefined ? 'ADDED' : 'OVERWRITTEN', resourceType, resourceName, id };
}

async function commitTogether(realm: Realm, caller: ApiCaller, items: Item[], policy: Policy): Promise<Result[]> {
  if (items.length === 0) return [];
  return editResources(realm, async (resources) => {
    const [editing, results] = [{ realm, caller, resources }, new Map<Item, Result>()];
    for (const item of items) {
      await endOfSlice();
      results.set(item, await apply(item, editing, policy));
    }
    for (const [item, { action }] of results) if (action !== 'SKIPPED') await item.link?.(editing).catch(naming(item));
    return [...results.values()];
  });
}

function countGroups(groups: SentGroup[]): number {
  return groups.reduce((sum, { subGroups }) => sum + 1 + countGroups(subGroups), 0);
}

/** The steps that each commit together. A provider's mappers look their roles up in the realm as it has been stored. */
function stepsOf(sent: SentImport): Item[][] {
  const ofClients = Object.entries(sent.roles.client).filter(([client]) => !STOCK_CLIENTS.includes(client));
  const first = [
    ...sent.clients.filter(({ clientId }) => !STOCK_CLIENTS.includes(clientId)).map(clientItem),
    ...sent.roles.realm.map((role) => roleItem(role)),
    ...ofClients.flatMap(([client, roles]) => roles.map((role) => roleItem(role, client))),
  ];
  const second = [...sent.identityProviders.map(providerItem), ...sent.identityProviderMappers.map(mapperItem)];
  if (first.length + countGroups(sent.groups) + second.length > MAX_ITEMS) {
    throw refusal('', `An import may have at most ${MAX_ITEMS} clients, roles, groups and providers. Send several.`);
  }
  return [[...first, ...sent.groups.map(groupItem)], second];
}

async function usersOf(realm: Realm, { users }: SentImport): Promise<Item<Realm>[]> {
  const items: Item<Realm>[] = [];
  for (const [index, user] of users.entries()) {
    await endOfSlice();
    try {
      items.push(userItem(realm, user));
    } catch (error) {
      amended(error, (message) => `users[${index}]: ${message}`);
    }
  }
  return items;
}

async function presentAmong<Context>(items: Item<Context>[], context: Context): Promise<Item<Context>[]> {
  const present: Item<Context>[] = [];
  for (const item of items) {
    await endOfSlice();
    if ((await item.find(context)) !== undefined) present.push(item);
  }
  return present;
}

function summaryOf(results: Result[]): { overwritten: number; added: number; skipped: number } {
  const count = (wanted: Result['action']): number => results.filter(({ action }) => action === wanted).length;
  return { overwritten: count('OVERWRITTEN'), added: count('ADDED'), skipped: count('SKIPPED') };
}

function progressOf(results: Result[]): string {
  const { added, overwritten } = summaryOf(results);
  const last = results.findLast(({ action }) => action !== 'SKIPPED');
  if (!last) return 'Nothing was imported.';
  const upTo = `up to ${last.resourceType} ${last.resourceName}`;
  return `The import had added ${added} and overwritten ${overwritten}, ${upTo}. That stays, and SKIP finishes the rest.`;
}

export function partialImportRoute(realms: Realms): Route {
  return adminRoute({
    method: 'POST',
    path: `${REALM}/partialImport`,
    needs: 'realm:write',
    body: sentBody,
    isSlow: true,
    async handle({ realm, caller, body }) {
      const sent = parse(sentImport, body);
      const [policy, steps, users] = [sent.ifResourceExists, stepsOf(sent), await usersOf(realm, sent)];
      for (const { resourceType } of [...steps.flat(), ...users]) {
        requirePermission(caller, PERMISSIONS[resourceType], realm.name);
      }
      const known = await presentAmong(users, realm);
      if (policy === 'FAIL') {
        const found = await readResources(realm, (resources) =>
          presentAmong(steps.flat(), { realm, caller, resources }),
        );
        const [clash] = [...found, ...known];
        if (clash) throw conflictOver(clash);
      }

      const results: Result[] = [];
      const current = async (): Promise<Realm> => actingAs(await realms.get(realm.name), caller.actor);
      try {
        for (const step of steps) results.push(...(await commitTogether(await current(), caller, step, policy)));
        for (const user of users) {
          await waitForTurn(realm.name);
          // A service account that this import has made with its client is no conflict.
          results.push(await apply(user, await current(), policy, user.comesWithClient && !known.includes(user)));
        }
      } catch (error) {
        amended(error, (message) => `${message.replace(/\.?$/, '.')} ${progressOf(results)}`);
      }
      return { ...summaryOf(results), results };
    },
  });
}
