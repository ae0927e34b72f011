/** Whether a realm's size changes what its requests cost. */
import { setTimeout as pause } from 'node:timers/promises';
import { App, admin } from '../../test/support/app.js';
import { USER } from '../fixture.js';
import { CLIENTS } from '../login/cases.js';
import { repeat } from '../measure.js';
import { figure, print, printTable, printTarget } from '../report.js';
import { startBallast } from '../servers.js';
import { type Cost, inLanes, medianCosts, Rig, type Site, scattered, sized, succeeded } from './rig.js';
import {
  bytesOf,
  firstNameOf,
  indexUsers,
  lastNameOf,
  MODEL,
  refreshTokens,
  seedUsers,
  userIdOf,
  usernameOf,
} from './seed-users.js';

const PAGE = 20;
const WARM_UP_SECONDS = 4;
const IDLE_SECONDS = 1000;
/** A session's use is recorded in steps of 1% of its idle time. After one, a refresh writes all that it ever does. */
const USE_STEP_MS = IDLE_SECONDS * 10;

interface Population extends Site {
  size: number;
  app: App;
  /** The number of a user who has not had a turn yet. */
  next(): number;
  tokenOf(number: number): string;
}

async function list({ installation }: Population, query: string, expected: 'some' | 'none'): Promise<void> {
  const { items } = await succeeded(admin(installation.urls, 'GET', `/realms/acme/users?limit=${PAGE}&${query}`));
  if (items.length > 0 !== (expected === 'some')) throw new Error(`${query} found ${items.length} users`);
}

function refresh({ app, tokenOf }: Population, user: number): Promise<unknown> {
  return succeeded(app.refresh(tokenOf(user)));
}

/** Usernames start with the letters a to p, so this is in the last eighth. */
function deepCursor(user: number): string {
  return `cursor=${Buffer.from(`o${usernameOf(user)}`).toString('base64url')}`;
}

const OPERATIONS: Record<string, (realm: Population, user: number) => Promise<unknown>> = {
  'Password login': ({ app }, user) => app.signIn(usernameOf(user), USER.password),
  Refresh: refresh,
  'Search, one user': (realm, user) => list(realm, `search=${usernameOf(user).slice(0, 10)}`, 'some'),
  'Search, a first name': (realm, user) => list(realm, `search=${firstNameOf(user)}`, 'some'),
  'Search, a full name': (realm, user) => list(realm, `search=${firstNameOf(user)}+${lastNameOf(user)}`, 'some'),
  'Search, a domain': (realm) => list(realm, 'search=@example.com', 'some'),
  'Search, an id': (realm, user) => list(realm, `search=${userIdOf(user)}`, 'some'),
  'Search, two letters': (realm, user) => list(realm, `search=${usernameOf(user).slice(0, 2)}`, 'some'),
  'Search, one letter': (realm, user) => list(realm, `search=${usernameOf(user).slice(0, 1)}`, 'some'),
  'Search, no match': (realm, user) => list(realm, `search=${usernameOf(user).slice(0, 3)}z`, 'none'),
  "A role's holders": (realm, user) => list(realm, `role=staff&${deepCursor(user)}`, 'some'),
  'Search and two filters': (realm, user) => list(realm, `search=${firstNameOf(user)}&role=staff&enabled=true`, 'some'),
  'A deep page': (realm, user) => list(realm, deepCursor(user), 'some'),
};

async function populate(rig: Rig, size: number): Promise<Population> {
  const users = [{ ...MODEL, password: USER.password, roles: ['staff'] }];
  const acme = {
    tokens: { algorithm: 'ES256' },
    sessions: { idle: `${IDLE_SECONDS}s` },
    roles: ['staff'],
    users,
    clients: CLIENTS,
  };
  const site = await rig.site({ realms: { acme } });
  const ballast = await startBallast(site.installation, '--role', 'identity');
  const app = new App(site.installation.urls, 'acme', 'mobile');
  const { refresh_token: token } = await app.signIn(MODEL.username, USER.password);
  await ballast.stop();
  await Promise.all([seedUsers(site.database, token, size), pause(USE_STEP_MS)]);
  await indexUsers(site.database, site.url);
  return { ...site, size, app, next: scattered(size), tokenOf: refreshTokens(token) };
}

export async function usersCase(): Promise<void> {
  const size = sized(1_000_000);
  print(`\nScale: ${figure(size)} users and as many sessions in one realm, and a tenth of that`);
  const rig = await Rig.start();
  const realms = await Promise.all([populate(rig, size / 10), populate(rig, size)]);
  const [, { database }] = realms;
  await database.query('CHECKPOINT');
  const perUser = (await bytesOf(database, ['users', 'names', 'terms'])) / size;
  const perSession = (await bytesOf(database, ['sessions', 'grants'])) / size;

  const servers: { realm: Population; pid: number }[] = [];
  for (const realm of realms) {
    const { child } = await startBallast(realm.installation, '--role', 'identity');
    servers.push({ realm, pid: child.pid as number });
    await repeat(
      inLanes(() => refresh(realm, realm.next())),
      WARM_UP_SECONDS,
    );
  }
  const results: { name: string; tenth: Cost; full: Cost }[] = [];
  for (const [name, operation] of Object.entries(OPERATIONS)) {
    const rounds = servers.map(
      ({ realm, pid }) =>
        () =>
          rig.cost(
            pid,
            inLanes(() => operation(realm, realm.next())),
          ),
    );
    const [tenth, full] = (await medianCosts(rounds, 1)) as [Cost, Cost];
    results.push({ name, tenth, full });
  }

  const both = ({ server, postgres }: Cost): number => server + postgres;
  printTable(
    ['CPU µs', 'Ballast, a tenth', 'Ballast', 'Ratio', 'PostgreSQL, a tenth', 'PostgreSQL', 'Ratio of both'],
    results.map(({ name, tenth, full }) => [
      name,
      figure(tenth.server),
      figure(full.server),
      figure(full.server / tenth.server, 2),
      figure(tenth.postgres),
      figure(full.postgres),
      figure(both(full) / both(tenth), 2),
    ]),
  );
  print(`On disk, with indexes: ${figure(perUser)} bytes a user, ${figure(perSession)} a session with one grant.\n`);
  const worst = (of: (cost: Cost) => number): number =>
    Math.max(...results.map(({ tenth, full }) => of(full) / of(tenth)));
  printTarget(
    "The highest ratio of Ballast's CPU",
    worst(({ server }) => server),
    { atMost: 1.3 },
  );
  printTarget("The highest ratio with PostgreSQL's counted too", worst(both), { atMost: 1.3 });
}
