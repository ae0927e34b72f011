import { asUser, baseUrl, claims, inOrder, names, realm, SECRET, step } from './steps.js';

const pick =
  (...fields) =>
  (body) =>
    Object.fromEntries(fields.map((field) => [field, body[field]]));

async function changeSettings({ realms }) {
  const settings = await step('read the realm', () => realms.findOne({ realm }));
  await step('send the realm back', () => realms.update({ realm }, settings));
  const changes = {
    displayName: 'Acme Ltd',
    registrationAllowed: true,
    resetPasswordAllowed: true,
    rememberMe: true,
    accessTokenLifespan: 600,
    ssoSessionIdleTimeout: 3600,
    failureFactor: 7,
  };
  await step('edit the realm', () => realms.update({ realm }, changes));
  await step('read the edited realm', () => realms.findOne({ realm }), pick(...Object.keys(changes), 'enabled'));
  await step(
    'a token lasts longer',
    () => asUser('trusting', undefined, 'app'),
    (body) => Math.round(body.expires_in / 60),
  );
  await step(
    'list realms',
    () => realms.find({ briefRepresentation: true }),
    (all) => all.map((one) => one.realm),
  );
}

async function addProvider({ identityProviders: providers }) {
  const [alias, issuer] = ['corporate', process.env.PROVIDER];
  const config = {
    issuer,
    authorizationUrl: `${issuer}/authorize`,
    tokenUrl: `${issuer}/token`,
    jwksUrl: `${issuer}/keys`,
    useJwksUrl: 'true',
    validateSignature: 'true',
    clientId: 'acme',
    clientSecret: SECRET,
    clientAuthMethod: 'client_secret_post',
    defaultScope: 'openid email',
    syncMode: 'IMPORT',
  };
  const settings = { alias, providerId: 'oidc', displayName: 'Corporate', enabled: true, config };
  await step('create a provider', () => providers.create(settings));
  await step('refused: the same provider', () => providers.create(settings));
  const provider = await step('read a provider', () => providers.findOne({ alias }));
  await step('edit a provider', () =>
    providers.update({ alias }, { ...provider, displayName: 'Work', trustEmail: true }),
  );
  await step('read the edited provider', () => providers.findOne({ alias }), pick('displayName', 'trustEmail'));
  await step('list providers', () => providers.find(), inOrder);

  const identityProviderMapper = {
    name: 'department',
    identityProviderAlias: alias,
    identityProviderMapper: 'oidc-user-attribute-idp-mapper',
    config: { claim: 'dept', 'user.attribute': 'department', syncMode: 'INHERIT' },
  };
  const made = await step('create a provider mapper', () => providers.createMapper({ alias, identityProviderMapper }));
  const at = { alias, ...made };
  const mapper = await step('read a provider mapper', () => providers.findOneMapper(at));
  await step('edit a provider mapper', () =>
    providers.updateMapper(at, { ...mapper, config: { ...mapper.config, claim: 'division' } }),
  );
  await step('list provider mappers', () => providers.findMappers({ alias }));
  await step('delete a provider mapper', () => providers.delMapper(at));
  await step('refused: read a deleted provider mapper', () => providers.findOneMapper(at));
  await step('delete a provider', () => providers.del({ alias }));
  await step('refused: read a deleted provider', () => providers.findOne({ alias }));
}

async function readKeys({ realms }) {
  const { keys: published } = await (await fetch(`${baseUrl}/realms/${realm}/protocol/openid-connect/certs`)).json();
  await step(
    'read keys',
    () => realms.getKeys({ realm }),
    ({ active, keys }) => {
      const { kid, publicKey, certificate, ...rest } = keys.find((key) => key.kid === active.RS256);
      const isPublished = published.some((key) => key.kid === kid);
      return { ...rest, isPublished, publicKey: typeof publicKey, certificate: typeof certificate };
    },
  );
}

async function readEvents({ realms, users }) {
  await step(
    'read the events settings',
    () => realms.getConfigEvents({ realm }),
    pick('eventsEnabled', 'adminEventsEnabled'),
  );
  await step('turn events on', () =>
    realms.updateConfigEvents({ realm }, { eventsEnabled: true, adminEventsEnabled: true }),
  );
  await step('list logins', () => realms.findEvents({ realm, type: 'LOGIN', client: 'app', max: 1 }));
  const [user] = (await step('find who failed', () => users.find({ username: 'careless' }))) ?? [];
  await step('list failed logins', () => realms.findEvents({ realm, type: 'LOGIN_ERROR', user: user.id }));
  const deleted = { realm, operationTypes: 'DELETE', resourceTypes: 'USER' };
  await step(
    'list what was deleted',
    () => realms.findAdminEvents(deleted),
    (all) => all.map((one) => one.resourcePath),
  );
  await step('delete who failed', () => users.del({ id: user.id }));
  await step('list admin events', () => realms.findAdminEvents({ ...deleted, resourcePath: `users/${user.id}` }));
  await step('clear events', () => realms.clearEvents({ realm }));
}

async function importAndExport({ realms, users }) {
  const resources = {
    roles: { realm: [{ name: 'auditor' }] },
    groups: [{ name: 'auditors', path: '/auditors', realmRoles: ['auditor'] }],
    clients: [{ clientId: 'reports', secret: SECRET, redirectUris: ['https://reports.example.test/callback'] }],
    users: [{ username: 'grace', enabled: true, groups: ['/auditors'] }],
  };
  const load = (ifResourceExists) => realms.partialImport({ realm, rep: { ifResourceExists, ...resources } });
  await step('import', () => load('FAIL'));
  await step('refused: import again', () => load('FAIL'));
  await step('import and skip', () => load('SKIP'));
  await step('import and overwrite', () => load('OVERWRITE'), pick('added', 'skipped', 'overwritten'));
  const [grace] = (await step('find the imported user', () => users.find({ username: 'grace' }), names)) ?? [];
  await step('the imported user has the role', () => users.listCompositeRealmRoleMappings({ id: grace.id }), names);

  await step(
    'export',
    () => realms.export({ realm, exportClients: true, exportGroupsAndRoles: true }),
    (all) => ({
      realm: all.realm,
      group: all.groups.find(({ name }) => name === 'auditors'),
      role: all.roles.realm.find(({ name }) => name === 'auditor'),
      client: pick('secret', 'redirectUris')(all.clients.find(({ clientId }) => clientId === 'reports')),
      providerSecrets: all.identityProviders.map(({ config }) => config.clientSecret),
    }),
  );
  await step('export the settings alone', () => realms.export({ realm }), pick('realm', 'clients', 'groups', 'roles'));
}

export async function manageRealm(admin) {
  for (const part of [changeSettings, addProvider, readKeys, readEvents, importAndExport]) await part(admin);
  await step(
    'read server info',
    () => admin.serverInfo.find(),
    (info) => ({ version: info.systemInfo?.version }),
  );
  await step(
    'list flows',
    () => admin.authenticationManagement.getFlows(),
    (all) => all.length > 0,
  );
  const boss = await step('sign in before everyone leaves', () => asUser('boss'), claims('azp'));
  await step('log everyone out', () => admin.realms.logoutAll({ realm }));
  await step('refused: a token from before', () => boss.users.count());
}
