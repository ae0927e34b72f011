/** Operators on the two sides of a split who work against each other, and what apps are told afterwards. */
import { decodeJwt } from 'jose';
import type { Reply } from '../test/support/http.js';
import { until } from '../test/support/processes.js';
import type { History } from './history.js';
import { appAt, PASSWORD } from './realms.js';
import type { RigSite } from './rig.js';

const REALM = '/realms/clashes';

interface Clash {
  /** Of the role, the group and the realm that were deleted. */
  name: string;
  holderId: string;
  /** What each of the namesakes can still sign in by. */
  logins: string[];
}

/** A busy machine may answer 503, and a site may have yet to hear of a record. */
async function call({ name, cloud }: RigSite, method: string, path: string, body?: object): Promise<Reply['json']> {
  const reply = await until(`${name} takes ${method} ${path}`, async () => {
    const answer = await cloud.api(method, path, body);
    return answer.status < 300 ? answer : undefined;
  });
  return reply.json;
}

async function make(site: RigSite, name: string): Promise<void> {
  await call(site, 'PUT', `/realms/${name}`, { tokens: { algorithm: 'ES256' } });
  for (const section of ['roles', 'groups']) await call(site, 'POST', `${REALM}/${section}`, { name });
}

export class Clashes {
  readonly #clashes: Clash[] = [];

  constructor(private readonly sites: RigSite[]) {}

  /** The deleting site makes the names again before the heal, which is the harder case. */
  async strike(deleter: RigSite, split: () => unknown): Promise<void> {
    const other = this.sites.find((site) => site !== deleter) as RigSite;
    const name = `clash${this.#clashes.length}`;
    const paths = [`/realms/${name}`, `${REALM}/roles/${name}`, `${REALM}/groups/${name}`];
    await make(deleter, name);
    for (const path of paths) await call(other, 'GET', path);
    split();

    const holder = await call(other, 'POST', `${REALM}/users`, { username: name, roles: [name], groups: [name] });
    await call(other, 'POST', `/realms/${name}/users`, { username: 'leftover' });
    for (const path of paths) await call(deleter, 'DELETE', path);
    await make(deleter, name);

    const logins: string[] = [];
    for (const site of this.sites) {
      const [own, address] = [`${name}-${site.name}`, `${name}-${site.name}@drill.test`];
      await call(site, 'POST', `${REALM}/users`, { username: `${name}-twin`, email: address, password: PASSWORD });
      await call(site, 'POST', `${REALM}/users`, { username: own, email: `${name}@drill.test`, password: PASSWORD });
      logins.push(own, address);
    }
    this.#clashes.push({ name, holderId: holder.id, logins });
  }

  /** Once the sites are equal. */
  async observe({ deletions, introductions }: History): Promise<void> {
    for (const site of this.sites) {
      for (const { name, holderId, logins } of this.#clashes) {
        const { roles, groups } = await call(site, 'GET', `${REALM}/users/${holderId}`);
        const { items } = await call(site, 'GET', `/realms/${name}/users`);
        const usersInRealm = items.map(({ username }: { username: string }) => username);
        deletions.push({ site: site.name, name, roles, groups, usersInRealm });
        for (const login of logins) {
          const signIn = () => appAt(site.nodes[0], 'mobile', 'clashes').passwordGrant(login, PASSWORD);
          const token: string = await until(`${login} signs in`, async () => (await signIn()).json?.access_token);
          const claims = decodeJwt<{ sub: string; preferred_username: string; email?: string }>(token);
          const { sub: userId, preferred_username: username, email } = claims;
          introductions.push({ site: site.name, userId, username, email });
        }
      }
    }
  }
}
