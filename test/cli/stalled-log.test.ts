import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { test } from 'vitest';
import { BALLAST, Installation, SECRETS } from '../support/command.js';
import { send } from '../support/http.js';
import { until } from '../support/processes.js';

/** These are loaded before Ballast. */
const CRASHES = "process.on('SIGUSR2',()=>{throw(Error())})";
const BLOCKS = 'if(process.stdout._handle)process.stdout._handle.setBlocking(true)';

test.concurrent.for([
  ['stops at SIGTERM', '', [], 'SIGTERM', [0, null]],
  ['stops its workers too', '', ['--workers', '1'], 'SIGTERM', [0, null]],
  ['ends when it crashes', CRASHES, [], 'SIGUSR2', [1, null]],
  ['ends even if its writes block', BLOCKS, [], 'SIGTERM', [null, 'SIGKILL']],
] as const)(
  'a process whose log nobody reads %s',
  async ([, preload, args, signal, end], { expect, onTestFinished }) => {
    const { folder, urls } = await Installation.create();
    const command = ['--no-opt', `--import=data:text/javascript,${preload}`, BALLAST, 'start', ...args];
    const child = spawn(process.execPath, command, { cwd: folder, env: SECRETS, stdio: ['ignore', 'pipe', 'ignore'] });
    onTestFinished(() => void child.kill('SIGKILL'));
    const exited = once(child, 'exit');
    let output = '';
    child.stdout.on('data', (chunk) => {
      output += chunk;
    });
    await until('Ballast listens', () => output.includes('"listening"'));
    child.stdout.pause();

    // Far more than the pipe and its reader's buffer hold.
    for (let count = 0; count < 100; count++) await send(`${urls.gateway}/${'x'.repeat(8000)}`);
    child.kill(signal);
    expect(await exited).toEqual(end);
    child.stdout.destroy();
  },
);
