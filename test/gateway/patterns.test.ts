import { expect, test } from 'vitest';
import { gatewaySchema } from '../../src/config/gateway.js';

function faultsOf(route: object, gateway: object = {}): string {
  const routes = [{ path: '/', upstream: 'http://app:3000', realm: 'acme', ...route }];
  return (gatewaySchema.safeParse({ ...gateway, routes }).error?.issues ?? []).map(({ message }) => message).join('\n');
}

test.each([
  ...['/projects/:id/settings', '/projects/{id}', '/projects/<id>', '/projects/[id]', '/projects/$id', '/projects/$1'],
  ...['/projects/*', '/projects/**/edit', '/user-:id', '/file.:ext', '/@:user', '/projects/(.+)/settings', '/a/.+/b'],
  ...['^/admin', '/admin$', '/(admin|staff)', '/projects/\\d+', '/projects?', '/topics/+/edit'],
  ...['/projects/$project/settings', '/projects/$team', '/files/$', '/runs/$batch/log', '/a\\b', '/a/\\\\$b'],
])('the path %s is refused, with the remedy', (path) => {
  expect(faultsOf({ path })).toMatch(/^looks like a pattern.*give each path a route$/);
});

test.each(['/v1/users:batch', '/odata/$metadata', '/Products(1)', '/wiki/C++', '/~ada', '/@me', '/.well-known/a'])(
  'the plain path %s is taken',
  (path) => expect(faultsOf({ path })).toBe(''),
);

test('a backslash makes a $ plain, as the refusal says', () => {
  expect(faultsOf({ path: '/Patient/$everything' })).toContain('Write a plain $ as \\$.');
  const paths = ['/Patient/\\$everything', '/price\\$/', '/odata/$batch', '/fhir/$export'];
  const { routes } = gatewaySchema.parse({ routes: paths.map((path) => ({ path, auth: 'none' })) });
  expect(routes.map(({ path }) => path)).toEqual(['/Patient/$everything', '/price$', '/odata/$batch', '/fhir/$export']);
});

test.for([
  [{ host: '*.example.com' }],
  [{ host: '{tenant}.example.com' }],
  [{ upstream: 'http://{realm}.internal' }],
  [{ upstream: 'http://*.internal' }],
  [{ roles: ['shop:*'] }],
  [{ roles: ['admin|staff'] }],
  [{ roles: ['{realm}-admin'] }],
  [{ clients: ['*'] }],
  [{ audience: '^orders' }],
  [{ consumers: ['partner-*'] }],
  [{ valet: { consumers: ['*'] } }],
  [{ cors: { origins: ['https://{realm}.example.com'] } }],
  [{}, { origins: ['https://{realm}.example.com'] }],
  [{}, { defaults: { clients: ['shop-.+'] } }],
] as [object, object?][])('%j %j is refused as a pattern', ([route, gateway]) => {
  expect(faultsOf(route, gateway)).toContain('pattern');
});

test('the patterns that work are taken', () => {
  const route = {
    consumers: ['*'],
    contentTypes: ['image/*'],
    cors: { origins: ['*'] },
    upstream: 'http://[::1]:3000',
  };
  expect(faultsOf(route, { origins: ['https://*.example.com'] })).toBe('');
});
