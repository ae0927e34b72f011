import { beforeAll, expect, test } from 'vitest';
import { type InProcess, startInProcess } from '../support/in-process.js';
import { appOf, BOTH, client, exportFile, hashed, otp, planOf, realm, runImport, user, waysIn } from './exports.js';

/** A step is `requirement authenticator [config]`, or a requirement and then the steps of a subflow. */
type Step = string | [string, ...Step[]];

function flows(alias: string, steps: Step[]) {
  const subflows = [];
  const authenticationExecutions = steps.map((step, index) => {
    if (typeof step === 'string') {
      const [requirement, authenticator, authenticatorConfig] = step.split(' ');
      return { requirement, authenticator, authenticatorConfig };
    }
    subflows.push(...flows(`${alias}.${index}`, step.slice(1)));
    return { requirement: step[0], flowAlias: `${alias}.${index}` };
  });
  return [{ id: `id-${alias}`, alias, authenticationExecutions }, ...subflows];
}

const FORM = 'REQUIRED auth-username-password-form';
const OTP = 'REQUIRED auth-otp-form';
const IF_SET_UP = 'REQUIRED conditional-user-configured';
const IF_UNKNOWN = 'REQUIRED conditional-user-attribute';
const forms = (...more: Step[]): Step[] => ['ALTERNATIVE auth-cookie', ['ALTERNATIVE', FORM, ...more]];

/** Each browser flow, who signs in with a password alone, and who has to enrol. The rest are kept out. Ada holds `admin` and `app:edit` through a group and a composite. */
const BROWSER_FLOWS: Record<string, [Step[], string[], string[]?]> = {
  'stock before 8': [forms('OPTIONAL auth-otp-form'), ['ada', 'bob']],
  'stock 26': [
    [
      'DISABLED auth-spnego',
      'ALTERNATIVE identity-provider-redirector',
      ['ALTERNATIVE', ['CONDITIONAL', IF_SET_UP, 'ALTERNATIVE organization']],
      ...forms(['CONDITIONAL', IF_SET_UP, 'REQUIRED conditional-credential', 'ALTERNATIVE auth-otp-form']),
    ],
    ['ada', 'bob'],
  ],
  'two pages': [
    ['REQUIRED auth-username-form', ['REQUIRED', 'ALTERNATIVE magic-link', 'ALTERNATIVE auth-password-form']],
    ['ada', 'bob'],
  ],
  'otp for all': [forms(OTP), [], ['ada', 'bob']],
  'a key for all': [forms('REQUIRED webauthn-authenticator'), [], ['ada', 'bob']],
  'two factors': [forms(OTP, 'REQUIRED webauthn-authenticator'), []],
  'otp and no password': [['REQUIRED auth-username-form', OTP], []],
  'otp for two roles together': [
    forms(['CONDITIONAL', 'REQUIRED conditional-user-role admins', 'REQUIRED conditional-user-role editors', OTP]),
    ['bob'],
  ],
  'a choice of factors': [forms(['REQUIRED', 'ALTERNATIVE auth-otp-form', 'ALTERNATIVE webauthn-authenticator']), []],
  'only if set up, or fail': [forms(['REQUIRED', ['CONDITIONAL', IF_SET_UP, OTP]]), []],
  'otp by role': [forms(['CONDITIONAL', 'REQUIRED conditional-user-role admins', OTP]), ['bob'], ['ada']],
  'otp by a role with a space': [
    forms(['CONDITIONAL', 'REQUIRED conditional-user-role spaced', OTP]),
    ['bob'],
    ['ada'],
  ],
  'otp by client role': [forms(['CONDITIONAL', 'REQUIRED conditional-user-role editors', OTP]), ['bob'], ['ada']],
  'deny without role': [
    forms(['CONDITIONAL', 'REQUIRED conditional-user-role others', 'REQUIRED deny-access-authenticator']),
    ['ada'],
  ],
  'otp by attribute': [forms(['CONDITIONAL', IF_UNKNOWN, OTP]), [], ['ada', 'bob']],
  'password alone by attribute': [
    [
      ['ALTERNATIVE', ['CONDITIONAL', IF_UNKNOWN, FORM]],
      ['ALTERNATIVE', FORM, OTP],
    ],
    [],
    ['ada', 'bob'],
  ],
  'a plugin if set up': [forms(['CONDITIONAL', IF_SET_UP, 'REQUIRED sms-authenticator']), []],
  script: [forms('REQUIRED auth-script-based'), []],
  'required beside the forms': [[...forms(), 'REQUIRED auth-x509-client-username-form'], []],
  'no password': [['ALTERNATIVE auth-cookie', 'ALTERNATIVE identity-provider-redirector'], []],
  empty: [[], []],
};

const common = {
  users: [user('ada', { groups: ['/staff/it'] }), user('bob')],
  groups: [{ name: 'staff', realmRoles: ['boss'], subGroups: [{ name: 'it' }] }],
  roles: { realm: [{ name: 'boss', composites: { realm: ['admin', 'root '], client: { app: ['edit'] } } }] },
  authenticatorConfig: [
    { alias: 'admins', config: { condUserRole: 'admin' } },
    { alias: 'spaced', config: { condUserRole: 'root ' } },
    { alias: 'editors', config: { condUserRole: 'app.edit', negate: 'false' } },
    { alias: 'others', config: { condUserRole: 'admin', negate: 'true' } },
  ],
};
const strict = flows('strict', [FORM, OTP]);
const loop = [
  { alias: 'loop', authenticationExecutions: [1, 2].map(() => ({ flowAlias: 'loop', requirement: 'REQUIRED' })) },
];
const overriding = (overrides: object) => ({
  authenticationFlows: strict,
  clients: [client('app', { authenticationFlowBindingOverrides: overrides })],
});

const BINDINGS: Record<string, [object, string[]]> = {
  unbound: [{ authenticationFlows: strict }, BOTH],
  'direct grant': [{ authenticationFlows: strict, directGrantFlow: 'strict' }, ['form']],
  'edited stock flow': [{ authenticationFlows: flows('browser', forms(OTP)) }, []],
  'browser override': [overriding({ browser: 'id-strict', direct_grant: '' }), []],
  'grant override': [overriding({ direct_grant: 'id-strict' }), ['form']],
  'missing flow': [{ browserFlow: 'elsewhere' }, []],
  loop: [{ authenticationFlows: loop, browserFlow: 'loop' }, []],
  'default action': [{ requiredActions: [{ alias: 'CONFIGURE_TOTP', enabled: true, defaultAction: true }] }, []],
  'required credential': [{ requiredCredentials: ['password', 'totp'] }, []],
};

const realmName = (title: string) => title.replace(/\W+/g, '-');
let ballast: InProcess;
let reports: Awaited<ReturnType<typeof runImport>>;

beforeAll(async () => {
  ballast = await startInProcess({});
  const quick = { defaultSignatureAlgorithm: 'ES256' };
  const realms = [
    ...Object.entries(BROWSER_FLOWS).map(([title, [steps]]) =>
      realm(realmName(title), { ...quick, ...common, browserFlow: 'own', authenticationFlows: flows('own', steps) }),
    ),
    ...Object.entries(BINDINGS).map(([title, [fields]]) => realm(realmName(title), { ...quick, ...fields })),
  ];
  reports = await runImport(ballast.installation, exportFile(realms));
});

test.each(Object.entries(BROWSER_FLOWS))('the browser flow "%s"', async (title, [, admitted, enrolling = []]) => {
  const reported = (reports[realmName(title)].items.login_flow ?? []).map((item) => item.split(' ')[0]);
  for (const name of ['ada', 'bob']) {
    expect(await waysIn(appOf(ballast.urls, realmName(title)), name)).toEqual(admitted.includes(name) ? BOTH : []);
    expect(reported.includes(name)).toBe(![...admitted, ...enrolling].includes(name));
  }
});

test.each(Object.entries(BINDINGS))('the binding "%s"', async (title, [, ways]) => {
  expect(await waysIn(appOf(ballast.urls, realmName(title)))).toEqual(ways);
});

test('the report names the step that Ballast lacks', () => {
  expect(reports.script.items.login_flow).toEqual(['ada (auth-script-based)', 'bob (auth-script-based)']);
  expect(reports['direct-grant'].items.grant_withheld).toEqual(['app (password needs auth-otp-form)']);
  expect(reports['default-action'].items.default_factor).toEqual(['CONFIGURE_TOTP']);
});

const planWith = (steps: Step[], rest: object = {}) =>
  planOf({ ...common, browserFlow: 'own', authenticationFlows: flows('own', steps), ...rest });

test.each([
  ['stock 26', undefined],
  ['otp for all', { required: true, roles: [] }],
  ['otp by role', { required: false, roles: ['admin'] }],
  ['otp by client role', { required: false, roles: ['app:edit'] }],
])('the browser flow "%s" becomes a setting', (title, secondFactor) => {
  expect(planWith(BROWSER_FLOWS[title][0]).settings.secondFactor).toEqual(secondFactor);
});

test('where Keycloak let nobody enrol at the login, only those who have a factor get in', () => {
  const users = [user('ada', { credentials: [hashed(), otp()] }), user('bob')];
  const requiredActions = [{ alias: 'CONFIGURE_TOTP', enabled: false }];
  expect(planWith(forms(OTP), { users, requiredActions }).items.login_flow).toEqual(['bob (auth-otp-form)']);
  const choice = forms(['REQUIRED', 'ALTERNATIVE auth-otp-form', 'ALTERNATIVE sms-authenticator']);
  expect(planWith(choice, { users }).items.login_flow).toEqual(['bob (auth-otp-form)']);
});

test('registration stays off where a new user would escape the browser flow', () => {
  const allows = (title: string) =>
    planWith(BROWSER_FLOWS[title][0], { registrationAllowed: true }).settings.accounts.registration;
  expect(['stock 26', 'otp by role', 'script', 'deny without role'].map(allows)).toEqual([true, true, false, false]);
});

const denyIf = (...conditions: string[]): Step => [
  'CONDITIONAL',
  ...conditions.map((config) => `REQUIRED conditional-user-role ${config}`),
  'REQUIRED deny-access-authenticator',
];

test.each<[string, Step[], object | undefined]>([
  ['otp', forms(OTP), { stepUp: { secondFactor: true } }],
  ['admins only', forms(denyIf('others')), { allowedRoles: ['admin'] }],
  ['admins with otp', forms(denyIf('others'), OTP), { allowedRoles: ['admin'], stepUp: { secondFactor: true } }],
  ['all but admins', forms(denyIf('admins')), undefined],
  ['admins who are no editors', forms(denyIf('others'), denyIf('editors')), undefined],
  ['admins with a script', forms(denyIf('others'), 'REQUIRED auth-script-based'), undefined],
])("a client's own flow: %s", (_title, steps, expected) => {
  const clients = [client('app', { authenticationFlowBindingOverrides: { browser: 'id-own' } })];
  const [{ base }] = planWith(steps, { browserFlow: 'browser', clients }).clients;
  expect(base.grants.includes('authorization_code')).toBe(expected !== undefined);
  expect({ stepUp: base.stepUp, allowedRoles: base.allowedRoles }).toEqual(expected ?? {});
});
