/** Whether a login is strong and recent enough, and how to ask for one that is. */
import type { StepUp } from '../../config/accounts.js';
import { SECOND } from '../../config/values.js';
import { ACR } from '../../link/access-token.js';
import type { Account } from '../../link/contract.js';
import type { Credential } from '../authentication/credential.js';
import { Refusal } from '../request/refusal.js';

export function hasFactors({ claims }: Credential, { secondFactor }: StepUp): boolean {
  return !secondFactor || claims.acr === ACR.twoFactors;
}

function isRecent({ claims, openedWith }: Credential, { maxAge }: StepUp, now: number): boolean {
  if (maxAge === undefined) return true;
  // An old system's session is dated from its exchange. The login behind it may be of any age.
  if (claims.auth_time === undefined || openedWith?.legacy !== undefined) return false;
  return now - claims.auth_time * SECOND <= maxAge;
}

/** With no credential, as with an API key alone, there is no login to judge. */
export function meets(credential: Credential | undefined, stepUp: StepUp, now: number): boolean {
  return credential !== undefined && hasFactors(credential, stepUp) && isRecent(credential, stepUp, now);
}

/** Roles are read live, so one that needs a second factor could otherwise reach a login that never showed one. */
function owesSecondFactor({ claims }: Credential, account: Account): boolean {
  if (!account.needsSecondFactor || claims.sid === undefined) return false;
  // The realm's old Keycloak asked a user who has a factor for it, and its tokens need not say so.
  if (!claims.ballast) return !account.hasFactor && claims.acr !== ACR.twoFactors;
  return claims.acr !== ACR.twoFactors && !claims.ballast.trusted;
}

/**
 * What to ask of the caller's next login, if this one falls short of the route or of the account.
 * It is all that they ask and not only what is missing, since that login must meet it all.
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
