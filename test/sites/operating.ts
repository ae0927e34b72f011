/** What the tests of operating sites share. */
import { setTimeout as pause } from 'node:timers/promises';
import { ACME, appsOf, PASSWORD } from '../identity/acme.js';
import { type Reply, send } from '../support/http.js';
import { until } from '../support/processes.js';
import { QUICK_HEARTBEAT, type Site } from '../support/sites.js';

export const WITH_ACME = { realms: { acme: ACME }, timers: QUICK_HEARTBEAT };
export const USERS = '/realms/acme/users';

export async function health(site: Site): Promise<{ status: number; detail: string }> {
  const { status, json } = await send(`${site.urls.management}/health/ready?role=identity`);
  return { status, detail: json.roles.identity.detail };
}

export async function untilReady(...sites: Site[]): Promise<void> {
  for (const site of sites) await until(`${site.name} is ready`, async () => (await health(site)).status === 200);
}

/** The site gauges of the main shard, by the rest of their names. It suits a site that has one peer. */
export async function gauges(site: Site): Promise<Record<string, number>> {
  const { text } = await send(`${site.urls.management}/metrics`);
  const lines = text.matchAll(/^ballast_site_(\w+)\{.*shard="main".*\} (\S+)$/gm);
  return Object.fromEntries([...lines].map(([, name, value]) => [name, Number(value)]));
}

export async function status(site: Site): Promise<Reply['json']> {
  return (await site.api('GET', '/sites')).json;
}

/** Gives the user's path. */
export async function addUser(site: Site, username: string, password?: string): Promise<string> {
  const reply = await site.api('POST', USERS, { username, password });
  if (reply.status !== 201) throw new Error(`${site.name} did not add ${username}: ${reply.text}`);
  return `${USERS}/${reply.json.id}`;
}

export async function untilHas(site: Site, path: string, status = 200): Promise<void> {
  await until(`${path} is ${status} at ${site.name}`, async () => (await site.api('GET', path)).status === status);
}

export function signIn(site: Site, username = 'ada', password = PASSWORD): Promise<Reply> {
  return appsOf(site.urls).shop.passwordGrant(username, password);
}

export function refresh(site: Site, token: string): Promise<Reply> {
  return appsOf(site.urls).shop.refresh(token);
}

export async function reload(site: Site, changes: object): Promise<string> {
  const node = site.node as NonNullable<Site['node']>;
  const before = node.output.length;
  site.configure(changes);
  node.child.kill('SIGHUP');
  return node.until('it has read the file', () => /^.*reloaded.*$/m.exec(node.output.slice(before))?.[0]);
}

/** As if no node had run there for an hour. */
export async function backdate(site: Site): Promise<void> {
  await site.query('UPDATE ballast_sites.standing SET alive_at = alive_at - 3600000');
}

/** The names of all that joining adds to the site's main database. */
export async function equipment(site: Site): Promise<string[]> {
  const rows = await site.query(`
    SELECT slot_name::text AS name FROM pg_replication_slots WHERE database = current_database()
    UNION SELECT subname FROM pg_subscription JOIN pg_database ON pg_database.oid = subdbid WHERE datname = current_database()
    UNION SELECT pubname FROM pg_publication
    UNION SELECT tgname FROM pg_trigger WHERE tgname ~ '^ballast'
    UNION SELECT nspname FROM pg_namespace WHERE nspname ~ '^ballast' ORDER BY 1`);
  return rows.map(({ name }) => name);
}

/** Without a rest, the load takes both cores from the command that it is meant to overlap. */
const BUSY_REST_MS = 20;

/** Signs in, refreshes and adds users, again and again. The result stops that, and gives the replies that failed. */
export function keepBusy(...sites: Site[]): () => Promise<string[]> {
  const failed: string[] = [];
  let isStopped = false;
  const note = (reply: Reply): Reply => {
    if (reply.status >= 300) failed.push(`${reply.url}: ${reply.status} ${reply.text}`);
    return reply;
  };
  const working = sites.map(async (site) => {
    let token = note(await signIn(site)).json.refresh_token;
    for (let round = 0; !isStopped && round < 20_000; round++) {
      token = note(await refresh(site, token)).json.refresh_token ?? token;
      note(await site.api('POST', USERS, { username: `${site.name}-${crypto.randomUUID()}` }));
      await pause(BUSY_REST_MS);
    }
  });
  return async () => {
    isStopped = true;
    await Promise.all(working);
    return failed;
  };
}
