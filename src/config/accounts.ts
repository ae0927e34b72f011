import { z } from 'zod';
import { setting } from './setting.js';
import { roleId } from './user.js';
import { count, DAY, duration, SECOND, toggle, webUrl } from './values.js';

export const MAX_DEVICE_TRUST = 365 * DAY;

export const accountSwitches = z.strictObject({
  registration: setting(toggle, false, 'Whether anyone may create an account. It needs `mail`.'),
  passwordReset: setting(toggle, true, 'Whether users can get a link to reset their password, if there is `mail`.'),
  verifyEmail: setting(toggle, false, 'Whether users must confirm an address before they sign in. It needs `mail`.'),
  changeEmail: setting(toggle, true, 'Whether users can change their address, if there is `mail`.'),
  editProfile: setting(toggle, true, 'Whether users can change their name.'),
  deletion: setting(toggle, false, 'Whether users can delete their own account. Left out: as `registration`.'),
  minPasswordLength: setting(count(8, 64), 15, 'For the passwords that users choose, in characters.'),
});

export const accountsSchema = accountSwitches.extend({
  minAdminPasswordLength: count(1, 64)
    .optional()
    .describe('For the passwords that are set through an API, in characters. Left out: any length.'),
  termsUrl: webUrl
    .optional()
    .describe('Terms that new users accept, and those with the action `TERMS_AND_CONDITIONS`.'),
});

export const secondFactorSchema = z.strictObject({
  required: setting(toggle, false, 'Whether every user needs one. Those who have one always show it.'),
  roles: setting(z.array(roleId), [], 'Roles whose holders need one.'),
  trustDevice: setting(duration(0, MAX_DEVICE_TRUST), '0s', 'How long users may skip it on a device of their choice.'),
});

export const passkeySwitches = z.strictObject({
  enabled: setting(toggle, true, 'Passkeys also need a `publicUrl` with a host name, on HTTPS or `localhost`.'),
});

export const passkeysSchema = passkeySwitches.extend({
  rpId: z
    .string()
    .toLowerCase()
    .regex(/^[a-z\d-]+(\.[a-z\d-]+)*$/, 'must be a host name, with no scheme or port')
    .optional()
    .describe(
      "The host of `publicUrl`, or a domain above it. Changing it strands users' passkeys. Left out: that host.",
    ),
});

/** What a client or a route asks of a login, beyond what its realm does. */
export const stepUpSchema = z
  .strictObject({
    secondFactor: toggle
      .default(false)
      .describe('Users show a second factor, or set one up. No trusted device counts.'),
    maxAge: duration(30 * SECOND)
      .optional()
      .describe('Users sign in again if their login is older than this.'),
  })
  .refine(({ secondFactor, maxAge }) => secondFactor || maxAge !== undefined, 'needs secondFactor: true, or a maxAge');

export type StepUp = z.output<typeof stepUpSchema>;
