import { spawnSync } from 'node:child_process';
import { copyFileSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { expect, test } from 'vitest';
import { temporaryFolder } from '../support/cleanup.js';

/** The layers of docs/architecture.md, from the top. */
const ROWS = [
  ['cli'],
  ['demo'],
  ['service'],
  ['management'],
  ['feed', 'overview'],
  ['oidc', 'saml', 'scim'],
  ['login'],
  ['connectors', 'keycloak', 'mail'],
  ['realms'],
  ['sites'],
  ['store'],
  ['gateway'],
  ['link', 'outbound'],
  ['config', 'crypto', 'http', 'telemetry'],
  ['queues', 'wording', 'xml'],
];
const FOLDERS = ROWS.flat();

const rowOf = (folder: string) => ROWS.findIndex((row) => row.includes(folder));

/** Lints one file for each import, in a copy of the project's settings. Gives those that the rules reject. */
function rejectedOf(imports: [from: string, to: string][]): string[] {
  const root = temporaryFolder();
  copyFileSync('biome.json', join(root, 'biome.json'));
  for (const [from, to] of imports) {
    mkdirSync(join(root, 'src', from), { recursive: true });
    writeFileSync(join(root, 'src', from, `${to}.ts`), `import { part } from '../${to}/part.js';\n\npart();\n`);
  }
  const options = ['--vcs-enabled=false', '--reporter=github', '--max-diagnostics=none'];
  const { stdout } = spawnSync(resolve('node_modules/.bin/biome'), ['lint', ...options, 'src'], {
    cwd: root,
    encoding: 'utf8',
  });
  const faults = stdout.matchAll(
    /^::error title=lint\/style\/noRestrictedImports,file=[^,]*?src\/([\w-]+\/[\w-]+)\.ts/gm,
  );
  return [...faults].map(([, path]) => path).sort();
}

test('every folder has a row', () => {
  expect(readdirSync('src').filter((folder) => !FOLDERS.includes(folder))).toEqual([]);
});

test('the linter rejects every import from a row that is not below, and no other', () => {
  const imports = FOLDERS.flatMap((from) =>
    FOLDERS.filter((to) => to !== from).map((to): [string, string] => [from, to]),
  );
  const forbidden = imports.filter(([from, to]) => rowOf(to) <= rowOf(from)).map((pair) => pair.join('/'));
  expect(forbidden).toContain('gateway/store');
  expect(rejectedOf(imports)).toEqual(forbidden.sort());
});
