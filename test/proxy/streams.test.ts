import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo, Socket } from 'node:net';
import { text } from 'node:stream/consumers';
import { afterEach, beforeAll, describe, expect, test } from 'vitest';
import { WebSocket, WebSocketServer } from 'ws';
import { addConsumer, apiKey, untilKnown } from '../api-management/fixture.js';
import { accessToken, addUser, appOf, openSocket, outcome, realmWith, signedInBrowser } from '../gateway/fixture.js';
import { admin } from '../support/app.js';
import { atEnd } from '../support/cleanup.js';
import type { Urls } from '../support/command.js';
import { bearer, send } from '../support/http.js';
import { type InProcess, skipAhead, startInProcess } from '../support/in-process.js';
import { closing, heldBy, NOTHING_HELD, openResponse } from './fixture.js';

const HANDSHAKE = {
  connection: 'Upgrade',
  upgrade: 'websocket',
  'sec-websocket-version': '13',
  'sec-websocket-key': randomBytes(16).toString('base64'),
};

let ballast: InProcess;
let urls: Urls;
let config: object;
const sockets = new WebSocketServer({ noServer: true, handleProtocols: (offered) => [...offered].at(-1) ?? false });
const eventStreams = new Set<ServerResponse>();
const unanswered = new Set<Socket>();
let lastHandshake: IncomingMessage;

/** It echoes on WebSockets, opens an event stream at `/events`, and answers nothing at `/silent`. */
async function startService(): Promise<string> {
  const server = createServer(({ url = '', headers }, response) => {
    if (url.endsWith('/silent')) return;
    if (!url.endsWith('/events')) return void response.end();
    response.writeHead(200, { 'content-type': headers.accept ?? 'text/event-stream' }).flushHeaders();
    eventStreams.add(response.on('close', () => eventStreams.delete(response)));
  });
  server.on('upgrade', (request, socket: Socket, head) => {
    lastHandshake = request;
    if (request.url === '/open/refused') return void socket.end('HTTP/1.1 409 No\r\nContent-Length: 4\r\n\r\nfull');
    if (request.url === '/open/silent')
      return void unanswered.add(socket.resume().on('end', () => unanswered.delete(socket.end())));
    sockets.handleUpgrade(request, socket, head, (peer) =>
      peer.on('message', (data, binary) => peer.send(data, { binary })),
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  atEnd(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

beforeAll(async () => {
  const routes = [
    { path: '/' },
    { path: '/staff', roles: ['staff'] },
    { path: '/partners', consumers: ['*'] },
    { path: '/shared', cors: { origins: ['https://partner.test'], credentials: true } },
    { path: '/open', auth: 'none', timeout: '1h' },
    { path: '/quick', auth: 'none', timeout: '1s' },
    { path: '/restless', auth: 'none', idleTimeout: '1s' },
  ];
  const defaults = { upstream: await startService(), realm: 'acme', clients: ['shop'] };
  config = { realms: { acme: realmWith({ roles: ['staff'] }) }, gateway: { defaults, routes } };
  ballast = await startInProcess(config);
  ({ urls } = ballast);
});

afterEach(async () => {
  await expect.poll(() => heldBy(ballast)).toEqual(NOTHING_HELD);
  await expect.poll(() => sockets.clients.size + eventStreams.size + unanswered.size).toBe(0);
});

async function connect(path: string, headers = {}, protocols: string[] = []): Promise<WebSocket> {
  const socket = new WebSocket(urls.gateway.replace('http', 'ws') + path, protocols, { headers });
  await once(socket, 'open');
  return socket;
}

async function echo(socket: WebSocket, message: string | Buffer): Promise<Buffer> {
  socket.send(message);
  return (await once(socket, 'message'))[0];
}

describe('a WebSocket', () => {
  test('carries text, large messages, its subprotocol and its close code', async () => {
    const socket = await connect('/open', {}, ['chat.v1', 'chat.v2']);
    const large = randomBytes(8 * 1024 * 1024);
    expect([socket.protocol, String(await echo(socket, '李'))]).toEqual(['chat.v2', '李']);
    expect((await echo(socket, large)).equals(large)).toBe(true);
    for (const peer of sockets.clients) peer.close(4001, 'done');
    expect((await once(socket, 'close')).map(String)).toEqual(['4001', 'done']);
  });

  test('tells the service who is calling, and not who the caller says', async () => {
    const user = await addUser(urls);
    const cookie = (await signedInBrowser(urls, user.username)).cookieHeader(urls.gateway);
    (await connect('/', { cookie, origin: urls.gateway, 'x-user-id': 'forged' })).close();
    expect([lastHandshake.headers['x-user-id'], lastHandshake.headers.cookie]).toEqual([user.id, undefined]);
  });

  test('on the cookie is refused from a foreign origin, unless cors trusts that', async () => {
    const cookie = (await signedInBrowser(urls)).cookieHeader(urls.gateway);
    const from = (origin: string, path: string) =>
      send(urls.gateway + path, { headers: { ...HANDSHAKE, cookie, origin } });
    const refused = await Promise.all([
      from('https://partner.test', '/'),
      from('https://evil.test', '/shared'),
      from('null', '/'),
    ]);
    for (const reply of refused) expect([reply.status, outcome(reply)]).toEqual([403, 'cross_site']);
    (await connect('/shared', { cookie, origin: 'https://partner.test' })).close();
  });

  test('with no credential gets 401', async () => {
    expect(outcome(await send(urls.gateway, { headers: HANDSHAKE }))).toBe('signed_out');
  });

  test('that the service refuses gets its answer, and opens no tunnel for the bytes behind it', async () => {
    const socket = await openSocket(urls.gateway);
    socket.write(`${handshakeFor('/open/refused')}GET /staff HTTP/1.1\r\nHost: a.test\r\n\r\n`);
    expect(await text(socket)).toMatch(/^HTTP\/1.1 409 .*\r\n\r\nfull$/s);
  });

  test.for(['end', 'resetAndDestroy'] as const)(
    'is given up if its client leaves by %s before the answer',
    async (way) => {
      const socket = await openSocket(urls.gateway);
      socket.write(handshakeFor('/open/silent'));
      await expect.poll(() => unanswered.size).toBe(1);
      socket[way]();
      await expect.poll(() => unanswered.size).toBe(0);
    },
  );

  test('ends at the other side when either is cut', async () => {
    const first = await connect('/open');
    for (const peer of sockets.clients) peer.terminate();
    expect((await once(first, 'close'))[0]).toBe(1006);
    (await connect('/open')).terminate();
  });

  test('outlives a reload', async () => {
    const socket = await connect('/open');
    await ballast.reconfigure(config);
    expect(String(await echo(socket, 'still'))).toBe('still');
    socket.close();
  });
});

function handshakeFor(path: string): string {
  const headers = Object.entries(HANDSHAKE).map(([name, value]) => `${name}: ${value}\r\n`);
  return `GET ${path} HTTP/1.1\r\nHost: a.test\r\n${headers.join('')}\r\n`;
}

describe('time', () => {
  test("a route's timeout ends neither kind of stream, and each event arrives at once", async () => {
    const [socket, events] = [await connect('/quick'), await openResponse(`${urls.gateway}/quick/events`)];
    const exchangeOne = async (event: string) => {
      for (const stream of eventStreams) stream.write(event);
      expect(String(await once(events, 'data'))).toBe(event);
      expect(String(await echo(socket, event))).toBe(event);
    };
    await exchangeOne('data: before\n\n');
    // A later request that has timed out shows that the time has passed.
    expect(outcome(await send(`${urls.gateway}/quick/silent`))).toBe('upstream_timeout');
    await exchangeOne('data: after\n\n');
    socket.close();
    events.destroy();
  });

  test('silence for idleTimeout ends both', async () => {
    const closed = once(await connect('/restless'), 'close');
    const events = await openResponse(`${urls.gateway}/restless/events`);
    const [[code]] = await Promise.all([closed, closing(events.resume())]);
    expect([code, events.complete]).toEqual([1006, false]);
  });
});

describe('revocation', () => {
  test("the end of a rotated key's overlap closes its streams, and not the new key's", async () => {
    const old = await addConsumer(urls, 'rotated');
    const socket = await connect('/partners', old.headers);
    const events = await openResponse(`${urls.gateway}/partners/events`, old.headers);
    const closings = [closing(socket), closing(events.resume())];
    const { key } = (await admin(urls, 'POST', `${old.path}/keys`, { overlap: '1h' })).json;
    await untilKnown(urls, key);
    const successor = await connect('/partners', apiKey(key));
    expect(String(await echo(socket, 'during'))).toBe('during');
    skipAhead(60 * 60_000);
    await Promise.all(closings);
    expect(String(await echo(successor, 'still'))).toBe('still');
    successor.close();
  });

  async function signInStaff() {
    const user = await addUser(urls, { roles: ['staff'] });
    const browser = await signedInBrowser(urls, user.username);
    const app = appOf(urls);
    const token = (await app.redeem(await browser.open(app.authorizationUrl()))).json.access_token;
    return { user, browser, credentials: [{ cookie: browser.cookieHeader(urls.gateway) }, bearer(token)] };
  }

  test.for<[string, (scene: Awaited<ReturnType<typeof signInStaff>>) => Promise<unknown>]>([
    ['signing out', ({ browser }) => browser.request(`${urls.gateway}/.ballast/logout`)],
    ['disabling the user', ({ user }) => admin(urls, 'PATCH', user.path, { enabled: false })],
    ['deleting the user', ({ user }) => admin(urls, 'DELETE', user.path)],
    ['taking the role away', ({ user }) => admin(urls, 'PATCH', user.path, { roles: [] })],
  ])("%s closes the user's streams, and no one else's", async ([, revoke]) => {
    const scene = await signInStaff();
    const bystander = await connect('/', bearer(await accessToken(appOf(urls))));
    const closings: Promise<void>[] = [];
    for (const headers of scene.credentials) {
      closings.push(closing(await connect('/staff', headers)));
      for (const accept of ['text/event-stream', 'Text/Event-Stream; charset=utf-8'])
        closings.push(closing((await openResponse(`${urls.gateway}/staff/events`, { ...headers, accept })).resume()));
    }
    expect(await heldBy(ballast)).toEqual({ in_flight: 0, upstream_in_flight: 7, streams: 7 });
    await revoke(scene);
    await Promise.all(closings);
    expect(String(await echo(bystander, 'still'))).toBe('still');
    bystander.close();
  });
});
