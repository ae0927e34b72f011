import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { importKeycloak } from '../../src/cli/commands/import.js';
import { Installation } from '../support/command.js';
import { client, exportFile, planOf, realm, writeFiles } from './exports.js';

let installation: Installation;

beforeAll(async () => {
  installation = await Installation.create({}, {});
});

const text = (body: string) => `{\n  "realm": "acme",\n  ${body}\n}`;

test.each([
  [
    'a missing comma',
    text('"users": [{"username": "ada" "value": "hunter2"}]'),
    ':3:32: not valid JSON: comma expected',
  ],
  [
    'a cut file',
    '{"realm": "acme", "secret": "hunter2',
    ':1:29: not valid JSON: unexpected end of string; the file seems to be cut short',
  ],
  ['an empty file', '', ':1:1: not valid JSON: value expected'],
  ['a bare placeholder', text('"enabled": ${ON}'), ':3:14: not valid JSON: invalid symbol; put "${NAME}" in quotes'],
  ['a wrong type', text('"enabled": "hunter2"'), ':3:14: enabled: must be true or false'],
  ['a nameless user', text('"users": [{"enabled": true}]'), ':3:13: users[0].username: is missing'],
  [
    'a NUL in a name',
    text('"users": [{"username": "a\\u0000"}]'),
    ':3:26: users[0].username: must not contain control characters',
  ],
  [
    'broken inner JSON',
    text('"users": [{"username": "a", "credentials": [{"secretData": "{hunter2"}]}]'),
    ':3:62: users[0].credentials[0].secretData: must hold valid JSON',
  ],
  [
    'a client twice',
    text('"clients": [{"clientId": "a"}, {"clientId": "a"}]'),
    ':3:47: clients[1].clientId: "a" appears twice in this realm',
  ],
  [
    'two roles with one id',
    text('"roles": {"realm": [{"name": "a:b"}], "client": {"a": [{"name": "b"}]}}'),
    ':3:12: roles: two roles would both be "a:b" in Ballast; rename one',
  ],
  ...[
    ['realm roles', '"roles": {"realm": [{"name": "a"}, {"name": "a "}]}', ':3:47: roles.realm[1].name'],
    ['client roles', '"roles": {"client": {"c": [{"name": "a"}, {"name": "a "}]}}', ':3:54: roles.client.c[1].name'],
    ['owners of roles', '"roles": {"client": {"a": [], "a ": []}}', ':3:39: roles.client["a "]'],
    ['groups', '"groups": [{"name": "a"}, {"name": "a "}]', ':3:38: groups[1].name'],
    ['scopes', '"clientScopes": [{"name": "a"}, {"name": "a "}]', ':3:44: clientScopes[1].name'],
  ].map(([what, body, place]) => [
    `a pair of ${what} that only a space tells apart`,
    text(body),
    `${place}: "a" and "a " differ only by outer spaces, which Ballast drops; rename one`,
  ]),
  ['an unset realm name', '[{"realm": "${NOPE}"}]', ':1:12: [0].realm: ${NOPE} is not set in the environment'],
  ['some other JSON', '{"name": "app"}', ':1:1: realm: is missing'],
  ['endless nesting', '['.repeat(100_000), ':1:101: lists and maps are nested more than 100 deep'],
  [
    'a curly quote',
    text('“enabled”: true'),
    ':3:3: not valid JSON: invalid symbol; use straight quotes, not curly ones',
  ],
  ['a no-break space', '{\u00A0}', ':1:2: not valid JSON: invalid symbol; there is an invisible character here'],
  [
    'UTF-16 with no mark',
    Buffer.from('{}', 'utf16le'),
    ':1:2: not valid JSON: invalid symbol; there is a NUL here, so save the file as UTF-8',
  ],
  ['UTF-16', Buffer.from('\uFEFF{}', 'utf16le'), ': the file is not UTF-8 text; save it as UTF-8'],
])('%s is refused with its place, and no realm is written', async (_, content, message) => {
  const folder = writeFiles({ 'a.json': realm('good'), 'b.json': content });
  const refusal = { name: 'BadFile', message: join(folder, 'b.json') + message };
  await expect(importKeycloak(folder, { config: installation.file })).rejects.toMatchObject(refusal);
  expect(readdirSync(installation.folder)).toEqual(['ballast.yaml']);
});

test.each([
  [{}, undefined, 'there is no realm export here'],
  [{ 'a-users-0.json': { realm: 'a', users: [] } }, undefined, 'this file holds users alone'],
  [{ 'a.json': realm('a'), 'b.json': realm('a') }, undefined, 'this realm is also in'],
  [{ 'keycloak.json': { realm: 'a', 'auth-server-url': '/' } }, undefined, 'this is not a realm export'],
  [{ 'a.json': realm('acme') }, 'acne', 'did you mean "acme"?'],
])('an unusable folder is refused (%#)', async (files, only, message) => {
  await expect(importKeycloak(writeFiles(files), { config: installation.file, realm: only })).rejects.toThrow(message);
});

test('a name that loses its outer spaces keeps what restricts it', () => {
  const { clientScopes, clients } = planOf({
    roles: { realm: [{ name: 'staff ' }] },
    clientScopes: [{ name: 'plan ' }],
    scopeMappings: [{ clientScope: 'plan ', roles: ['staff '] }],
    clients: [client('app', { defaultClientScopes: ['plan '] })],
  });
  const restricted = expect.objectContaining({ name: 'plan', roles: ['staff'] });
  expect(clientScopes).toContainEqual(restricted);
  expect(clients[0].base.baseScopes).toContainEqual(restricted);
});

test('the command exits with 2 and shows the fault alone', async () => {
  const file = exportFile(text('"enabled": 7'));
  expect(await installation.run(['import', 'keycloak', file])).toEqual({
    code: 2,
    stdout: '',
    stderr: `${file}:3:14: enabled: must be true or false\n`,
  });
});
