/** The parts of Keycloak's realm export that Ballast reads, under the names of every version. `fields/` judges the others. */
import { z } from 'zod';
import { validate } from '../../config/faults.js';
import { realmName } from '../../config/values.js';
import {
  definitions,
  embedded,
  flag,
  identifier,
  integer,
  list,
  map,
  reference,
  settings,
  text,
  texts,
} from './export-values.js';
import { hasPlaceholder, unsetNote } from './placeholders.js';

const names = list(identifier);

/** Keycloak's id for a part of a realm. One that is unfit is as good as missing, since Ballast can make its own. */
const uid = identifier.optional().catch(undefined);

const password = z.object({
  type: z.literal('password'),
  value: text.optional(),
  temporary: flag,
  priority: integer,
  createdDate: integer,
  secretData: embedded(z.object({ value: text.optional(), salt: text.optional() })),
  credentialData: embedded(
    z.object({ algorithm: text.optional(), hashIterations: integer, additionalParameters: settings }),
  ),
  hashedSaltedValue: text.optional(),
  salt: text.optional(),
  algorithm: text.optional(),
  hashIterations: integer,
});

/** A plugin may keep anything in a credential, so a fault in one that is no password does not refuse the file. */
const anyCredential = z.object({
  id: text.optional().catch(undefined),
  userLabel: text.optional().catch(undefined),
  createdDate: integer.catch(undefined),
  priority: integer.catch(undefined),
});

export type ExportedCredential = Partial<z.output<typeof anyCredential>> & {
  type: string;
  password?: ExportedPassword;
  /** The whole of a credential that is no password. */
  given?: unknown;
};

const credential = z
  .looseObject({ type: identifier.default('password') })
  .transform((given, context): ExportedCredential => {
    const type = given.type.toLowerCase();
    if (type !== 'password') return { ...anyCredential.parse(given), type, given };
    const checked = validate(password, { ...given, type });
    if (!checked.faults) return { type, password: checked.value };
    for (const { path, message } of checked.faults) context.addIssue({ code: 'custom', path: [...path], message });
    return z.NEVER;
  });

const roleHolder = { realmRoles: names, clientRoles: map(names), applicationRoles: map(names) };

const user = z.object({
  id: z.preprocess((input) => (input === '' ? undefined : input), identifier.optional()).optional(),
  username: identifier,
  enabled: flag,
  email: text.optional(),
  emailVerified: flag,
  firstName: text.optional(),
  lastName: text.optional(),
  attributes: z.record(z.string(), texts).default({}),
  createdTimestamp: integer,
  notBefore: integer,
  credentials: list(credential),
  totp: flag,
  requiredActions: names,
  federationLink: text.optional(),
  federatedIdentities: list(
    z.object({ identityProvider: text.optional(), userId: text.optional(), userName: text.optional() }),
  ),
  serviceAccountClientId: reference.optional(),
  groups: list(text),
  ...roleHolder,
});

/** What Keycloak holds of a user whom it did not copy from their directory. Only the id tells who that is. */
const federatedUser = user.partial({ username: true }).transform((record) => {
  const [, federationLink = '', username = ''] = /^f:([^:]+):(.+)$/.exec(record.id ?? '') ?? [];
  return { ...record, username, federationLink, enabled: true, isUncopied: true };
});

const role = z.object({
  id: uid,
  name: identifier,
  description: text.optional(),
  attributes: z.record(z.string(), texts).default({}),
  composites: z.object({ realm: names, client: map(names), application: map(names) }).prefault({}),
});

const roles = definitions(role);

const groupFields = z.object({
  id: uid,
  name: identifier,
  description: text.optional(),
  attributes: z.record(z.string(), texts).default({}),
  ...roleHolder,
});
export type ExportedGroup = z.output<typeof groupFields> & { subGroups: ExportedGroup[] };
const group: z.ZodType<ExportedGroup> = groupFields.extend({ subGroups: definitions(z.lazy(() => group)).default([]) });

const mapper = z.object({
  id: uid,
  name: text.optional(),
  protocol: text.optional(),
  protocolMapper: text.default(''),
  config: settings,
});

const clientScope = z.object({
  id: uid,
  name: identifier,
  description: text.optional(),
  protocol: text.optional(),
  attributes: settings,
  protocolMappers: list(mapper),
  fullScopeAllowed: flag,
});

const scopeMapping = z.object({
  client: reference.optional(),
  clientScope: reference.optional(),
  clientTemplate: reference.optional(),
  roles: names,
});

const client = z.object({
  id: uid,
  clientId: identifier,
  name: text.optional(),
  description: text.optional(),
  alwaysDisplayInConsole: flag,
  surrogateAuthRequired: flag,
  nodeReRegistrationTimeout: integer,
  enabled: flag,
  protocol: text.optional(),
  publicClient: flag,
  bearerOnly: flag,
  clientAuthenticatorType: text.optional(),
  secret: text.optional(),
  notBefore: integer,
  rootUrl: text.optional(),
  baseUrl: text.optional(),
  adminUrl: text.optional(),
  frontchannelLogout: flag,
  redirectUris: list(text),
  webOrigins: z.array(text).optional(),
  standardFlowEnabled: flag,
  implicitFlowEnabled: flag,
  directAccessGrantsEnabled: flag,
  directGrantsOnly: flag,
  serviceAccountsEnabled: flag,
  authorizationServicesEnabled: flag,
  consentRequired: flag,
  fullScopeAllowed: flag,
  defaultRoles: names,
  defaultClientScopes: z.array(reference).optional(),
  optionalClientScopes: z.array(reference).optional(),
  clientTemplate: reference.optional(),
  useTemplateScope: flag,
  useTemplateMappers: flag,
  protocolMappers: list(mapper),
  authenticationFlowBindingOverrides: settings,
  attributes: settings,
});

/** Before Keycloak 1.2, a client's name was its id. */
const application = client
  .extend({ clientId: identifier.optional(), name: identifier })
  .transform((old) => ({ ...old, clientId: old.clientId ?? old.name }));

const execution = z.object({
  authenticator: identifier.optional().catch(undefined),
  authenticatorConfig: text.optional(),
  flowAlias: text.optional(),
  requirement: text.default('REQUIRED').transform((requirement) => requirement.toUpperCase()),
});

const component = z.object({ name: text.optional(), providerId: text.default(''), config: settings });

const storage = component.extend({ id: text.optional(), subComponents: map(list(component)) });

const provider = z.object({
  internalId: uid,
  alias: text.default('unnamed'),
  providerId: text.default(''),
  displayName: text.optional(),
  enabled: flag,
  trustEmail: flag,
  storeToken: flag,
  linkOnly: flag,
  hideOnLogin: flag,
  firstBrokerLoginFlowAlias: text.optional(),
  postBrokerLoginFlowAlias: text.optional(),
  config: settings,
});

const providerMapper = z.object({
  id: uid,
  name: text.optional(),
  identityProviderAlias: text.optional(),
  identityProviderMapper: text.default(''),
  config: settings,
});

const named = z.object({ alias: text.optional(), name: text.optional(), displayName: text.optional() });

/** Enough to tell which realm a part of a file belongs to. */
export const headerSchema = z.object({
  realm: text
    .superRefine((name, context) => {
      if (hasPlaceholder(name)) context.addIssue(`${unsetNote(name)} in the environment`);
    })
    .pipe(realmName),
  'auth-server-url': z.never("belongs in an adapter's keycloak.json, so this is not a realm export").optional(),
});

/** The lists that grow with a realm's users, and the schema of an item of each. They are read one item at a time. */
export const USER_LISTS = { users: user, federatedUsers: federatedUser };

/** A file's outline has those lists empty. */
export const listsSchema = z.object({ users: list(z.never()), federatedUsers: list(z.never()) });

export const realmSchema = z.object({
  ...headerSchema.shape,
  ...listsSchema.shape,
  id: uid,
  keycloakVersion: text.optional(),
  enabled: flag,
  displayName: text.optional(),
  notBefore: integer,
  attributes: settings,
  loginWithEmailAllowed: flag,
  verifyEmail: flag,
  passwordPolicy: text.optional(),
  requiredCredentials: list(text),
  requiredActions: list(z.object({ alias: text.optional(), enabled: flag, defaultAction: flag })),
  registrationAllowed: flag,
  resetPasswordAllowed: flag,
  internationalizationEnabled: flag,
  defaultLocale: text.optional(),
  smtpServer: settings,

  otpPolicyType: text.optional(),
  otpPolicyAlgorithm: text.optional(),
  otpPolicyDigits: integer,
  otpPolicyPeriod: integer,
  webAuthnPolicyRpId: text.optional(),
  webAuthnPolicyPasswordlessRpId: text.optional(),

  defaultSignatureAlgorithm: text.optional(),
  accessTokenLifespan: integer,
  revokeRefreshToken: flag,
  ssoSessionIdleTimeout: integer,
  ssoSessionMaxLifespan: integer,
  ssoSessionIdleTimeoutRememberMe: integer,
  ssoSessionMaxLifespanRememberMe: integer,
  clientSessionIdleTimeout: integer,
  clientSessionMaxLifespan: integer,
  offlineSessionIdleTimeout: integer,
  offlineSessionMaxLifespanEnabled: flag,
  offlineSessionMaxLifespan: integer,
  clientOfflineSessionIdleTimeout: integer,
  clientOfflineSessionMaxLifespan: integer,

  bruteForceProtected: flag,
  permanentLockout: flag,
  failureFactor: integer,
  waitIncrementSeconds: integer,
  maxFailureWaitSeconds: integer,

  roles: z.object({ realm: roles.default([]), client: map(roles), application: map(roles) }).prefault({}),
  defaultRole: role.optional(),
  defaultRoles: names,
  groups: definitions(group).default([]),
  defaultGroups: list(text),

  clients: list(client),
  applications: list(application),
  oauthClients: list(application),
  clientScopes: definitions(clientScope).optional(),
  clientTemplates: definitions(clientScope).default([]),
  defaultDefaultClientScopes: list(reference),
  defaultOptionalClientScopes: list(reference),
  scopeMappings: list(scopeMapping),
  clientScopeMappings: map(list(scopeMapping)),
  applicationScopeMappings: map(list(scopeMapping)),
  clientPolicies: z.object({ policies: list(named.extend({ enabled: flag, builtin: flag })) }).prefault({}),

  browserFlow: text.optional(),
  directGrantFlow: text.optional(),
  registrationFlow: text.optional(),
  resetCredentialsFlow: text.optional(),
  firstBrokerLoginFlow: text.optional(),
  authenticationFlows: list(
    z.object({
      id: text.optional(),
      alias: text.optional(),
      topLevel: flag,
      builtIn: flag,
      authenticationExecutions: list(execution),
    }),
  ),
  authenticatorConfig: list(z.object({ alias: text.optional(), config: settings })),

  privateKey: text.optional(),
  certificate: text.optional(),
  components: map(list(storage)),

  identityProviders: list(provider),
  identityProviderMappers: list(providerMapper),
  userFederationProviders: list(named),
  organizationsEnabled: flag,
  organizations: list(named),
  rememberMe: flag,
  eventsEnabled: flag,
});

export type ExportedRealm = Omit<z.output<typeof realmSchema>, keyof typeof USER_LISTS>;
export type ExportedUser = z.output<typeof user> & { isUncopied?: boolean };
export type ExportedPassword = z.output<typeof password>;
export type ExportedRole = z.output<typeof role>;
export type ExportedClient = z.output<typeof client>;
export type ExportedScope = z.output<typeof clientScope>;
export type ExportedMapper = z.output<typeof mapper>;
export type ExportedExecution = z.output<typeof execution>;
export type ExportedComponent = z.output<typeof component>;
export type ExportedStorage = z.output<typeof storage>;
export type ExportedProvider = z.output<typeof provider>;
export type ExportedProviderMapper = z.output<typeof providerMapper>;
export type RoleHolder = Pick<ExportedUser, keyof typeof roleHolder>;

/** Keycloak's credential types for a security key and for a passkey. */
export const WEBAUTHN_TYPES = ['webauthn', 'webauthn-passwordless'];

/** The admin API takes these one at a time. */
export { client as clientSchema, clientScope as scopeSchema, mapper as protocolMapperSchema };
