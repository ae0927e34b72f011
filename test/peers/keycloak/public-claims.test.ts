import { beforeAll, describe, expect, test } from 'vitest';
import { Comparison } from './comparison.js';
import { PUBLIC_REALMS, publicRealm } from './public-realms.js';
import { loadForComparison } from './token-comparison.js';

const sources = (await Promise.all(PUBLIC_REALMS.map((name) => publicRealm(name, 'tokens')))).filter(({ realm }) =>
  realm.clients.some(({ protocol }) => protocol !== 'saml'),
);

describe.skipIf(sources.length === 0)("both servers give the same tokens for other projects' realms", () => {
  let compareTokens: Awaited<ReturnType<typeof loadForComparison>>;
  beforeAll(async () => {
    compareTokens = await loadForComparison(new Comparison(), sources);
  });

  test.for(sources.map(({ realm }) => realm.realm))('%s', async (realm, { annotate }) => {
    const { counts, ...faults } = await compareTokens(realm);
    await annotate(counts);
    expect(faults).toEqual({ unexplained: [], withoutTokens: [] });
  });
});
