import { z } from 'zod';
import { claimPattern, looksLikePattern } from './claim-pattern.js';
import { isSharedEntra } from './entra-tenants.js';
import { clientTls, publicOnly } from './outbound.js';
import { checkSamlProvider, samlProviderKeys } from './saml-provider.js';
import { trustedUrl } from './urls.js';
import { groupPath, roleId } from './user.js';
import { duration, label, MINUTE, name, toggle } from './values.js';

export const providerAlias = z.string().regex(/^\w[\w.-]{0,99}$/, 'is up to 100 letters, digits, dots and dashes');

const claimName = z
  .string()
  .min(1)
  .max(1024)
  .regex(/^[^*]*$/, 'must name one claim, and takes no *');

const domain = z
  .string()
  .toLowerCase()
  .max(253)
  .regex(/^[\p{L}\p{M}\p{N}_-]+(\.[\p{L}\p{M}\p{N}_-]+)*$/u, 'must be a domain, such as example.com, and no pattern');

const ruleKeys = z.strictObject({
  claim: claimName.optional().describe('A claim, or a SAML attribute. Left out: the rule holds for every user.'),
  equals: label
    .refine(
      (text) => !looksLikePattern(text),
      'is compared letter for letter; give each choice a rule, or use matches, where * is any text and a backslash makes *, \\, ^, $, | or % plain',
    )
    .optional()
    .describe('The rule holds only if the claim has this value.'),
  matches: claimPattern.optional().describe('Or a value that fits this pattern, in which `*` stands for any text.'),
  attribute: name.optional().describe("Copies the claim's values to this attribute."),
  value: label.optional().describe('Or gives the attribute this value.'),
  roles: z.array(roleId).default([]).describe('Roles that the user gets while the rule holds.'),
  groups: z.array(groupPath).default([]).describe('The same for groups.'),
});

const rule = ruleKeys.superRefine(({ claim, equals, matches, attribute, value, roles, groups }, context) => {
  const refuse = (message: string, ...path: string[]): void => context.addIssue({ code: 'custom', path, message });
  if (equals !== undefined && claim === undefined) refuse('needs a claim to compare', 'equals');
  if (matches !== undefined && claim === undefined) refuse('needs a claim to compare', 'matches');
  if (equals !== undefined && matches !== undefined) refuse('takes equals or matches, not both');
  if (value !== undefined && attribute === undefined) refuse('needs an attribute to go in', 'value');
  if (attribute !== undefined && (claim ?? value) === undefined) refuse('needs a claim or a value', 'attribute');
  if (attribute === undefined && roles.length + groups.length === 0) refuse('must give an attribute, roles or groups');
});

const common = {
  displayName: label.optional().describe('On its button. Left out: its alias, or the name of its preset.'),
  enabled: toggle.default(true).describe('While false, nobody signs in through it.'),
  button: toggle.default(true).describe('Whether the login page has a button for it.'),
  domains: z.array(domain).max(1000).default([]).describe('Users who type an address at one of these are sent to it.'),
  social: toggle
    .optional()
    .describe('Whether anyone can open an account there. Left out: told from its type and its address.'),
  linkOthers: toggle
    .optional()
    .describe('Lets an account with no other login link more providers. Left out: as `social`.'),
  createUsers: toggle
    .optional()
    .describe('Makes an account at the first login. Left out: true, but for a social one as `accounts.registration`.'),
  trustEmail: toggle.default(false).describe('Counts its addresses as verified even if it does not say so.'),
  sync: z.enum(['always', 'first']).default('always').describe('When its claims update the account.'),
  recheck: duration()
    .optional()
    .describe('It must vouch for a user again within this time. Left out: 1d, unless it is `social`.'),
  profile: z
    .partialRecord(z.enum(['id', 'username', 'email', 'firstName', 'lastName']), claimName)
    .default({})
    .describe('The claims that hold these fields, where they are not the usual ones.'),
  rules: z.array(rule).max(1000).default([]).describe('Turn claims into attributes, roles and groups.'),
  timeout: duration(50, 5 * MINUTE)
    .prefault('10s')
    .describe('For each call to it.'),
  tls: clientTls.optional().describe('Certificates for those calls.'),
  publicOnly,
};

const oauthClient = {
  clientId: z.string().min(1).max(1024).describe("Ballast's id there."),
  clientSecret: z.string().min(1).max(4096).optional().describe('Its secret.'),
  clientAuth: z
    .enum(['basic', 'post', 'private_key_jwt'])
    .optional()
    .describe("How the secret is sent, or that the realm's key signs an assertion in its place."),
  assertionAlgorithm: z.enum(['RS256', 'ES256']).optional().describe('For `private_key_jwt`. Left out: `RS256`.'),
  assertionAudience: z
    .string()
    .min(1)
    .max(2048)
    .optional()
    .describe('For `private_key_jwt`. Left out: the token endpoint.'),
  scopes: z.array(name).max(100).optional().describe('Replaces the scopes that Ballast asks for.'),
};

const oauthEndpoints = {
  authorizationUrl: trustedUrl.describe('Its authorization endpoint.'),
  tokenUrl: trustedUrl.describe('Its token endpoint.'),
  userinfoUrl: trustedUrl.describe('Says in JSON who the user is.'),
};

const oidc = z.strictObject({
  type: z.literal('oidc').describe('Any OpenID Connect provider.'),
  issuer: trustedUrl.describe('Its issuer, whose discovery document gives the endpoints that are left out.'),
  ...z.object({ ...oauthEndpoints, jwksUrl: trustedUrl.describe('Its keys.') }).partial().shape,
  ...oauthClient,
  ...common,
});

const oauth2 = z.strictObject({
  type: z.literal('oauth2').describe('Plain OAuth 2, with an address for the profile.'),
  ...oauthEndpoints,
  ...oauthClient,
  ...common,
});

const google = z.strictObject({
  type: z.literal('google').describe('Google.'),
  hostedDomains: z
    .array(domain)
    .min(1)
    .max(1000)
    .optional()
    .describe('Only users of these Workspace domains are accepted.'),
  ...oauthClient,
  ...common,
});

const entraKeys = z.strictObject({
  type: z.literal('entra').describe('Microsoft Entra.'),
  tenant: z
    .string()
    .toLowerCase()
    .regex(/^[a-z\d][a-z\d.-]{0,252}$/, "must be a directory's id or domain, or organizations, consumers or common")
    .describe("The directory's id or domain. `organizations`, `consumers` and `common` let in users of any."),
  allowedTenants: z
    .array(z.guid().toLowerCase())
    .min(1)
    .max(1000)
    .optional()
    .describe('Only users of the directories with these ids are accepted.'),
  graphUrl: trustedUrl
    .optional()
    .describe(
      'Asked for groups that do not fit in a token. Left out: `https://graph.microsoft.com`, or none with `authority`.',
    ),
  authority: trustedUrl.optional().describe('For a national cloud. Left out: `https://login.microsoftonline.com`.'),
  ...oauthClient,
  ...common,
});

const entra = entraKeys.refine((settings) => !settings.trustEmail || !isSharedEntra(settings), {
  path: ['trustEmail'],
  error: 'needs allowedTenants, without personal accounts: anyone can make a directory, and give its users any address',
});

const github = z.strictObject({
  type: z.literal('github').describe('GitHub.'),
  serverUrl: trustedUrl.optional().describe('A GitHub Enterprise Server. Left out: github.com.'),
  ...oauthClient,
  ...common,
});

const saml = z
  .strictObject({ type: z.literal('saml').describe('Any SAML 2.0 provider.'), ...samlProviderKeys, ...common })
  .superRefine(checkSamlProvider);

const anyProvider = z.discriminatedUnion('type', [oidc, oauth2, google, entra, github, saml]);

function checkClientAuth(provider: IdentityProvider, context: z.RefinementCtx): void {
  if (provider.type === 'saml') return;
  const signs = provider.clientAuth === 'private_key_jwt';
  for (const key of signs ? (['clientSecret'] as const) : (['assertionAlgorithm', 'assertionAudience'] as const)) {
    const message = `${signs ? 'cannot stand beside' : 'needs'} clientAuth: private_key_jwt`;
    if (provider[key] !== undefined) context.addIssue({ code: 'custom', path: [key], message });
  }
}

/** `clientAuth` is stored sealed, so only the algorithm can tell which key the realm must have. */
function withAssertionAlgorithm(provider: IdentityProvider): IdentityProvider {
  if (provider.type === 'saml' || provider.clientAuth !== 'private_key_jwt') return provider;
  return { ...provider, assertionAlgorithm: provider.assertionAlgorithm ?? 'RS256' };
}

export const identityProviderSchema = anyProvider.superRefine(checkClientAuth).overwrite(withAssertionAlgorithm);

export type IdentityProvider = z.output<typeof anyProvider>;
export type ProviderOfType<Type> = Extract<IdentityProvider, { type: Type }>;
export type SamlProviderSettings = z.output<typeof saml>;
