/** One running command, with a realm of its own for each test, and that realm's admin. */
import { App, admin } from '../support/app.js';
import type { Urls } from '../support/command.js';
import { bearer, type Reply } from '../support/http.js';

export const ES256 = { tokens: { algorithm: 'ES256' } };
const SECRET = 'secret-of-the-admin';

/** The operators' realm, in which the service account `admin` manages these realms. */
export function operatorsRealm(...realms: string[]): object {
  const roles = realms.map((realm) => `admin/${realm}`);
  const client = { secret: SECRET, grants: ['client_credentials'], serviceAccountRoles: roles };
  return { ...ES256, roles, clients: { admin: client } };
}

export function apiOf(urls: Urls, realm: string, own: Record<string, string> = {}) {
  return (method: string, path: string, json?: unknown, headers?: Record<string, string>) =>
    admin(urls, method, `/realms/${realm}${path}`, json, { ...own, ...headers });
}

export type Api = ReturnType<typeof apiOf>;

export async function adminApiOf(urls: Urls, realm: string): Promise<Api> {
  const { json } = await new App(urls, 'ballast', 'admin', SECRET).post('token', { grant_type: 'client_credentials' });
  return apiOf(urls, realm, bearer(json.access_token));
}

let count = 0;

export async function newTenant(urls: Urls, declaration: object = {}, name = `tenant${++count}`) {
  const api = apiOf(urls, name);
  const { status, text } = await api('PUT', '', { ...ES256, ...declaration });
  if (status !== 201) throw new Error(text);
  return { name, api };
}

/** Makes each in turn, and gives the replies' bodies. */
export async function make(api: Api, path: string, ...bodies: object[]) {
  const made = [];
  for (const body of bodies) {
    const { status, json, text } = await api('POST', path, body);
    if (status !== 201) throw new Error(text);
    made.push(json);
  }
  return made;
}

export function refusal({ status, json }: Reply): unknown[] {
  return [status, json?.code];
}

/** Every item of a list, read one to a page. */
export async function oneByOne(api: Api, path: string) {
  const [items, first] = [[], `${path}${path.includes('?') ? '&' : '?'}limit=1`];
  for (let next = first; ; ) {
    const { json } = await api('GET', next);
    items.push(...json.items);
    if (json.next === null) return items;
    next = `${first}&cursor=${json.next}`;
  }
}
