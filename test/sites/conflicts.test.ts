import { beforeAll, expect, test } from 'vitest';
import { checkPassword, delegatedRealm, passwordServer } from '../delegation/tenant.js';
import { PASSWORD } from '../identity/acme.js';
import { App } from '../support/app.js';
import { describeWith } from '../support/needs.js';
import { Clouds, type Site, startSiteServers } from '../support/sites.js';

const USERS = '/realms/acme/users';
const NEW_PASSWORD = 'a password that was changed';
const clients = { cli: { secret: 'secret-of-the-client-0123456789abcdef', grants: ['password', 'refresh_token'] } };
const ES256 = { tokens: { algorithm: 'ES256' } };
const acme = {
  ...ES256,
  roles: ['admin', 'staff'],
  clients,
  users: ['changed', 'deleted', 'untouched'].map((username) => ({
    username,
    email: `${username}@acme.test`,
    password: username === 'changed' ? PASSWORD : undefined,
    roles: ['admin', 'staff'],
  })),
};

describeWith(['postgresql'], 'conflicts', () => {
  let clouds: Clouds;
  let [a, b, c]: Site[] = [];
  let realms: object;
  let rolesAtServer = ['staff'];

  async function ok(site: Site, method: string, path: string, body?: unknown) {
    const { status, json, text } = await site.api(method, path, body);
    expect(status, text).toBeLessThan(300);
    return json;
  }
  const create = async (site: Site, user: object): Promise<string> => (await ok(site, 'POST', USERS, user)).id;
  const patch = (site: Site, id: string, changes: object) => ok(site, 'PATCH', `${USERS}/${id}`, changes);
  const named = async (site: Site, name: string) => (await ok(site, 'GET', `${USERS}?username=${name}`)).items;
  const conflicts = async (site: Site, query = '') => (await ok(site, 'GET', `/conflicts${query}`)).items;
  const events = async (site: Site, type = 'merge.*') =>
    (await ok(site, 'GET', `/realms/acme/events?type=${type}`)).items;
  const signIn = (site: Site, name: string, password: string, realm = 'acme') =>
    new App(site.urls, realm, 'cli', clients.cli.secret).passwordGrant(name, password);
  async function whoIs(site: Site, name: string, realm = 'acme'): Promise<string | undefined> {
    const token = (await signIn(site, name, PASSWORD, realm)).json.access_token;
    return token && JSON.parse(Buffer.from(token.split('.')[1], 'base64url').toString()).sub;
  }

  async function expectNoneLeft(): Promise<void> {
    await clouds.untilEqual();
    for (const site of clouds.sites) expect(await conflicts(site)).toEqual([]);
  }

  beforeAll(async () => {
    const server = await passwordServer(checkPassword((name) => ({ id: name, roles: rolesAtServer, firstName: 'D' })));
    realms = { acme, globex: delegatedRealm([server.url], {}, { clients, roles: ['admin', 'staff'] }) };
    clouds = await Clouds.create(await startSiteServers(3), { config: { realms } });
    [a, b, c] = clouds.sites;
  });

  test('sites that started with the file before they joined undo nothing, and have no conflict', async () => {
    await a.start();
    const [[changed], [deleted]] = [await named(a, 'changed'), await named(a, 'deleted')];
    await patch(a, changed.id, { password: NEW_PASSWORD, email: 'new@acme.test', roles: ['staff'] });
    await ok(a, 'DELETE', `${USERS}/${deleted.id}`);
    await Promise.all([b.start(), c.start()]);
    const early = (await signIn(b, 'changed', PASSWORD)).json;
    expect(early).toHaveProperty('refresh_token');

    for (const site of clouds.sites) expect(await site.run('sites', 'join')).toMatchObject({ ok: true });
    await clouds.untilLinked();
    await expectNoneLeft();

    for (const site of clouds.sites) {
      expect((await ok(site, 'GET', USERS)).items).toMatchObject([
        { username: 'changed', email: 'new@acme.test', roles: ['staff'] },
        { username: 'untouched', roles: ['admin', 'staff'] },
      ]);
    }
    expect((await signIn(b, 'new@acme.test', NEW_PASSWORD)).status).toBe(200);
    expect((await signIn(b, 'changed', PASSWORD)).json.error).toBe('invalid_grant');
    const refreshed = await new App(b.urls, 'acme', 'cli', clients.cli.secret).refresh(early.refresh_token);
    expect(refreshed.json.error).toBe('invalid_grant');
    await create(c, { username: 'deleted', email: 'changed@acme.test' });
    await expectNoneLeft();
  });

  test('a delegated user whom two sites make is one user, and loses a role that only one of them was given', async () => {
    const ids = await clouds.apart(async () => {
      rolesAtServer = ['admin', 'staff'];
      const first = await whoIs(a, 'dora', 'globex');
      rolesAtServer = ['staff'];
      return [first, await whoIs(b, 'dora', 'globex')];
    });
    await expectNoneLeft();
    expect(await whoIs(c, 'dora', 'globex')).toBe(ids[0]);
    expect((await ok(c, 'GET', '/realms/globex/users')).items).toMatchObject([{ id: ids[1], roles: ['staff'] }]);
  });

  test('lists values with their sites, a page at a time, and resolves one or all', async () => {
    const ids = await Promise.all(['ann', 'bob', 'cy'].map((username) => create(a, { username })));
    const [ann, bob, cy] = ids;
    await clouds.apart(async () => {
      for (const id of ids) await patch(a, id, { firstName: 'From a' });
      for (const id of [ann, bob]) await patch(b, id, { firstName: 'From b\u202e', lastName: 'Only b' });
      await patch(c, cy, { firstName: 'From c' });
    });

    const items = await conflicts(c);
    const of = (name: string) => items.find((item) => item.name === name);
    expect(of('cy')).toEqual({
      id: expect.stringMatching(/^[\da-f]{12}$/),
      realm: 'acme',
      kind: 'users',
      record: cy,
      name: 'cy',
      field: 'firstName',
      values: ['c', 'a'].map((site) => ({ site, at: expect.stringMatching(/Z$/), value: `From ${site}` })),
      holds: 'From c',
      decidedBy: 'policy',
    });
    expect(await a.run('conflicts', 'list')).toEqual({ code: 0, count: 3, items });
    const { stdout } = await b.installation.run(['conflicts', 'list', '--realm', 'acme']);
    expect(stdout).toContain(`${of('cy').id}  acme, users "cy", firstName`);
    expect(stdout).toMatch(/holds +by the merge policy +"From c"/);
    expect(stdout).not.toContain('\u202e');

    const first = await ok(b, 'GET', '/conflicts?limit=2');
    const second = await ok(b, 'GET', `/conflicts?limit=2&cursor=${first.next}`);
    expect([first.items, second.items, second.next]).toEqual([items.slice(0, 2), items.slice(2), null]);
    expect(await conflicts(b, '?realm=globex')).toEqual([]);
    for (const [method, path, body, status] of [
      ['GET', '/conflicts?realm=acne', undefined, 404],
      ['GET', '/conflicts?cursor=AA', undefined, 200],
      ['GET', '/conflicts?limit=0', undefined, 400],
      ['POST', '/conflicts/nothing/resolve', {}, 404],
      ['POST', `/conflicts/${of('ann').id}/resolve`, { site: 'c' }, 400],
      ['POST', '/conflicts/resolve', { realm: 'acne' }, 404],
    ] as const) {
      expect((await a.api(method, path, body)).status, path).toBe(status);
    }

    expect(await c.run('conflicts', 'resolve', of('ann').id, '--site', 'a')).toMatchObject({ code: 0, resolved: 1 });
    expect((await c.api('POST', `/conflicts/${of('ann').id}/resolve`)).status).toBe(404);
    expect(await c.run('conflicts', 'resolve', '--all', '--site', 'b')).toEqual({
      code: 1,
      ok: false,
      resolved: 1,
      left: [{ id: of('cy').id, reason: 'It has no value from b.' }],
    });
    expect(await ok(c, 'POST', '/conflicts/resolve')).toEqual({ resolved: 1, left: [] });
    await expectNoneLeft();
    for (const site of clouds.sites) {
      expect(await Promise.all(ids.map((id) => ok(site, 'GET', `${USERS}/${id}`)))).toMatchObject([
        { firstName: 'From a', lastName: 'Only b' },
        { firstName: 'From b\u202e' },
        { firstName: 'From c' },
      ]);
    }
    const resolved = { type: 'conflict.resolved', record: `users/${ann}`, field: 'firstName', site: 'a' };
    expect(await events(c, resolved.type)).toContainEqual(expect.objectContaining(resolved));
  });

  test('shows no secret, and --all --site does not overrule the safe side', async () => {
    const id = await create(a, { username: 'sam', enabled: false });
    const CONSUMER = '/realms/acme/consumers/robot';
    const [key] = (await ok(a, 'POST', '/realms/acme/consumers', { name: 'robot' })).keys;
    const tenant = (word: string) => ({
      ...ES256,
      mail: { url: `smtp://user:hush-${word}@127.0.0.1:1`, from: 'login@initech.test' },
      clients: { shop: { ...clients.cli, secret: `hush-${word}-0123456789abcdef0123456789` } },
    });
    await ok(a, 'PUT', '/realms/initech', tenant('first'));
    await clouds.apart(async () => {
      await patch(b, id, { enabled: true, password: `hush ${PASSWORD}` });
      await patch(a, id, { enabled: false, password: PASSWORD });
      await ok(a, 'DELETE', `${CONSUMER}/keys/${key.id}`);
      await ok(b, 'POST', `${CONSUMER}/keys`, {});
      for (const site of [a, b]) await ok(site, 'PUT', '/realms/initech', tenant(site.name));
    });

    const items = await conflicts(c);
    expect(items.map(({ kind, field, decidedBy }) => `${kind} ${field} ${decidedBy}`)).toEqual([
      'consumers keys safe-side',
      'users password safe-side',
      'users enabled safe-side',
      'realms declared policy',
      'clients declared safe-side',
    ]);
    const stored = JSON.stringify(await c.records());
    const secrets = ['hash', 'salt', 'secretDigest', 'digest', 'sealed'].flatMap((name) => {
      const found = [...stored.matchAll(new RegExp(`"${name}":"([^"]+)"`, 'g'))].map(([, text]) => text.slice(0, 20));
      expect(found, name).not.toEqual([]);
      return found;
    });
    const shown = JSON.stringify(items) + (await c.installation.run(['conflicts', 'list'])).stdout;
    expect([...secrets, 'hush'].filter((secret) => shown.includes(secret))).toEqual([]);

    const resolvePassword = (site: string) => c.api('POST', `/conflicts/${items[1].id}/resolve`, { site });
    expect((await resolvePassword('b')).status).toBe(409);
    expect((await resolvePassword('a')).status).toBe(204);
    expect(await ok(c, 'POST', '/conflicts/resolve', { site: 'b', realm: 'acme' })).toEqual({ resolved: 2, left: [] });
    expect(await ok(c, 'POST', '/conflicts/resolve', { site: 'a' })).toEqual({ resolved: 2, left: [] });
    await expectNoneLeft();
    expect(await ok(b, 'GET', `${USERS}/${id}`)).toMatchObject({ enabled: false });
    expect((await ok(b, 'GET', CONSUMER)).keys).toEqual([]);
    const attempt = (word: string) =>
      new App(b.urls, 'initech', 'shop', tenant(word).clients.shop.secret).passwordGrant('nobody', PASSWORD);
    await expect.poll(async () => (await attempt('b')).json.error).toBe('invalid_grant');
    expect((await attempt('a')).status).toBe(401);
  });

  test("a client's secret that one site replaced does not come back with another's later change", async () => {
    const put = (site: Site, cli: object) => ok(site, 'PUT', '/realms/rotated', { ...ES256, clients: { cli } });
    const [cli, secret] = [{ ...clients.cli, grants: ['client_credentials'] }, 'the-new-secret-0123456789abcdef'];
    await put(a, cli);
    await clouds.apart(async () => {
      await put(a, { ...cli, secret });
      await put(b, { ...cli, name: 'Later' });
    });
    const statusWith = async (site: Site, given: string) =>
      (await new App(site.urls, 'rotated', 'cli', given).post('token', { grant_type: 'client_credentials' })).status;
    await ok(c, 'POST', '/conflicts/resolve', { site: 'b' });
    await expectNoneLeft();
    for (const site of clouds.sites) {
      await expect
        .poll(async () => [await statusWith(site, cli.secret), await statusWith(site, secret)])
        .toEqual([401, 200]);
    }
  });

  test('servers that two sites edit are all kept, and a provider that one disabled stays so', async () => {
    const corp = '/realms/acme/identity-providers/corp';
    const provider = { type: 'github', clientId: 'ballast', clientSecret: 'secret-at-the-provider' };
    await ok(a, 'PUT', corp, provider);
    await clouds.apart(async () => {
      await ok(a, 'PATCH', corp, { enabled: false });
      await ok(b, 'PUT', corp, { ...provider, displayName: 'Later' });
      await ok(b, 'PUT', `${corp}.two`, provider);
    });
    const enabled = async () =>
      (await ok(c, 'GET', '/realms/acme/identity-providers')).items.map(({ settings }) => settings.enabled);
    expect(await enabled()).toEqual([false, true]);
    const [conflict, ...others] = await conflicts(c);
    expect([conflict, others]).toMatchObject([{ kind: 'identityProviders', name: 'corp', decidedBy: 'safe-side' }, []]);
    await ok(c, 'POST', `/conflicts/${conflict.id}/resolve`, { site: 'b' });
    expect(await enabled()).toEqual([true, true]);
    await expectNoneLeft();
  });

  test('of two users who claim one name the earlier keeps it, and they are never merged', async () => {
    const [early, late, first, second] = await clouds.apart(async () => [
      await create(b, { username: 'twin', password: PASSWORD, roles: ['staff'] }),
      await create(a, { username: 'twin', password: NEW_PASSWORD, roles: ['admin'] }),
      await create(a, { username: 'first', email: 'both@acme.test', password: PASSWORD }),
      await create(b, { username: 'second', email: 'both@acme.test', password: PASSWORD }),
    ]);
    for (const site of [a, b]) {
      expect([await whoIs(site, 'twin'), await whoIs(site, 'both@acme.test')]).toEqual([early, first]);
    }
    expect((await signIn(a, 'twin', NEW_PASSWORD)).json.error).toBe('invalid_grant');

    const paged = [];
    for (let cursor = ''; cursor !== null; ) {
      const { items, next } = await ok(c, 'GET', `${USERS}?limit=1${cursor && `&cursor=${cursor}`}`);
      paged.push(...items.map(({ id }) => id));
      cursor = next;
    }
    expect(paged.sort()).toEqual((await ok(c, 'GET', USERS)).items.map(({ id }) => id).sort());

    const [address, username] = (await conflicts(c)).sort((x, y) => x.field.localeCompare(y.field));
    expect(address).toMatchObject({ name: 'both@acme.test', holds: first, decidedBy: 'earliest-claim' });
    expect(username.values).toMatchObject([
      { site: 'b', value: early },
      { site: 'a', value: late },
    ]);
    await ok(c, 'POST', `/conflicts/${username.id}/resolve`);
    await ok(c, 'POST', `/conflicts/${address.id}/resolve`, { site: 'b' });
    await expectNoneLeft();
    expect(await Promise.all([early, late, first].map((id) => ok(a, 'GET', `${USERS}/${id}`)))).toMatchObject([
      { username: 'twin', roles: ['staff'] },
      { username: `former-${late}`, roles: ['admin'] },
      { username: 'first', email: null },
    ]);
    expect(await whoIs(a, 'both@acme.test')).toBe(second);
  });

  test('a user who is renamed at two sites has one name, and the other is free', async () => {
    const id = await create(a, { username: 'old', password: PASSWORD });
    await clouds.apart(async () => {
      for (const site of [a, b])
        await patch(site, id, { username: `at-${site.name}`, email: `${site.name}@acme.test` });
    });
    const whoAre = (site: Site, ...names: string[]) => Promise.all(names.map((name) => whoIs(site, name)));
    expect(await whoAre(a, 'old', 'at-a', 'at-b', 'a@acme.test')).toEqual([undefined, undefined, id, undefined]);

    const squatter = await create(c, { username: 'at-a' });
    expect(await ok(c, 'POST', '/conflicts/resolve', { site: 'a' })).toMatchObject({
      resolved: 1,
      left: [{ reason: 'That username belongs to another user.' }],
    });
    await ok(c, 'DELETE', `${USERS}/${squatter}`);
    expect(await ok(c, 'POST', '/conflicts/resolve', { site: 'a' })).toEqual({ resolved: 1, left: [] });
    await expectNoneLeft();
    expect(await whoAre(b, 'at-a', 'at-b', 'a@acme.test', 'b@acme.test')).toEqual([id, undefined, id, undefined]);
    // A link that was mailed to b's address must not outlive it: once for each change, and once for the choice.
    expect(Object.values((await b.records())[`main/users/acme/${id}`].linkEpoch)).toEqual([1, 1, 1]);
  });

  test('a merge that disables or deletes an account is audited, and a deleted one keeps no name', async () => {
    const [disabled, deleted] = [await create(a, { username: 'off' }), await create(a, { username: 'gone' })];
    await clouds.apart(async () => {
      await patch(a, disabled, { enabled: false });
      await ok(a, 'DELETE', `${USERS}/${deleted}`);
      await patch(b, deleted, { username: 'renamed' });
      await create(c, { username: 'renamed' });
    });
    const about = async (site: Site, id: string) => (await events(site)).filter(({ userId }) => userId === id);
    for (const site of [b, c]) {
      const types = async (id: string) => (await about(site, id)).map(({ type }) => type).sort();
      expect(await types(disabled)).toEqual(['merge.user_disabled', 'merge.user_signed_out']);
      expect(await types(deleted)).toEqual(['merge.user_deleted', 'merge.user_signed_out']);
    }
    expect(await about(a, disabled)).toEqual([]);
    const page = async () => (await ok(a, 'GET', '/conflicts?limit=1')).next;
    await expect.poll(page).toBeNull();
  });

  test('the same new file at two sites is no conflict, and what two different ones mix is mended by the next apply', async () => {
    const apply = (site: Site, changes: object) => {
      site.configure({ realms: { ...realms, acme: { ...acme, ...changes } } });
      return site.run('apply');
    };
    const same = {
      displayName: 'Acme',
      users: [{ username: 'newcomer', password: PASSWORD }],
      roles: ['admin', 'new'],
    };
    await clouds.apart(() => Promise.all([apply(a, same), apply(b, same)]));
    await expectNoneLeft();
    expect(await named(c, 'newcomer')).toHaveLength(1);

    const withClient = { ...same, clients: { cli: { ...clients.cli, enabled: false } } };
    await clouds.apart(async () => {
      await apply(a, withClient);
      await apply(b, { ...same, displayName: 'B' });
    });
    const mended = await apply(b, { ...same, displayName: 'B' });
    expect(mended.realms).toMatchObject([{ realm: 'acme', changes: [{ kind: 'client', name: 'cli' }] }]);

    await clouds.apart(async () => {
      await apply(a, { ...same, displayName: 'Early' });
      await apply(b, { ...same, displayName: 'Late' });
    });
    await apply(b, { ...same, displayName: 'Late' });
    expect(await ok(b, 'POST', '/conflicts/resolve', { site: 'a' })).toEqual({ resolved: 1, left: [] });
    await apply(b, { ...same, displayName: 'Late' });
    expect(await ok(b, 'GET', '/realms/acme')).toMatchObject({ displayName: 'Late' });
  });
});
