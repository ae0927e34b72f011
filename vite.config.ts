/** Bundles the command with its libraries. Node needs more than twice the CPU to load them as separate files. */
import { defineConfig } from 'vite';

/** The command, and what it starts as a process or a thread. The `imports` of package.json name the latter. */
const ENTRIES = [
  'cli/main',
  'service/worker',
  'connectors/providers/saml-verifier',
  'crypto/hash-thread',
  'store/engines/sqlite-writer',
];

/** These find their native bindings beside their own files. */
const NATIVE = ['@node-rs/argon2', 'better-sqlite3'];

const PACKAGE = /.*node_modules\/((?:@[^/]+\/)?[^/]+)/;

/** Each library has a file of its own, so that a stack shows whose code failed. */
function libraryOf(moduleId: string): string | undefined {
  const name = PACKAGE.exec(moduleId)?.[1];
  return name && `libraries/${name.replace('/', '-')}`;
}

export default defineConfig({
  // `npm pack --json` runs the build, and whoever reads its output must find nothing else there.
  logLevel: 'warn',
  publicDir: false,
  ssr: { noExternal: true, external: NATIVE },
  build: {
    ssr: true,
    target: 'node20',
    sourcemap: true,
    license: { fileName: 'LICENSES.md' },
    rolldownOptions: {
      input: Object.fromEntries(ENTRIES.map((name) => [name, `src/${name}.ts`])),
      output: {
        // Two folders deep, like the sources that find package.json and the console from their own address.
        // No name has a hash, so exceptions keep their groups across an upgrade.
        chunkFileNames: ({ name }) => (name.startsWith('libraries/') ? '[name].js' : 'parts/[name].js'),
        codeSplitting: { includeDependenciesRecursively: false, groups: [{ name: libraryOf, debugName: 'libraries' }] },
        // Splitting by library would reorder modules, and WebAuthn's certificate parser needs its polyfill to run first.
        strictExecutionOrder: true,
        sourcemapExcludeSources: true,
      },
    },
  },
});
