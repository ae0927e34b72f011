/** How soon each server issues a token on a database that it has used before, and what it then holds at rest. */
import { setTimeout as pause } from 'node:timers/promises';
import { cpuSoFar, interleave, median } from '../measure.js';
import { print } from '../report.js';
import { printComparisons } from './comparison.js';
import { sharedRig } from './rig.js';

const ROUNDS = 3;
const IDLE_SECONDS = 10;

export async function startUpCase(): Promise<void> {
  const { servers } = await sharedRig();
  print(`\nKeycloak: start-up, in the median of ${ROUNDS}, and memory ${IDLE_SECONDS} s after the last`);
  const samples = await interleave(servers, ROUNDS, async (server) => ({
    seconds: await server.restart(),
    cpu: cpuSoFar(server.pid),
  }));
  await pause(IDLE_SECONDS * 1000);
  const medians = (key: 'seconds' | 'cpu'): number[] =>
    [...samples.values()].map((starts) => median(starts.map((start) => start[key])));
  printComparisons('Start-up', [
    { name: 'Seconds to the first token', values: medians('seconds'), better: 'less' },
    { name: 'CPU seconds', values: medians('cpu'), better: 'less' },
    { name: 'Idle MB', values: servers.map((server) => server.megabytes('VmRSS')), better: 'less' },
  ]);
}
