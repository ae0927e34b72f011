/** What the realm's browser flow asks beyond a password: as a setting where Ballast has one, and else as marks. */
import type { StatedRealmSettings } from '../../config/realm.js';
import { Inheritance } from '../../realms/roles/role-graph.js';
import type { Notices } from '../notices.js';
import type { ExportedRealm } from '../read/export-schema.js';
import { type Demand, Flow, isOneFactor, namesOf } from './flows.js';
import type { PlannedGroup } from './groups.js';
import { defaultActionsOf } from './required-actions.js';
import type { Translation } from './translation.js';
import type { PlannedUser } from './users/planned-user.js';

export const ENROLLING_ACTIONS = ['CONFIGURE_TOTP', 'webauthn-register', 'webauthn-register-passwordless'];

export interface LoginRules {
  secondFactor: { required: boolean; roles: string[] };
  /** What the flow may ask of a user or role holder who is added later, and no setting does. */
  unbound: string[];
  /** Gives the user with marks for what the flow asks of them, and no setting does. */
  mark(user: PlannedUser, notices: Notices): PlannedUser;
}

function browserFlowOf(realm: ExportedRealm): Flow {
  return new Flow(realm, realm.browserFlow || 'browser');
}

/** The first versions had these in place of flows. */
function requiredOtps({ requiredCredentials }: ExportedRealm): string[] {
  return requiredCredentials.filter((type) => /otp$/.test(type));
}

/** Ballast has no actions for new users alone, so it asks the factor of all rather than of none. */
function enrollingDefaults(realm: ExportedRealm): string[] {
  return defaultActionsOf(realm).filter((action) => ENROLLING_ACTIONS.includes(action));
}

function asksFactorOf(flow: Flow, ...roles: string[]): boolean {
  return flow.demands(() => new Set(roles)).some(({ factor }) => factor);
}

export function asksFactorOfAll(realm: ExportedRealm): boolean {
  return requiredOtps(realm).length + enrollingDefaults(realm).length > 0 || asksFactorOf(browserFlowOf(realm));
}

/** Marks go on users rather than clients, since the gateway and every later client sign in by this flow too. */
export function planLoginRules({ realm, roles, notices }: Translation, groups: Map<string, PlannedGroup>): LoginRules {
  const flow = browserFlowOf(realm);
  const required = asksFactorOfAll(realm);
  const ofRoles = required ? [] : flow.roles.filter((id) => roles.has(id) && asksFactorOf(flow, id));
  const unmet = (demands: Demand[], held: () => ReadonlySet<string>, hasFactor: boolean): string[] => {
    const isAsked = isOneFactor(demands) && (required || ofRoles.some((id) => held().has(id)));
    return isAsked && (hasFactor || demands.every(({ factor }) => factor === 'enrols')) ? [] : namesOf(demands);
  };

  const graph = new Inheritance(new Map(roles.all().map((role) => [role.id, role])), groups);
  const mark = (user: PlannedUser, notes: Notices): PlannedUser => {
    const { fields, factors } = user;
    const held = (): Set<string> => graph.expand([...fields.roles, ...graph.ofGroups(fields.groups)]);
    const marks = unmet(flow.demands(held), held, Boolean(factors?.carried.length));
    if (marks.length === 0) return user;
    notes.add('login_flow', fields.username, marks.join(', '));
    return { ...user, fields: { ...fields, secondFactors: [...new Set([...fields.secondFactors, ...marks])] } };
  };

  const unmetFor = (held: ReadonlySet<string>): string[] =>
    unmet(
      flow.demands(() => held),
      () => held,
      false,
    );
  const unbound = [...new Set(flow.roleSets()?.flatMap(unmetFor) ?? namesOf(flow.demands()))];
  if (unbound.length > 0) notices.add('realm_feature', 'the browser flow', unbound.join(', '));
  const defaults = enrollingDefaults(realm);
  if (defaults.length > 0) notices.add('default_factor', defaults.join(', '));
  else if (required) notices.add('factor_required', 'everyone');
  for (const id of ofRoles) notices.add('factor_required', `holders of ${id}`);
  return { secondFactor: { required, roles: ofRoles }, unbound, mark };
}

/** Left out if it asks nothing, so that a later import may still add it. */
export function secondFactorSettings({ secondFactor }: LoginRules): StatedRealmSettings['secondFactor'] {
  return secondFactor.required || secondFactor.roles.length > 0 ? secondFactor : undefined;
}
