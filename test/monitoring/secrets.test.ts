import { text } from 'node:stream/consumers';
import { beforeAll, expect, test } from 'vitest';
import { follow, setUpApp } from '../accounts/fixture.js';
import { challengeOn, SoftPasskey } from '../accounts/soft-passkey.js';
import { addConsumer } from '../api-management/fixture.js';
import { answer, deadEndpoint, passwordServer } from '../delegation/tenant.js';
import { CLIENT, startMock } from '../federation/outside-provider.js';
import { redirectQuery, requestXml, valuesIn, xmlIn, xmlInUrl } from '../federation/saml-app.js';
import * as forger from '../federation/saml-forger.js';
import { Directory, person } from '../scim/directory.js';
import { QUICK_REPORTS } from '../status/fixture.js';
import { App, admin, CALLBACK, callbackFields } from '../support/app.js';
import { SECRETS } from '../support/command.js';
import { bearer, type Reply, type Sending, send, serve, serveEcho } from '../support/http.js';
import { type InProcess, startInProcess } from '../support/in-process.js';
import { MailServer, refusal } from '../support/mail-server.js';
import { describeWith } from '../support/needs.js';
import { PlainBrowser } from '../support/plain-browser.js';
import { Postgres } from '../support/postgres.js';
import { PEOPLE, SERVICE, Slapd } from '../support/slapd.js';
import { type Collector, startCollector } from './collector.js';

const MARK = 'xMARKEDx';
/** Letters and digits, which no escaping changes. */
const marked = (name: string) => `${name}${MARK}`.padEnd(40, '7');

const PASSWORD = marked('password');
const SHOP_SECRET = marked('shop');
const SHOP = {
  secret: SHOP_SECRET,
  redirectUris: [CALLBACK],
  grants: ['authorization_code', 'refresh_token', 'password', 'client_credentials', 'device_code'],
};
const ISSUED_FIELDS = ['access_token', 'refresh_token', 'id_token', 'device_code', 'user_code', 'secret', 'key'];

/** Secrets that carry no mark, since Ballast made them or a fixture did. */
const issued = new Set<string>([...Object.values(SECRETS), SERVICE.bindPassword]);

function keepQueryOf(url: string): void {
  for (const [name, value] of new URL(url, CALLBACK).searchParams) {
    const isPublic = URL.canParse(value) || /^[A-Z_]+$/.test(value) || name === 'session_state';
    if (value.length >= 20 && !isPublic) issued.add(value);
  }
}

/** Checks that a step went as it should, and keeps what it handed out. */
async function step(status: number, sent: Promise<Reply> | Reply): Promise<Reply> {
  const reply = await sent;
  expect(reply.status, `${reply.url}: ${reply.text.slice(-300)}`).toBe(status);
  for (const field of ISSUED_FIELDS) if (typeof reply.json?.[field] === 'string') issued.add(reply.json[field]);
  return reply;
}

class WatchedBrowser extends PlainBrowser {
  override async request(url: string, sending?: Sending): Promise<Reply> {
    const reply = await super.request(url, sending);
    for (const { value } of this.cookies.values()) if (value.length >= 16) issued.add(value);
    for (const address of [url, reply.headers.location ?? '']) keepQueryOf(address);
    return reply;
  }
}

describeWith(['postgresql', 'slapd'], 'with marked secrets, the fullest log and every trace sampled', () => {
  let ballast: InProcess;
  let collector: Collector;
  let mail: MailServer;
  let provider: Awaited<ReturnType<typeof startMock>>;
  let providerKey: forger.Key;
  let onDatabase: (statement: string) => Promise<unknown>;
  const delivered: string[] = [];

  const browser = () => new WatchedBrowser([ballast.urls.identity, ballast.urls.gateway, provider.url]);
  const shopOf = (realm = 'acme', secret = SHOP_SECRET) => new App(ballast.urls, realm, 'shop', secret);
  const api = (method: string, path: string, json?: unknown) => admin(ballast.urls, method, path, json);

  beforeAll(async () => {
    const [postgres, slapd] = await Promise.all([Postgres.start(), Slapd.start()]);
    [collector, mail] = [await startCollector(), await MailServer.start()];
    [provider, providerKey] = [await startMock(), forger.createKey()];
    await slapd.addPerson('lee', { userPassword: PASSWORD });
    const database = new URL(await postgres.createDatabase());
    onDatabase = (statement) => postgres.query(database.pathname.slice(1), statement);
    database.password = marked('database');
    // Servers that fail repeat what they were sent.
    const tenant = await passwordServer((response, asked) => {
      const { username, password } = JSON.parse(asked.body);
      const echo = answer(JSON.stringify(asked), 500);
      (username === 'crash' ? echo : answer({ authenticated: password === PASSWORD }))(response, asked);
    });
    const hook = await serve(async (request, response) => {
      delivered.push(await text(request));
      response.writeHead(delivered.length === 1 ? 500 : 200).end(request.url);
    });
    const realm = (own: object) => ({ tokens: { algorithm: 'ES256' }, clients: { shop: SHOP }, ...own });
    ballast = await startInProcess({
      ...QUICK_REPORTS,
      database: database.href,
      log: { level: 'info' },
      tracing: { endpoint: collector.url, sampleRatio: 1, headers: { 'x-key': marked('collector') } },
      mail: { url: mail.url, from: 'login@acme.test' },
      realms: {
        acme: realm({
          roles: ['provisioner'],
          clients: { shop: SHOP, wiki: { saml: { acsUrls: ['https://wiki.test/acs'] } } },
          identityProviders: {
            corp: { type: 'oidc', issuer: provider.url, clientId: CLIENT.clientId, clientSecret: marked('corp') },
            idp: { type: 'saml', entityId: forger.ISSUER, ssoUrl: forger.SSO_URL, certificates: [providerKey.file] },
          },
          scim: { role: 'provisioner' },
          users: ['ada', 'bob', 'cy'].map((username) => ({
            username,
            email: `${username}@acme.test`,
            password: PASSWORD,
          })),
          webhooks: { siem: { url: `${hook}/events?key=${marked('hookQuery')}`, secret: marked('hook') } },
        }),
        web: realm({
          delegate: {
            type: 'http',
            endpoints: [`${tenant.url}?key=${marked('query')}`],
            headers: { 'x-key': marked('header') },
          },
        }),
        directory: realm({ delegate: { type: 'ldap', endpoints: [slapd.url], baseDn: PEOPLE, ...SERVICE } }),
      },
      gateway: {
        defaults: { realm: 'acme', clients: ['shop'], consumers: ['*'], account: ['email'] },
        routes: [
          { path: '/', upstream: await serveEcho(), valet: { consumers: ['partner'] } },
          { path: '/down', upstream: new URL(await deadEndpoint()).origin },
        ],
      },
    });
  });

  async function throughOpenIdConnect() {
    const [shop, user] = [shopOf(), browser()];
    const url = shop.authorizationUrl({ state: marked('state'), nonce: marked('nonce') });
    const refused = await user.signIn(url, 'ada', marked('wrong'));
    expect(refused.text).toContain('role="alert"');
    const redirect = await user.submit(refused, { username: 'ada', password: PASSWORD });
    const { json: tokens } = await step(200, shop.redeem(redirect));
    issued.add(callbackFields(redirect).code).add(shop.verifier);
    await step(200, shop.userinfo(tokens.access_token));
    await step(200, shop.refresh(tokens.refresh_token));
    await step(200, shop.post('token/introspect', { token: tokens.access_token }));
    await step(200, shop.post('revoke', { token: tokens.refresh_token }));
    await step(400, shop.refresh(tokens.refresh_token));
    await step(400, shop.redeem(redirect));
    await user.open(`${shop.endpoint('logout')}?id_token_hint=${tokens.id_token}`);

    await step(400, shop.passwordGrant('ada', marked('wrong')));
    await step(400, shop.passwordGrant(marked('typedAsName'), PASSWORD));
    await step(200, shop.post('token', { grant_type: 'client_credentials' }));
    await step(401, shopOf('acme', marked('wrongSecret')).post('token', { grant_type: 'client_credentials' }));
    const basic = btoa(`shop:${SHOP_SECRET}`);
    issued.add(basic);
    await step(
      200,
      send(shop.endpoint('token'), {
        form: { grant_type: 'client_credentials' },
        headers: { authorization: `Basic ${basic}` },
      }),
    );
    await step(200, shop.post('auth/device', {}));
  }

  async function throughTenants() {
    const inDirectory = await step(200, shopOf('directory').passwordGrant('lee', PASSWORD));
    await step(400, shopOf('directory').passwordGrant('lee', marked('wrong')));
    await step(200, shopOf('web').passwordGrant('wes', PASSWORD));
    await step(400, shopOf('web').passwordGrant('wes', marked('wrong')));
    await step(503, shopOf('web').passwordGrant('crash', PASSWORD));
    return inDirectory.headers['x-request-id'] as string;
  }

  async function throughAccountPages() {
    const [shop, user] = [shopOf(), browser()];
    const askForReset = async (username: string) =>
      user.submit(await follow(user, await user.open(shop.authorizationUrl()), 'Forgot'), { username });
    // As a spam filter does.
    mail.beforeAccepting = ({ to, link }) => {
      if (link) keepQueryOf(link);
      if (to === 'cy@acme.test') throw refusal(550, `blocked for the link ${link}`);
    };
    await askForReset('cy');
    await askForReset('bob');
    const page = await user.submit(await user.open((await mail.next('bob@acme.test')).link));
    await step(200, shop.redeem(await user.submit(page, { password: marked('newPassword') })));

    const setUp = await user.open(`${shop.issuer}/account/authenticator`);
    const key = /<code class="key">([^<]*)/.exec(setUp.text)[1];
    const { authenticator, codes } = await setUpApp(user, setUp);
    for (const secret of [key, key.replaceAll(' ', ''), ...codes]) issued.add(secret);
    const other = browser();
    const challenge = await other.signIn(shop.authorizationUrl(), 'bob', marked('newPassword'));
    const code = authenticator.code();
    // Six digits alone would be found in some time or id.
    issued.add(`"${code}"`).add(`=${code}`);
    await step(200, shop.redeem(await other.submit(await other.submit(challenge, { code: marked('code') }), { code })));
  }

  async function throughPasskeys() {
    // Passkeys need a host that has a name.
    const publicUrl = ballast.urls.identity.replace('127.0.0.1', 'localhost');
    const users = [{ username: 'kim', password: PASSWORD }];
    await step(201, api('PUT', '/realms/keyed', { publicUrl, users, tokens: { algorithm: 'ES256' } }));
    const [account, passkey] = [`${publicUrl}/realms/keyed/account`, new SoftPasskey(publicUrl)];
    const owner = new WatchedBrowser([publicUrl]);
    const setUp = await owner.signIn(`${account}/passkey`, 'kim', PASSWORD);
    await owner.submit(setUp, { passkey: passkey.create(marked('challenge')) });
    await owner.submit(await owner.submit(setUp, { passkey: passkey.create(challengeOn(setUp)) }));

    const user = new WatchedBrowser([publicUrl]);
    const page = await user.open(account);
    const answer = passkey.get(challengeOn(page));
    issued.add(challengeOn(setUp)).add(challengeOn(page)).add(JSON.parse(answer).response.signature);
    expect((await user.submit(page, { passkey: passkey.get(marked('challenge')) })).url).not.toBe(account);
    expect((await step(200, user.submit(page, { passkey: answer }))).url).toBe(account);
  }

  async function throughProviders() {
    const shop = shopOf();
    const signInAtCorp = () => browser().open(shop.authorizationUrl({ kc_idp_hint: 'corp' }));
    provider.reset({ callback: { code: marked('outsideCode') } });
    await step(200, shop.redeem(await signInAtCorp()));
    issued.add('the-access-token').add(provider.calls.find(({ form }) => form.code_verifier).form.code_verifier);
    const failing = [{ claims: { nonce: marked('outsideNonce') } }, { replies: { token: { id_token: marked('id') } } }];
    for (const fault of failing) {
      provider.reset(fault);
      expect((await signInAtCorp()).headers.location).toBeUndefined();
    }

    async function signInAtIdp(write: (assertion: string) => string): Promise<Reply> {
      const user = browser();
      const { location } = (await user.open(shop.authorizationUrl({ kc_idp_hint: 'idp' }))).headers;
      const facts = {
        requestId: valuesIn(xmlInUrl(location), 'AuthnRequest', 'ID')[0],
        callbackUrl: `${shop.issuer}/broker/idp/endpoint`,
        audience: shop.issuer,
        attributes: { unmapped: [marked('attribute')] },
      };
      const SAMLResponse = forger.base64(forger.response(facts, write(forger.assertion(facts))));
      issued.add(SAMLResponse);
      const RelayState = new URL(location).searchParams.get('RelayState');
      return user.open(facts.callbackUrl, { form: { SAMLResponse, RelayState } });
    }
    await step(200, shop.redeem(await signInAtIdp((assertion) => forger.sign(assertion, providerKey))));
    expect((await signInAtIdp((unsigned) => unsigned)).headers.location).toBeUndefined();
  }

  async function throughSamlApp() {
    const Destination = `${shopOf().issuer}/protocol/saml`;
    const urlOf = (xml: string) => `${Destination}?${redirectQuery(xml, undefined, { RelayState: marked('relay') })}`;
    const page = await browser().signIn(urlOf(requestXml('AuthnRequest', 'wiki', { Destination })), 'ada', PASSWORD);
    const response = xmlIn(page);
    issued.add(forger.base64(response)).add(valuesIn(response, 'SignatureValue')[0]);
    await step(400, browser().open(urlOf(`<${marked('xml')}`)));
  }

  async function throughGateway() {
    const { urls } = ballast;
    const get = (path: string, headers = {}) => send(`${urls.gateway}${path}?token=${marked('inQuery')}`, { headers });
    const { json: tokens } = await step(200, shopOf().passwordGrant('ada', PASSWORD));
    await step(200, get('/orders', { ...bearer(tokens.access_token), cookie: `own=${marked('cookie')}` }));
    await step(502, get('/down', bearer(tokens.access_token)));
    await step(401, get('/orders', bearer(marked('forged'))));
    const { key, headers } = await addConsumer(urls, 'partner');
    issued.add(key);
    await step(200, get('/orders', headers));
    await step(401, get('/orders', { 'x-api-key': `ballast_key_${marked('key')}` }));
    const valet = await step(
      201,
      send(`${urls.gateway}/.ballast/valet-keys`, { headers, json: { method: 'GET', path: '/file' } }),
    );
    keepQueryOf(valet.json.url);
    await step(200, send(valet.json.url));
    const user = browser();
    await step(200, user.signIn(`${urls.gateway}/.ballast/login?realm=acme`, 'ada', PASSWORD));
    await step(200, user.open(`${urls.gateway}/.ballast/logout`));
  }

  async function throughManagement() {
    const at = (path: string) => `/realms/globex${path}`;
    const dead = `${await deadEndpoint()}?key=${marked('endpoint')}`;
    await step(
      201,
      api('PUT', at(''), {
        tokens: { algorithm: 'ES256' },
        clients: { shop: SHOP },
        users: [{ username: 'gil', password: PASSWORD }],
      }),
    );
    const user = await step(201, api('POST', at('/users'), { username: 'dee', password: PASSWORD }));
    await step(200, api('PATCH', at(`/users/${user.json.id}`), { password: marked('changed') }));
    await step(
      201,
      api('POST', at('/clients'), { id: 'own', secret: marked('client'), grants: ['client_credentials'] }),
    );
    await step(201, api('POST', at('/clients/own/secret')));
    const urls = { jwksUrl: dead, backchannelLogoutUrl: dead, saml: { metadataUrl: dead } };
    await step(201, api('POST', at('/clients'), { id: 'called', ...urls }));
    await step(200, api('PATCH', at('/clients/called'), { backchannelLogoutUrl: null }));
    const servers = {
      '/delegate': {
        type: 'ldap',
        endpoints: [`ldap://${new URL(dead).host}`],
        baseDn: PEOPLE,
        ...SERVICE,
        bindPassword: marked('bind'),
      },
      '/identity-providers/corp': {
        type: 'oidc',
        issuer: new URL(dead).origin,
        clientId: 'ballast',
        clientSecret: marked('provider'),
      },
      '/webhooks/siem': { url: dead, secret: marked('webhook') },
    };
    for (const [path, settings] of Object.entries(servers)) await step(201, api('PUT', at(path), settings));
    await step(
      200,
      api('PUT', at('/delegate'), { type: 'http', endpoints: [dead], headers: { 'x-key': marked('apiHeader') } }),
    );
    await step(200, api('POST', at('/delegate/test'), {}));
    await step(204, api('DELETE', at('/delegate')));
    await step(400, api('POST', at('/users'), { username: 'eve', password: [PASSWORD] }));
    const headers = { ...bearer(SECRETS.BALLAST_ADMIN_TOKEN), 'content-type': 'application/json' };
    await step(
      400,
      send(`${ballast.urls.management}/api/v1${at('/users')}`, { headers, body: `{"password":${PASSWORD}}` }),
    );
    await step(401, admin(ballast.urls, 'GET', '/realms', undefined, bearer(marked('adminToken'))));

    const directory = await Directory.connect(ballast.urls, 'acme');
    issued.add(directory.token);
    const provisioned = await step(201, directory.call('POST', '/Users', person({ password: marked('scim') })));
    await directory.patch(`/Users/${provisioned.json.id}`, {
      op: 'replace',
      path: 'password',
      value: marked('scimPatch'),
    });
    await step(401, new Directory(ballast.urls, 'acme', marked('scimToken')).get('/Users'));
  }

  /** PostgreSQL quotes the row that breaks a constraint, and a user's row has the hash of a password. */
  async function throughDatabaseErrors() {
    issued.add('argon2');
    await onDatabase("UPDATE users SET fields = left(fields, -1) WHERE username = 'gil'");
    await step(500, shopOf('globex').passwordGrant('gil', PASSWORD));
    await onDatabase('ALTER TABLE users ADD CONSTRAINT refuses_all CHECK (false) NOT VALID');
    await step(503, api('POST', '/realms/acme/users', { username: 'fay', password: PASSWORD }));
    await onDatabase('ALTER TABLE sessions ADD CONSTRAINT refuses_all CHECK (false) NOT VALID');
    await step(503, shopOf().passwordGrant('ada', PASSWORD));
  }

  test('no flow leaves one in a log, trace, event, grouped error, failed job or metric', async () => {
    await throughOpenIdConnect();
    const ldapTrace = await throughTenants();
    await throughAccountPages();
    await throughPasskeys();
    await throughProviders();
    await throughSamlApp();
    await throughGateway();
    await throughManagement();
    await throughDatabaseErrors();

    const read = async (path: string) => {
      const reply = await fetch(`${ballast.urls.management}/api/v1${path}`, {
        headers: bearer(SECRETS.BALLAST_ADMIN_TOKEN),
      });
      expect(reply.status, path).toBe(200);
      return reply.text();
    };
    await expect.poll(() => read('/jobs')).toContain('blocked');
    await expect.poll(() => delivered.join()).toContain('credential.factor_added');
    await expect.poll(() => read('/errors')).toContain('SyntaxError');
    const exports = ['acme', 'web', 'directory', 'globex', 'keyed'].flatMap((realm) =>
      ['jsonl', 'csv'].map((format) => read(`/realms/${realm}/events/export?format=${format}`)),
    );
    const outputs: Record<string, string> = {
      events: (await Promise.all(exports)).join('\n'),
      errors: await read('/errors'),
      overview: `${await read('/overview')}\n${await read('/status')}`,
      webhooks: delivered.join('\n'),
      jobs: `${await read('/jobs')}\n${await read('/jobs?state=retrying')}`,
      metrics: (await send(`${ballast.urls.management}/metrics`)).text,
    };
    await ballast.stop();
    outputs.log = ballast.logLines.map((line) => JSON.stringify(line)).join('\n');
    outputs.traces = collector.received.map(({ body }) => body.toString('latin1')).join('\n');

    // Each output is shown to hold what these flows should have put there.
    expect(outputs).toMatchObject({
      events: expect.stringContaining('login.failed'),
      metrics: expect.stringContaining('outcome="bad_reply"'),
      log: expect.stringContaining('refuses_all'),
      traces: expect.stringContaining('database_unavailable'),
    });
    const token = 'POST /realms/:realm/protocol/openid-connect/token';
    expect(collector.paths(ldapTrace)).toEqual(
      expect.arrayContaining([`${token} > outbound passwords > LDAP`, `${token} > COMMIT`]),
    );
    expect((await collector.span(ldapTrace, 'COMMIT')).attributes['db.system.name']).toBe('postgresql');
    expect(issued.size).toBeGreaterThan(50);

    // A token's beginning is a header or an id, and its end is the part that proves it.
    const sought = [MARK, MARK.toLowerCase(), ...[...issued].map((secret) => secret.slice(-20))];
    const leaks = Object.entries(outputs).flatMap(([name, output]) =>
      sought.flatMap((secret) => {
        const lines = output.split('\n').filter((line) => line.includes(secret));
        return lines.map(
          (line) => `${name} has ${secret}: …${line.slice(Math.max(0, line.indexOf(secret) - 150)).slice(0, 200)}`,
        );
      }),
    );
    expect(leaks).toEqual([]);
  });
});
