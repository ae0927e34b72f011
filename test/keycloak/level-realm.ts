/** A realm that is set up for step-up as Keycloak's manual has it: level 1 is the password, and level 2 an OTP. */

const step = (authenticator: string, authenticatorConfig?: string) => ({
  authenticator,
  authenticatorConfig,
  requirement: 'REQUIRED',
});

function flow(alias: string, steps: object[], topLevel = false) {
  const authenticationExecutions = steps.map((each, priority) => ({ priority, ...each }));
  return { alias, providerId: 'basic-flow', topLevel, authenticationExecutions };
}

const subflow = (flowAlias: string, requirement: string) => ({ flowAlias, requirement, authenticatorFlow: true });

/** @param levels For each level from 1 on, its `loa-max-age` in seconds, and its authenticator. */
export function withLevels(
  names: Record<string, number>,
  levels: [maxAge: number, authenticator: string][] = [
    [36_000, 'auth-username-password-form'],
    [300, 'auth-otp-form'],
  ],
) {
  const aliases = levels.map((_, index) => `level ${index + 1}`);
  const cookie = { authenticator: 'auth-cookie', requirement: 'ALTERNATIVE' };
  return {
    attributes: { 'acr.loa.map': JSON.stringify(names) },
    browserFlow: 'step-up',
    authenticationFlows: [
      flow('step-up', [cookie, subflow('levels', 'ALTERNATIVE')], true),
      flow(
        'levels',
        aliases.map((alias) => subflow(alias, 'CONDITIONAL')),
      ),
      ...aliases.map((alias, index) =>
        flow(alias, [step('conditional-level-of-authentication', alias), step(levels[index][1])]),
      ),
    ],
    authenticatorConfig: aliases.map((alias, index) => ({
      alias,
      config: { 'loa-condition-level': String(index + 1), 'loa-max-age': String(levels[index][0]) },
    })),
  };
}

/** The `claims` parameter, as keycloak-js writes its option `acr`. */
export function claimsFor(acr: object): { claims: string } {
  return { claims: JSON.stringify({ id_token: { acr } }) };
}
