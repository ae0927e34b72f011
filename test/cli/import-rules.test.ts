import { spawnSync } from 'node:child_process';
import { copyFileSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join, posix, resolve } from 'node:path';
import { expect, test } from 'vitest';
import { temporaryFolder } from '../support/cleanup.js';

type Import = [from: string, to: string];

/** The rows of a folder's table in docs/architecture.md, from the top. Each has the paths of its folders and files. */
function rowsOf(folder: string): string[][] {
  const [, rest] = readFileSync('docs/architecture.md', 'utf8').split(`| In \`${folder}\` |`);
  const lines = rest.split('\n\n')[0].split('\n').slice(2);
  return lines.map((line) => [...line.split('|')[1].matchAll(/`(.+?)`/g)].map(([, name]) => folder + name));
}

/** Stands for a row's entry, which is a folder or a file. */
const fileIn = (entry: string) => (entry.endsWith('/') ? `${entry}part.ts` : entry);

/** Lints files that make these imports, in a copy of the project's settings. Gives the imports that the rule rejects. */
function rejectedOf(rule: string, imports: Import[]): Import[] {
  const root = temporaryFolder();
  copyFileSync('biome.json', join(root, 'biome.json'));
  const importsIn = (file: string) => imports.filter(([from]) => fileIn(from) === file);
  for (const file of new Set(imports.map(([from]) => fileIn(from)))) {
    const paths = importsIn(file).map(([, to]) => posix.relative(dirname(file), fileIn(to).replace(/ts$/, 'js')));
    const lines = paths.map((path) => `import type { Part } from '${path.startsWith('.') ? '' : './'}${path}';\n`);
    mkdirSync(join(root, dirname(file)), { recursive: true });
    writeFileSync(join(root, file), lines.join(''));
  }
  const options = ['--vcs-enabled=false', '--reporter=github', '--max-diagnostics=none'];
  const { stdout } = spawnSync(resolve('node_modules/.bin/biome'), ['lint', ...options, 'src'], {
    cwd: root,
    encoding: 'utf8',
    maxBuffer: 16 * 1024 * 1024,
  });
  const faults = stdout.matchAll(new RegExp(`^::error title=lint/${rule},file=[^,]*?(src/[^,]+),line=(\\d+)`, 'gm'));
  return [...faults].map(([, file, line]) => importsIn(file)[Number(line) - 1]).sort();
}

function pairsOf(importers: string[], targets: string[]): Import[] {
  return importers.flatMap((from) => targets.filter((to) => to !== from).map((to): Import => [from, to]));
}

test.each(['src/', 'src/realms/'])('everything in %s has a row', (folder) => {
  const entries = readdirSync(folder).map((name) => folder + name + (name.endsWith('.ts') ? '' : '/'));
  expect(entries.sort()).toEqual(rowsOf(folder).flat().sort());
});

test('the linter rejects every import from a row that is not below, and no other', () => {
  const rows = rowsOf('src/').flatMap((row) => (row.includes('src/realms/') ? rowsOf('src/realms/') : [row]));
  const rowOf = (entry: string) => rows.findIndex((row) => row.includes(entry));
  const imports = pairsOf(rows.flat(), rows.flat());
  const forbidden = imports.filter(([from, to]) => rowOf(to) <= rowOf(from));
  expect(forbidden).toContainEqual(['src/gateway/', 'src/store/']);
  expect(forbidden).toContainEqual(['src/realms/resources/', 'src/realms/realm.ts']);
  expect(rejectedOf('style/noRestrictedImports', imports)).toEqual(forbidden.sort());
});

test('the linter rejects files that import each other, even for types alone', () => {
  const files = ['src/realms/users/first.ts', 'src/realms/users/second.ts'];
  const circle = pairsOf(files, files);
  expect(rejectedOf('suspicious/noImportCycles', circle)).toEqual(circle);
});
