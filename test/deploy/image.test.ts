import { existsSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { instructions } from './image.js';
import { readYaml } from './yaml.js';

const manifest = JSON.parse(readFileSync('package.json', 'utf8'));

test('the build is given the sources by name, and nothing else of a checkout', () => {
  const [first, ...exceptions] = readFileSync('deploy/Dockerfile.dockerignore', 'utf8').match(/^[^#\n].*/gm) ?? [];
  const given = exceptions.map((line) => line.replace(/^!/, ''));
  const copied = instructions('COPY').flatMap((line) =>
    line.startsWith('--from') ? [] : line.split(' ').slice(0, -1),
  );
  const bundled = readFileSync('scripts/build.js', 'utf8').match(/(?<=root: ')\w+/g) ?? [];
  const compiled = ['vite.config.ts', 'tsconfig.json', ...readYaml('tsconfig.json').include];
  const needed = [...copied.filter((path) => path !== '.'), ...compiled, ...bundled];

  expect(first).toBe('*');
  expect(given).toEqual(expect.arrayContaining(needed.map((path) => path.split('/')[0])));
});

test('the image is built as a checkout is, and runs the command of the package', () => {
  const steps = instructions('RUN').join(' && ');

  expect(instructions('RUN').slice(0, 2).join(' && ')).toBe(manifest.scripts.build);
  expect(steps).toContain(`ln -s /opt/ballast/${manifest.bin.ballast} /usr/local/bin/ballast`);
  expect(instructions('ENTRYPOINT')).toEqual(['["ballast"]']);
});

test("what the image trims from SQLite's package is there, and so is what it keeps", () => {
  const paths = instructions('RUN').flatMap((step) => step.match(/node_modules\/\S+/g) ?? []);
  const [, kept] = /! -name (\S+)/.exec(instructions('RUN').join(' ')) ?? [];

  expect(paths.filter(existsSync)).toEqual(paths);
  expect(existsSync(`node_modules/better-sqlite3/build/Release/${kept}`)).toBe(true);
});
