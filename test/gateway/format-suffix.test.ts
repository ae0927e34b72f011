import { expect, test } from 'vitest';
import { gatewaySchema } from '../../src/config/gateway.js';
import { RouteTable } from '../../src/gateway/routing/route-table.js';

const { routes } = gatewaySchema.parse({
  defaults: { upstream: 'http://app:3000', realm: 'acme' },
  routes: [
    { path: '/' },
    { path: '/admin', roles: ['admin'] },
    { path: '/admin.html', auth: 'none' },
    { path: '/news', auth: 'none' },
    { path: '/billing', roles: ['admin'], upstream: 'http://billing:3000' },
  ],
});
const table = new RouteTable(routes);

test.each([
  ...['/admin.json', '/admin.csv/', '/admin%2Ejson', '/ADMIN.xml', '/admin.json;a'].map((path) => [path, 'ambiguous']),
  ...['/admin.js', '/admin.ttf', '/admin.otf', '/admin.eot', '/administrator.json', '/news.json', '/billing.json'].map(
    (path) => [path, '/'],
  ),
  ['/admin/users.json', '/admin'],
  ['/admin.html', '/admin.html'],
])('%s, which a framework may read without its suffix, is %s', (path, expected) => {
  const match = table.match('app.test', path);
  expect(typeof match === 'object' ? match.path : match).toBe(expected);
});
