/** How quickly a site catches up after a cut, beside how quickly logins can leave it behind. */
import { setTimeout as pause } from 'node:timers/promises';
import { decodeJwt } from 'jose';
import pg from 'pg';
import { browserFor } from '../../test/support/app.js';
import { USER } from '../fixture.js';
import { cpuSoFar, megabytes, repeat } from '../measure.js';
import { figure, printTable, printTarget } from '../report.js';
import { inLanes, LANES, postmasterOf, sized, succeeded } from '../scale/rig.js';
import { idSql } from '../scale/seed-users.js';
import { connect, logIn, nextUsername, type SitesRig, shopAt, USERS } from './rig.js';

const BACKLOG = 100_000;
const LOGIN_SECONDS = 5;
const POLL_MS = 50;
const TIMEOUT_MS = 180_000;

const ARRIVED = 'SELECT last_value FROM ballast_sites.inbox_position_seq';
const RECORDS = 'SELECT (SELECT count(*) FROM sessions) + (SELECT count(*) FROM grants)';
const COMPARISONS = 'SELECT copies_wanted FROM ballast_sites.links';

interface Databases {
  near: pg.Client;
  far: pg.Client;
}

interface Drain {
  changes: number;
  seconds: number;
  /** In seconds: the merging node's, its PostgreSQL's and the sending PostgreSQL's. */
  cpu: number[];
  peak: number;
}

async function numberFrom(database: pg.Client, text: string): Promise<number> {
  return Number((await database.query({ text, rowMode: 'array' })).rows[0]?.[0]);
}

/** Replicated changes are merged in order, so all is merged once the grant that was written last is there. */
async function healUntilMerged(rig: SitesRig, far: pg.Client, lastGrant: string): Promise<void> {
  const deadline = performance.now() + TIMEOUT_MS;
  rig.heal();
  while ((await far.query("SELECT FROM grants WHERE realm = 'acme' AND id = $1", [lastGrant])).rowCount === 0) {
    if (performance.now() > deadline) throw new Error('the backlog does not drain');
    await pause(POLL_MS);
  }
}

/** The ids in the records of one more login. */
async function newLogin({ near }: SitesRig): Promise<{ user: string; session: string; grant: string }> {
  const { refresh_token: token } = await logIn(near);
  const { sub, sid, ballast } = decodeJwt<{ sub: string; sid: string; ballast: { grant: string } }>(token);
  return { user: sub, session: sid, grant: ballast.grant };
}

/** With the link cut, so that the far site leaves the machine to the logins. The changes are counted as they arrive. */
async function loginRate(
  rig: SitesRig,
  { far }: Databases,
  lanes: (() => unknown)[],
): Promise<{ logins: number; changes: number }> {
  await repeat(lanes, 1);
  await healUntilMerged(rig, far, (await newLogin(rig)).grant);
  rig.clouds.cut();
  const before = await numberFrom(far, ARRIVED);
  const start = performance.now();
  const { count } = await repeat(lanes, LOGIN_SECONDS);
  const seconds = (performance.now() - start) / 1000;
  await healUntilMerged(rig, far, (await newLogin(rig)).grant);
  return { logins: count / seconds, changes: ((await numberFrom(far, ARRIVED)) - before) / seconds };
}

/** A browser that is signed in already gets a code with no password, and so with no hash. */
async function singleSignOn({ near }: SitesRig): Promise<() => Promise<unknown>> {
  const [shop, browser] = [shopAt(near), browserFor(near.urls)];
  await shop.signIn(nextUsername(), USER.password, {}, browser);
  return async () => succeeded(shop.redeem(await browser.open(shop.authorizationUrl())));
}

/** Copies a login's session and grant. Each row has a commit of its own, as it has in a login, and fires the trigger. */
async function copyLogins(rig: SitesRig, near: pg.Client, count: number): Promise<void> {
  const { user, session, grant } = await newLogin(rig);
  const swaps = [
    [user, `md5('user' || n % ${USERS})::uuid::text`],
    [session, idSql(session)],
    [grant, idSql(grant)],
  ];
  const insert = async (table: string, id: string): Promise<string> => {
    const { rows } = await near.query(`SELECT to_json(model)::text AS row FROM ${table} model WHERE id = $1`, [id]);
    const copy = swaps.reduce(
      (text, [from, to]) => `replace(${text}, '${from}', ${to})`,
      pg.escapeLiteral(rows[0].row),
    );
    return `INSERT INTO ${table} SELECT * FROM json_populate_record(NULL::${table}, ${copy}::json); COMMIT;`;
  };
  const inserts = [await insert('sessions', session), await insert('grants', grant)];
  await near.query('SET synchronous_commit = off');
  await near.query(`DO $$ BEGIN FOR n IN 1..${count} LOOP ${inserts.join(' ')} END LOOP; END $$`);
}

async function drain(rig: SitesRig, { near, far }: Databases, changes: number): Promise<Drain> {
  // A new process, so that its peak is this backlog's.
  const pid = await rig.restart(rig.far);
  await rig.clouds.untilLinked();
  const comparisons = await numberFrom(far, COMPARISONS);
  rig.clouds.cut();
  await copyLogins(rig, near, Math.ceil(changes / 2));
  const { grant } = await newLogin(rig);

  const workers = [pid, await postmasterOf(rig.far.server), await postmasterOf(rig.near.server)];
  const cpuBefore = workers.map(cpuSoFar);
  const start = performance.now();
  await healUntilMerged(rig, far, grant);
  const seconds = (performance.now() - start) / 1000;
  const cpu = workers.map((worker, index) => cpuSoFar(worker) - (cpuBefore[index] as number));
  if ((await numberFrom(far, RECORDS)) !== (await numberFrom(near, RECORDS))) throw new Error('changes were lost');
  if ((await numberFrom(far, COMPARISONS)) !== comparisons) throw new Error('a repair did the work of the mail');
  return { changes, seconds, cpu, peak: megabytes(pid, 'VmHWM') };
}

export async function drainBacklogs(rig: SitesRig): Promise<void> {
  const databases = { near: await connect(rig.near.databases.main), far: await connect(rig.far.databases.main) };
  const password = await loginRate(
    rig,
    databases,
    inLanes(() => logIn(rig.near)),
  );
  const signedIn = await loginRate(
    rig,
    databases,
    await Promise.all(Array.from({ length: LANES }, () => singleSignOn(rig))),
  );
  const tenth = await drain(rig, databases, sized(BACKLOG) / 10);
  const full = await drain(rig, databases, sized(BACKLOG));

  const rate = ({ changes, seconds }: Drain): number => changes / seconds;
  const cost = ({ cpu, changes }: Drain, worker: number): number => ((cpu[worker] as number) * 1e6) / changes;
  const measures: [name: string, of: (drained: Drain) => number, decimals: number][] = [
    ['Seconds', ({ seconds }) => seconds, 1],
    ['Changes a second', rate, 0],
    ["The merging node's CPU µs a change", (drained) => cost(drained, 0), 0],
    ["Its PostgreSQL's", (drained) => cost(drained, 1), 0],
    ["The sending PostgreSQL's", (drained) => cost(drained, 2), 0],
    ["The merging node's peak MB", ({ peak }) => peak, 0],
  ];
  printTable(
    ['Backlog', figure(tenth.changes), figure(full.changes), 'Ratio'],
    measures.map(([name, of, decimals]) => [
      name,
      figure(of(tenth), decimals),
      figure(of(full), decimals),
      figure(of(full) / of(tenth), 2),
    ]),
  );
  printTable(
    ['At full load', 'Logins a second', 'Changes a second', 'Draining ÷ this'],
    Object.entries({ 'Password login': password, 'Single sign-on': signedIn }).map(([name, { logins, changes }]) => [
      name,
      figure(logins),
      figure(changes),
      figure(rate(full) / changes, 1),
    ]),
  );
  printTarget('Changes drained ÷ changes that password logins make, a second', rate(full) / password.changes, {
    atLeast: 5,
  });
  printTarget('Peak memory ÷ that with a tenth of the backlog', full.peak / tenth.peak, { atMost: 1.3 });
}
