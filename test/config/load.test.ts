import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { BadFile } from '../../src/config/faults.js';
import { loadConfig } from '../../src/config/load.js';
import { duration, formatDuration } from '../../src/config/values.js';
import { createAuthority } from '../support/certificates.js';
import { temporaryFolder } from '../support/cleanup.js';
import { FULL_CONFIG } from './full-config.js';

const folder = temporaryFolder();
const file = join(folder, 'ballast.yaml');

function load(content: string | Buffer, environment = {}, reader = 'all') {
  writeFileSync(file, content);
  return loadConfig(file, reader, environment).config;
}

/** Each as "line: message". Any other error is thrown on. */
function faultsOf(content: string | Buffer, environment = {}, reader = 'all'): string[] {
  try {
    load(content, environment, reader);
    return [];
  } catch (error) {
    if (!(error instanceof BadFile)) throw error;
    return error.faults.map(({ line, message }) => `${line}: ${message}`);
  }
}

const realm = (body: string) => `realms: { acme: { ${body} } }`;
const route = (body: string) => `gateway: { routes: [{ upstream: "http://app", ${body} }] }`;
const withPassword = (text: string) =>
  `realms:\n  acme:\n    users:\n      - username: ada\n        password: ${text}\n`;
const passwordOf = (config) => config.realms.acme.users[0].password;

describe('good files', () => {
  test.each(['{}', '# nothing yet\n{}\n', 'listen:\nlog:\nrealms: {}\ngateway:\n'])('%j gives the defaults', (text) => {
    expect(load(text)).toEqual({
      listen: {
        identity: { host: '127.0.0.1', port: 8080 },
        gateway: { host: '127.0.0.1', port: 8000 },
        management: { host: '127.0.0.1', port: 9000 },
      },
      dataDir: join(folder, 'data'),
      trustedProxies: [],
      log: { level: 'info' },
      realms: {},
      templates: {},
      shards: {},
      sites: {},
      partition: { strategy: 'allow-read-writes', merge: 'latest', timeout: 10_000 },
      timers: { siteHeartbeat: 1000, report: 5000 },
      databaseConnections: 10,
      gateway: { routes: [], cookie: {}, battery: { mode: 'manual', grace: 3_600_000 }, maxInFlight: 20_000 },
    });
  });

  test.each([
    ['CRLF', (text) => text.replaceAll('\n', '\r\n')],
    ['CR', (text) => text.replaceAll('\n', '\r')],
    ['a byte order mark', (text) => `\uFEFF${text}`],
    ['document markers', (text) => `---\n${text}...\n`],
  ])('a file with %s reads the same', (_what, save) => {
    expect(passwordOf(load(save(`# A comment\n${withPassword('Günther')}`)))).toBe('Günther');
  });

  test('quotes keep what would be taken for a slip', () => {
    expect(passwordOf(load(withPassword("'“a”\u00A0'")))).toBe('“a”\u00A0');
    expect(Object.keys(load("realms: { '007': {}, 42: {} }").realms)).toEqual(['42', '007']);
  });

  test('a bundle of certificates is taken as editors save it, but only whole', () => {
    const pem = readFileSync(createAuthority().ca, 'utf8');
    const faultsWith = (bundle: string) => {
      writeFileSync(join(folder, 'ca.pem'), bundle);
      return faultsOf('tracing: { endpoint: "https://collector.test", tls: { ca: ca.pem } }');
    };
    expect(faultsWith(`\uFEFF${pem}# the next\n\uFEFF${pem}`.replaceAll('\n', '\r\n'))).toEqual([]);
    for (const rest of [pem.slice(0, 200), pem.replace(/^/gm, '  '), pem.trim() + pem]) {
      expect(faultsWith(pem + rest)).toEqual([expect.stringContaining('holds a certificate that is cut short')]);
    }
  });

  test("a route's schema file is taken as editors save it, but not with curly quotes", () => {
    const config = route('path: /, auth: none, schema: body.yaml');
    writeFileSync(join(folder, 'body.yaml'), '\uFEFF# An order\rrequired: [id]\r');
    expect(load(config).gateway.routes[0].schema).toEqual({ required: ['id'] });
    writeFileSync(join(folder, 'body.yaml'), 'required: [“id”]');
    expect(faultsOf(config)).toEqual([expect.stringContaining('in that file, curly quotes')]);
  });

  test('anchors and merges share settings', () => {
    const { realms } = load('realms:\n  a: &base { roles: [staff] }\n  b: { <<: *base, displayName: B }');
    expect(realms.b).toMatchObject({ displayName: 'B', roles: [{ name: 'staff' }] });
  });

  test.each(['postgresql://u:p%2F%23@db:5432/x?sslmode=require', 'postgres://u@/x?host=/run/postgresql'])(
    'the database may be %s',
    (url) => expect(load(`database: ${url}`).database).toBe(url),
  );

  test('any duration reads back as it was written', () => {
    fc.assert(
      fc.property(fc.nat(999_999_999), (time) => void expect(duration(0).parse(formatDuration(time))).toBe(time)),
    );
  });
});

describe('variables', () => {
  test('a value is taken as it is, never as YAML or as another variable', () => {
    const text = fc.array(fc.constantFrom('${X}', '$&', '\n', ': ', '#', '"', 'a', '$${'), { minLength: 1 });
    fc.assert(
      fc.property(text, (parts) => {
        expect(passwordOf(load(withPassword('<${X}>'), { X: parts.join('') }))).toBe(`<${parts.join('')}>`);
      }),
      { numRuns: 50 },
    );
  });

  test('numbers, durations and switches can come from variables', () => {
    const text = realm('enabled: "${ON}", lockout: { failures: "${COUNT}", wait: "${COUNT}m" }');
    const { acme } = load(text, { ON: 'false', COUNT: '3' }).realms;
    expect(acme).toMatchObject({ enabled: false, lockout: { failures: 3, wait: 180_000 } });
  });

  test('$${ stands for the plain characters', () => {
    expect(passwordOf(load(withPassword('$${A}$B$${')))).toBe('${A}$B${');
  });

  test.each([
    ['all', ['DB', 'NAME', 'LINK']],
    ['identity', ['DB', 'NAME']],
    ['gateway', ['LINK']],
    ['database', ['DB']],
    ['listen', []],
  ])('the reader "%s" needs only %j', (reader, needed) => {
    const text = `database: \${DB}\n${realm('displayName: "${NAME}"')}\ngateway: { identity: "\${LINK}" }`;
    expect(faultsOf(text, {}, reader).map((fault) => /variable (\w+) is not set/.exec(fault)?.[1])).toEqual(needed);
  });
});

describe('bad files', () => {
  test.each([
    ['- a', 'must be a map'],
    ['log: {}\nlog: {}', '2: not valid YAML: Map keys must be unique'],
    ['log: {}\n---\nlog: {}', 'one YAML document'],
    ['listen:\n\tgateway: a:1', '2: not valid YAML: Tabs'],
    ['trustedProxies: [${A}]', 'put "${NAME}" in quotes'],
    ['realms: &a { b: *a }', 'an alias cannot be resolved'],
    [withPassword('“correct horse”'), '5: curly quotes are not quotes'],
    [withPassword('hunter2\u00A0'), '5: there is a no-break or zero-width space'],
    ['log:\n\u00A0\u00A0level: info', '2: there is a no-break or zero-width space'],
    ['realms: { 007: {} }', 'read this key as a number'],
    ["realms: { 7: {}, '7': {} }", 'Map keys must be unique'],
    [realm('clients: { __proto__: {} }'), 'cannot be a key'],
    ['publicURL: https://a', 'did you mean "publicUrl"?'],
    ['zzzzzzzz: 1', 'the keys here are publicUrl, listen'],
    ['publicUrl: login.example.com', 'must start with http://'],
    ['listen: { gateway: { address: "a:1", TLS: {} } }', 'listen.gateway.TLS: unknown key'],
    ['listen: { gateway: 8000 }', 'must be a host and a port'],
    ['listen: { gateway: "a:65536" }', 'must be a host and a port'],
    ['trustedProxies: [10.0.0.0/33]', 'must be an IP address or a range'],
    ['database: mysql://db', 'must start with postgres://'],
    ['dataDir: ${constructor}', 'constructor is not set'],
    ['dataDir: ${HOME:-x}', 'must be followed by a variable name'],
    ['dataDir: ${HOME', 'must be followed by a variable name'],
    ['realms: { a/b: {} }', 'a realm name is'],
    [realm('clients: { "${ID}": {} }'), 'works in values, not in keys'],
    [realm('displayName: null'), 'has no value'],
    [realm(`displayName: ${'x'.repeat(256)}`), 'at most 255 characters'],
    [realm('enabled: no'), 'must be true or false'],
    [realm('tokens: { accessTtl: 300 }'), 'a whole number and a unit'],
    [realm('tokens: { accessTtl: 13h }'), 'between 1s and 12h'],
    [realm('roles: [staff], defaultRoles: [staf]'), 'declares no role "staf"; did you mean "staff"?'],
    [realm('users: [{ username: Ada }, { username: " ada" }]'), '"ada" appears twice'],
    [realm('users: [{ username: a@x }, { username: b, email: A@x }]'), '"a@x" appears twice'],
    [realm('clients: { a: { grants: [client_credentials] } }'), 'needs a secret'],
    [realm('clients: { a: { redirectUris: ["https://*.a/"] } }'), 'only at its end'],
    [realm('clients: { ballast-gateway: {} }'), "Ballast's own clients"],
    [route('path: /'), 'realm: is needed'],
    [route('path: /, realm: a, role: [x]'), 'did you mean "roles"?'],
    [route('path: /, realm: a, roles: null'), 'has no value'],
    [route('path: /, realm: a, auth: optional, roles: [x]'), 'needs auth: required'],
    [route('path: /a/../b, realm: a'), 'plain path segments'],
  ])('%s', (text, message) => {
    expect(faultsOf(text)).toEqual([expect.stringContaining(message)]);
  });

  test.each([
    ...['*hunter2', '!hunter2', '!hunter2!', '|hunter2', '@hunter2', '{{hunter2}}', '[hunter2]', '{hunter2}'],
    ...['"\\Uhunter2x"', '"hunter2" x', 'hunter2: x', '${hunter2!}', `hunter2${'x'.repeat(1024)}`],
  ])('the password %s is refused at its line, and not repeated', (password) => {
    const faults = faultsOf(withPassword(password));
    expect(faults).toEqual([expect.stringMatching(/^5: /)]);
    expect(faults[0]).not.toContain('hunter2');
  });

  test.each([
    realm('users: [{ username: ada, password:hunter2 }]'),
    realm('users: [{ username: ada, password: x,hunter2 }]'),
    'database: postgres://u:hunter2/x@db/x',
    'database: postgres://u:12#hunter2@db/x',
    'publicUrl: https://u:hunter2@login',
  ])('%s is refused, and the password is not repeated', (text) => {
    expect(faultsOf(text)).toEqual([expect.not.stringContaining('hunter2')]);
  });

  test.each([
    ['UTF-16', Buffer.from('\uFEFFlog: {}', 'utf16le'), 'save it as UTF-8'],
    ['UTF-16 with no mark', Buffer.from('log: {}', 'utf16le'), 'save the file as UTF-8'],
    ['too large', Buffer.alloc(16 * 1024 * 1024 + 1, '#'), 'limit of 16 MB'],
    ['nested without end', `log: ${'['.repeat(5000)}${']'.repeat(5000)}`, 'not valid YAML'],
    [
      'made to multiply',
      ['a0: &a0 x', ...Array.from({ length: 40 }, (_, n) => `a${n + 1}: &a${n + 1} [*a${n}, *a${n}]`)].join('\n'),
      'Excessive alias count',
    ],
  ])('a file that is %s', (_what, content, message) => {
    expect(faultsOf(content)).toEqual([expect.stringContaining(message)]);
  });

  test('any wrong value at any place gives faults with lines, and no crash', () => {
    const placesIn = (node) =>
      Object.keys(node).flatMap((key) => [[node, key], ...(typeof node[key] === 'object' ? placesIn(node[key]) : [])]);
    const odd = fc.constantFrom(null, '', '\0', '${UNSET}', -1, true, [], [null], [[]], {}, { x: 1 }, 'x'.repeat(300));
    fc.assert(
      fc.property(fc.array(fc.tuple(fc.nat(), odd), { minLength: 1, maxLength: 3 }), (edits) => {
        const config = structuredClone(FULL_CONFIG);
        const places = placesIn(config);
        for (const [index, value] of edits) {
          const [parent, key] = places[index % places.length];
          parent[key] = value;
        }
        expect(faultsOf(JSON.stringify(config)).filter((fault) => !/^1: \w/.test(fault))).toEqual([]);
      }),
    );
  });
});
