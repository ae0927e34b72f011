/**
 * The far end of `SharedProcess`. It runs the built command once for each message. As in a process of its own, a
 * command has ended when nothing keeps the event loop alive, so one that leaves a socket open still hangs its test.
 */
import { pathToFileURL } from 'node:url';
import { load } from './code-cache.js';

/** Node's own code for a top-level `await` that never settles. */
const UNSETTLED = 13;

const main = process.argv[2];
let count = 0;

process.on('message', async ({ args, cwd, endMark }) => {
  let isSettled = false;
  process.chdir(cwd);
  process.argv = [process.execPath, main, ...args];
  process.channel.unref();
  process.once('beforeExit', () => {
    process.channel?.ref();
    process.removeAllListeners('SIGINT').removeAllListeners('SIGTERM');
    process.stdout.write(`${endMark}${process.exitCode ?? (isSettled ? 0 : UNSETTLED)}\n`);
    process.stderr.write(endMark);
    process.exitCode = undefined;
  });
  // With a new address, this one module runs again. All that it imports stays loaded.
  await load(`${pathToFileURL(main)}?${count++}`);
  isSettled = true;
});
