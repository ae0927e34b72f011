import { expect, test } from 'vitest';
import { Drill } from '../../drill/drill.js';
import { FAULT_KINDS } from '../../drill/history.js';
import { check } from '../../drill/rules/rules.js';
import { describeWith } from '../support/needs.js';
import { QUICK_HEARTBEAT } from '../support/sites.js';

/** The other tests share the machine. The rules that go by order lose nothing by this. */
const SLACK = 20_000;

describeWith(['postgresql'], 'a short drill', () => {
  test('breaks no rule, through every kind of fault', { timeout: 500_000 }, async () => {
    const pace = { duration: 0, hold: 0, delay: 0, restFactor: 8, timers: QUICK_HEARTBEAT };
    const drill = await Drill.prepare({ seed: 1, slack: SLACK, ...pace });
    await drill.run();
    expect(check(drill.history, SLACK).flatMap(({ violations }) => violations)).toEqual([]);
    expect(drill.history.faults.map(({ kind }) => kind).sort()).toEqual(FAULT_KINDS.toSorted());
  });
});
