import { beforeAll, describe, expect, test } from 'vitest';
import { shownBlockers } from './blockers.js';
import { Comparison } from './comparison.js';
import { PUBLIC_REALMS, publicRealm } from './public-realms.js';
import { loadForComparison } from './token-comparison.js';

const sources = (await Promise.all(PUBLIC_REALMS.map((name) => publicRealm(name, 'tokens')))).filter(({ realm }) =>
  realm.clients.some(({ protocol }) => protocol !== 'saml'),
);

describe.skipIf(sources.length === 0)("other projects' realms", () => {
  let both: Awaited<ReturnType<typeof loadForComparison>>;
  beforeAll(async () => {
    both = await loadForComparison(new Comparison(), sources);
  });

  test.for(sources.map(({ realm }) => realm.realm))(
    '%s gets the same tokens from both servers',
    async (realm, { annotate }) => {
      const { counts, ...faults } = await both.compareTokens(realm);
      await annotate(counts);
      expect(faults).toEqual({ unexplained: [], withoutTokens: [] });
    },
  );

  test.for(sources)(
    '$realm.realm is ready, or blocked for a reason that both servers show',
    async (source, { annotate }) => {
      const loaded = both.loaded(source.realm.realm);
      const { shown, refuted } = await shownBlockers(loaded, source.logins);
      await annotate(loaded.report.ready ? 'ready' : `blocked: ${shown.join('; ')}`);
      expect(refuted).toEqual([]);
      expect(shown.length > 0).toBe(!loaded.report.ready);
    },
  );
});
