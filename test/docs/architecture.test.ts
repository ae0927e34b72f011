import { expect, test } from 'vitest';
import { blocksOf, read, sectionOf } from './pages.js';

test("the example of a kind's definition is the whole of the real one", () => {
  const [example] = blocksOf(sectionOf(read('docs/architecture.md'), 'Resources'), 'ts');
  expect(example).toBe(read('src/config/resources/webhook.ts').replace(/^(import .*\n)+\n/, ''));
});
