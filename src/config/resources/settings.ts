import type { z } from 'zod';
import { REALM_SECTIONS, realmSettingsSchema } from '../realm.js';
import { defineResource } from './definition.js';
import { hasQuery } from './paths.js';

export interface Settings extends z.output<typeof realmSettingsSchema> {
  /** The realm's epoch when its first import ended. Once that moves on, Keycloak's refresh tokens open nothing. */
  importedAt?: Readonly<Record<string, number>> | undefined;
  /** Keycloak kept no copy of the directory's users, and gave each this and their name as an id. */
  directoryIdPrefix?: string | undefined;
}

/** Whoever can weaken a connection can listen in on it, so that counts as a new address. */
const LEGACY_SERVER = ['legacy.url', 'legacy.allowPlaintext', 'legacy.tls'];
const MAIL_SERVER = ['mail.url', 'mail.allowPlaintext', 'mail.tls'];

/** All that a realm's declaration states besides its other resources and its users. */
export const settingsResource = defineResource({
  kind: 'settings',
  noun: 'realm',
  schema: realmSettingsSchema as z.ZodType<Settings>,
  limit: 1,
  references: [
    { at: 'defaultRoles', to: 'roles' },
    { at: 'defaultGroups', to: 'groups' },
    // This list only adds a requirement, so it is safe for it to apply to a later role of the same name.
    { at: 'secondFactor.roles', to: 'roles', whenDeleted: 'keep-name' },
    // A realm without `scim` would no longer guard its provisioned users.
    { at: 'scim.role', to: 'roles', whenDeleted: 'nobody' },
    { at: 'scim.provider', to: 'identityProviders' },
  ],
  sections: REALM_SECTIONS,
  isDeclaredByKey: true,
  whenUndeclared: 'keep',
  secrets: [
    { at: 'legacy.url.*', when: hasQuery, sentTo: LEGACY_SERVER },
    { at: 'mail.url', when: (url) => url.includes('@'), sentTo: MAIL_SERVER },
    ...['legacy.headers.*', 'legacy.tls.key'].map((at) => ({ at, sentTo: LEGACY_SERVER })),
    ...['mail.password', 'mail.tls.key'].map((at) => ({ at, sentTo: MAIL_SERVER })),
  ],
  sealed: { only: ['legacy', 'mail'] },
  bulky: ['look.logo'],
  check({ legacy, accounts }, refuse, has) {
    if (!has('delegate')) return;
    if (legacy && !legacy.sameUsers) {
      refuse(['legacy'], 'shares its accounts with delegate; set sameUsers: true if both use the same ids and names');
    }
    if (accounts?.registration) {
      refuse(
        ['accounts', 'registration'],
        "cannot be on beside delegate: a new account could take a directory user's name",
      );
    }
  },
  declaredIn(declaration) {
    const own = Object.entries(declaration).filter(([key]) => Object.hasOwn(realmSettingsSchema.shape, key));
    return [{ name: 'settings', settings: Object.fromEntries(own), path: [] }];
  },
});
