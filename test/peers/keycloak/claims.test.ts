import { beforeAll, describe, expect, test } from 'vitest';
import { CASE_REALMS, CASES } from '../../keycloak/claim-cases.js';
import { appOf } from '../../keycloak/exports.js';
import { Comparison } from './comparison.js';
import { FEATURES, LIMITS } from './feature-realm.js';
import { keycloak } from './server.js';
import { loadForComparison, loadIntoKeycloak } from './token-comparison.js';

const comparison = new Comparison();

describe.each(CASE_REALMS)('Keycloak confirms what the ordinary tests expect of $realm', (realm) => {
  beforeAll(() => loadIntoKeycloak(realm));

  test.each(CASES.filter((each) => each.realm === realm))('$title', ({ check }) =>
    check((clientId) => appOf(keycloak.urls, realm.realm, clientId)),
  );
});

describe('both servers give the same tokens, but for the rows of the table', () => {
  let both: Awaited<ReturnType<typeof loadForComparison>>;
  beforeAll(async () => {
    both = await loadForComparison(comparison, [{ realm: FEATURES }, { realm: LIMITS }]);
  });

  test.for([FEATURES.realm, LIMITS.realm])('%s', async (realm, { annotate }) => {
    const { counts, ...faults } = await both.compareTokens(realm);
    await annotate(counts);
    expect(faults).toEqual({ unexplained: [], withoutTokens: [] });
  });

  test('each row of the table has been shown', () => {
    expect(comparison.notShown('Tokens', 'Userinfo')).toEqual([]);
  });
});
