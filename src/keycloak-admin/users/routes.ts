import type { Route } from '../../management/route.js';
import { deleteUser } from '../../realms/users/users.js';
import { adminRoute, REALM } from '../route.js';

export const userRoutes: Route[] = [
  adminRoute({
    method: 'DELETE',
    path: `${REALM}/users/:id`,
    async handle({ realm, params }) {
      await realm.store.transact((transaction) => deleteUser(transaction, params.id));
    },
  }),
];
