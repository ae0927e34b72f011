import { z } from 'zod';
import { certificate, checkEncryption } from './outbound.js';
import { baseUrl, duration, MINUTE, toggle } from './values.js';

const TIME_HINT = 'must be a date, or a time with its zone, such as 2030-01-31 or 2030-01-31T18:00:00Z';

export const tokenMigrationSchema = z
  .strictObject({
    url: baseUrl
      .refine((url) => !/\/realms(\/[^/]+)?$/.test(url), 'must end before /realms')
      .describe('Where Ballast reaches the old server once DNS has moved, with `/auth` if it has that.'),
    until: z
      .string(TIME_HINT)
      .refine((text) => z.union([z.iso.date(), z.iso.datetime({ offset: true })]).safeParse(text).success, TIME_HINT)
      .describe('When its refresh tokens stop working. A date alone is midnight UTC, at the start of that day.'),
    timeout: duration(50, MINUTE).prefault('10s').describe('For the wait in the queue and the call together.'),
    allowPlaintext: toggle.default(false).describe('Allows a `url` without TLS other than on loopback.'),
    tls: z
      .strictObject({ ca: certificate.describe("A PEM file of the authorities to trust, in place of Node's own.") })
      .optional()
      .describe('Certificates for the connection.'),
  })
  .superRefine((settings, context) => {
    checkEncryption({ ...settings, endpoints: [settings.url] }, (url) => url.protocol === 'https:', context, 'url');
  });

export type TokenMigrationSettings = z.output<typeof tokenMigrationSchema>;

/** When a realm stops redeeming Keycloak's refresh tokens. It is 0 for one that never does. */
export function tokenMigrationEnd({ keycloak }: { keycloak?: TokenMigrationSettings | undefined }): number {
  return keycloak ? Date.parse(keycloak.until) : 0;
}
