/** How long each server takes to make realms through its API. */
import { interleave } from '../measure.js';
import { print } from '../report.js';
import { printComparisons } from './comparison.js';
import { type Charge, CpuLedger } from './cpu-ledger.js';
import { Apps } from './requests.js';
import { sharedRig } from './rig.js';
import type { Server } from './server.js';
import { warmUp } from './warm-up.js';

const ROUNDS = 10;
const REALMS_A_ROUND = 10;
/** The warm-up has run none of the code that makes a realm. */
const UNCOUNTED = 5;

type Round = Charge & { seconds: number };

let made = 0;

/** One after another, each until it has issued a token. Gives the seconds. */
async function makeRealms({ contender }: Server, count: number): Promise<number> {
  const startedAt = performance.now();
  for (let index = 0; index < count; index++) {
    const name = `tenant-${made++}`;
    await contender.createRealm(name);
    await new Apps(contender.urls, name).clientCredentials();
  }
  return (performance.now() - startedAt) / 1000;
}

export async function makingRealmsCase(): Promise<void> {
  const rig = await sharedRig();
  await warmUp(rig);
  print(`\nKeycloak: making ${ROUNDS * REALMS_A_ROUND} realms, in turns of ${REALMS_A_ROUND}`);
  for (const server of rig.servers) await makeRealms(server, UNCOUNTED);
  const ledger = await CpuLedger.open(rig);
  const samples = await interleave(rig.servers, ROUNDS, async (server) => ({
    seconds: await makeRealms(server, REALMS_A_ROUND),
    ...(await ledger.endTurn(server)),
  }));
  const sums = (key: keyof Round, from = 0, to = ROUNDS): number[] =>
    [...samples.values()].map((rounds) => rounds.slice(from, to).reduce((sum, round) => sum + round[key], 0));
  printComparisons('Making realms', [
    { name: `Seconds for ${ROUNDS * REALMS_A_ROUND}`, values: sums('seconds'), better: 'less' },
    { name: `Seconds for the first ${REALMS_A_ROUND}`, values: sums('seconds', 0, 1), better: 'less' },
    { name: `Seconds for the last ${REALMS_A_ROUND}`, values: sums('seconds', ROUNDS - 1), better: 'less' },
    { name: "The server's CPU seconds", values: sums('server'), better: 'less' },
    { name: "PostgreSQL's CPU seconds", values: sums('postgres'), better: 'less' },
  ]);
}
