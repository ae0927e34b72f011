/** Decides how much of what a provider says is believed, and which roles, groups and attributes its rules give. */
import { matcherOf } from '../../config/claim-pattern.js';
import { email as emailSchema, MAX_ATTRIBUTE_LENGTH, MAX_ATTRIBUTE_VALUES, username } from '../../config/user.js';
import { label } from '../../config/values.js';
import { type NamedProvider, ownerOfAddress } from '../../realms/federation/providers.js';
import type { Realm } from '../../realms/realm.js';
import type { BrokeredIdentity } from '../../realms/users/federated-identities.js';
import { MAX_SUBJECT_LENGTH, type MappedRoles } from '../../realms/users/federated-identities.js';
import type { Asserted } from './provider.js';
import { isWithheld } from './withheld-claims.js';

type Rule = NamedProvider['rules'][number];

/** Entra's id of a user in their directory, in a JWT and in SAML. Its `sub` and NameID differ for each app. */
const OBJECT_ID_CLAIMS = ['oid', 'http://schemas.microsoft.com/identity/claims/objectidentifier'];

/**
 * The user's email address, if it is unproved and they may have typed it themselves. A company's provider is believed
 * unless it says `email_verified: false`.
 */
function doubtfulAddress(provider: NamedProvider, { email, emailVerified, claims }: Asserted): string | undefined {
  if (emailVerified || provider.trustEmail) return undefined;
  const isDenied = provider.type !== 'entra' && claims.get('email_verified')?.[0] === 'false';
  return provider.social || isDenied ? email : undefined;
}

/** The claim's values that meet the rule's condition. */
function valuesFor(
  { claim = '', equals, matches }: Rule,
  { claims }: Asserted,
  doubtful: string | undefined,
): string[] {
  const values = claims.get(claim) ?? [];
  if ((equals ?? matches) === undefined) return values;
  const fits = matches === undefined ? (value: string): boolean => value === equals : matcherOf(matches);
  return values.filter((value) => value !== doubtful && fits(value));
}

function mappedRolesOf({ roleGraph }: Realm, provider: NamedProvider, asserted: Asserted): MappedRoles {
  const doubtful = doubtfulAddress(provider, asserted);
  const [roles, groups, attributes] = [new Set<string>(), new Set<string>(), new Map<string, string[]>()];
  for (const rule of provider.rules) {
    const said = valuesFor(rule, asserted, doubtful);
    if (rule.claim !== undefined && said.length === 0) continue;
    for (const key of roleGraph.roles.keysOf(rule.roles)) roles.add(key);
    for (const key of roleGraph.groups.keysOf(rule.groups)) groups.add(key);
    if (rule.attribute === undefined) continue;
    const added = rule.value === undefined ? said.filter(({ length }) => length <= MAX_ATTRIBUTE_LENGTH) : [rule.value];
    const values = new Set([...(attributes.get(rule.attribute) ?? []), ...added]);
    if (values.size > 0) attributes.set(rule.attribute, [...values].slice(0, MAX_ATTRIBUTE_VALUES));
  }
  return { roles: [...roles], groups: [...groups], attributes: Object.fromEntries(attributes) };
}

async function addressOf(
  realm: Realm,
  provider: NamedProvider,
  { email, emailVerified }: Asserted,
): Promise<BrokeredIdentity['email']> {
  const address = emailSchema.safeParse(email).data;
  if (address === undefined) return undefined;
  // Normalising may turn a proved address with look-alike characters into someone else's address.
  const isAsProved = address === email?.trim().toLowerCase();
  const isAnothers = ((await ownerOfAddress(realm, address)) ?? provider.alias) !== provider.alias;
  return { address, verified: (emailVerified || provider.trustEmail) && isAsProved && !isAnothers };
}

function usernameOf(
  { social }: NamedProvider,
  { emailVerified }: Asserted,
  knownAs: string | undefined,
  email: BrokeredIdentity['email'],
): string | undefined {
  // At a social provider anyone picks their own name, such as `admin`. Only a proved address is surely theirs.
  if (social) return emailVerified && email?.verified ? email.address : undefined;
  // Usernames and addresses share one namespace, so a username with `@` could block that address for its real owner.
  return !knownAs?.includes('@') || (email?.verified && knownAs === email.address) ? knownAs : undefined;
}

/** Who gives out the subjects. Google's and Entra's are unique across all of their customers. */
function issuerOf(provider: NamedProvider, { entityId }: Asserted): string {
  if (provider.type === 'oidc') return provider.issuer;
  if (provider.type === 'oauth2') return new URL(provider.userinfoUrl).origin;
  return (provider.type === 'github' ? provider.serverUrl : entityId) ?? provider.type;
}

/** An invalid field in the profile is left out, and does not fail the login. */
export async function brokeredIdentityOf(
  realm: Realm,
  provider: NamedProvider,
  asserted: Asserted,
): Promise<BrokeredIdentity> {
  const email = await addressOf(realm, provider, asserted);
  const knownAs = username.safeParse(asserted.username).data;
  const withheld = [...new Set(provider.rules.flatMap(({ claim }) => claim ?? []))].filter((claim) =>
    isWithheld(asserted.claims, claim),
  );
  return {
    alias: provider.alias,
    subject: asserted.subject,
    issuer: issuerOf(provider, asserted),
    objectId: OBJECT_ID_CLAIMS.map((claim) => asserted.claims.get(claim)?.[0]).find(
      (id) => id && id.length <= MAX_SUBJECT_LENGTH,
    ),
    knownAs,
    username: usernameOf(provider, asserted, knownAs, email),
    email,
    firstName: label.safeParse(asserted.firstName).data || undefined,
    lastName: label.safeParse(asserted.lastName).data || undefined,
    gifts: mappedRolesOf(realm, provider, asserted),
    withheld: withheld.length > 0 ? withheld : undefined,
    refreshToken: asserted.refreshToken,
  };
}
