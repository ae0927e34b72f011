import { z } from 'zod';
import { MAX_ATTRIBUTE_LENGTH, roleId } from './user.js';
import { label, name, toggle } from './values.js';

export const MAX_MAPPERS = 200;
export const MAX_SCOPES = 1000;
const MAX_DEPTH = 8;

export const CLAIM_TARGETS = ['accessToken', 'idToken', 'userinfo', 'introspection'] as const;
export const CLAIM_GROUPS = ['profile', 'email', 'realmRoles', 'clientRoles', 'roleAudience'] as const;
const SOURCES = [
  ...(['id', 'username', 'email', 'emailVerified', 'firstName', 'lastName', 'name', 'createdAt'] as const),
  ...(['groups', 'groupNames', 'realmRoles', 'clientRoles'] as const),
  ...(['provider', 'clientId', 'serviceClientId', 'serviceAddress'] as const),
];

export type ClaimTarget = (typeof CLAIM_TARGETS)[number];
export type ClaimSource = (typeof SOURCES)[number];

/** In the name or prefix of a mapper of clients' roles, it stands for each client's id. */
export const EACH_CLIENT = '{client}';

/** The claims on which Ballast, the gateway or a client's library bases decisions. See `mayFill`. */
const RESERVED = new Set([
  ...['iss', 'sub', 'aud', 'exp', 'nbf', 'iat', 'jti', 'azp', 'sid', 'session_state', 'typ', 'scope', 'ballast'],
  ...['acr', 'amr', 'auth_time', 'nonce', 'at_hash', 'c_hash', 's_hash', 'act', 'may_act', 'cnf', 'events'],
  ...['active', 'token_type', 'client_id', 'realm_access', 'resource_access', '_claim_names', '_claim_sources'],
]);
const OBJECT_INTERNALS = ['__proto__', 'constructor', 'prototype', 'toJSON'];

/** The fields that users fill in themselves, each with its standard claim. Apps know not to trust those claims. */
const SELF_STATED: Partial<Record<ClaimSource, string>> = {
  firstName: 'given_name',
  lastName: 'family_name',
  name: 'name',
  email: 'email',
};

/** Dots nest, and a backslash makes the next character plain. */
export function claimPath(claim: string): string[] {
  const path = [''];
  for (const [token, escaped] of claim.matchAll(/\\(.)|./gs)) {
    if (token === '.') path.push('');
    else path[path.length - 1] += escaped ?? token;
  }
  return path;
}

export const inheritance = z
  .enum(['fallback', 'merge'])
  .optional()
  .describe("Reads the attribute from the user's groups too: if the user lacks it, or always.");

const mapperFields = z.strictObject({
  name: name.describe('The claim. Dots nest; `\\.` is a plain dot.'),
  from: z.enum(SOURCES).optional().describe('A fact about the user, the login or the client. `groups` are full paths.'),
  attribute: name.optional().describe("Or one of the user's attributes."),
  value: z
    .union([z.string().max(MAX_ATTRIBUTE_LENGTH), z.number(), z.boolean()], 'must be text, a number, true or false')
    .optional()
    .describe('Or a constant.'),
  inherit: inheritance,
  client: name.optional().describe('With `clientRoles`: whose. Left out: those of every client.'),
  prefix: label.optional().describe('Put before each role.'),
  type: z
    .enum(['string', 'number', 'boolean', 'json'])
    .optional()
    .describe("A value that is not of this type is left out. Left out: the source's own."),
  many: toggle.optional().describe('A list, or only the first value. Left out: a list for roles and groups.'),
  in: z.array(z.enum(CLAIM_TARGETS)).min(1).optional().describe('Where the claim goes. Left out: into all four.'),
  userEditable: toggle.optional().describe('Accepts that users choose this value themselves.'),
});

export type Mapper = z.output<typeof mapperFields>;

/** Whether the mapper may write there. The few reserved claims that it may fill must keep their meaning. */
export function mayFill(mapper: Mapper, path: readonly string[]): boolean {
  if (path.some((step) => OBJECT_INTERNALS.includes(step))) return false;
  const [root = '', second, third] = path;
  if (!RESERVED.has(root)) return true;
  const { from, client, many, type = 'string' } = mapper;
  if (type !== 'string') return false;
  if (root === 'client_id') return path.length === 1 && from === 'clientId' && !many;
  if (many === false) return false;
  if (root === 'realm_access') return from === 'realmRoles' && path.length === 2 && second === 'roles';
  const isOwners = path.length === 3 && third === 'roles' && (second === EACH_CLIENT || second === client);
  return root === 'resource_access' && from === 'clientRoles' && isOwners;
}

/** Whether the mapper puts a field that users edit into some other claim, which an app might trust. */
export function isSelfStated({ from, name: claim }: Mapper): boolean {
  return (from && SELF_STATED[from]) !== undefined && SELF_STATED[from as ClaimSource] !== claim;
}

function checkMapper(mapper: Mapper, context: z.RefinementCtx): void {
  const refuse = (key: keyof Mapper, message: string): void =>
    context.addIssue({ code: 'custom', path: [key], message });
  const { from, attribute, value } = mapper;
  if ([from, attribute, value].filter((source) => source !== undefined).length !== 1) {
    return void context.addIssue('needs exactly one of from, attribute and value');
  }
  const path = claimPath(mapper.name);
  if (path.includes('')) refuse('name', 'needs a name on both sides of each dot; write \\. for a plain dot');
  else if (path.length > MAX_DEPTH) refuse('name', `nests deeper than ${MAX_DEPTH} levels`);
  else if (!mayFill(mapper, path)) refuse('name', `"${mapper.name}" is reserved, so this mapper cannot set it`);
  if (from !== 'clientRoles') {
    if (mapper.name.includes(EACH_CLIENT)) refuse('name', `${EACH_CLIENT} needs from: clientRoles`);
    if (mapper.client !== undefined) refuse('client', 'needs from: clientRoles');
    if (mapper.prefix !== undefined && from !== 'realmRoles') refuse('prefix', 'needs from: realmRoles or clientRoles');
  }
  if (mapper.inherit && attribute === undefined) refuse('inherit', 'needs attribute');
  if (mapper.type && value !== undefined && typed(String(value), mapper.type) === undefined) {
    refuse('value', `is not of the type ${mapper.type}`);
  }
  if (isSelfStated(mapper) && !mapper.userEditable) {
    refuse(
      'from',
      `users can choose their own ${from}; if no app grants anything by this claim, set userEditable: true`,
    );
  }
}

/** Gives nothing for text that is not of the type. */
export function typed(text: string, type: NonNullable<Mapper['type']>): unknown {
  if (type === 'string') return text;
  if (type === 'boolean') return text.toLowerCase() === 'true';
  if (type === 'number') {
    // A rounded id would be somebody else's.
    return /^[+-]?\d+(\.\d+)?$/.test(text) && Math.abs(Number(text)) <= Number.MAX_SAFE_INTEGER
      ? Number(text)
      : undefined;
  }
  try {
    return JSON.parse(text) ?? undefined;
  } catch {
    return undefined;
  }
}

export const mapperSchema = mapperFields.superRefine(checkMapper);
const mappers = z.array(mapperSchema).max(MAX_MAPPERS);

export const tokenRoleSchema = z.strictObject({
  name: name.describe('The name that tokens show.'),
  client: name.optional().describe('The client that it is shown under. Left out: the realm.'),
  insteadOf: roleId.optional().describe('The role that it replaces. Left out: every token has it.'),
});

export type TokenRole = z.output<typeof tokenRoleSchema>;

export const scopeName = z.string().regex(/^[!#-[\]-~]{1,255}$/, 'a scope has no spaces, quotes or backslashes');

export const clientScopeSchema = z.strictObject({
  description: label.optional().describe('What the consent page says of it.'),
  listed: toggle.optional().meta({ default: true, description: 'Whether the `scope` claim names it.' }),
  roles: z.array(roleId).optional().describe('Only holders of one of these get it. They pass any `roleScope`.'),
  audience: z.array(name).optional().describe('Added to `aud` in access tokens.'),
  idAudience: z.array(name).optional().describe('Added to `aud` in ID tokens, after the client.'),
  includes: z.array(z.enum(CLAIM_GROUPS)).optional().describe('Sets of standard claims that it gives.'),
  claims: mappers.optional().describe('Claims that it gives.'),
  tokenRoles: z.array(tokenRoleSchema).max(MAX_MAPPERS).optional().describe('Roles that it renames or adds in tokens.'),
});

export type DeclaredScope = z.output<typeof clientScopeSchema>;

export const clientScopeName = scopeName.refine((scope) => scope !== 'openid', 'openid cannot be declared');

export const clientScopesSchema = z
  .record(clientScopeName, clientScopeSchema)
  .refine((all) => Object.keys(all).length <= MAX_SCOPES, `must have at most ${MAX_SCOPES} scopes`);

export type ClaimGroup = (typeof CLAIM_GROUPS)[number];

/** A scope that a client may hold, and what it puts in a token. */
export interface ClientScope {
  name: string;
  /** What the consent page says of it. */
  description?: string | undefined;
  /** Granted without being asked for. */
  always: boolean;
  /** Named in the `scope` claim. */
  listed: boolean;
  /** If there are any, only their holders get the scope, and it lets them into the token. */
  roles: string[];
  claims: ClaimGroup[];
  audience: string[];
  idAudience?: string[] | undefined;
  mappers?: Mapper[] | undefined;
  tokenRoles?: TokenRole[] | undefined;
}

/** The keys of a client that decide what its tokens hold. */
export const clientClaimKeys = {
  defaultScopes: z.array(scopeName).optional().describe('Scopes that it gets without asking.'),
  standardScopes: toggle.optional().meta({
    default: true,
    description: 'If false it has only the scopes that it lists, and no standard or imported one besides.',
  }),
  claims: mappers.optional().describe('Claims of its own, beside those of its scopes.'),
  accessTokenType: z.enum(['JWT', 'at+jwt']).optional().meta({
    default: 'JWT',
    description: "The `typ` in its access tokens' header. A service that follows RFC 9068 requires `at+jwt`.",
  }),
  roleScope: z
    .array(roleId)
    .optional()
    .describe("The only roles in its tokens, beside its own. Left out: all of the user's, or none with `consent`."),
};
