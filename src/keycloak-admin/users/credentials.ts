/** A user's password and factors. */
import { z } from 'zod';
import { MAX_PASSWORD_LENGTH } from '../../config/user.js';
import { name } from '../../config/values.js';
import { flag, text } from '../../keycloak/read/export-values.js';
import { passwordIdOf, showCredentials } from '../../keycloak/show/credential.js';
import type { Route } from '../../management/route.js';
import type { User } from '../../realms/kinds/users.js';
import { labelFactor, takeFactor, takePassword } from '../../realms/self-service/ways-in.js';
import { getUser, type UserChanges, updateUser } from '../../realms/users/users.js';
import { givenFields } from '../body.js';
import { KeycloakError } from '../errors.js';
import { adminRoute } from '../route.js';
import { USER } from './paths.js';

const CREDENTIAL = `${USER}/credentials/:credentialId` as const;

const newPassword = z.preprocess(
  givenFields,
  z.object({ value: text.pipe(z.string().max(MAX_PASSWORD_LENGTH)).optional(), temporary: flag }),
);

export const credentialRoutes: Route[] = [
  adminRoute({
    method: 'PUT',
    path: `${USER}/reset-password`,
    body: newPassword,
    async handle({ realm, params, body: { value: password, temporary } }) {
      const user = await getUser(realm, params.id);
      if (!password?.trim()) {
        const error = password === undefined ? 'No password provided' : 'Empty password not allowed';
        throw new KeycloakError(400, 'invalid_input', 'The password must not be empty.', { error });
      }
      const changesTo = ({ requiredActions }: User): UserChanges =>
        temporary ? { requiredActions: [...new Set([...requiredActions, 'UPDATE_PASSWORD'])] } : {};
      await updateUser(realm, user.id, { password }, { changesTo });
    },
  }),
  adminRoute({
    method: 'GET',
    path: `${USER}/credentials`,
    handle: async ({ realm, params }) => showCredentials(realm, await getUser(realm, params.id)),
  }),
  adminRoute({
    method: 'DELETE',
    path: CREDENTIAL,
    handle: ({ realm, params: { id, credentialId } }) =>
      credentialId === passwordIdOf(id) ? takePassword(realm, id) : takeFactor(realm, id, credentialId),
  }),
  adminRoute({
    method: 'PUT',
    path: `${CREDENTIAL}/userLabel`,
    body: name,
    async handle({ realm, params: { id, credentialId }, body: label }) {
      // A user has one password, so it needs no label to tell it from another.
      const isPassword = credentialId === passwordIdOf(id) && (await getUser(realm, id)).password;
      if (!isPassword) await labelFactor(realm, id, credentialId, label);
    },
  }),
  adminRoute({
    method: 'PUT',
    path: `${USER}/disable-credential-types`,
    // It is for the types in a user's `disableableCredentialTypes`. As for Keycloak's own users, there are none.
    async handle({ realm, params }) {
      await getUser(realm, params.id);
    },
  }),
  adminRoute({
    method: 'GET',
    path: `${USER}/configured-user-storage-credential-types`,
    handle: async ({ realm, params }) => ((await getUser(realm, params.id)).delegated ? ['password'] : []),
  }),
];
