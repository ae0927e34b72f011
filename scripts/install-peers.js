// Installs the real programs that Ballast is tested against, each into a folder of its own. With no argument, all of them.
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';

const CACHE = resolve(process.env.PEERS_CACHE ?? '.peers');
const KEYCLOAK = '26.7.3';
const SQLITE = JSON.parse(readFileSync('package-lock.json', 'utf8')).packages['node_modules/better-sqlite3'].version;
const MAVEN = ['mvn', '-B', '-q'];
const DEPENDENCY_PLUGIN = 'org.apache.maven.plugins:maven-dependency-plugin:3.11.0';

const conda = (name) => (folder) => ({
  commands: [['micromamba', 'create', '-y', '-q', '-p', folder, '--override-channels', '-c', 'conda-forge', name]],
});

const go = (name, compilerFlags) => (folder) => ({
  // The compiler is quicker if it collects garbage less often.
  env: { GOBIN: join(folder, 'bin'), CGO_ENABLED: '0', GOGC: '400' },
  commands: [['go', 'install', `-gcflags=all=-dwarf=false ${compilerFlags}`, '-ldflags=-s -w', name]],
});

const npm = (name) => (folder) => ({
  commands: [['npm', 'install', '--prefix', folder, '--ignore-scripts', '--no-audit', '--no-fund', name]],
});

/** Compiles one class, with the libraries that the `pom.xml` beside it names. */
const javaClass = (project, file) => (folder) => ({
  sources: [`${project}/pom.xml`, `${project}/${file}`],
  commands: [
    [...MAVEN, '-f', project, `${DEPENDENCY_PLUGIN}:copy-dependencies`, `-DoutputDirectory=${folder}/lib`],
    [join(CACHE, 'java/bin/javac'), '-cp', `${folder}/lib/*`, '-d', `${folder}/classes`, `${project}/${file}`],
  ],
});

const pypi =
  (...names) =>
  (folder) => ({
    commands: [
      ['python3', '-m', 'venv', folder],
      [join(folder, 'bin/pip'), 'install', '-q', '--disable-pip-version-check', '--no-compile', ...names],
    ],
  });

/**
 * Each gives the commands that fill a folder, their variables, and the project's files that they read.
 * A peer is installed again when any of those changes.
 */
const PEERS = {
  java: conda('openjdk=25.0.2'),
  keycloak: (folder) => ({
    commands: [
      [
        ...[...MAVEN, `${DEPENDENCY_PLUGIN}:copy`],
        ...[`-Dartifact=org.keycloak:keycloak-quarkus-dist:${KEYCLOAK}:tar.gz`, `-DoutputDirectory=${folder}`],
      ],
      // Maven's own unpacking cuts the archive's longer names short.
      ['tar', '-xzf', join(folder, `keycloak-quarkus-dist-${KEYCLOAK}.tar.gz`), '-C', folder, '--strip-components=1'],
      [
        ...['env', `JAVA_HOME=${join(CACHE, 'java/lib/jvm')}`, 'JAVA_OPTS_APPEND=-XX:TieredStopAtLevel=1'],
        ...[join(folder, 'bin/kc.sh'), 'build', '--db=postgres'],
      ],
    ],
  }),
  'admin-client-node': npm(`@keycloak/keycloak-admin-client@${KEYCLOAK}`),
  'admin-client-python': pypi('python-keycloak==7.1.1'),
  'admin-client-java': javaClass('test/peers/keycloak/admin/java', 'Onboarding.java'),
  spring: (folder) => ({
    sources: ['test/peers/spring/pom.xml', 'test/peers/spring/Shop.java'],
    commands: [
      [
        ...MAVEN,
        '-f',
        'test/peers/spring',
        `${DEPENDENCY_PLUGIN}:copy-dependencies`,
        `-DoutputDirectory=${folder}/lib`,
      ],
      [
        join(CACHE, 'java/bin/javac'),
        '-cp',
        `${folder}/lib/*`,
        '-d',
        `${folder}/classes`,
        'test/peers/spring/Shop.java',
      ],
    ],
  }),
  postgresql: conda('postgresql=18.6'),
  node: conda('nodejs=26.10.0'),
  // SQLite's binding loads only in the Node that it was compiled for. Without the optimizer it compiles in seconds.
  'node-sqlite': (folder) => ({
    env: { CFLAGS: '-O0', CXXFLAGS: '-O0', npm_config_nodedir: join(CACHE, 'node') },
    commands: [
      ['npm', 'install', '--prefix', folder, '--ignore-scripts', '--no-audit', '--no-fund', `better-sqlite3@${SQLITE}`],
      [
        ...[
          join(CACHE, 'node/bin/node'),
          join(CACHE, 'node/lib/node_modules/npm/node_modules/node-gyp/bin/node-gyp.js'),
        ],
        ...['rebuild', '--release', `--directory=${folder}/node_modules/better-sqlite3`],
      ],
    ],
  }),
  traefik: conda('traefik=3.7.1'),
  'scim2-tester': pypi('scim2-tester[httpx2]==0.6.5', 'scim2-client==0.14.1', 'scim2-models==0.12.4'),
  // Other versions of these two would generate other requests from the same seed.
  schemathesis: pypi('schemathesis==4.32.5', 'hypothesis==6.179.0', 'jsonschema_rs==0.60.3'),
  'oauth2-proxy': go('github.com/oauth2-proxy/oauth2-proxy/v7@v7.15.6', ''),
  // No benchmark runs Helm, and without the optimizer it compiles sooner.
  helm: go('helm.sh/helm/v4/cmd/helm@v4.3.2', '-N -l'),
};

function fail(message) {
  console.error(message);
  process.exit(1);
}

function install(name) {
  const folder = join(CACHE, name);
  const { commands, env = {}, sources = [] } = PEERS[name](folder);
  const recipe = JSON.stringify([commands, env, sources.map((file) => readFileSync(file, 'utf8'))]);
  const receipt = join(folder, `installed-${createHash('sha256').update(recipe).digest('hex').slice(0, 16)}`);
  if (existsSync(receipt)) return;

  console.log(`Installing ${name}.`);
  rmSync(folder, { recursive: true, force: true });
  for (const [command, ...args] of commands) {
    const options = { env: { ...process.env, ...env }, encoding: 'utf8', maxBuffer: 64 * 1024 * 1024 };
    const { error, status, stdout, stderr } = spawnSync(command, args, options);
    if (error?.code === 'ENOENT') fail(`Installing ${name} needs "${command}", which is not on the PATH.`);
    if (status !== 0) fail(`${stdout}${stderr}\nInstalling ${name} failed at: ${command} ${args.join(' ')}`);
  }
  writeFileSync(receipt, '');
}

const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(PEERS);
const unknown = names.find((name) => !Object.hasOwn(PEERS, name));
if (unknown) fail(`There is no peer "${unknown}". The peers are: ${Object.keys(PEERS).join(', ')}.`);
mkdirSync(CACHE, { recursive: true });
for (const name of names) install(name);
