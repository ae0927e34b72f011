/** What each server still answers while PostgreSQL is down, and how soon it recovers. */
import { setTimeout as pause } from 'node:timers/promises';
import { atSteadyRate } from '../open-loop.js';
import { figure, print, printTable } from '../report.js';
import { outcomeOf, type Step, summaryOf } from './requests.js';
import { sharedRig } from './rig.js';
import type { Server } from './server.js';

const OUTAGE_SECONDS = 20;
/** Of each kind. Too few to fill Keycloak's threads, even if each waits for a connection until it gives up. */
const REQUESTS = 10;
const DEADLINE_SECONDS = 10;
const RECOVERY = { limitSeconds: 60, retryMs: 100 };

/** Each request has just succeeded, so whatever the server caches for it is cached. */
async function requestsTo({ apps }: Server): Promise<Record<string, Step>> {
  const { access_token } = await apps.login();
  const requests = {
    Discovery: () => apps.discovery(),
    Keys: () => apps.keys(),
    Userinfo: () => apps.userinfo(access_token),
    Introspection: () => apps.introspect(access_token),
    'Client credentials': () => apps.clientCredentials(),
    Refresh: () => apps.refresh(),
    'Password login': () => apps.login(),
  };
  for (const request of Object.values(requests)) await request();
  return requests;
}

async function duringOutage(request: Step): Promise<string> {
  const outcomes: string[] = [];
  await atSteadyRate(REQUESTS, OUTAGE_SECONDS, async (index) => {
    outcomes[index] = await outcomeOf(request, DEADLINE_SECONDS);
    return outcomes[index] === 'ok';
  });
  return summaryOf(outcomes);
}

async function recovery(request: Step): Promise<string> {
  const startedAt = performance.now();
  const seconds = (): number => (performance.now() - startedAt) / 1000;
  for (; seconds() < RECOVERY.limitSeconds; await pause(RECOVERY.retryMs)) {
    if ((await outcomeOf(request, DEADLINE_SECONDS)) === 'ok') return figure(seconds(), 1);
  }
  return `over ${RECOVERY.limitSeconds}`;
}

export async function outageCase(): Promise<void> {
  const { postgres, servers } = await sharedRig();
  print(`\nKeycloak: PostgreSQL is down for ${OUTAGE_SECONDS} s under both`);
  const byServer = await Promise.all(servers.map(requestsTo));
  const names = Object.keys(byServer[0] ?? {});
  /** Tries every request at both servers at once. Gives a row for each request, with a cell for each server. */
  const tryAll = (how: (request: Step) => Promise<string>): Promise<string[][]> =>
    Promise.all(names.map((name) => Promise.all(byServer.map((requests) => how(requests[name] as Step)))));

  await postgres.crash();
  const [answers] = await Promise.all([tryAll(duringOutage), pause(OUTAGE_SECONDS * 1000)]);
  await postgres.resume();
  const recoveries = await tryAll(recovery);
  printTable(
    ['With no database', 'Ballast', 'Keycloak', "Ballast's recovery, s", "Keycloak's recovery, s"],
    names.map((name, index) => [name, ...(answers[index] ?? []), ...(recoveries[index] ?? [])]),
  );
}
