import { asService, claims, inOrder, NOBODY, names, rolesInToken, step } from './steps.js';

const mapper = (name, protocolMapper, config) => ({
  name,
  protocol: 'openid-connect',
  protocolMapper,
  config: { 'access.token.claim': 'true', 'id.token.claim': 'false', ...config },
});

const fixedClaim = (name, value) =>
  mapper(name, 'oidc-hardcoded-claim-mapper', { 'claim.name': name, 'claim.value': value, 'jsonType.label': 'String' });

async function makeClients({ clients }) {
  const site = {
    clientId: 'site',
    name: 'The site',
    publicClient: true,
    redirectUris: ['https://site.example.test/*'],
    webOrigins: ['https://site.example.test'],
    attributes: { 'pkce.code.challenge.method': 'S256', 'post.logout.redirect.uris': 'https://site.example.test/bye' },
  };
  const made = await step('create a public client', () => clients.create(site));
  await step('read a public client', () => clients.findOne(made));
  await step('refused: the same client', () => clients.create(site));
  await step('refused: read an unknown client', () => clients.findOne({ id: NOBODY }));
  await step('edit a client', async () => {
    const client = await clients.findOne(made);
    const redirectUris = [...client.redirectUris, 'https://next.example.test/callback'];
    await clients.update(made, { ...client, redirectUris, description: 'For customers' });
  });
  await step('disable a client', () => clients.update(made, { enabled: false }));
  await step('find a client', () => clients.find({ clientId: 'site' }));
  await step('search clients', () => clients.find({ clientId: 'pro', search: true }), inOrder);
  await step('list clients', () => clients.find(), inOrder);
  await step('page clients', () => clients.find({ first: 3, max: 1 }), inOrder);
  await step('delete a client', () => clients.del(made));
  await step('refused: delete a client twice', () => clients.del(made));
}

async function makeService({ clients, users, roles }) {
  const settings = { clientId: 'billing', serviceAccountsEnabled: true, standardFlowEnabled: false };
  const billing = await step('create a service', () => clients.create(settings));
  await step('read a service', () => clients.findOne(billing));
  const first = await step('read a secret', () => clients.getClientSecret(billing));
  await step('the secret works', () => asService('billing', first.value), claims('azp'));
  const second = await step('make a new secret', () => clients.generateNewClientSecret(billing));
  await step('refused: the old secret', () => asService('billing', first.value));
  const account = await step('read a service account', () => clients.getServiceAccountUser(billing));
  await step('create a role for it', () => roles.create({ name: 'biller' }));
  const role = await step('read the role for it', () => roles.findOneByName({ name: 'biller' }));
  await step('give it the role', () => users.addRealmRoleMappings({ id: account.id, roles: [role] }));
  const token = (name, part = rolesInToken) => step(name, () => asService('billing', second.value), part);
  await token('its token has the role');
  return { billing, role, token };
}

/** Clients and client scopes have the same calls, but for one name. */
async function addMappers(kind, owners, owner, read) {
  const audience = mapper('ledger', 'oidc-audience-mapper', { 'included.custom.audience': 'ledger' });
  const own = fixedClaim(`${kind}_plan`, 'silver');
  await step(`${kind}: add a mapper`, () => owners.addProtocolMapper(owner, own));
  await step(`refused: ${kind}: the same mapper`, () => owners.addProtocolMapper(owner, own));
  await step(`${kind}: add mappers`, () => owners.addMultipleProtocolMappers(owner, [audience]));
  const all = await step(`${kind}: list mappers`, () => owners.listProtocolMappers(owner));
  const named = (name) => ({ ...owner, mapperId: all.find((one) => one.name === name).id });
  await step(`${kind}: edit a mapper`, () =>
    owners.updateProtocolMapper(named(own.name), { id: named(own.name).mapperId, ...fixedClaim(own.name, 'gold') }),
  );
  await step(`${kind}: read a mapper`, () => owners[read](named(own.name)));
  await step(`${kind}: delete a mapper`, () => owners.delProtocolMapper(named('ledger')));
  await step(`refused: ${kind}: read a deleted mapper`, () => owners[read](named('ledger')));
  const byProtocol = { ...owner, protocol: 'openid-connect' };
  await step(`${kind}: mappers by protocol`, () => owners.findProtocolMappersByProtocol(byProtocol), names);
}

async function useScopes({ clients, clientScopes }, { billing, token }) {
  const attributes = { 'include.in.token.scope': 'true', 'display.on.consent.screen': 'false' };
  const settings = { name: 'invoices', description: 'Invoices', protocol: 'openid-connect', attributes };
  const scope = await step('create a scope', () => clientScopes.create(settings));
  await step('refused: the same scope', () => clientScopes.create(settings));
  await step('edit a scope', () => clientScopes.update(scope, { ...settings, description: 'All invoices' }));
  await addMappers('scope', clientScopes, scope, 'findProtocolMapper');
  await step('read a scope', () => clientScopes.findOne(scope));
  await step(
    'list scopes',
    () => clientScopes.find(),
    (all) => all.map(({ name }) => name),
  );

  const link = { ...billing, clientScopeId: scope?.id };
  await step('add an optional scope', () => clients.addOptionalClientScope(link));
  await step('list optional scopes', () => clients.listOptionalClientScopes(billing));
  await step('remove an optional scope', () => clients.delOptionalClientScope(link));
  await step('add a default scope', () => clients.addDefaultClientScope(link));
  await step('list default scopes', () => clients.listDefaultClientScopes(billing));
  await token("a token has the mappers' claims", claims('client_plan', 'scope_plan'));
  await step('remove a default scope', () => clients.delDefaultClientScope(link));
  await token("a token lacks the scope's claim", claims('client_plan', 'scope_plan'));

  await step("add to the realm's default scopes", () => clientScopes.addDefaultClientScope(scope));
  await step("list the realm's default scopes", () => clientScopes.listDefaultClientScopes());
  await step("remove from the realm's default scopes", () => clientScopes.delDefaultClientScope(scope));
  await step("add to the realm's optional scopes", () => clientScopes.addDefaultOptionalClientScope(scope));
  await step("list the realm's optional scopes", () => clientScopes.listDefaultOptionalClientScopes());
  await step("remove from the realm's optional scopes", () => clientScopes.delDefaultOptionalClientScope(scope));
  await step('delete a scope', () => clientScopes.del(scope));
  await step('refused: read a deleted scope', () => clientScopes.findOne(scope));
}

async function narrowScope({ clients }, { billing, role, token }) {
  await step('turn the full scope off', () => clients.update(billing, { fullScopeAllowed: false }));
  await token('a token lacks the role');
  await step('add a scope mapping', () => clients.addRealmScopeMappings(billing, [role]));
  await step('list scope mappings', () => clients.listScopeMappings(billing));
  for (const list of ['', 'Available', 'Composite']) {
    await step(`list${list} realm scope mappings`, () => clients[`list${list}RealmScopeMappings`](billing), names);
  }
  await token('a token has the role in scope');
  const [{ id }] = (await step('find the account client', () => clients.find({ clientId: 'account' }), names)) ?? [{}];
  const profile = await step('read its role', () => clients.findRole({ id, roleName: 'manage-account' }));
  const ofAccount = { ...billing, client: id };
  await step('add a client scope mapping', () => clients.addClientScopeMappings(ofAccount, [profile]));
  for (const list of ['', 'Available', 'Composite']) {
    await step(`list${list} client scope mappings`, () => clients[`list${list}ClientScopeMappings`](ofAccount), names);
  }
  await token('a token has the client role in scope');
  await step('remove a client scope mapping', () => clients.delClientScopeMappings(ofAccount, [profile]));
  await step('remove a scope mapping', () => clients.delRealmScopeMappings(billing, [role]));
}

export async function manageClients(admin) {
  await makeClients(admin);
  const service = await makeService(admin);
  await addMappers('client', admin.clients, service.billing, 'findProtocolMapperById');
  await useScopes(admin, service);
  await narrowScope(admin, service);
  await step('delete a service', () => admin.clients.del(service.billing));
  await service.token('refused: a deleted service');
}
