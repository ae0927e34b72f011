/** A provider may leave out a claim that is too long, and only say that it has done so. Entra calls that an overage. */
import type { Asserted } from './provider.js';

const SAML_GROUPS = 'http://schemas.microsoft.com/ws/2008/06/identity/claims/groups';
const SAML_GROUPS_LINK = 'http://schemas.microsoft.com/claims/groups.link';

const REMEDY =
  'Have the provider send fewer values. In Entra, set the groups claim to "Groups assigned to the application", or use app roles or SCIM groups.';

/** `_claim_names` is from OpenID Connect Core, section 5.6.2. */
export function isWithheld(claims: Asserted['claims'], name: string): boolean {
  if (claims.has(name)) return false;
  if (name === SAML_GROUPS) return claims.has(SAML_GROUPS_LINK);
  return claims.has(`_claim_names.${name}`) || (name === 'groups' && claims.get('hasgroups')?.[0] === 'true');
}

/** For the log. */
export function describeWithheld(names: string[]): { reason: string; detail: string } {
  return {
    reason: 'claim_withheld',
    detail: `The provider left out ${names.join(', ')} (an overage), so rules that read it do not hold. ${REMEDY}`,
  };
}
