/** A user's links to identity providers. */
import { z } from 'zod';
import { oneLine, text } from '../../keycloak/read/export-values.js';
import { showIdentity } from '../../keycloak/show/user.js';
import type { Route } from '../../management/route.js';
import { giveIdentity, takeIdentity } from '../../realms/self-service/ways-in.js';
import { federatedIdentitiesOf, type NewIdentity } from '../../realms/users/federated-identities.js';
import { getUser } from '../../realms/users/users.js';
import { Failure } from '../../telemetry/errors.js';
import { givenFields } from '../body.js';
import { adminRoute } from '../route.js';
import { USER } from './paths.js';

const IDENTITIES = `${USER}/federated-identity` as const;

const sentIdentity = z.object({ userId: text.optional(), userName: text.optional() });

export function identityIn(alias: string, { userId = '', userName }: z.output<typeof sentIdentity>): NewIdentity {
  return { alias, subject: userId, username: oneLine(userName) };
}

export const identityRoutes: Route[] = [
  adminRoute({
    method: 'GET',
    path: IDENTITIES,
    async handle({ realm, params }) {
      return (await federatedIdentitiesOf(realm.store, await getUser(realm, params.id))).map(showIdentity);
    },
  }),
  adminRoute({
    method: 'POST',
    path: `${IDENTITIES}/:alias`,
    body: z.preprocess(givenFields, sentIdentity),
    async handle({ realm, params: { id, alias }, body }) {
      // Ballast would take the same link again, but callers count on this error.
      const links = await federatedIdentitiesOf(realm.store, await getUser(realm, id));
      if (links.some(({ identity }) => identity.alias === alias)) {
        throw new Failure('conflict', 'already_linked', `The user is linked to ${alias} already.`);
      }
      await giveIdentity(realm, { ...identityIn(alias, body), userId: id });
    },
  }),
  adminRoute({
    method: 'DELETE',
    path: `${IDENTITIES}/:alias`,
    handle: ({ realm, params }) => takeIdentity(realm, params.id, params.alias),
  }),
];
