/** Whether the size of a realm's setup changes what reading and editing it cost, for that realm or for its neighbour. */
import { join } from 'node:path';
import { App, admin, CALLBACK } from '../../test/support/app.js';
import { Installation } from '../../test/support/command.js';
import { SECRET } from '../fixture.js';
import { CLIENTS } from '../login/cases.js';
import { cpuSoFar, interleave, median, megabytes, repeat } from '../measure.js';
import { openLoop, type Sample, type Tally, tally } from '../open-loop.js';
import { figure, print, printTable, printTarget } from '../report.js';
import { startBallast } from '../servers.js';
import { Rig, scattered, sized, succeeded } from './rig.js';
import { nameOf, openStore, seedHolders, seedResources } from './seed-setup.js';

const FEW = 100;
const ROUNDS = 3;
const ROUND_SECONDS = 0.5;
const WARM_UP_SECONDS = 0.75;
const PARALLEL_EDITS = 10;
const NEIGHBOUR = { requests: 500, seconds: 2.5 };
/** So many holders lose a role in each round, or those of one role if it has more. */
const HOLDERS_PER_ROUND = 500;

/** Each kind has a realm of its name. An edit's `turn` counts those of the same resource, so that each changes it. */
const KINDS = {
  clients: {
    noun: 'client',
    model: { id: nameOf(0), redirectUris: [CALLBACK] },
    edit: (turn: number) => ({ redirectUris: [`https://app-${turn % 2}.test/callback`] }),
  },
  roles: {
    noun: 'role',
    model: { name: nameOf(0) },
    edit: (turn: number) => ({ includes: turn % 2 ? [] : ['member'] }),
  },
  groups: {
    noun: 'group',
    model: { name: nameOf(0), roles: ['member'] },
    edit: (turn: number) => ({ attributes: { floor: String(turn % 2) } }),
  },
};

type Kind = keyof typeof KINDS;

const REALMS = [...Object.keys(KINDS), 'users', 'neighbour'];
const CONFIG = {
  realms: Object.fromEntries(
    REALMS.map((name) => [name, { tokens: { algorithm: 'ES256' }, roles: ['member'], clients: CLIENTS }]),
  ),
  gateway: { routes: REALMS.map((realm) => ({ path: `/${realm}`, realm, upstream: 'http://127.0.0.1:9' })) },
};

/** The names of the roles that one round deletes. */
function doomedRoles(holders: number, round: number): string[] {
  const count = Math.ceil(HOLDERS_PER_ROUND / holders);
  return Array.from({ length: count }, (_, index) => `held-by-${holders}-${round}-${index}`);
}

/** Both roles in one process, so that what the gateway's feed does counts too. */
class Site {
  readonly #visits: Record<string, { next(): number; edits: number }> = {};
  readonly #deletions = new Map<number, number>();
  pid = 0;

  private constructor(
    readonly installation: Installation,
    readonly size: number,
    private readonly rig: Rig | undefined,
  ) {}

  /** @param rig Missing for SQLite. */
  static async start(rig: Rig | undefined, size: number, users: number, holders: number[]): Promise<Site> {
    const postgres = await rig?.site(CONFIG);
    const site = new Site(postgres?.installation ?? (await Installation.create(CONFIG)), size, rig);
    const { installation } = site;
    const first = await startBallast(installation, '--role', 'identity');
    for (const [kind, { model }] of Object.entries(KINDS)) await site.call('POST', `/${kind}/${kind}`, model);
    const doomed = new Map<string, number>();
    for (const count of holders) {
      for (let round = 0; round <= ROUNDS; round++)
        for (const name of doomedRoles(count, round)) doomed.set(name, count);
    }
    for (const name of doomed.keys()) await site.call('POST', '/users/roles', { name });
    await first.stop();

    const store = await openStore(
      postgres ? { postgres: postgres.url } : { sqlite: join(installation.folder, 'data', 'ballast.db') },
    );
    await Promise.all([
      ...Object.keys(KINDS).map((kind) => seedResources(store.realm(kind), kind, size)),
      seedHolders(store.realm('users'), users, doomed),
    ]);
    await store.close();
    for (const statement of ['TRUNCATE journal', 'VACUUM ANALYZE', 'CHECKPOINT'])
      await postgres?.database.query(statement);
    site.pid = (await startBallast(installation)).child.pid as number;
    return site;
  }

  call(method: string, path: string, body?: object): Promise<unknown> {
    return succeeded(admin(this.installation.urls, method, `/realms${path}`, body));
  }

  read(kind: Kind): Promise<unknown> {
    return this.call('GET', `/${kind}/${kind}/${nameOf(this.#visitsOf(`read ${kind}`).next())}`);
  }

  edit(kind: Kind): Promise<unknown> {
    const visits = this.#visitsOf(kind);
    const body = KINDS[kind].edit(Math.floor(visits.edits++ / this.size));
    return this.call('PATCH', `/${kind}/${kind}/${nameOf(visits.next())}`, body);
  }

  token(realm: string): Promise<unknown> {
    const app = new App(this.installation.urls, realm, 'shop', SECRET);
    return succeeded(app.post('token', { grant_type: 'client_credentials' }));
  }

  /** Gives how many roles it has deleted. */
  async deleteRoles(holders: number): Promise<{ count: number }> {
    const round = this.#deletions.get(holders) ?? 0;
    this.#deletions.set(holders, round + 1);
    const names = doomedRoles(holders, round);
    for (const name of names) await this.call('DELETE', `/users/roles/${name}`);
    return { count: names.length };
  }

  /** Microseconds of CPU for each operation, with PostgreSQL's. */
  async cost(work: () => Promise<{ count: number }>): Promise<number> {
    const spent = (): number => cpuSoFar(this.pid) + (this.rig?.postgresCpu ?? 0);
    const before = spent();
    const { count } = await work();
    return ((spent() - before) * 1e6) / count;
  }

  #visitsOf(subject: string): { next(): number; edits: number } {
    this.#visits[subject] ??= { next: scattered(this.size), edits: 0 };
    return this.#visits[subject];
  }
}

/** Each contender's median, after a round that does not count. */
async function medians(contenders: ((isWarmUp: boolean) => Promise<number>)[]): Promise<number[]> {
  for (const round of contenders) await round(true);
  return [...(await interleave(contenders, ROUNDS, (round) => round(false))).values()].map(median);
}

async function measureEdits(engine: string, sites: [few: Site, many: Site]): Promise<void> {
  const rows: [string, number, number][] = [];
  for (const kind of Object.keys(KINDS) as Kind[]) {
    const { noun } = KINDS[kind];
    // The first request loads the realm.
    for (const site of sites) await site.token(kind);
    const operations: Record<string, (site: Site) => Promise<unknown>> = {
      [`Read a ${noun}`]: (site) => site.read(kind),
      [`Edit a ${noun}`]: (site) => site.edit(kind),
      [`Edit a ${noun}, then get a token`]: (site) => site.edit(kind).then(() => site.token(kind)),
    };
    for (const [name, operation] of Object.entries(operations)) {
      const [few = 0, many = 0] = await medians(
        sites.map(
          (site) => (isWarmUp) =>
            site.cost(() => repeat([() => operation(site)], isWarmUp ? WARM_UP_SECONDS : ROUND_SECONDS)),
        ),
      );
      rows.push([name, few, many]);
    }
  }
  printTable(
    [`CPU µs on ${engine}`, `Among ${FEW}`, `Among ${figure(sites[1].size)}`, 'Ratio'],
    rows.map(([name, few, many]) => [name, figure(few), figure(many), figure(many / few, 2)]),
  );
  const worst = Math.max(...rows.map(([, few, many]) => many / few));
  printTarget(`On ${engine}: the highest ratio of reading or editing`, worst, { atMost: 1.5 });
}

async function measureNeighbour(engine: string, site: Site): Promise<void> {
  const kinds = Object.keys(KINDS) as Kind[];
  const tokens = (): Promise<Sample[]> =>
    openLoop(site.installation.urls.identity, NEIGHBOUR.requests, NEIGHBOUR.seconds, () => ({
      method: 'POST',
      path: '/realms/neighbour/protocol/openid-connect/token',
      headers: { 'content-type': 'application/x-www-form-urlencoded' },
      body: `grant_type=client_credentials&client_id=shop&client_secret=${SECRET}`,
    }));
  let [round, edits] = [0, 0];
  async function besideEdits(): Promise<Sample[]> {
    const kind = kinds[round++ % kinds.length] as Kind;
    const lanes = Array.from({ length: PARALLEL_EDITS }, () => () => site.edit(kind));
    const [samples, { count }] = await Promise.all([tokens(), repeat(lanes, NEIGHBOUR.seconds)]);
    edits += count;
    return samples;
  }
  await tokens();
  const samples = await interleave([tokens, besideEdits], kinds.length, (measure) => measure());
  const [idle, busy] = [...samples.values()].map((rounds) => tally(rounds.flat())) as [Tally, Tally];
  if (idle.failed + busy.failed > 0) throw new Error("some of the neighbour's requests failed");
  printTable(
    [`A neighbour's tokens on ${engine}`, 'Median ms', 'p99 ms', 'Edits a second'],
    [
      ['Idle', figure(idle.median, 1), figure(idle.p99, 1), '-'],
      [
        'Beside ten parallel edits',
        figure(busy.median, 1),
        figure(busy.p99, 1),
        figure(edits / round / NEIGHBOUR.seconds),
      ],
    ],
  );
  printTarget(`On ${engine}: a neighbour's p99 beside ten parallel edits ÷ idle`, busy.p99 / idle.p99, { atMost: 2 });
}

async function measureDeletions(
  engine: string,
  cases: { site: Site; users: number; holders: number }[],
): Promise<void> {
  const costs = await medians(
    cases.map(
      ({ site, holders }) =>
        () =>
          site.cost(() => site.deleteRoles(holders)),
    ),
  );
  const perHolder = cases.map(({ holders }, index) => (costs[index] as number) / holders);
  printTable(
    [`Deleting a role on ${engine}`, 'CPU ms', 'µs for each holder'],
    cases.map(({ users, holders }, index) => [
      `${figure(holders)} holders among ${figure(users)} users`,
      figure((costs[index] as number) / 1000),
      figure(perHolder[index] as number),
    ]),
  );
  const [amongFew = 0, amongMany = 0, ofMany = 0] = perHolder;
  printTarget(`On ${engine}: deleting a role among many users ÷ among few`, amongMany / amongFew, { atMost: 1.5 });
  printTarget(`On ${engine}: the cost for each of many holders ÷ each of few`, ofMany / amongMany, { atMost: 1.5 });
}

export async function setupCase(engine: 'SQLite' | 'PostgreSQL'): Promise<void> {
  const size = sized(50_000);
  print(`\nScale: ${figure(size)} clients, roles and groups, and ${FEW}, on ${engine}`);
  const rig = engine === 'PostgreSQL' ? await Rig.start() : undefined;
  const [fewUsers, manyHolders] = [5 * FEW, Math.max(2 * FEW, Math.round(size / 25))];
  const few = await Site.start(rig, FEW, fewUsers, [FEW]);
  const many = await Site.start(rig, size, size, [FEW, manyHolders]);
  await measureEdits(engine, [few, many]);
  await measureNeighbour(engine, many);
  await measureDeletions(engine, [
    { site: few, users: fewUsers, holders: FEW },
    { site: many, users: size, holders: FEW },
    { site: many, users: size, holders: manyHolders },
  ]);
  print(`Peak memory with the large realms: ${figure(megabytes(many.pid, 'VmHWM'))} MB.`);
}
