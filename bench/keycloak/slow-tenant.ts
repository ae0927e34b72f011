/** Whether a burst of logins to a realm with a slow directory holds up another realm. */
import { Relay } from '../../test/support/relay.js';
import { PASSWORD, Slapd } from '../../test/support/slapd.js';
import { atSteadyRate, tally } from '../open-loop.js';
import { figure, print, printTable } from '../report.js';
import { requireProgram } from '../servers.js';
import { settle } from './cpu-ledger.js';
import { directoryRealm, usernameOf } from './realm.js';
import { Apps, outcomeOf, type Step, summaryOf } from './requests.js';
import { sharedRig, times } from './rig.js';
import type { Server } from './server.js';
import { warmUp } from './warm-up.js';

const SLOW_REALM = 'slow';
/** In each direction, so the directory takes twice as long to answer. */
const DELAY_MS = 1000;
const SECONDS = 10;
/** Logins to the slow realm: none, a load that Keycloak has threads for, and a burst that it has not. */
const BURSTS = [0, 50, 400];
const HEALTHY = { logins: 50, refreshes: 100 };
/** Longer than either server waits for the directory. */
const DEADLINE_SECONDS = 45;
/** No user signs in twice in a burst, which would have them wait for themselves. */
const DIRECTORY_USERS = { count: Math.max(...BURSTS), password: PASSWORD };

interface Stream {
  failures: string[];
  median: number;
  p99: number;
}

async function startDirectory(): Promise<{ relay: Relay; url: string }> {
  const slapd = await Slapd.start();
  for (let index = 0; index < DIRECTORY_USERS.count; index++) {
    await slapd.addPerson(usernameOf(index), { givenName: 'Ada', mail: `${usernameOf(index)}@example.com` });
  }
  const relay = await Relay.start(slapd.port);
  return { relay, url: relay.inFrontOf(slapd.url) };
}

async function stream(count: number, step: Step): Promise<Stream> {
  const failures: string[] = [];
  const samples = await atSteadyRate(count, SECONDS, async () => {
    const outcome = await outcomeOf(step, DEADLINE_SECONDS);
    if (outcome !== 'ok') failures.push(outcome);
    return outcome === 'ok';
  });
  return { failures, ...tally(samples) };
}

/** The healthy realm's logins, its refreshes, and the slow realm's logins. */
async function burst(server: Server, slowApps: Apps, logins: number): Promise<Stream[]> {
  const streams = await Promise.all([
    stream(HEALTHY.logins, () => server.apps.login()),
    stream(HEALTHY.refreshes, () => server.apps.refresh()),
    stream(logins, () => slowApps.login()),
  ]);
  await settle(server);
  process.stderr.write('.');
  return streams;
}

export async function slowTenantCase(): Promise<void> {
  requireProgram('slapd');
  const rig = await sharedRig();
  await warmUp(rig);
  print(`\nKeycloak: logins over ${SECONDS} s to a realm whose directory takes ${2 * DELAY_MS} ms for each answer`);
  const { relay, url } = await startDirectory();
  const slowApps = new Map<Server, Apps>();
  for (const server of rig.servers) {
    const apps = new Apps(server.contender.urls, SLOW_REALM, DIRECTORY_USERS);
    await server.contender.importRealm(directoryRealm(SLOW_REALM, url));
    // Everyone has signed in before, so Keycloak has them in its cache and asks the directory as little as it can.
    await times(DIRECTORY_USERS.count, () => apps.login());
    await settle(server);
    slowApps.set(server, apps);
  }

  relay.delay(DELAY_MS);
  const rows: string[][] = [];
  for (const logins of BURSTS) {
    for (const [server, apps] of slowApps) {
      const cells = (await burst(server, apps, logins)).flatMap(({ failures, median, p99 }) => [
        summaryOf(failures) || '0',
        `${figure(median)} / ${figure(p99)}`,
      ]);
      rows.push([`${logins} in ${SECONDS} s, ${server.contender.name}`, ...cells]);
    }
  }
  relay.heal();
  const columns = ['Healthy logins', 'Healthy refreshes', 'Slow logins'];
  printTable(['Slow logins', ...columns.flatMap((name) => [`${name} failed`, 'Median / p99 ms'])], rows);
}
