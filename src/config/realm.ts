import { z } from 'zod';
import {
  accountSwitches,
  accountsSchema,
  passkeySwitches,
  passkeysSchema,
  secondFactorSchema,
  stepUpSchema,
} from './accounts.js';
import { acrLevelsSchema, acrName } from './acr-levels.js';
import { auditSchema } from './audit-retention.js';
import { clientClaimKeys, scopeName } from './claims.js';
import { legacySchema } from './legacy.js';
import { lookDefaults, lookSchema } from './look.js';
import { mailSchema } from './mail.js';
import { outboundSchema, publicOnly } from './outbound.js';
import { samlClientSchema } from './saml.js';
import { scimSchema } from './scim.js';
import { defaultsOf, setting } from './setting.js';
import { tokenMigrationSchema } from './token-migration.js';
import { tokenServiceSchema } from './token-service.js';
import { endpointUrl } from './urls.js';
import { groupPath, roleId, userSchema } from './user.js';
import { baseUrl, count, DAY, duration, HOUR, label, name, origin, SECOND, toggle, webUrl } from './values.js';

export const MAX_ACCESS_TTL = 12 * HOUR;
export const ALGORITHMS = ['RS256', 'ES256'] as const;
export const GRANTS = [
  'authorization_code',
  'refresh_token',
  'client_credentials',
  'password',
  'device_code',
  'token_exchange',
] as const;
export const GATEWAY_CLIENT_ID = 'ballast-gateway';
export const CONSOLE_CLIENT_ID = 'ballast-console';
/** Its users and service accounts run Ballast. */
export const OPERATORS_REALM = 'ballast';

export type Algorithm = (typeof ALGORITHMS)[number];
export type GrantType = (typeof GRANTS)[number];

const tokens = z.strictObject({
  accessTtl: setting(duration(SECOND, MAX_ACCESS_TTL), '5m', 'How long access and ID tokens last. At most 12h.'),
  algorithm: setting(z.enum(ALGORITHMS), 'RS256', 'Every client accepts RS256. ES256 signs far faster.'),
  keyRotation: duration(2 * DAY)
    .optional()
    .describe('Replaces the signing keys at this age. Left out: only the API does.'),
});

const sessions = z.strictObject({
  idle: setting(duration(), '14d', 'A session ends when unused for this long.'),
  max: setting(duration(), '90d', 'A session ends this long after the login, used or not.'),
  offlineIdle: setting(duration(), '30d', 'The same as `idle`, for offline tokens.'),
  offlineMax: setting(
    duration(),
    '3650d',
    'The same as `max`, for offline tokens. Left out: a stated `max` bounds them too.',
  ),
  rememberMe: setting(
    z.enum(['always', 'ask', 'never']),
    'always',
    'Whether a login outlasts a restart of the browser. `ask` shows the checkbox "Remember me".',
  ),
});

const sessionsSchema = sessions.extend({
  rememberMeIdle: duration().optional().describe('Replaces `idle` for a user who ticks "Remember me".'),
  rememberMeMax: duration().optional().describe('Replaces `max` for a user who ticks "Remember me".'),
});

const lockout = z.strictObject({
  failures: setting(count(1, 1_000_000), 10, 'Wrong passwords before an account has to wait.'),
  wait: setting(duration(SECOND, 12 * HOUR), '1m', 'The first wait. Each further failure doubles it.'),
  maxWait: setting(duration(SECOND, 12 * HOUR), '15m', 'The wait stops growing here.'),
  perAddress: setting(count(1, 1_000_000), 100, 'Wrong passwords from one public address in 10 minutes, per process.'),
});

const realmSwitches = z.strictObject({
  enabled: setting(toggle, true, 'While false, nobody signs in and no token of the realm passes.'),
  loginWithEmail: setting(toggle, true, 'Whether an email address works in place of the username.'),
  defaultRoles: setting(z.array(roleId), [], 'Roles that each new user gets.'),
  defaultGroups: setting(z.array(groupPath), [], 'Groups that each new user joins.'),
});

const realmSettings = z.strictObject({
  template: name.optional().describe('A template whose settings the realm starts from.'),
  displayName: label.optional().describe("Shown on the login page. Left out: the realm's name."),
  publicUrl: baseUrl.optional().describe('Replaces the top-level `publicUrl` for this realm.'),
  ...realmSwitches.shape,
  tokens: tokens.optional().describe('How tokens are signed, and how long they last.'),
  sessions: sessionsSchema.optional().describe('How long a login lasts.'),
  lockout: lockout.optional().describe('The wait after wrong passwords. It is never for good.'),
  accounts: accountsSchema.optional().describe('What users may do for themselves.'),
  secondFactor: secondFactorSchema.optional().describe('Who needs more than a password.'),
  acrLevels: acrLevelsSchema.optional().describe('Names that apps can ask for, and get as `acr`, besides `1` and `2`.'),
  passkeys: passkeysSchema.optional().describe('Passkeys and security keys.'),
  keycloak: tokenMigrationSchema
    .optional()
    .describe('The server that the realm has moved from, whose refresh tokens it redeems.'),
  keycloakAdminApi: toggle.optional().meta({
    default: false,
    description: "Serves Keycloak's admin API to holders of the `realm-management` roles, which it adds to the realm.",
  }),
  keycloakAccepted: z
    .record(z.string().regex(/^[a-z_]{1,40}$/), z.array(z.string().min(1).max(2000)).max(10_000))
    .optional()
    .describe("Blockers in an import's report that you accept, by their code. The report prints each line to add."),
  look: lookSchema.optional().describe('The logo, colours and wording of pages and mail.'),
  audit: auditSchema.optional().describe('The audit log.'),
  scim: scimSchema.optional().describe('Lets a directory provision users and groups. Left out: none can.'),
  outbound: outboundSchema.optional().describe("Where the addresses that the realm's admins enter may lead."),
});

export const realmSettingsSchema = z.strictObject({
  ...realmSettings.shape,
  legacy: legacySchema.optional().describe("An old system whose sessions the gateway turns into Ballast's."),
  mail: mailSchema.optional().describe('Replaces the top-level `mail` for this realm.'),
});

/** The settings that are maps. Where two layers state one, their keys add up. */
export const REALM_SECTIONS = [
  'tokens',
  'sessions',
  'lockout',
  'accounts',
  'secondFactor',
  'passkeys',
  'look',
] as const;

export const REALM_DEFAULTS = {
  ...defaultsOf(realmSwitches),
  tokens: defaultsOf(tokens),
  sessions: defaultsOf(sessions),
  lockout: defaultsOf(lockout),
  accounts: defaultsOf(accountSwitches),
  secondFactor: defaultsOf(secondFactorSchema),
  passkeys: defaultsOf(passkeySwitches),
  look: defaultsOf(lookDefaults),
};

/** Lets an item with nothing but a name be written as that name. */
function nameOr<Schema extends z.ZodObject>(schema: Schema): z.ZodType<z.output<Schema>> {
  return z
    .preprocess((input) => (typeof input === 'string' ? { name: input } : input), schema)
    .meta({ shorthand: 'name' });
}

const description = z.string().max(1000).optional().describe('What it is for. Only admins see this.');

export const roleSchema = z.strictObject({
  name: name.describe("The role's name."),
  description,
  includes: z.array(roleId).default([]).describe('Roles that its holders get as well.'),
  attributes: userSchema.shape.attributes.describe('Fields of your own, for programs that read the API.'),
});
export const roleList = z.array(nameOr(roleSchema)).default([]);

export const groupSchema = z.strictObject({
  name: groupPath.describe('A path: the members of `eng/web` get the roles of `eng` too.'),
  description,
  roles: z.array(roleId).default([]).describe('Roles that its members get.'),
  attributes: userSchema.shape.attributes.describe('Read by claims that `inherit`.'),
});
export const groupList = z.array(nameOr(groupSchema)).default([]);

const redirectUri = z
  .string()
  .max(2048)
  .refine(
    (text) => URL.canParse(text.replace(/:?\*$/, '')) && !/[#\s]|\*./.test(text),
    'must be a full address with no fragment; a * may stand only at its end',
  )
  .refine((text) => !/^(javascript|data|vbscript):/i.test(text), 'must not be a script or data address');

/** Anyone can make Ballast walk these lists, with one request. */
const MAX_IN_CLIENT_LIST = 5000;
const redirectUris = z.array(redirectUri).max(MAX_IN_CLIENT_LIST);

const clientSwitches = z.strictObject({
  enabled: setting(toggle, true, "Disabling a client ends its tokens, but not its users' sessions."),
  grants: setting(z.array(z.enum(GRANTS)), ['authorization_code', 'refresh_token'], 'The grants it may use.'),
  redirectUris: setting(
    redirectUris,
    [],
    'Matched exactly. A final `/*` matches the paths below; `http://localhost:*` matches any port and path.',
  ),
  requirePkce: setting(toggle, false, 'Requires PKCE of a client with a secret. Public clients need it anyway.'),
  scopes: setting(
    z.array(scopeName).max(MAX_IN_CLIENT_LIST),
    [],
    'Scopes that it may ask for: of `clientScopes`, or plain names.',
  ),
  audience: setting(z.array(name).max(1000), [], 'Added to `aud` in its access tokens.'),
  serviceAccountRoles: setting(z.array(roleId), [], 'Roles in the tokens that `client_credentials` gives it.'),
});

export const clientSettings = z.strictObject({
  name: label.optional().describe('Shown on the login page.'),
  description: label.optional().describe('For admins. No user sees it.'),
  attributes: z
    .record(name, z.string().max(2048))
    .refine((all) => Object.keys(all).length <= 100, 'must have at most 100 keys')
    .optional()
    .describe('Notes for the programs that manage clients, such as an owner. No token has them.'),
  homeUrl: webUrl
    .optional()
    .describe(
      'Where the app starts. Pages and mailed links lead back there. Left out: the origin of its redirect address.',
    ),
  ...clientSwitches.shape,
  ...clientClaimKeys,
  postLogoutRedirectUris: redirectUris.optional().describe('Left out: the same as `redirectUris`.'),
  webOrigins: z
    .array(origin)
    .max(MAX_IN_CLIENT_LIST)
    .optional()
    .describe('Pages that may call the endpoints from a browser. Left out: the origins of `redirectUris`.'),
  accessTtl: duration(SECOND, MAX_ACCESS_TTL).optional().describe("Replaces the realm's `tokens.accessTtl`."),
  allowedRoles: z
    .array(roleId)
    .min(1)
    .optional()
    .describe('Only users with one of these roles get tokens. Left out: every user does.'),
  stepUp: stepUpSchema.optional().describe('What it asks of a login, beyond what the realm does.'),
  acrLevels: acrLevelsSchema.optional().describe("Replaces the realm's `acrLevels`."),
  defaultAcr: acrName.optional().describe('The level that it asks for, if its request names none.'),
  allowPlaintext: toggle
    .optional()
    .describe('If true, a login over HTTPS may return to an `http://` address other than on loopback.'),
  allowWithoutPkce: toggle
    .optional()
    .describe('If true, a public client may leave PKCE out, so a stolen code is enough. `requirePkce` overrules it.'),
  ...tokenServiceSchema.shape,
  backchannelLogoutUrl: endpointUrl.optional().describe('Gets a logout token when a session that it is part of ends.'),
  frontchannelLogoutUrl: endpointUrl
    .optional()
    .describe('The browser loads it in a hidden frame, with `iss` and `sid`, when its user signs out.'),
  saml: samlClientSchema.optional().describe('Makes it a SAML service provider.'),
  publicOnly,
});

export const CLIENT_DEFAULTS = defaultsOf(clientSwitches);

export const declaredClient = z.strictObject({
  secret: z
    .string()
    .min(1)
    .max(1024)
    .optional()
    .describe('Left out: a public client, unless it has `jwks` or `jwksUrl`.'),
  ...clientSettings.shape,
  roles: roleList.describe('Its own roles. Elsewhere they are written `client:role`.'),
});

export function isBuiltIn(clientId: string): boolean {
  return clientId === GATEWAY_CLIENT_ID || clientId === CONSOLE_CLIENT_ID;
}

export const clientId = name.refine((id) => !isBuiltIn(id), "this is the name of one of Ballast's own clients");

export type StatedRealmSettings = z.output<typeof realmSettings>;
export type StatedClientSettings = z.output<typeof clientSettings>;
