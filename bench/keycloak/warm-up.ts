/** Loads both servers until Java's compilers no longer make Keycloak faster. */
import { median } from '../measure.js';
import { figure, print, printTable, printTarget } from '../report.js';
import { CpuLedger } from './cpu-ledger.js';
import { fullLoad } from './full-load.js';
import { GRANTS } from './requests.js';
import type { Rig } from './rig.js';
import type { Server } from './server.js';

/** For each kind of request in each round. V8 needs much less time than Java. */
const SECONDS = { ballast: 0.5, keycloak: 4 };
const MIN_ROUNDS = 9;
const MAX_ROUNDS = 17;
/** The cost has levelled off once its median over this many rounds is `LEVEL` of that over those before them. */
const WINDOW = 3;
const LEVEL = 0.95;

/** The process ids of the Keycloaks that are warm. One that has been restarted is not. */
const warmed = new Set<number>();

/** The recent cost as a share of the earlier one, for the kind of request whose cost falls fastest. */
function steepestFall(rounds: number[][]): number {
  const falls = GRANTS.map((_, index) => {
    const costs = rounds.map((round) => round[index] as number);
    return median(costs.slice(-WINDOW)) / median(costs.slice(-2 * WINDOW, -WINDOW));
  });
  return Math.min(...falls);
}

/** The server's CPU milliseconds for each kind of request. */
async function round(ledger: CpuLedger, server: Server, seconds: number): Promise<number[]> {
  const costs: number[] = [];
  for (const grant of GRANTS) {
    const turn = await fullLoad(ledger, server, grant, seconds);
    costs.push((1000 * turn.server) / turn.succeeded);
  }
  return costs;
}

export async function warmUp(rig: Rig): Promise<void> {
  const [ballast, keycloak] = rig.servers as [Server, Server];
  if (warmed.has(keycloak.pid)) return;
  print('\nKeycloak: the warm-up, in CPU ms for each request');
  const ledger = await CpuLedger.open(rig);
  const rounds: number[][] = [];
  const rows: string[][] = [];
  while (rounds.length < MIN_ROUNDS || (rounds.length < MAX_ROUNDS && steepestFall(rounds) < LEVEL)) {
    const own = await round(ledger, ballast, SECONDS.ballast);
    const costs = await round(ledger, keycloak, SECONDS.keycloak);
    rounds.push(costs);
    rows.push([
      String(rounds.length),
      ...costs.map((cost, index) => `${figure(own[index] as number, 2)} / ${figure(cost, 2)}`),
    ]);
    process.stderr.write('.');
  }
  printTable(['Warm-up round', ...GRANTS.map(({ name }) => name)], rows);
  printTarget("Keycloak's cost in the last three rounds ÷ the three before, at its lowest", steepestFall(rounds), {
    atLeast: LEVEL,
  });
  warmed.add(keycloak.pid);
}
