import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';

const read = (path: string) => readFileSync(new URL(`../../${path}`, import.meta.url), 'utf8');

test('the docs list every reason code with its status', () => {
  const rows = read('docs/gateway.md').split('\n');
  const reasons = [...read('src/gateway/request/refusal.ts').matchAll(/(\w+): \{\s+status: (\d+)/g)];
  const missing = reasons.filter(
    ([, code, status]) => !rows.some((row) => row.includes(`\`${code}\``) && row.includes(status)),
  );
  expect(reasons.length).toBeGreaterThan(40);
  expect(missing.map(([, code]) => code)).toEqual([]);
});
