/** Lists, makes, shows, changes and deletes users. */
import { z } from 'zod';
import { flag } from '../../keycloak/read/export-values.js';
import { showIdentity, showUser } from '../../keycloak/show/user.js';
import { may } from '../../management/permissions.js';
import type { Route } from '../../management/route.js';
import { federatedIdentitiesOf } from '../../realms/users/federated-identities.js';
import { isHeldByAnother } from '../../realms/users/names.js';
import { countScanned } from '../../realms/users/user-scan.js';
import { createUser, deleteUser, getUser, updateUser } from '../../realms/users/users.js';
import { Failure } from '../../telemetry/errors.js';
import { adminRoute, Created } from '../route.js';
import { USER, USERS } from './paths.js';
import { PROFILE_METADATA } from './profile.js';
import { changesIn, newUserIn, sentUser } from './representation.js';
import { scanOf, usersQuery } from './search.js';
import { usersInWindow } from './window.js';

export const accountRoutes: Route[] = [
  adminRoute({
    method: 'GET',
    path: USERS,
    query: usersQuery,
    async handle({ realm, query, caller }) {
      const access = { manage: may(caller, 'users:write', realm.name) };
      const users = await usersInWindow(realm, await scanOf(realm, query), query);
      return users.map((user) => ({ ...user, access }));
    },
  }),
  adminRoute({
    method: 'GET',
    path: `${USERS}/count`,
    query: usersQuery,
    handle: async ({ realm, query }) => countScanned(realm, await scanOf(realm, query)),
  }),
  adminRoute({
    method: 'POST',
    path: USERS,
    body: sentUser,
    async handle({ realm, body }) {
      const { input, brought } = newUserIn(realm, body);
      // Where both names are taken, as when a call is repeated, Keycloak speaks of the address.
      if (input.email !== undefined && (await isHeldByAnother(realm.store, input.email))) {
        throw new Failure('conflict', 'email_taken', 'That email belongs to another user.');
      }
      return new Created((await createUser(realm, input, { brought })).id);
    },
  }),
  adminRoute({
    method: 'GET',
    path: USER,
    query: z.object({ userProfileMetadata: flag }),
    async handle({ realm, params, query, caller }) {
      const user = await getUser(realm, params.id);
      const manage = may(caller, 'users:write', realm.name);
      const access = { view: true, manage, manageGroupMembership: manage, mapRoles: manage, resetPassword: manage };
      return {
        ...(await showUser(realm, user)),
        federatedIdentities: (await federatedIdentitiesOf(realm.store, user)).map(showIdentity),
        access: { ...access, impersonate: false },
        userProfileMetadata: query.userProfileMetadata ? PROFILE_METADATA : undefined,
      };
    },
  }),
  adminRoute({
    method: 'PUT',
    path: USER,
    body: sentUser,
    async handle({ realm, params, body }) {
      const { password, ...options } = changesIn(realm, await getUser(realm, params.id), body);
      await updateUser(realm, params.id, { password }, options);
    },
  }),
  adminRoute({
    method: 'DELETE',
    path: USER,
    async handle({ realm, params }) {
      await realm.store.transact((transaction) => deleteUser(transaction, params.id));
    },
  }),
];
