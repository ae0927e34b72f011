import { posix } from 'node:path';
import { unescape as decode } from 'node:querystring';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { gatewaySchema } from '../../src/config/gateway.js';
import { RouteTable, strippedUrl } from '../../src/gateway/routing/route-table.js';
import { send, serveEcho } from '../support/http.js';
import { startInProcess } from '../support/in-process.js';

const PUBLIC = { path: '/public', auth: 'none', stripPrefix: true };

function tableOf(...routes: object[]): RouteTable {
  return new RouteTable(
    gatewaySchema.parse({ defaults: { upstream: 'http://service.test', realm: 'acme' }, routes }).routes,
  );
}

test('the service gets the rest of the path, the query and the prefix', async () => {
  const { urls } = await startInProcess({ gateway: { routes: [{ ...PUBLIC, upstream: await serveEcho() }] } });
  for (const [sent, seen] of [
    ['', '/'],
    ['/', '/'],
    ['?a=/b', '/?a=/b'],
    ['/public/a%2Fb?c', '/public/a%2Fb?c'],
  ]) {
    const { json } = await send(`${urls.gateway}/public${sent}`, { headers: { 'x-forwarded-prefix': '/forged' } });
    expect([json.url, json.headers['x-forwarded-prefix']]).toEqual([seen, '/public']);
  }
});

describe('a stripped path', () => {
  const staff = { path: '/public', stripPrefix: true, roles: ['staff'] };

  test.for<[string, object, object, boolean]>([
    ['needs a login', PUBLIC, {}, true],
    ['needs a login, on one of its upstreams', PUBLIC, { upstream: ['http://b.test', 'http://service.test'] }, true],
    ['needs a login, for the whole service', PUBLIC, { path: '/' }, true],
    ['needs a login, on another host', PUBLIC, { host: 'admin.test' }, false],
    ['needs a login, at another service', PUBLIC, { upstream: 'http://b.test' }, false],
    ['needs none', PUBLIC, { auth: 'optional' }, false],
    ['needs a role', { ...staff, roles: undefined }, { roles: ['admin'] }, true],
    ['needs another role', staff, { roles: ['admin'] }, true],
    ['needs another realm', staff, { realm: 'operators' }, true],
    ['needs a second factor', staff, { stepUp: { secondFactor: true } }, true],
    ['needs a second factor too', { ...staff, stepUp: { maxAge: '1m' } }, { stepUp: { secondFactor: true } }, true],
    ['needs a newer login', { ...staff, stepUp: { maxAge: '5m' } }, { stepUp: { maxAge: '1m' } }, true],
    ['takes an older login', { ...staff, stepUp: { maxAge: '1m' } }, { stepUp: { maxAge: '5m' } }, false],
    ['takes the same role', staff, { roles: ['admin', 'staff'] }, false],
  ])('under a route that %s', ([, stripping, other, isRefused]) => {
    const table = tableOf(stripping, { path: '/admin', ...other });
    expect(table.match('app.test', '/public/admin/users')).toBe(isRefused ? 'ambiguous' : table.routes[0]);
  });

  test.for([
    ['beside it', { path: '/admin' }],
    ['below it', { path: '/public/admin', stripPrefix: true }],
  ] as const)('never reads as what a route %s guards', ([, guarded]) => {
    const table = tableOf(PUBLIC, guarded);
    const segment = fc.constantFrom(
      'admin',
      'Admin',
      '%61dmin',
      'admin;a',
      'public',
      'x',
      '..',
      '%2e%2e',
      '..%2f',
      '.',
      '',
    );
    const readers = [
      (path: string) => posix.normalize(decode(path.replace(/;[^/]*/g, ''))),
      (path: string) => URL.parse(path, 'http://service.test')?.pathname ?? path,
    ];
    fc.assert(
      fc.property(fc.array(segment, { maxLength: 4 }), (segments) => {
        const path = ['/public', ...segments].join('/');
        const route = table.match('app.test', path);
        fc.pre(route === table.routes[0]);
        for (const read of readers) expect(read(strippedUrl(table.routes[0], path))).not.toMatch(/^\/admin(\/|$)/i);
      }),
      { numRuns: 1000 },
    );
    expect(table.match('app.test', '/public/files/a%20b')).toBe(table.routes[0]);
  });
});
