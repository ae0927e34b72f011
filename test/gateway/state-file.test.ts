import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Secret } from '../../src/crypto/secret.js';
import { StateFile } from '../../src/gateway/state/state-file.js';
import { createLog } from '../../src/telemetry/log.js';
import { temporaryFolder } from '../support/cleanup.js';

const path = join(temporaryFolder(), 'state');
const secret = new Secret('gateway-secret-for-tests-0123456789abcdef');
const log = createLog('silent', { write() {} });
const NOTES = ['a', 'b\n', 'ü', 'd'].map((grant) => ({ type: 'refused', grants: [grant] }));

/** Restores the file into a knowledge that only lists what it has learned. */
async function restore() {
  const learned = [];
  const knowledge = {
    listeners: [],
    notes: () => NOTES,
    learn: (note) => learned.push(note),
    forgetRealms: () => learned.splice(0),
  };
  const file = new StateFile(path, secret, knowledge, log);
  await file.restore();
  return { file, knowledge, learned };
}

test('damage to the state file loses its last note or all, and never one in between', async () => {
  const first = await restore();
  first.knowledge.listeners[0](NOTES[0]);
  await first.file.close();
  const whole = readFileSync(path);
  const learnedFrom = async (bytes: Buffer) => {
    writeFileSync(path, bytes);
    const { file, learned } = await restore();
    await file.close();
    return learned;
  };
  expect(await learnedFrom(whole)).toEqual(NOTES);

  const property = fc.asyncProperty(fc.nat(whole.length - 1), fc.nat(255), async (at, byte) => {
    const wholeLines = whole.toString('latin1', 0, at + 1).split('\n').length - 1;
    expect(await learnedFrom(whole.subarray(0, at))).toEqual(NOTES.slice(0, wholeLines));
    const learned = await learnedFrom(Buffer.from(whole).fill(byte, at, at + 1));
    expect([NOTES, NOTES.slice(0, -1), []]).toContainEqual(learned);
  });
  await fc.assert(property, { numRuns: 100 });
});
