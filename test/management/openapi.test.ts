/** The OpenAPI document, read by a validator that knows only JSON Schema, beside what the API does. */
import { Ajv2020 } from 'ajv/dist/2020.js';
import addFormats from 'ajv-formats';
import { beforeAll, expect, test } from 'vitest';
import { admin } from '../support/app.js';
import { type InProcess, startInProcess } from '../support/in-process.js';

const LDAP = { type: 'ldap', endpoints: ['ldap://127.0.0.1:1'], bindDn: 'reader', bindPassword: 'secret' };
/** It refuses a schema with a format that it does not know. */
const ajv = addFormats(new Ajv2020({ strictTypes: false }));

let ballast: InProcess;
let bodies: Map<string, { schema: object; example?: object }>;

beforeAll(async () => {
  ballast = await startInProcess({});
  await admin(ballast.urls, 'PUT', '/realms/acme', { tokens: { algorithm: 'ES256' } });
  const { paths } = (await admin(ballast.urls, 'GET', '/openapi.json')).json;
  bodies = new Map(
    Object.entries(paths).flatMap(([path, methods]) =>
      Object.entries(methods)
        .filter(([, { requestBody }]) => requestBody)
        .map(([method, { requestBody }]) => [
          `${method.toUpperCase()} ${path}`,
          requestBody.content['application/json'],
        ]),
    ),
  );
});

test('each example fits its schema', () => {
  const examples = [...bodies].filter(([, { example }]) => example);
  expect(examples.length).toBeGreaterThan(5);
  for (const [operation, { schema, example }] of examples) expect(ajv.validate(schema, example), operation).toBe(true);
});

test.each([
  ['POST', '/keys', { signsIn: '2h' }, true],
  ['POST', '/keys', { signsIn: 'PT2H' }, false],
  ['POST', '/consumers', { name: 'Billing' }, true],
  ['POST', '/consumers', { name: 'two words' }, false],
  ['POST', '/users', { username: ' Ada ', email: 'Ada@Corp' }, true],
  ['POST', '/users', { username: '' }, false],
  ['POST', '/users', { username: 'bob', email: 'bob' }, false],
  ['POST', '/clients', { id: 'wiki', backchannelLogoutUrl: 'logout' }, false],
  ['PUT', '/delegate', { ...LDAP, baseDn: 'OU=People,DC=corp' }, true],
])('the document and the API agree on %s %s with %j', async (method, path, body, isGood) => {
  const { status } = await admin(ballast.urls, method, `/realms/acme${path}`, body);
  const fits = ajv.validate(bodies.get(`${method} /realms/{realm}${path}`).schema, body);
  expect({ status, fits }).toEqual({ status: isGood ? 201 : 400, fits: isGood });
});
