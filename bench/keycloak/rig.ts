/** Both servers on one PostgreSQL server, with the same realm. The cases of a run share them. */
import { installPeers } from '../../test/peers/support/installed.js';
import { atEnd } from '../../test/support/cleanup.js';
import { Postgres } from '../../test/support/postgres.js';
import { LANES } from '../scale/rig.js';
import { requireProgram } from '../servers.js';
import { ballastOn, keycloakOn } from './contenders.js';
import { localRealm, USERS } from './realm.js';
import type { Step } from './requests.js';
import { checkSameWork } from './same-work.js';
import { Server } from './server.js';

export interface Rig {
  postgres: Postgres;
  /** Ballast, then Keycloak. */
  servers: Server[];
}

let shared: Rig | undefined;

export async function sharedRig(): Promise<Rig> {
  if (shared) return shared;
  requireProgram('postgres', 'postgresql');
  installPeers('java', 'keycloak');
  // `CpuLedger` vacuums in its place, where the work can be charged to the server that caused it.
  const postgres = await Postgres.start({ autovacuum: 'off' });
  const servers: Server[] = [];
  for (const contenderOn of [ballastOn, keycloakOn]) {
    const server = await Server.start(await contenderOn(await postgres.createDatabase()));
    await server.contender.importRealm(localRealm());
    await times(USERS, () => server.apps.openSession());
    servers.push(server);
  }
  await checkSameWork(postgres, servers);
  shared = { postgres, servers };
  atEnd(() => {
    shared = undefined;
  });
  return shared;
}

/** Does a step so many times, a few at once. */
export async function times(count: number, step: Step): Promise<void> {
  let started = 0;
  const lane = async (): Promise<void> => {
    while (started++ < count) await step();
  };
  await Promise.all(Array.from({ length: LANES }, lane));
}
