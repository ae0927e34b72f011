/** Which ways in a client keeps, given the flows that Keycloak ran for it. */
import type { GrantType } from '../../../config/realm.js';
import type { ClientSettings } from '../../../config/resources/client.js';
import type { ExportedClient } from '../../read/export-schema.js';
import { isOn } from '../../read/export-values.js';
import { type Demand, Flow, isOneFactor, namesOf } from '../flows.js';
import { asksFactorOfAll } from '../login-rules.js';
import type { Translation } from '../translation.js';

const DENY = 'deny-access-authenticator';

export type ClientLogins = Pick<ClientSettings, 'stepUp' | 'allowedRoles'> & { grants: GrantType[] };

export function planLogins(translation: Translation, client: ExportedClient): ClientLogins {
  const { realm, notices } = translation;
  const logins: ClientLogins = { grants: [] };
  if (client.bearerOnly) return logins;
  const overrides = client.authenticationFlowBindingOverrides;
  const allow = (grant: GrantType, demands: Demand[], mayStepUp: boolean): boolean => {
    const stepsUp = mayStepUp && isOneFactor(demands);
    const lacking = stepsUp ? [] : namesOf(demands);
    if (lacking.length > 0) {
      notices.add('grant_withheld', client.clientId, `${grant} needs ${lacking.join(', ')}`);
      return false;
    }
    logins.grants.push(grant);
    if (stepsUp) logins.stepUp = { secondFactor: true };
    return true;
  };

  const inBrowser: GrantType[] = [];
  if (client.standardFlowEnabled ?? !client.directGrantsOnly) inBrowser.push('authorization_code');
  if (isOn(client.attributes['oauth2.device.authorization.grant.enabled'])) inBrowser.push('device_code');
  for (const grant of inBrowser) {
    // The realm's own browser flow is enforced on its users.
    const { demands, allowedRoles } = overrides.browser ? judge(translation, overrides.browser) : { demands: [] };
    const enrols = demands.every(({ factor }) => factor === 'enrols');
    if (allow(grant, demands, enrols) && allowedRoles) logins.allowedRoles = allowedRoles;
  }
  const takesPasswords = client.directAccessGrantsEnabled ?? client.directGrantsOnly;
  if (takesPasswords && client.consentRequired) {
    notices.add(
      'client_change',
      client.clientId,
      'the password grant, which Keycloak also refuses if consent is required',
    );
  } else if (takesPasswords) {
    const flow = new Flow(realm, overrides.direct_grant ?? (realm.directGrantFlow || 'direct grant'));
    // Step-up holds for all of a client's logins, so it must not fall on a page that asked for no factor.
    allow('password', flow.demands(), logins.grants.length === 0 || Boolean(logins.stepUp) || asksFactorOfAll(realm));
  }
  if (logins.stepUp) notices.add('client_rule', client.clientId, 'stepUp');
  if (logins.allowedRoles)
    notices.add('client_rule', client.clientId, `allowedRoles: ${logins.allowedRoles.join(', ')}`);
  return logins;
}

/** Gives `allowedRoles` if the flow denies exactly those who hold none of them, and then what it asks of the rest. */
function judge({ realm, roles }: Translation, reference: string): { demands: Demand[]; allowedRoles?: string[] } {
  const flow = new Flow(realm, reference);
  const isDenied = (held: ReadonlySet<string>): boolean => namesOf(flow.demands(() => held)).includes(DENY);
  const admitting = flow.roles.filter((id) => !isDenied(new Set([id])));
  const allowedRoles = admitting.filter((id) => roles.has(id));
  const sets = flow.roleSets() ?? [];
  const isExact = sets.length > 0 && sets.every((held) => isDenied(held) !== admitting.some((id) => held.has(id)));
  if (!isExact || allowedRoles.length === 0) return { demands: flow.demands() };
  return { allowedRoles, demands: sets.filter((held) => !isDenied(held)).flatMap((held) => flow.demands(() => held)) };
}
