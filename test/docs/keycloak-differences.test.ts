import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { withDifferences } from '../peers/keycloak/differences.js';

test('the page lists the very differences that the comparison with Keycloak allows', () => {
  const page = readFileSync('docs/keycloak-compatibility.md', 'utf8');
  expect(page, 'run "npm run docs"').toBe(withDifferences(page));
});
