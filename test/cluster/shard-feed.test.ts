import { decodeJwt } from 'jose';
import { beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { PostgresEngine } from '../../src/store/engines/postgres.js';
import { batteryApi, gauge } from '../battery/fixture.js';
import { ACCESS_TTL, outcome, startGateway } from '../gateway/fixture.js';
import { appsOf, CLIENTS, usersNamed } from '../identity/acme.js';
import { admin } from '../support/app.js';
import type { Urls } from '../support/command.js';
import { send, serveEcho } from '../support/http.js';
import { type InProcess, skipAhead, startInProcess } from '../support/in-process.js';
import { describeWith } from '../support/needs.js';
import { Postgres } from '../support/postgres.js';
import { Relay } from '../support/relay.js';
import { atGateway, databaseName, healthOf, Node, tokensOf } from './fixture.js';

type Shard = 'main' | 'east';
type Tokens = { access_token: string };

/** Each realm is named after its first shard. */
const SHARDS: Shard[] = ['main', 'east'];

let postgres: Postgres;
let routes: object[];

function stoppedAtEnd(ballast: InProcess): InProcess {
  onTestFinished(ballast.stop);
  return ballast;
}

async function newSite() {
  const databases = { main: await postgres.createDatabase(), east: await postgres.createDatabase() };
  const realm = (shard: Shard) => ({ template: 'customer', shard, users: usersNamed('ada', 'bob') });
  const configOf = ({ main, east }: typeof databases) => ({
    database: main,
    shards: { east: { database: east } },
    publicUrl: 'https://login.test',
    templates: { customer: { tokens: { algorithm: 'ES256' }, clients: CLIENTS } },
    realms: { main: realm('main'), east: realm('east') },
  });
  /** Each node has links of its own to the shards. */
  async function startNode(dead?: Shard, more: object = {}) {
    const links = { main: await Relay.start(postgres.port), east: await Relay.start(postgres.port) };
    if (dead) links[dead].cut();
    const config = configOf({ main: links.main.inFrontOf(databases.main), east: links.east.inFrontOf(databases.east) });
    const realms = Object.fromEntries(SHARDS.map((shard) => [shard, { ...config.realms[shard], ...more }]));
    return { ...stoppedAtEnd(await startInProcess({ ...config, realms }, 'identity')), links };
  }
  return { databases, config: configOf(databases), startNode };
}

async function gatewayAt(...nodes: { urls: Urls }[]): Promise<Urls> {
  const identity = nodes.map(({ urls }) => urls.management);
  return stoppedAtEnd(await startGateway(identity, { routes, battery: { mode: 'auto' } })).urls;
}

function signIn(urls: Urls, realm: string, username = 'ada') {
  return tokensOf(appsOf(urls, realm).shop, username);
}

async function revoke(urls: Urls, realm: string, { access_token }: Tokens): Promise<number> {
  return (await admin(urls, 'DELETE', `/realms/${realm}/users/${decodeJwt(access_token).sub}/sessions`)).status;
}

/** At the route that names the realm, at its host, and where the token chooses. */
function everywhere(gateway: Urls, realm: string, tokens: Tokens) {
  return Promise.all([
    atGateway(gateway, tokens, `/${realm}`),
    atGateway(gateway, tokens, '/', `${realm}.app.test`),
    atGateway(gateway, tokens),
  ]);
}

const thrice = (result: string | number) => [result, result, result];

describeWith(['postgresql'], 'the feed with shards', () => {
  beforeAll(async () => {
    postgres = await Postgres.start();
    const route = { upstream: await serveEcho(), clients: ['shop'], account: ['email'] };
    routes = [
      ...SHARDS.map((realm) => ({ ...route, path: `/${realm}`, realm })),
      { ...route, host: '{realm}.app.test', path: '/', realm: { template: 'customer' } },
      { ...route, path: '/', realm: { template: 'customer' } },
    ];
  });

  test.for([SHARDS, SHARDS.toReversed()])('with %s dead, its own realms alone are affected', async ([dead, live]) => {
    const site = await newSite();
    const [node, other] = [await site.startNode(), await site.startNode()];
    const gateway = await gatewayAt(node);
    const [kept, missed] = [await signIn(node.urls, dead), await signIn(node.urls, dead, 'bob')];
    const [served, revoked] = [await signIn(node.urls, live), await signIn(node.urls, live, 'bob')];
    expect(await everywhere(gateway, dead, kept)).toEqual(thrice(200));

    node.links[dead].cut();
    const detail = expect.stringMatching(new RegExp(`: ${dead}$`));
    await expect.poll(() => healthOf(gateway, 'gateway')).toMatchObject({ ready: true, detail });
    expect(await healthOf(node.urls, 'identity')).toMatchObject({ ready: true, detail });
    const metrics = (await send(`${node.urls.management}/metrics`)).text;
    for (const line of [`up{shard="${dead}"} 0`, `up{shard="${live}"} 1`, `outages{shard="${dead}"} 1`])
      expect(metrics).toContain(`ballast_shard_${line}`);
    await revoke(other.urls, dead, missed);
    await revoke(node.urls, live, revoked);
    await expect.poll(() => everywhere(gateway, live, revoked)).toEqual(thrice('revoked_token'));
    expect(await everywhere(gateway, dead, kept)).toEqual(thrice(200));

    // A node and a gateway that start meanwhile.
    const late = await site.startNode(dead, { displayName: 'Changed' });
    const newcomer = await gatewayAt(late);
    expect(await healthOf(newcomer, 'gateway')).toMatchObject({ ready: true, detail });
    expect(await everywhere(newcomer, live, served)).toEqual(thrice(200));
    expect(await everywhere(newcomer, live, revoked)).toEqual(thrice('revoked_token'));
    expect(await everywhere(newcomer, dead, kept)).toEqual(thrice('not_ready'));
    const nameOf = async (realm: string) => (await admin(late.urls, 'GET', `/realms/${realm}`)).json.displayName;
    expect(await nameOf(live)).toBe('Changed');

    await batteryApi(node.urls, 'PUT');
    await expect.poll(async () => (await batteryApi(newcomer)).json.until).not.toBeNull();
    await batteryApi(late.urls, 'DELETE');
    await expect.poll(async () => (await batteryApi(gateway)).json.until).toBeNull();

    skipAhead(ACCESS_TTL);
    expect(await everywhere(gateway, dead, kept)).toEqual(thrice(200));
    expect(await everywhere(gateway, live, served)).toEqual(thrice('expired_token'));

    for (const { links } of [node, late]) links[dead].heal();
    for (const urls of [gateway, newcomer]) {
      await expect.poll(() => healthOf(urls, 'gateway')).toMatchObject({ detail: 'ok', battery: { on: false } });
      expect(await everywhere(urls, dead, missed)).toEqual(thrice('revoked_token'));
      expect(await everywhere(urls, dead, kept)).toEqual(thrice('expired_token'));
      expect(outcome(await send(urls.gateway, { headers: { host: 'nobody.app.test' } }))).toBe('unknown_tenant');
    }
    await expect.poll(() => nameOf(dead)).toBe('Changed');
  });

  test('a gateway goes to the node that reaches a shard, and keeps its accounts when none does', async () => {
    const site = await newSite();
    const [first, second] = [await site.startNode(), await site.startNode()];
    const gateway = await gatewayAt(first, second);
    const [ada, bob] = [await signIn(second.urls, 'east'), await signIn(second.urls, 'east', 'bob')];
    first.links.east.cut();
    await revoke(second.urls, 'east', bob);
    await expect.poll(() => atGateway(gateway, bob)).toBe('revoked_token');
    await expect.poll(() => healthOf(gateway, 'gateway')).toMatchObject({ detail: 'ok' });
    expect(await atGateway(gateway, ada)).toBe(200);

    const main = await signIn(first.urls, 'main');
    await second.stop();
    await revoke(first.urls, 'main', main);
    await expect.poll(() => atGateway(gateway, main)).toBe('revoked_token');
    await expect.poll(() => gauge(gateway, 'feed_connected')).toBe(1);
    expect(await gauge(gateway, 'shards_unavailable')).toBe(1);
    expect([await atGateway(gateway, ada), await atGateway(gateway, bob)]).toEqual([200, 'revoked_token']);
  });

  test('a realm that moves loses no revocation, even at a node that hears of the move late', async () => {
    const site = await newSite();
    const [writer, slow, blind] = [await site.startNode(), await site.startNode(), await site.startNode()];
    const gateways = [await gatewayAt(writer), await gatewayAt(slow), await gatewayAt(blind)];
    const { shop } = appsOf(writer.urls, 'main');
    const ada = await signIn(writer.urls, 'main');
    slow.links.main.delay(100);
    blind.links.east.cut();

    const revoked: Tokens[] = [];
    async function revokeOne(): Promise<void> {
      const { json } = await shop.post('token', { grant_type: 'client_credentials' });
      expect((await shop.post('revoke', { token: json.access_token })).status).toBe(200);
      revoked.push(json);
    }
    const mover = (await Node.create(site.config)).installation.spawn([
      'realm',
      'move',
      '--realm',
      'main',
      '--to',
      'east',
    ]);
    await mover.until('the move ends', async () => {
      await revokeOne();
      expect(await atGateway(gateways[0], ada)).toBe(200);
      return !mover.isRunning;
    });
    expect(mover.child.exitCode, mover.output).toBe(0);
    await revokeOne();
    slow.links.main.heal();
    blind.links.east.heal();

    for (const gateway of gateways) {
      for (const tokens of revoked) await expect.poll(() => atGateway(gateway, tokens)).toBe('revoked_token');
      await expect.poll(() => everywhere(gateway, 'main', ada)).toEqual(thrice(200));
    }
    await admin(writer.urls, 'PATCH', '/realms/main', { enabled: false });
    for (const gateway of gateways) await expect.poll(() => atGateway(gateway, ada)).toBe('realm_disabled');
  });

  test('a snapshot of many realms, and of many revocations, takes a few queries for each page', async () => {
    const site = await newSite();
    const node = await site.startNode();
    const tokens = await signIn(node.urls, 'east');
    await revoke(node.urls, 'east', tokens);
    await postgres.query(
      databaseName(site.databases.east),
      `INSERT INTO realms SELECT 'copy' || n, 'copy' || n, revision, fields, 0, NULL, template
         FROM realms, generate_series(1, 1200) n WHERE realm = 'east';
       INSERT INTO revocations SELECT CASE WHEN n <= 6000 THEN 'east' ELSE 'copy999' END, '!' || n, revision,
         replace(fields, '${decodeJwt(tokens.access_token).sub}', n::text), 0, expires_at
         FROM revocations, generate_series(1, 12000) n`,
    );
    const reads = vi.spyOn(PostgresEngine.prototype, 'read');
    onTestFinished(() => reads.mockRestore());
    const gateway = await gatewayAt(node);
    // Background work is counted too, and varies. One query for each realm would make over 1,200.
    expect(reads.mock.calls.length).toBeLessThan(200);
    expect(await atGateway(gateway, tokens)).toBe('revoked_token');
    for (const realm of ['copy1', 'copy1200', 'copy999'])
      expect(await atGateway(gateway, tokens, '/', `${realm}.app.test`)).toBe('invalid_token');
  });
});
