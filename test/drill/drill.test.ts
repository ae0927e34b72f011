import { expect, test } from 'vitest';
import { Drill } from '../../drill/drill.js';
import { FAULT_KINDS } from '../../drill/history.js';
import { check } from '../../drill/rules/rules.js';
import { describeWith } from '../support/needs.js';

/** The other tests share the machine. The rules that go by order lose nothing by this. */
const SLACK = 20_000;

describeWith(['postgresql'], 'a short drill', () => {
  test('breaks no rule, through every kind of fault', { timeout: 500_000 }, async () => {
    const drill = await Drill.prepare({ seed: 1, duration: 0, hold: 0, delay: 0, slack: SLACK, restFactor: 4 });
    await drill.run();
    expect(check(drill.history, SLACK).flatMap(({ violations }) => violations)).toEqual([]);
    expect(drill.history.faults.map(({ kind }) => kind).sort()).toEqual(FAULT_KINDS.toSorted());
  });
});
