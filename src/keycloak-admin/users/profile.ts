/** Ballast's rules for a user's fields, as Keycloak's user profile would state them. They are the same in every realm. */
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { MAX_NAME_LENGTH } from '../../config/values.js';
import { badInput } from '../../management/input.js';
import type { Route } from '../../management/route.js';
import { getUser } from '../../realms/users/users.js';
import { adminRoute } from '../route.js';
import { USER, USERS } from './paths.js';

const FIELDS = ['username', 'email', 'firstName', 'lastName'].map((name) => ({
  name,
  displayName: `\${${name}}`,
  validations: { length: { max: MAX_NAME_LENGTH }, ...(name === 'email' && { email: {} }) },
  multivalued: false,
}));

/** Admins may give a user any attribute, and users may edit none. */
const PROFILE = {
  attributes: FIELDS.map((field) => {
    const edit = field.name === 'username' ? ['admin'] : ['admin', 'user'];
    return { ...field, permissions: { view: ['admin', 'user'], edit } };
  }),
  groups: [],
  unmanagedAttributePolicy: 'ADMIN_EDIT',
};

export const PROFILE_METADATA = {
  attributes: FIELDS.map(({ validations: validators, ...field }) => ({
    ...field,
    required: field.name === 'username',
    readOnly: false,
    validators,
  })),
  groups: [],
};

const sentProfile = z.object({
  attributes: z.array(z.looseObject({ name: z.string() })).default([]),
});

/** Scripts declare an attribute so that Keycloak will store it, which Ballast does anyway. A rule would go unenforced. */
function isHonoured(attribute: z.output<typeof sentProfile>['attributes'][number]): boolean {
  const own = PROFILE.attributes.find(({ name }) => name === attribute.name);
  const { required, validations } = attribute;
  if (own && !isDeepStrictEqual(attribute.permissions ?? own.permissions, own.permissions)) return false;
  return !required && [own?.validations, {}].some((known) => isDeepStrictEqual(validations ?? {}, known));
}

export const profileRoutes: Route[] = [
  adminRoute({ method: 'GET', path: `${USERS}/profile`, needs: 'outline:read', handle: async () => PROFILE }),
  adminRoute({
    method: 'GET',
    path: `${USERS}/profile/metadata`,
    needs: 'outline:read',
    handle: async () => PROFILE_METADATA,
  }),
  adminRoute({
    method: 'PUT',
    path: `${USERS}/profile`,
    needs: 'realm:write',
    body: sentProfile,
    async handle({ body }) {
      const faults = body.attributes
        .filter((attribute) => !isHonoured(attribute))
        .map(({ name }) => ({ path: ['attributes', name], message: 'has a rule, and Ballast would not enforce it' }));
      if (faults.length > 0) throw badInput(faults);
      return PROFILE;
    },
  }),
  adminRoute({
    method: 'GET',
    path: `${USER}/unmanagedAttributes`,
    handle: async ({ realm, params }) => (await getUser(realm, params.id)).attributes ?? {},
  }),
];
