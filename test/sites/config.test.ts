import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { BadFile } from '../../src/config/faults.js';
import { loadConfig } from '../../src/config/load.js';
import { temporaryFolder } from '../support/cleanup.js';

const file = join(temporaryFolder(), 'ballast.yaml');
const at = (name: string, password = 'p%40ss%25') => ({ database: `postgres://ballast:${password}@${name}/ballast` });
const listing = (...names: string[]) => Object.fromEntries(names.map((name) => [name, at(name)]));
const GOOD = { ...at('east'), site: 'east', sites: listing('east', 'west') };

function faultsOf(changes: object): string[] {
  writeFileSync(file, stringify({ ...GOOD, ...changes }));
  try {
    loadConfig(file, 'all', {});
    return [];
  } catch (error) {
    if (!(error instanceof BadFile)) throw error;
    return error.faults.map(({ message }) => message);
  }
}

test.each([
  {},
  { sites: undefined },
  { timers: null },
  { partition: { strategy: 'allow-reads', preferredSite: 'west' } },
  { partition: { strategy: 'deny-read-writes' }, sites: listing('east', 'west', 'north') },
])('%j is good', (changes) => {
  expect(faultsOf(changes)).toEqual([]);
});

test.each([
  ['needs site', { site: undefined }],
  ['needs database', { database: undefined }],
  ['sites has no "eats"', { site: 'eats' }],
  ['sites has no "wset"', { partition: { preferredSite: 'wset' } }],
  ['small letters', { sites: { ...GOOD.sites, "o'hare": at('chicago') } }],
  ['at most 8', { sites: listing('east', ...'abcdefgh') }],
  ['needs preferredSite', { partition: { merge: 'preferred-site' } }],
  ['a split stops both halves', { partition: { strategy: 'allow-reads' } }],
  ['3s', { partition: { timeout: '1s' } }],
  ['between 100ms and 1s', { timers: { siteHeartbeat: '2s' } }],
  ['between 100ms and 5s', { timers: { report: '10ms' } }],
  ['same as that of another site', { sites: { east: at('east'), west: at('east') } }],
  ['same shards', { sites: { ...GOOD.sites, west: { ...at('west'), shards: { big: at('big') } } } }],
])('a fault says "%s"', (text, changes) => {
  expect(faultsOf(changes)).toEqual([expect.stringContaining(text)]);
});

test.each(['hunter2%', 'hunter2%00', 'x@hunter2', 'x hunter2', 'x/hunter2'])(
  'the password %j, which PostgreSQL would quote in an error, is refused and not shown',
  (password) => {
    const faults = faultsOf({ sites: { ...GOOD.sites, west: at('west', password) } });
    expect(faults[0]).toContain('percent-encode');
    expect(faults.join()).not.toContain('hunter2');
  },
);
