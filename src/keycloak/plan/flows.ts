/** Tells what one of Keycloak's authentication flows asks of a user beyond a password. */
import { clientRoleId } from '../../config/role-id.js';
import type { ExportedClient, ExportedExecution, ExportedRealm } from '../read/export-schema.js';
import { isOn } from '../read/export-values.js';
import { isActionEnabled } from './required-actions.js';

const MAX_SUBFLOWS = 200;
/** Every combination of them is tried. */
const MAX_ROLES = 8;
const STOCK_FLOWS = ['browser', 'direct grant'];

const LEVEL_CONDITION = 'conditional-level-of-authentication';

const PASSWORD_STEPS = [
  'auth-username-password-form',
  'auth-password-form',
  'direct-grant-validate-password',
  'basic-auth',
  'http-basic-authenticator',
];
const FREE_STEPS = [
  'auth-username-form',
  'direct-grant-validate-username',
  'allow-access-authenticator',
  'no-cookie-redirect',
];
export const SECOND_FACTOR_STEPS = [
  'auth-otp-form',
  'direct-grant-validate-otp',
  'webauthn-authenticator',
  'auth-recovery-authn-code-form',
];
/** A user who has set up one of these holds a credential that says so, and must show it or is kept out for it. */
const CREDENTIAL_STEPS = [...SECOND_FACTOR_STEPS, 'webauthn-authenticator-passwordless'];
/** The action by which a required step has a user without its factor set one up. */
const SET_UP_ACTIONS = new Map([
  ['auth-otp-form', 'CONFIGURE_TOTP'],
  ['webauthn-authenticator', 'webauthn-register'],
]);

/** A step that a password does not pass. */
export interface Demand {
  name: string;
  /** Set if it is a second factor: what Keycloak does with a user who has none. */
  factor?: 'enrols' | 'refuses' | undefined;
}

export function namesOf(demands: Demand[]): string[] {
  return [...new Set(demands.map(({ name }) => name))];
}

/** Ballast asks for one second factor, never for two. */
export function isOneFactor(demands: Demand[]): boolean {
  return namesOf(demands).length === 1 && demands.every(({ factor }) => factor);
}

interface Step extends Demand {
  /** An authenticator, or the alias of a subflow. */
  name: string;
  requirement: string;
  config: Partial<Record<string, string>>;
  subflow?: Step[] | undefined;
  /** For a condition on the level of authentication, if it can be judged. */
  verdict?: Verdict;
}

/** A part of a flow that runs only if an app asks for its level of authentication, or a higher one. */
export interface FlowLevel {
  level: number;
  /** In seconds. */
  maxAge: number;
}

interface Outcome {
  lacks: Demand[];
  checksPassword: boolean;
}

type Verdict = 'yes' | 'no' | 'maybe';

/** The ids of all of a user's roles. Left out, a flow is judged for whoever it asks the most of. */
type HeldRoles = (() => ReadonlySet<string>) | undefined;

export class Flow {
  readonly #steps: Step[];

  /**
   * @param reference An alias or an id.
   * @param level The level of authentication that the app asks for.
   */
  constructor(realm: ExportedRealm, reference: string, level = 0) {
    let subflowsLeft = MAX_SUBFLOWS;
    const stepsOf = (wanted: string): Step[] | undefined =>
      realm.authenticationFlows
        .find(({ id, alias }) => alias === wanted || id === wanted)
        ?.authenticationExecutions.filter(({ requirement }) => requirement !== 'DISABLED')
        .map(stepOf);
    // A subflow that is missing, or that includes itself, ends as a step that Ballast does not know.
    const stepOf = ({ authenticator, flowAlias, requirement, authenticatorConfig }: ExportedExecution): Step => ({
      name: flowAlias ? `flow ${flowAlias}` : (authenticator ?? 'unnamed step'),
      requirement,
      factor: flowAlias ? undefined : factorOf(realm, authenticator ?? '', requirement),
      config: realm.authenticatorConfig.find(({ alias }) => alias === authenticatorConfig)?.config ?? {},
      subflow: flowAlias && subflowsLeft-- > 0 ? stepsOf(flowAlias) : undefined,
    });
    const name = STOCK_FLOWS.includes(reference) ? 'auth-username-password-form' : 'a flow that the export lacks';
    this.#steps = stepsOf(reference) ?? [{ name, requirement: 'REQUIRED', config: {} }];
    if (!this.levels) return;
    // Keycloak runs the first level whatever was asked for.
    for (const [index, condition] of levelConditionsOf(this.#steps).entries()) {
      condition.verdict = index === 0 || levelOf(condition).level <= level ? 'yes' : 'no';
    }
  }

  /**
   * Its levels of authentication. Gives nothing unless they rise, and the first one checks the password. Otherwise a
   * later one may be the first that a user comes to.
   */
  get levels(): FlowLevel[] | undefined {
    const conditions = levelConditionsOf(this.#steps);
    const levels = conditions.map(levelOf);
    const isRising = levels.every(({ level }, index) => level > (levels[index - 1]?.level ?? -1));
    const first = conditions[0] && subflowWith(this.#steps, conditions[0]);
    const checksPassword = !first || leavesOf(first).some(({ name }) => PASSWORD_STEPS.includes(name));
    return isRising && checksPassword ? levels : undefined;
  }

  /** Of every step that is not disabled. */
  get authenticators(): string[] {
    return namesOf(leavesOf(this.#steps));
  }

  /** The ids that its conditions on roles may mean. */
  get roles(): string[] {
    const conditions = leavesOf(this.#steps).filter(({ name }) => name === 'conditional-user-role');
    return [...new Set(conditions.flatMap(({ config }) => readingsOf(config.condUserRole)))];
  }

  /** Every combination of those roles, unless there are too many. */
  roleSets(): Set<string>[] | undefined {
    const { roles } = this;
    if (roles.length > MAX_ROLES) return undefined;
    return Array.from({ length: 2 ** roles.length }, (_, bits) => new Set(roles.filter((_id, at) => bits & (1 << at))));
  }

  /** What the flow asks beyond a password, of a user with no other credential. When in doubt, it asks. */
  demands(roles?: HeldRoles): Demand[] {
    const { lacks, checksPassword } = run(this.#steps, roles);
    if (checksPassword) return lacks;
    // With no password before it, a factor is not a second one.
    return lacks.length > 0 ? lacks.map(({ name }) => ({ name })) : [{ name: 'a login without a password' }];
  }
}

export function browserFlowOf(realm: ExportedRealm, client: ExportedClient): Flow {
  return new Flow(realm, client.authenticationFlowBindingOverrides.browser ?? (realm.browserFlow || 'browser'));
}

/** The steps that only offer a way in which Ballast has too, or that do nothing in a realm without their feature. */
const OFFERED_STEPS = ['auth-cookie', 'identity-provider-redirector', 'organization'];

/** Whether Ballast does the work of this step of a login, or can judge it. */
export function isKnownStep(name: string): boolean {
  const known = [...PASSWORD_STEPS, ...FREE_STEPS, ...CREDENTIAL_STEPS, ...OFFERED_STEPS, 'deny-access-authenticator'];
  return known.includes(name) || isCondition({ name });
}

function factorOf(realm: ExportedRealm, authenticator: string, requirement: string): Demand['factor'] {
  if (!SECOND_FACTOR_STEPS.includes(authenticator)) return undefined;
  const action = SET_UP_ACTIONS.get(authenticator);
  return action && requirement === 'REQUIRED' && isActionEnabled(realm, action) !== false ? 'enrols' : 'refuses';
}

function leavesOf(steps: Step[]): Step[] {
  return steps.flatMap((step) => (step.subflow ? leavesOf(step.subflow) : step));
}

function levelConditionsOf(steps: Step[]): Step[] {
  return leavesOf(steps).filter(({ name }) => name === LEVEL_CONDITION);
}

function subflowWith(steps: Step[], step: Step): Step[] | undefined {
  return steps.includes(step) ? steps : steps.map(({ subflow = [] }) => subflowWith(subflow, step)).find(Boolean);
}

/** The first versions had a switch in place of the age. */
function levelOf({ config }: Step): FlowLevel {
  const maxAge = config['loa-max-age'] ?? (isOn(config['loa-store-in-user-session']) ? 36_000 : 0);
  return { level: Number(config['loa-condition-level']), maxAge: Math.max(Math.floor(Number(maxAge)) || 0, 0) };
}

/** A client's role is written `client.role`, and either part may have dots of its own. The import trims each name. */
function readingsOf(role: string | undefined): string[] {
  if (role === undefined) return [];
  const dots = [...role.matchAll(/\./g)];
  const ofClients = dots.map(({ index }) => clientRoleId(role.slice(0, index).trim(), role.slice(index + 1).trim()));
  return [role.trim(), ...ofClients];
}

function isCondition({ name }: Demand): boolean {
  return name.startsWith('conditional-');
}

/** A condition that Ballast cannot judge must let the password through whichever way it falls. */
function run(steps: Step[], roles: HeldRoles): Outcome {
  const judged = steps.filter((step) => !isCondition(step)).map((step) => ({ step, verdict: applies(step, roles) }));
  const certain = judged.filter(({ verdict }) => verdict === 'yes').map(({ step }) => step);
  const doubtful = judged.filter(({ verdict }) => verdict === 'maybe').map(({ step }) => step);
  const { lacks, checksPassword } = runCertain(certain, roles);
  return { lacks: [...doubtful.flatMap((step) => take(step, roles).lacks), ...lacks], checksPassword };
}

/** As in Keycloak, every required step must pass, and alternatives count only where nothing is required. */
function runCertain(steps: Step[], roles: HeldRoles): Outcome {
  const required = steps.filter(({ requirement }) => requirement !== 'ALTERNATIVE').map((step) => take(step, roles));
  if (required.length > 0) {
    return {
      lacks: required.flatMap(({ lacks }) => lacks),
      checksPassword: required.some(({ checksPassword }) => checksPassword),
    };
  }
  const choices = steps.map((step) => take(step, roles));
  return (
    choices.find(({ lacks, checksPassword }) => lacks.length === 0 && checksPassword) ??
    choices.find(({ lacks }) => lacks.length === 0) ??
    choices.find(({ lacks, checksPassword }) => isOneFactor(lacks) && checksPassword) ??
    choices.find(({ checksPassword }) => checksPassword) ??
    choices.findLast(({ lacks }) => isOneFactor(lacks)) ??
    choices.at(-1) ?? { lacks: [{ name: 'a flow with no step to pass' }], checksPassword: false }
  );
}

function take({ name, factor, subflow }: Step, roles: HeldRoles): Outcome {
  if (subflow) return run(subflow, roles);
  const checksPassword = PASSWORD_STEPS.includes(name);
  return { lacks: checksPassword || FREE_STEPS.includes(name) ? [] : [{ name, factor }], checksPassword };
}

function applies(step: Step, roles: HeldRoles): Verdict {
  const { requirement, subflow } = step;
  // Before version 8, this meant "if the user has set it up".
  if (requirement === 'OPTIONAL') return mayBeSetUp(step) ? 'maybe' : 'no';
  if (requirement !== 'CONDITIONAL' || !subflow) return 'yes';
  const verdicts = subflow.filter(isCondition).map((condition) => holds(condition, subflow, roles));
  if (verdicts.includes('no')) return 'no';
  // A plugin's condition may have any name, so a subflow may have one that looks like a step.
  return verdicts.length === 0 || verdicts.includes('maybe') ? 'maybe' : 'yes';
}

/** Whether a user with only a password might count as having set this step up. A plugin can decide that by anything. */
function mayBeSetUp(step: Step): boolean {
  if (step.subflow) return step.subflow.some(mayBeSetUp);
  return !isCondition(step) && !CREDENTIAL_STEPS.includes(step.name) && step.name !== 'organization';
}

function holds({ name, config, verdict }: Step, siblings: Step[], roles: HeldRoles): Verdict {
  if (verdict) return verdict;
  if (name === 'conditional-user-configured') return siblings.some(mayBeSetUp) ? 'maybe' : 'no';
  const role = config.condUserRole;
  if (name !== 'conditional-user-role' || !roles || role === undefined) return 'maybe';
  const held = roles();
  return readingsOf(role).some((id) => held.has(id)) !== isOn(config.negate) ? 'yes' : 'no';
}
