import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { emptyHistory, type FaultKind } from '../../drill/history.js';
import { drillRealms, drillRoutes, TenantServer } from '../../drill/realms.js';
import { check } from '../../drill/rules/rules.js';
import { Traffic } from '../../drill/traffic/traffic.js';
import { observeWrites, watchWrites } from '../../drill/traffic/writes.js';
import { claimsAfter, enrolApp, follow, NEW_PASSWORD } from '../accounts/fixture.js';
import { appsOf, CLIENTS, PASSWORD, usersNamed } from '../identity/acme.js';
import { admin } from '../support/app.js';
import type { Urls } from '../support/command.js';
import { startHaproxy } from '../support/haproxy.js';
import { type Reply, type Sending, send } from '../support/http.js';
import { MailServer } from '../support/mail-server.js';
import { describeWith } from '../support/needs.js';
import { PlainBrowser } from '../support/plain-browser.js';
import { reservePort } from '../support/ports.js';
import { Postgres } from '../support/postgres.js';
import { until } from '../support/processes.js';
import { databaseName, healthOf, Node, withStandby } from './fixture.js';

/** What the other tests, which share the machine, may add to any of the drill's bounds. */
const SLACK = 20_000;

/** Notes which node answered each request. */
class WatchfulBrowser extends PlainBrowser {
  readonly nodes: unknown[] = [];

  override async request(url: string, sending?: Sending): Promise<Reply> {
    const reply = await super.request(url, sending);
    this.nodes.push(reply.headers['x-node']);
    return reply;
  }

  get stepsAtOneNode(): unknown[] {
    return this.nodes.filter((node, step) => node === this.nodes[step - 1]);
  }
}

describeWith(['postgresql', 'haproxy'], 'three nodes behind HAProxy, on a primary with a synchronous standby', () => {
  let [primary, standby]: Postgres[] = [];
  let database: string;
  let mail: MailServer;
  let faultyTenant: TenantServer;
  let nodes: Node[];
  let urls: Urls;

  beforeAll(async () => {
    [primary, mail] = await Promise.all([Postgres.start(), MailServer.start()]);
    database = await primary.createDatabase();
    standby = await primary.addStandby();
    const [identity, management] = [await reservePort(), await reservePort()].map((port) => `http://127.0.0.1:${port}`);
    const acme = { tokens: { algorithm: 'ES256' }, users: usersNamed('ada', 'bob', 'eve'), clients: CLIENTS };
    faultyTenant = await TenantServer.start();
    const config = {
      database: withStandby(database, standby),
      publicUrl: identity,
      mail: { url: mail.url, from: 'login@acme.test' },
      realms: { acme, ...(await drillRealms(faultyTenant)) },
    };
    nodes = await Promise.all([1, 2, 3].map(() => Node.start(config, 'identity')));
    const behind = nodes.map((node) => node.urls);
    await startHaproxy({ identity, management }, behind);
    const routes = await drillRoutes();
    const gateway = await Node.start(
      { gateway: { identity: behind.map((node) => node.management), routes } },
      'gateway',
    );
    urls = { identity, management, gateway: gateway.urls.gateway };
  });

  test('having started together on an empty database, they made everything once', async () => {
    const created = `SELECT kind, count(*)::integer FROM journal
      WHERE realm = 'acme' AND change = 'created' AND kind IN ('realms', 'clients') GROUP BY kind ORDER BY kind`;
    expect((await primary.query(databaseName(database), created)).rows).toEqual([
      { kind: 'clients', count: 2 },
      { kind: 'realms', count: 1 },
    ]);
    expect((await admin(urls, 'GET', '/realms/acme/users?search=ada')).json.items).toHaveLength(1);
    const keys = await Promise.all(
      nodes.map(async (node) => (await send(appsOf(node.urls).shop.endpoint('certs'))).json),
    );
    expect(keys).toEqual([keys[0], keys[0], keys[0]]);
    const algorithms = keys[0].keys.map(({ alg }) => alg);
    expect(algorithms).toEqual([...new Set(algorithms)]);
  });

  test('each step of a login with a second factor goes to another node', async () => {
    const { shop } = appsOf(urls);
    const { authenticator } = await enrolApp(shop, 'bob');
    const browser = new WatchfulBrowser([urls.identity]);
    const page = await browser.signIn(shop.authorizationUrl(), 'bob', PASSWORD);
    const claims = await claimsAfter(shop, await browser.submit(page, { code: authenticator.code() }));
    expect(claims).toMatchObject({ preferred_username: 'bob', acr: '2' });
    expect(browser.stepsAtOneNode).toEqual([]);
  });

  test('so does each step of a password reset', async () => {
    const { shop } = appsOf(urls);
    const browser = new WatchfulBrowser([urls.identity]);
    const form = await follow(browser, await browser.open(shop.authorizationUrl()), 'Forgot');
    await browser.submit(form, { username: 'eve' });
    const page = await browser.submit(await browser.open((await mail.next('eve@acme.test')).link));
    const claims = await claimsAfter(shop, await browser.submit(page, { password: NEW_PASSWORD }));
    expect(claims.preferred_username).toBe('eve');
    expect(browser.stepsAtOneNode).toEqual([]);
    for (const node of nodes)
      expect((await appsOf(node.urls).shop.passwordGrant('eve', NEW_PASSWORD)).status).toBe(200);
  });

  test("under the drill's traffic, killed nodes, a restart and a promotion break no rule", {
    timeout: 240_000,
  }, async () => {
    const history = emptyHistory();
    const observed = (server: Postgres) => ({
      name: 'a',
      api: (method: string, path: string) => admin(urls, method, path),
      query: async (text: string) => (await server.query(databaseName(database), text)).rows,
    });
    await watchWrites(observed(primary));
    // HAProxy picks the node. It is listed once for each, so that a code is raced at all three.
    const site = { name: 'a', nodes: nodes.map(() => ({ urls })), gateway: { urls } };
    const traffic = new Traffic([site], faultyTenant, history, { seed: 1, slack: SLACK, restFactor: 2 });
    onTestFinished(() => traffic.stop());
    await traffic.start();
    const allAre = (ready: boolean) =>
      until(`every node's readiness is ${ready}`, async () =>
        (await Promise.all(nodes.map((node) => healthOf(node.urls, 'identity')))).every((own) => own.ready === ready),
      );
    async function survive(kind: FaultKind, ...steps: (() => Promise<unknown>)[]): Promise<void> {
      const from = performance.now();
      for (const step of steps) await step();
      const undoneAt = performance.now();
      await traffic.untilServed();
      history.faults.push({ kind, site: 'a', description: kind, from, undoneAt, to: performance.now() });
    }

    await traffic.untilServed();
    // The first has the gateway's feed, and the second gets it next.
    await survive('kill-node', () => nodes[0].kill());
    await survive(
      'kill-node',
      () => nodes[1].kill(),
      () => traffic.untilServed(),
      () => Promise.all([nodes[0].start(), nodes[1].start()]),
    );
    await survive(
      'stop-database',
      () => primary.crash(),
      () => primary.resume(),
    );
    await survive(
      'stop-database',
      () => Promise.all([primary.crash(), nodes[2].kill()]),
      () => standby.promote(),
      () => traffic.untilServed(),
      // The former primary is the first in the URL, and believes that it is the primary still.
      () => primary.resume(),
      () => nodes[2].start(),
    );
    await survive(
      'stop-database',
      () => standby.crash(),
      () => allAre(false),
      () => standby.resume(),
      () => allAre(true),
    );
    await traffic.finish();
    history.written = await observeWrites([observed(standby)], 'ledger');
    expect(check(history, SLACK).flatMap(({ violations }) => violations)).toEqual([]);
    expect(history.calls).toContainEqual(expect.objectContaining({ outcome: 'unavailable' }));
  });
});
