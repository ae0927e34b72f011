/** What logins, refreshes and client credentials cost each server, and how long they take. */
import { interleave, median } from '../measure.js';
import { atSteadyRate, type Tally, tally } from '../open-loop.js';
import { print } from '../report.js';
import { type Comparison, printComparisons } from './comparison.js';
import { CpuLedger, settle } from './cpu-ledger.js';
import { fullLoad, type Turn } from './full-load.js';
import { GRANTS, type Grant, outcomeOf } from './requests.js';
import { sharedRig } from './rig.js';
import type { Server } from './server.js';
import { warmUp } from './warm-up.js';

const FULL_LOAD = { rounds: 5, seconds: 3 };
const STEADY = { rounds: 3, seconds: 5 };
const DEADLINE_SECONDS = 10;

function sumOf(turns: Turn[], key: keyof Turn): number {
  return turns.reduce((sum, turn) => sum + turn[key], 0);
}

/** @param turns By server. */
function compareRates({ name }: Grant, turns: Turn[][]): Comparison[] {
  const medians = (per: (turn: Turn) => number): number[] =>
    turns.map((own) => median(own.map((turn) => turn.succeeded / per(turn))));
  const rates = {
    'per CPU second of the server': medians(({ server }) => server),
    "with PostgreSQL's": medians(({ server, postgres }) => server + postgres),
    // A median leaves out work that comes only now and then, such as a full garbage collection.
    "with PostgreSQL's, all rounds summed": turns.map(
      (own) => sumOf(own, 'succeeded') / (sumOf(own, 'server') + sumOf(own, 'postgres')),
    ),
    'per second on the clock': medians(({ seconds }) => seconds),
  };
  return Object.entries(rates).map(([what, values]) => ({ name: `${name}, ${what}`, values, better: 'more' }));
}

async function atFullLoad(servers: Server[], ledger: CpuLedger): Promise<Comparison[]> {
  const comparisons: Comparison[] = [];
  const byGrant: Map<Server, Turn[]>[] = [];
  for (const grant of GRANTS) {
    const turns = await interleave(servers, FULL_LOAD.rounds, (server) =>
      fullLoad(ledger, server, grant, FULL_LOAD.seconds),
    );
    byGrant.push(turns);
    comparisons.push(...compareRates(grant, [...turns.values()]));
  }
  const turnsOf = (server: Server): Turn[] => byGrant.flatMap((turns) => turns.get(server) ?? []);
  return [
    ...comparisons,
    { name: 'Failed requests', values: servers.map((server) => sumOf(turnsOf(server), 'failed')), better: 'less' },
    { name: 'MB after the load', values: servers.map((server) => server.megabytes('VmRSS')), better: 'less' },
    { name: 'Peak MB', values: servers.map((server) => server.megabytes('VmHWM')), better: 'less' },
  ];
}

/** By server, over all rounds together, since one round has too few requests for a p99. */
async function latencyOf(servers: Server[], { send, steadyRate }: Grant): Promise<Tally[]> {
  const samples = await interleave(servers, STEADY.rounds, async (server) => {
    const succeeds = async (): Promise<boolean> =>
      (await outcomeOf(() => send(server.apps), DEADLINE_SECONDS)) === 'ok';
    const round = await atSteadyRate(steadyRate * STEADY.seconds, STEADY.seconds, succeeds);
    await settle(server);
    return round;
  });
  return [...samples.values()].map((rounds) => tally(rounds.flat()));
}

async function atSameRate(servers: Server[]): Promise<Comparison[]> {
  const comparisons: Comparison[] = [];
  for (const grant of GRANTS) {
    const tallies = await latencyOf(servers, grant);
    for (const [key, label] of [
      ['median', 'median ms'],
      ['p99', 'p99 ms'],
      ['failed', 'failed'],
    ] as const) {
      const name = `${grant.name}, ${grant.steadyRate} a second, ${label}`;
      comparisons.push({ name, values: tallies.map((own) => own[key]), better: 'less' });
    }
  }
  return comparisons;
}

export async function sideBySideGrantsCase(): Promise<void> {
  const rig = await sharedRig();
  await warmUp(rig);
  print(`\nKeycloak: full load, in ${FULL_LOAD.rounds} interleaved rounds of ${FULL_LOAD.seconds} s`);
  printComparisons('Full load', await atFullLoad(rig.servers, await CpuLedger.open(rig)));
  print(`Keycloak: the same offered rate, in ${STEADY.rounds} interleaved rounds of ${STEADY.seconds} s`);
  printComparisons('The same rate', await atSameRate(rig.servers));
}
