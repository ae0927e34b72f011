import { beforeAll, expect, test } from 'vitest';
import { type InProcess, startInProcess } from '../support/in-process.js';
import { CASE_REALMS, CASES } from './claim-cases.js';
import { appOf, claimsOf, exportFile, planOf, runImport, user } from './exports.js';

let ballast: InProcess;
let reports: Awaited<ReturnType<typeof runImport>>;

beforeAll(async () => {
  ballast = await startInProcess({});
  reports = await runImport(ballast.installation, exportFile(CASE_REALMS));
});

test.each(CASES)('$title', ({ realm, check }) => check((clientId) => appOf(ballast.urls, realm.realm, clientId)));

test('a scope that the file does not define is reported', () => {
  expect(reports['cases-scopes'].items.unknown_scope).toEqual(['profile']);
});

test("the report names a service account's lost address", () => {
  expect(reports['cases-stock'].items.claim).toEqual(['robot (email: a service account has no address)']);
});

test("a slash in a group's name may be escaped, as a Keycloak that is set to do so writes it", () => {
  const plan = planOf({ groups: [{ name: 'web/ui' }], users: [user('ada', { groups: ['/web~/ui'] })] });
  expect(plan.users[0].fields.groups).toEqual(['web/ui']);
});

test('a mapper cannot make a login look stronger', async () => {
  expect((await claimsOf(appOf(ballast.urls, 'cases-mappers'))).acr).toBe('1');
});
