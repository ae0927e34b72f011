import { chmodSync } from 'node:fs';

const NO_TOOLS = `The build tools are not installed. In a checkout, run "npm run build".
npm leaves them out of a global install from a git URL: run "npm pack URL", and install the file that it writes.`;

const { build } = await import('vite').catch((error) => {
  if (error.code !== 'ERR_MODULE_NOT_FOUND') throw error;
  console.error(NO_TOOLS);
  process.exit(1);
});

// The command first, since its build empties dist/.
await build();
await build({ root: 'console' });
chmodSync('dist/cli/main.js', 0o755);
