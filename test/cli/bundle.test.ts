import { execFile } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';

const PARTS = resolve('dist/parts');

/** Most tests run the sources, so they would not notice a part that the bundler has broken. */
test('each part of the built command that is loaded on first use loads by itself', async () => {
  const scripts = readdirSync(PARTS).filter((name) => name.endsWith('.js'));
  const code = scripts.map((name) => readFileSync(resolve(PARTS, name), 'utf8')).join('\n');
  const lazy = new Set([...code.matchAll(/\bimport\("(\.[^"]+)"\)/g)].map(([, path]) => resolve(PARTS, path)));
  expect(lazy.size).toBeGreaterThan(5);
  for (const file of lazy) await promisify(execFile)(process.execPath, [file]);
});
