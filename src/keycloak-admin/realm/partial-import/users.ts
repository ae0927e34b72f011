/**
 * The users of a partial import. Keycloak overwrites a user by deleting them. Ballast changes the account in place, so that
 * apps still know it by its id, its second factors still guard it, and a refusal loses nobody.
 */
import { z } from 'zod';
import { clientResource } from '../../../config/resources/client.js';
import { settingsResource } from '../../../config/resources/settings.js';
import { groupIdOf } from '../../../keycloak/plan/groups.js';
import { showStandInRole } from '../../../keycloak/show/role.js';
import { parse } from '../../../management/input.js';
import { type User, userKind } from '../../../realms/kinds/users.js';
import type { Realm } from '../../../realms/realm.js';
import { raiseUserEpoch } from '../../../realms/revocations/epochs.js';
import { readResources } from '../../../realms/setup/edit.js';
import { createUser, findUserByName, updateUser } from '../../../realms/users/users.js';
import { Failure } from '../../../telemetry/errors.js';
import { refusal } from '../../translation.js';
import { changesIn, newUserIn, sentUser } from '../../users/representation.js';
import { fullRoleNames, type Item, roleNames } from './item.js';

type SentUser = z.output<typeof sentUser>;

const heldRoles = z.object({ realmRoles: roleNames.realm, clientRoles: roleNames.client });

/** Ballast derives ids of version 8, such as that of a client's future service account. Nobody may take one of those. */
const CHOSEN_ID = /^[\da-f]{8}-[\da-f]{4}-[1-7][\da-f]{3}-[\da-f]{4}-[\da-f]{12}$/i;

/** What an overwritten user has of the fields that are left out. */
const CLEARED = {
  email: '',
  emailVerified: false,
  firstName: '',
  lastName: '',
  enabled: false,
  attributes: {},
  requiredActions: [],
};

/** The role that stands in for `defaultRoles` cannot be held, so it gives way to those. */
async function heldBy(realm: Realm, names: string[]): Promise<string[]> {
  const standIn = await readResources(realm, async (resources) =>
    showStandInRole(resources, await resources.get(settingsResource)),
  );
  return [...new Set(names.flatMap((name) => (name === standIn?.name ? realm.settings.defaultRoles : name)))];
}

async function serviceAccountOf(realm: Realm, clientId: string): Promise<User | undefined> {
  const client = await readResources(realm, (resources) => resources.find(clientResource, clientId));
  const id = client?.record.serviceAccountId;
  return id === undefined ? undefined : realm.store.get(userKind, id);
}

/** An import changes only what a service account holds. The rest is its client's. */
function serviceAccountItem(sent: SentUser, clientId: string, roles: string[]): Item<Realm> {
  return {
    resourceType: 'USER',
    resourceName: sent.username ?? clientId,
    conflict: `User with user name ${sent.username} already exists.`,
    comesWithClient: true,
    find: async (realm) => (await serviceAccountOf(realm, clientId))?.id,
    async write(realm) {
      const account = await serviceAccountOf(realm, clientId);
      if (!account) throw refusal('serviceAccountClientId', 'must be a client that has a service account');
      const { enabled } = sent;
      await updateUser(realm, account.id, {
        enabled,
        roles: await heldBy(realm, roles),
        groups: sent.groups.map(groupIdOf),
      });
      return account.id;
    },
  };
}

async function overwrite(realm: Realm, user: User, sent: SentUser, roles: string[]): Promise<void> {
  if (sent.id !== undefined && sent.id !== user.id) {
    const message = 'The user of this name has another id, and may be another person. Delete that user first.';
    throw new Failure('conflict', 'another_user', message);
  }
  const { password, changesTo, brought } = changesIn(realm, user, { ...CLEARED, ...sent });
  const { defaultRoles, defaultGroups } = realm.settings;
  const held = { roles: [...defaultRoles, ...roles], groups: [...defaultGroups, ...sent.groups.map(groupIdOf)] };
  const factors = user.factors.length > 0 ? [] : brought.factors;
  await updateUser(
    realm,
    user.id,
    { password, ...held },
    { changesTo, brought: { ...brought, ...(factors && { factors }) } },
  );
  await realm.store.transact((transaction) => raiseUserEpoch(transaction, user.id));
}

/** It checks all that needs no look-up, so that most faults refuse an import before it writes anything. */
export function userItem(realm: Realm, raw: unknown): Item<Realm> {
  const sent = parse(sentUser, raw);
  const { realmRoles, clientRoles } = parse(heldRoles, raw);
  const roles = fullRoleNames(realmRoles, clientRoles);
  if (sent.serviceAccountClientId) return serviceAccountItem(sent, sent.serviceAccountClientId, roles);

  const { input, brought } = newUserIn(realm, sent);
  const { username, email } = input;
  return {
    resourceType: 'USER',
    resourceName: username,
    conflict: `User with user name ${username} already exists.`,
    async find(current) {
      const namesake = await findUserByName(current, username, false);
      return (namesake ?? (email === undefined ? undefined : await findUserByName(current, email, true)))?.id;
    },
    async write(current) {
      // A user who only has the same address is never overwritten. `createUser` then refuses the address.
      const [before, held] = [await findUserByName(current, username, false), await heldBy(current, roles)];
      if (before) {
        await overwrite(current, before, sent, held);
        return before.id;
      }
      const { id } = sent;
      if (id !== undefined && !CHOSEN_ID.test(id)) throw refusal('id', 'must be a UUID of version 1 to 7');
      return (await createUser(current, { ...input, roles: held }, { ...(id && { id }), brought })).id;
    },
  };
}
