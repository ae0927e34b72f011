import { copyFileSync, mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { appsOf, PASSWORD } from '../identity/acme.js';
import { createAuthority } from '../support/certificates.js';
import { BALLAST, Installation } from '../support/command.js';
import { send } from '../support/http.js';
import { startInProcess } from '../support/in-process.js';
import { Program } from '../support/processes.js';
import { addTenant, answer, deadEndpoint, delegatedRealm, muteServer, passwordServer, UNAVAILABLE } from './tenant.js';

describe('TLS', async () => {
  const ballast = await startInProcess({});

  test('a certificate must come from the given authority and name the host, or nothing is sent', async () => {
    const [authority, other] = [createAuthority(), createAuthority()];
    const server = await passwordServer(undefined, authority.issue());
    const misnamed = await passwordServer(undefined, authority.issue('DNS:other.test'));
    const { ca } = authority;
    for (const [url, tls] of [[server.url], [server.url, { ca: other.ca }], [misnamed.url, { ca }]]) {
      const tenant = await addTenant(ballast, [url], { tls }, { lockout: { failures: 1 } });
      expect([await tenant.login('ada'), await tenant.login('ada')]).toMatchObject([UNAVAILABLE, UNAVAILABLE]);
      expect(await tenant.metric('calls_total', { outcome: 'tls' })).toBe(2);
    }
    expect([...server.asked, ...misnamed.asked]).toEqual([]);

    const tenant = await addTenant(ballast, [misnamed.url, server.url.replace('127.0.0.1', 'localhost')], {
      tls: { ca },
    });
    expect((await tenant.login('ada')).status).toBe(200);
  });

  test("one realm's client certificate does not serve another realm", async () => {
    const { ca, issue } = createAuthority();
    const server = await passwordServer(undefined, { ...issue(), ca });
    const [known, anonymous] = [
      await addTenant(ballast, [server.url], { tls: { ca, ...issue() } }),
      await addTenant(ballast, [server.url], { tls: { ca } }),
    ];
    expect((await known.login('ada')).status).toBe(200);
    expect(await anonymous.login('bob')).toMatchObject(UNAVAILABLE);
    expect(server.names()).toEqual(['ada']);
  });

  test('secrets reach the server, and never the database, the log or the metrics', async () => {
    const { ca, issue } = createAuthority();
    const server = await passwordServer(undefined, { ...issue(), ca });
    const tls = { ca: 'pem/ca.pem', cert: 'pem/cert.pem', key: 'pem/key.pem' };
    const delegate = { tls, headers: { 'X-Api-Key': '${TENANT_KEY}' } };
    const installation = await Installation.create({
      realms: { acme: delegatedRealm([`${server.url}?key=query-secret`], delegate) },
    });
    const { folder, file, urls, variables } = installation;
    const files = { ca, ...issue() };
    mkdirSync(join(folder, 'pem'));
    for (const [name, path] of Object.entries(files)) copyFileSync(path, join(folder, tls[name]));
    // Run from another folder, since the paths are relative to the file.
    const options = { cwd: join(folder, 'pem'), env: { ...variables, TENANT_KEY: 'header-secret' } };
    const program = new Program(process.execPath, [BALLAST, 'start', '--config', file], options);
    await program.until('Ballast listens', () => program.output.includes('"listening"'));

    const { shop } = appsOf(urls);
    const status = async (username: string, password: string) => (await shop.passwordGrant(username, password)).status;
    expect([
      await status('ada', PASSWORD),
      await status('ada', 'mistyped-secret'),
      await status('secret-as-name', 'x'),
    ]).toEqual([200, 400, 400]);
    expect(server.asked[0]).toMatchObject({
      url: '/check?key=query-secret',
      headers: { 'x-api-key': 'header-secret' },
    });
    for (const echo of [
      answer(PASSWORD),
      answer(PASSWORD, 500),
      answer({ authenticated: true, attributes: { [PASSWORD]: 'x'.repeat(9000) } }),
      ({ socket }) => socket.end(PASSWORD),
    ]) {
      server.behaviour = echo;
      expect(await status('ada', PASSWORD)).toBe(503);
    }

    const metrics = (await send(`${urls.management}/metrics`)).text;
    const stored = readdirSync(join(folder, 'data'), { withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map(({ name }) => readFileSync(join(folder, 'data', name), 'latin1'))
      .join();
    await program.stop();
    expect([metrics.includes(server.url), program.output.includes(server.url), stored.includes('"ada"')]).toEqual([
      true,
      true,
      true,
    ]);
    const keyLine = readFileSync(files.key, 'utf8').split('\n')[2];
    const secrets = [
      PASSWORD,
      'mistyped-secret',
      'secret-as-name',
      'header-secret',
      'query-secret',
      keyLine,
      '$argon2',
    ];
    for (const text of [metrics, program.output, stored])
      expect(secrets.filter((secret) => text.includes(secret))).toEqual([]);
  });

  test('check --connect says at which stage each endpoint fails', async () => {
    const { ca, issue } = createAuthority();
    const secure = await passwordServer(undefined, issue());
    const realms = {
      good: delegatedRealm([secure.url], { tls: { ca } }),
      unnamed: delegatedRealm(['https://passwords.invalid/check']),
      dead: delegatedRealm([await deadEndpoint()]),
      untrusted: delegatedRealm([secure.url]),
      plain: delegatedRealm([(await passwordServer()).url.replace('http', 'https')]),
      mute: delegatedRealm([(await muteServer()).url], { timeout: '100ms' }),
      proxied: delegatedRealm([(await passwordServer(answer('<html>'))).url]),
      gullible: delegatedRealm([(await passwordServer(answer({ authenticated: true }))).url]),
      open: delegatedRealm([(await passwordServer(answer('ok'))).url], { format: 'basic' }),
    };
    const installation = await Installation.create({ realms });
    const { code, stdout } = await installation.run(['check', '--connect', '--json']);
    const stages = JSON.parse(stdout).endpoints.map(({ realm, stage = 'ok' }) => [realm, stage]);
    expect(Object.fromEntries(stages)).toEqual({
      good: 'ok',
      unnamed: 'DNS',
      dead: 'connect',
      untrusted: 'TLS',
      plain: 'TLS',
      mute: 'timeout',
      proxied: 'format',
      gullible: 'format',
      open: 'format',
    });
    expect(code).toBe(1);

    installation.configure({ realms: { good: realms.good } });
    expect(await installation.run(['check', '--connect'])).toMatchObject({
      code: 0,
      stdout: expect.stringContaining(`ok      good  ${secure.url}\n`),
    });
  });
});

test('check refuses unsafe or unusable settings, and connects to nothing', async () => {
  const server = await passwordServer();
  const remote = ['https://passwords.invalid'];
  const realms = {
    loopback: delegatedRealm([server.url, 'http://localhost:1', 'http://[::1]:1']),
    allowed: delegatedRealm(['http://passwords.invalid'], { allowPlaintext: true }),
    plain: delegatedRealm(['http://passwords.invalid', 'http://127.0.0.1.invalid', 'http://localhost.invalid']),
    userinfo: delegatedRealm(['https://ballast:hunter2@passwords.invalid']),
    missing: delegatedRealm(remote, { tls: { ca: 'missing.pem' } }),
    broken: delegatedRealm(remote, { headers: { 'X-Key': 'hunter2\r\nHost: x' } }),
    taken: delegatedRealm(remote, { format: 'basic', headers: { Authorization: 'hunter2' } }),
  };
  const { code, stderr } = await (await Installation.create({ realms })).run(['check']);
  expect(code).toBe(2);
  expect(stderr.match(/realms\.\S+/g)).toEqual([
    ...[0, 1, 2].map((index) => `realms.plain.delegate.endpoints[${index}]:`),
    'realms.userinfo.delegate.endpoints[0]:',
    'realms.missing.delegate.tls.ca:',
    'realms.broken.delegate.headers["X-Key"]:',
    'realms.taken.delegate.headers.Authorization:',
  ]);
  expect(stderr).toContain('use TLS, or set allowPlaintext: true');
  expect(stderr).not.toContain('hunter2');
  expect(server.sockets.total).toBe(0);
});
