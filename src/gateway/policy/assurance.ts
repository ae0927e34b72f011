/** Whether a login is strong and recent enough, and how to ask for one that is. */
import type { StepUp } from '../../config/accounts.js';
import { SECOND } from '../../config/values.js';
import { ACR, showsSecondFactor } from '../../link/access-token.js';
import type { Account } from '../../link/contract.js';
import type { Credential } from '../authentication/credential.js';
import { Refusal } from '../request/refusal.js';

export function hasFactors({ claims }: Credential, { secondFactor }: StepUp): boolean {
  return !secondFactor || showsSecondFactor(claims);
}

function isRecent({ claims, openedWith }: Credential, { maxAge }: StepUp, now: number): boolean {
  if (maxAge === undefined) return true;
  // A session made from an old system's has the time of the exchange as `auth_time`. The real login may be of any age.
  if (claims.auth_time === undefined || openedWith?.legacy !== undefined) return false;
  return now - claims.auth_time * SECOND <= maxAge;
}

/** With no credential, as with an API key alone, there is no login to judge. */
export function meets(credential: Credential | undefined, stepUp: StepUp, now: number): boolean {
  return credential !== undefined && hasFactors(credential, stepUp) && isRecent(credential, stepUp, now);
}

/**
 * Whether the account needs a second factor that this login did not show. Roles are read live, so a role that needs one
 * can be given after the login.
 */
function owesSecondFactor({ claims }: Credential, account: Account): boolean {
  if (!account.needsSecondFactor || claims.sid === undefined) return false;
  // A token from the realm's old Keycloak. Keycloak asks for a factor if the user has one, but its tokens need not say
  // so.
  if (!claims.ballast) return !account.hasFactor && !showsSecondFactor(claims);
  return !showsSecondFactor(claims) && !claims.ballast.trusted;
}

/**
 * What to ask of the caller's next login, if this one does not meet the route's or the account's demands. It lists all
 * demands and not only the missed ones, since the next login must meet them all.
 */
export function shortfallOf(
  { credential, account }: { credential: Credential | undefined; account: Account | undefined },
  stepUp: StepUp | false,
  now: number,
): StepUp | undefined {
  if (credential && account && owesSecondFactor(credential, account)) return { ...stepUp, secondFactor: true };
  return stepUp && !meets(credential, stepUp, now) ? stepUp : undefined;
}

/** An authorization request and a challenge use the same names (RFC 9470, sections 3 and 4). */
export function parametersFor({ secondFactor, maxAge }: StepUp): Record<string, string> {
  return {
    ...(secondFactor && { acr_values: ACR.twoFactors }),
    ...(maxAge !== undefined && { max_age: String(Math.floor(maxAge / SECOND)) }),
  };
}

export function challengeFor(stepUp: StepUp): Refusal {
  const code = 'insufficient_user_authentication';
  const fields = Object.entries({ error: code, ...parametersFor(stepUp) }).map(([name, value]) => `${name}="${value}"`);
  return new Refusal(code, { headers: { 'www-authenticate': `Bearer ${fields.join(', ')}` } });
}
