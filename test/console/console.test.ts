import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import Sqlite from 'better-sqlite3';
import { beforeAll, expect, test } from 'vitest';
import { answer, checkPassword, delegatedRealm, passwordServer } from '../delegation/tenant.js';
import { ACME, appsOf, PASSWORD, usersNamed } from '../identity/acme.js';
import { App, admin } from '../support/app.js';
import { holdRequests } from '../support/chromium.js';
import { SECRETS } from '../support/command.js';
import { send, serveEcho } from '../support/http.js';
import { type InProcess, skipAhead, startInProcess } from '../support/in-process.js';
import { MailServer, refusal } from '../support/mail-server.js';
import { describeWith } from '../support/needs.js';
import { reservePort } from '../support/ports.js';
import { ConsoleTab } from './console-tab.js';

const ES256 = { tokens: { algorithm: 'ES256' } };
const ROLES = { olga: ['operator'], rita: ['read-only'], adam: ['admin/acme'], noel: [] };
const USERS = '/realms/acme/users';

describeWith(['chromium'], 'the console', () => {
  let ballast: InProcess;
  let adminUrl: string;
  let service: string;
  let tenant: Awaited<ReturnType<typeof passwordServer>>;
  let mail: MailServer;
  /** An operator's, which most tests share. */
  let tab: ConsoleTab;

  const api = (method: string, path: string, json?: unknown) => admin(ballast.urls, method, path, json);
  const read = async (path: string) => (await api('GET', path)).json;
  const addUser = async (user: object) => `${USERS}/${(await api('POST', USERS, user)).json.id}`;

  beforeAll(async () => {
    adminUrl = `http://127.0.0.1:${await reservePort()}`;
    [service, tenant, mail] = await Promise.all([serveEcho(), passwordServer(), MailServer.start()]);
    ballast = await startInProcess({
      listen: { admin: new URL(adminUrl).host },
      mail: { url: mail.url, from: 'login@acme.test' },
      templates: { customer: { ...ES256, roles: ['buyer'] } },
      realms: {
        acme: {
          ...ACME,
          ...ES256,
          roles: ['staff', 'audit'],
          groups: ['eng/web', 'Sales / EMEA'],
          lockout: { failures: 1, wait: '10m' },
        },
        globex: delegatedRealm([tenant.url]),
        ballast: {
          secondFactor: { required: false },
          ...ES256,
          roles: Object.values(ROLES).flat(),
          users: usersNamed(...Object.keys(ROLES)).map((user) => ({ ...user, roles: ROLES[user.username] })),
        },
      },
      gateway: { routes: [{ path: '/orders', upstream: service, realm: 'acme', consumers: ['partner'] }] },
    });
    tab = await (await ConsoleTab.open(ballast.urls.management)).signIn('olga');
  });

  test('its page may not be framed or kept, and its files are kept for good', async () => {
    const { management, identity } = ballast.urls;
    expect((await send(`${management}/console`)).headers.location).toBe('/console/');
    const page = await send(`${management}/console/realms/acme`);
    expect(page.headers).toMatchObject({ 'cache-control': 'no-store', 'x-frame-options': 'DENY' });
    expect(page.headers['content-security-policy']?.split('; ')).toEqual(
      expect.arrayContaining(["script-src 'self'", `connect-src 'self' ${identity}`, "frame-ancestors 'none'"]),
    );
    const script = management + page.text.match(/src="(.+?)"/)?.[1];
    expect((await send(script)).headers['content-encoding']).toBeUndefined();
    expect((await send(script, { headers: { 'accept-encoding': 'gzip' } })).headers).toMatchObject({
      'cache-control': expect.stringContaining('immutable'),
      'content-encoding': 'gzip',
    });
    expect((await send(`${management}/console/assets/index.html`)).status).toBe(404);
  });

  test('a user is added by keyboard, with each fault beside its field, and their name stays text', async () => {
    const { page } = tab;
    const name = '<img src=x>';
    await tab.go(USERS);
    await page.getByRole('button', { name: 'Add user' }).press('Enter');
    await tab.field('Username').waitFor();
    await page.keyboard.type(name);
    await page.keyboard.press('Tab');
    await page.keyboard.type('kim\n');
    await tab.sees('must be an email address');
    const notes = await page.evaluate(() => {
      const focused = document.activeElement as HTMLInputElement;
      return [focused.value, document.getElementById(focused.getAttribute('aria-describedby'))?.textContent];
    });
    expect(notes).toEqual(['kim', expect.stringContaining('must be an email address')]);
    await tab.expectAccessible();

    await page.keyboard.type('@acme.test\n');
    await page.getByRole('heading', { name }).waitFor();
    await page.goBack();
    await tab.sees('bob@acme.test');
    await page.keyboard.press('/');
    await page.keyboard.type('kim');
    await expect.poll(() => page.url()).toContain('?search=kim');
    await expect.poll(() => page.locator('tbody a').allInnerTexts()).toEqual([name]);
    await tab.expectAccessible();
  });

  test('a long list is turned page by page', async () => {
    const names = Array.from({ length: 52 }, (_, index) => `many-${index + 10}`);
    await Promise.all(names.map((username) => addUser({ username })));
    await tab.go(`${USERS}?search=many`);
    await tab.press('Next');
    await expect.poll(() => tab.page.locator('tbody a').allInnerTexts()).toEqual(names.slice(50));
    await tab.press('Previous');
    await expect.poll(() => tab.page.locator('tbody a').allInnerTexts()).toEqual(names.slice(0, 50));
  });

  test("an edit that crosses someone else's says so, keeps what was typed, and undoes nothing of theirs", async () => {
    const user = await addUser({ username: 'cy', lastName: 'Old', roles: ['staff'], attributes: { a: '1', b: '2' } });
    await tab.go(user);
    await tab.press('Edit cy');
    await tab.dialog.getByText('More settings').click();
    await api('PATCH', user, { email: 'cy@acme.test', roles: [] });
    await tab.submit(
      { 'First name': 'Cy', 'Last name': '', Roles: 'staff\naudit', Attributes: '{"b": ["3"]}' },
      'Save',
    );
    await tab.sees('Someone else changed this');
    expect(await read(user)).toMatchObject({ firstName: null, lastName: 'Old' });
    expect(await tab.field('First name').inputValue()).toBe('Cy');
    await tab.expectAccessible();

    await tab.press('Save');
    await tab.sees('Saved.');
    const { attributes, ...saved } = await read(user);
    expect(saved).toMatchObject({ firstName: 'Cy', lastName: null, email: 'cy@acme.test', roles: ['audit'] });
    expect(attributes).toEqual({ b: ['3'] });
  });

  test('a user is unlocked, signed out, given a new password, disabled and deleted', async () => {
    const { shop } = appsOf(ballast.urls);
    const user = await addUser({ username: 'dee', password: PASSWORD });
    const { refresh_token } = (await shop.passwordGrant('dee', PASSWORD)).json;
    await shop.passwordGrant('dee', 'wrong');
    await tab.go(user);
    await tab.sees('Locked out');
    await tab.expectAccessible();
    await tab.press('Unlock');
    await tab.sees('dee is unlocked');
    expect(await read(`${user}/lockout`)).toEqual({ lockedUntil: null });

    await tab.confirm('End: the session from 127.0.0.1');
    await tab.sees('Not signed in anywhere');
    expect((await shop.refresh(refresh_token)).status).toBe(400);

    await api('PATCH', user, { requiredActions: ['CONFIGURE_TOTP'] });
    await tab.press('Reset password');
    await tab.submit({ Password: 'another long password' }, 'Reset password');
    await tab.sees('The password was reset');
    await tab.page.getByRole('region', { name: 'Profile' }).getByText('UPDATE_PASSWORD').waitFor();
    expect((await read(user)).requiredActions).toEqual(['CONFIGURE_TOTP', 'UPDATE_PASSWORD']);
    // A second reset changes no required action, and must leave its password just as temporary.
    const { etag } = (await api('GET', user)).headers;
    await tab.press('Reset password');
    await tab.field('Password').fill('a third long password');
    // The dialog stays until the page has the new version, or the next change would be refused as out of date.
    const reloads = await holdRequests(tab.page, 'GET', `**/api/v1${user}`);
    await tab.press('Reset password', tab.dialog);
    await expect.poll(() => reloads.held.length).toBe(1);
    expect(await tab.dialog.isVisible()).toBe(true);
    await reloads.release();
    await tab.sees('The password was reset');
    expect((await api('GET', user)).headers.etag).not.toBe(etag);
    expect((await read(user)).requiredActions).toEqual(['CONFIGURE_TOTP', 'UPDATE_PASSWORD']);

    await tab.confirm('Disable: dee');
    await tab.page.getByRole('button', { name: 'Enable: dee' }).waitFor();
    await api('PATCH', user, { firstName: 'Changed' });
    await tab.confirm('Delete: dee');
    await tab.sees('Someone has changed this');
    expect(await tab.dialog.getByRole('button').allInnerTexts()).toEqual(['Close']);
    await tab.page.keyboard.press('Escape');
    await tab.sees(/^Changed$/);
    await tab.confirm('Delete: dee');
    await tab.sees('dee was deleted');
    expect((await api('GET', user)).status).toBe(404);
  });

  test('a tenant is onboarded from a template, but never over a realm that is there', async () => {
    await api('PUT', '/realms/hooli', { ...ES256, displayName: 'Hooli' });
    await tab.go('/realms');
    await tab.expectAccessible();
    await tab.press('Add realm');
    await tab.field('Template').selectOption('customer');
    await tab.submit({ Realm: 'hooli' }, 'Add realm');
    await tab.sees('is taken');
    expect(await read('/realms/hooli')).toMatchObject({ displayName: 'Hooli', template: null });
    await tab.submit({ Realm: 'initech' }, 'Add realm');
    await tab.sees('/realms/initech');
    await tab.expectAccessible();
    await tab.follow('Roles');
    await tab.sees('buyer');
    await tab.expectAccessible();
    await tab.follow('buyer');
    await tab.page.getByRole('heading', { name: 'buyer' }).waitFor();
    await tab.expectAccessible();
  });

  test("a client's secret is shown once and works, and what the file declares can only be disabled", async () => {
    await tab.go('/realms/acme/clients');
    await tab.expectAccessible();
    await tab.press('Add client');
    await tab.field('client_credentials').check();
    await tab.field('Generate secret').selectOption('Yes');
    await tab.submit({ ID: 'robot', 'Redirect URIs': 'https://robot.test/back' }, 'Add client');
    const statusWithShownSecret = async () => {
      const robot = new App(ballast.urls, 'acme', 'robot', await tab.dialog.locator('pre').innerText());
      await tab.press('Done');
      return (await robot.post('token', { grant_type: 'client_credentials' })).status;
    };
    expect(await statusWithShownSecret()).toBe(200);
    await tab.confirm('Replace secret');
    expect(await statusWithShownSecret()).toBe(200);

    await tab.go('/realms/acme/clients/shop');
    await tab.sees('The config file declares this');
    expect(await tab.buttons()).toEqual(['Disable']);
    await tab.expectAccessible();
  });

  test('a group is added, edited and moved, and a signing key is published and withdrawn', async () => {
    await tab.go('/realms/acme/groups');
    await tab.expectAccessible();
    await tab.press('Add group');
    await tab.submit({ Name: 'eng/ops', Attributes: '{"floor": "2"}' }, 'Add group');
    await tab.follow('eng/ops');
    await tab.press('Edit eng/ops');
    await tab.submit({ Roles: 'staff', Attributes: '' }, 'Save');
    await tab.sees('Saved.');
    const { roles, attributes } = await read('/realms/acme/groups/eng%2Fops');
    expect([roles, attributes]).toEqual([['staff'], {}]);
    await tab.expectAccessible();

    // A save that fails after its form was closed is reported, once the next form is out of the way.
    await tab.press('Edit eng/ops');
    await tab.field('Roles').fill('nonesuch');
    const saves = await holdRequests(tab.page, 'PATCH', '**/groups/*');
    await tab.press('Save');
    await expect.poll(() => saves.held.length).toBe(1);
    await tab.press('Cancel');
    await tab.press('Edit eng/ops');
    await tab.field('Roles').fill('audit');
    await saves.release();
    await tab.settle();
    await tab.press('Cancel');
    await tab.sees('Edit eng/ops: that did not work');
    await tab.press('Close');

    await tab.press('Edit eng/ops');
    await tab.expectAccessible();
    await tab.submit({ Name: 'it/ops' }, 'Save');
    await tab.page.getByRole('heading', { name: 'it/ops' }).waitFor();
    await tab.expectAccessible();
    expect((await read('/realms/acme/groups/it%2Fops')).roles).toEqual(['staff']);

    const member = await addUser({
      username: 'opal',
      firstName: 'Opal',
      groups: ['it/ops', 'Sales '],
      roles: ['audit'],
    });
    await tab.go('/realms/acme/groups/eng%2Fops');
    await tab.sees('It may have been renamed or deleted.');
    await tab.expectAccessible();
    await tab.follow('Back to Groups');
    await tab.follow('it/ops');
    await tab.sees('opal');
    await tab.expectAccessible();
    await tab.follow('opal');
    await tab.page.getByRole('row', { name: /staff.*The group it\/ops/ }).waitFor();
    await tab.page.getByRole('row', { name: /audit.*Given directly/ }).waitFor();
    await tab.expectAccessible();
    await tab.press('Edit opal');
    await tab.submit({ Groups: 'Sales \n eng ' }, 'Save');
    await expect.poll(async () => (await read(member)).groups).toEqual(['Sales ', 'eng']);
    await tab.follow('audit');
    await tab.page.getByRole('region', { name: 'Direct holders' }).getByRole('link', { name: 'opal' }).waitFor();
    await tab.expectAccessible();
    await api('DELETE', member);

    await tab.follow('Signing keys');
    await tab.press('Rotate keys');
    await tab.submit({ 'Signs in': '2h' }, 'Rotate');
    await tab.sees('Waiting');
    await tab.expectAccessible();
    const { kid } = (await read('/realms/acme/keys')).items.find(({ state }) => state === 'waiting');
    await tab.confirm(`Withdraw: ${kid}`);
    await tab.sees('The key was withdrawn');
    expect((await read('/realms/acme/keys')).items).toMatchObject([{ state: 'signing' }]);
  });

  test('a delegate is added and tested, and an edit does not drop the secret that it cannot show', async () => {
    await api('PUT', '/realms/umbrella', ES256);
    await tab.go('/realms/umbrella/connectors');
    await tab.expectAccessible();
    await tab.press('Add delegate');
    await tab.field('Type').selectOption('http');
    await tab.dialog.getByText('More settings').click();
    await tab.submit({ Endpoints: tenant.url, Headers: '{"x-key": "hush"}' }, 'Add delegate');
    await tab.press('Test the delegate');
    await tab.sees('It works.');
    await tab.press('Close');

    await tab.press('Edit delegate');
    await tab.submit({ Timeout: '7s' }, 'Save');
    await tab.sees('headers.x-key: is missing');
    await tab.field('Headers').fill('{');
    await tab.dialog.getByText('More settings').click();
    await tab.press('Save');
    await tab.submit({ Headers: '{"x-key": "hush"}' }, 'Save');
    await tab.sees('Saved.');
    expect((await read('/realms/umbrella/delegate')).settings).toMatchObject({
      timeout: '7s',
      headers: { 'x-key': null },
    });
  });

  test("a provider's test says what is wrong with it, and a webhook is added", async () => {
    await tab.go('/realms/hooli/connectors');
    await tab.press('Add provider');
    await tab.field('Type').selectOption('oidc');
    await tab.submit({ Name: 'okta', Issuer: service, 'Client ID': 'id', 'Client secret': 'hush' }, 'Add provider');
    await tab.follow('okta');
    await tab.page.getByRole('heading', { name: 'okta' }).waitFor();
    await tab.expectAccessible();
    await tab.press('Test okta');
    await tab.sees('Failed: format');
    await tab.press('Close');

    await tab.follow('Webhooks');
    await tab.expectAccessible();
    await tab.press('Add webhook');
    await tab.submit({ Name: 'siem', URL: `${service}/hook`, Secret: 's'.repeat(32) }, 'Add webhook');
    await tab.follow('siem');
    await tab.sees('(secret)');
    await tab.expectAccessible();
  });

  test("a consumer's key opens the gateway, and its requests show in the overview", async () => {
    await tab.go('/realms/acme/consumers');
    await tab.expectAccessible();
    await tab.press('Add consumer');
    await tab.submit({ Name: 'partner', Limit: '1000', Per: '1m' }, 'Add consumer');
    const headers = { 'x-api-key': await tab.dialog.locator('pre').innerText() };
    await tab.press('Done');
    await tab.sees('1,000 per 1m');
    await tab.expectAccessible();
    await expect.poll(async () => (await send(`${ballast.urls.gateway}/orders`, { headers })).status).toBe(200);
    await tab.follow('Overview');
    await tab.page.getByRole('region', { name: 'Consumers' }).getByText('partner').waitFor();
  });

  test('the audit log is filtered, shows who changed what, and is exported', async () => {
    const user = await addUser({ username: 'eve', firstName: 'Before', email: 'ev@acme.test', emailVerified: false });
    await tab.go(user);
    await tab.press('Edit eve');
    await tab.submit({ 'First name': 'After', Email: 'eve@acme.test' }, 'Save');
    await tab.sees('eve@acme.test Not verified');
    await tab.follow('History');
    await tab.sees('user.created');
    await tab.expectAccessible();
    await tab.press('Details of user.updated');
    expect(await tab.dialog.innerText()).toMatch(/firstName\s+Before\s+After.*olga/s);
    await tab.press('Close');

    const [download] = await Promise.all([tab.page.waitForEvent('download'), tab.press('Export CSV')]);
    expect((await text(await download.createReadStream())).match(/user\.\w+/g)).toEqual([
      'user.updated',
      'user.created',
    ]);
    await tab.page.getByLabel('Type').selectOption('Logins');
    await tab.sees('No event matches');
  });

  test('a tenant in trouble tops the overview, and is tested and disabled from there', async () => {
    await tab.go('/');
    tenant.behaviour = answer('broken', 500);
    const { shop } = appsOf(ballast.urls, 'globex');
    await Promise.all(Array.from({ length: 20 }, (_, index) => shop.passwordGrant(`user${index}`, PASSWORD)));
    const trouble = tab.page.getByRole('listitem').filter({ hasText: 'Tenant globex' });
    await trouble.waitFor();
    await tab.expectAccessible();
    await tab.press('Test the delegate of globex', trouble);
    await tab.sees('It does not work');
    await tab.press('Close');
    await tab.confirm('Disable realm: globex');
    await tab.sees('globex is disabled');
    expect((await read('/realms/globex')).enabled).toBe(false);
    tenant.behaviour = checkPassword();
  });

  test('dead jobs are retried or discarded, and an exception is shown with its stack', async () => {
    const damaged = await addUser({ username: 'zed' });
    const database = new Sqlite(join(ballast.installation.folder, 'data/ballast.db'));
    database.prepare("UPDATE users SET fields = 'damaged' WHERE id = ?").run(damaged.split('/').at(-1));
    await tab.go(damaged);
    await tab.sees('Something went wrong on our side');
    database.prepare('DELETE FROM users WHERE id = ?').run(damaged.split('/').at(-1));
    database.close();

    mail.beforeAccepting = () => Promise.reject(refusal(550, 'No such mailbox'));
    for (const realm of ['acme', 'ballast'])
      await api('POST', `/realms/${realm}/invitations`, { users: [{ email: `new@${realm}.test` }] });
    await expect.poll(async () => (await read('/jobs')).items).toHaveLength(2);
    mail.beforeAccepting = () => {};
    await tab.go('/jobs');
    await tab.expectAccessible();
    await tab.press('Retry: mail in acme');
    await mail.next('new@acme.test');
    await tab.confirm('Discard: mail in ballast');
    await tab.sees('No dead jobs');

    await expect.poll(async () => (await read('/errors')).items).toHaveLength(1);
    await tab.go('/errors');
    await tab.expectAccessible();
    await tab.press('Details of the SyntaxError');
    await tab.sees('src/store/');
    await tab.press('Close');
    await tab.confirm('Dismiss: SyntaxError');
    await tab.sees('No errors');
  });

  test("a realm's admin comes back to their link, and is offered their own realm alone", async () => {
    const adam = await ConsoleTab.open(adminUrl, `${USERS}?search=ada`);
    await adam.sees('Ballast console');
    expect(await adam.page.getByText('admin token').count()).toBe(0);
    await adam.signIn('adam');
    await adam.sees('ada@acme.test');
    expect(adam.page.url()).toBe(`${adminUrl}/console${USERS}?search=ada`);
    expect(await adam.buttons()).toEqual(['Add user']);
    expect(await adam.page.getByRole('navigation').innerText()).not.toMatch(/Errors|jobs|Conflicts/);
    for (const path of ['/', '/realms', '/realms/acme']) {
      await adam.go(path);
      expect([await adam.buttons(), await adam.page.getByRole('alert').count()]).toEqual([[], 0]);
      expect(await adam.page.getByRole('main').innerText()).not.toContain('globex');
    }
    await api('PUT', '/realms/acme/webhooks/ours', { url: `${service}/hook`, secret: 's'.repeat(32) });
    await adam.go('/realms/acme/webhooks/ours');
    await adam.sees('(secret)');
    expect(await adam.buttons()).toEqual([]);
    await adam.go('/realms/globex/users');
    await adam.sees('There is no such page');
    await adam.page.close();
  });

  test('the door refuses a wrong token and an account with no role, and a reader gets no buttons', async () => {
    const visitor = await ConsoleTab.open(ballast.urls.management, await addUser({ username: 'fay' }));
    await visitor.useAdminToken(SECRETS.BALLAST_GATEWAY_SECRET);
    await visitor.sees('That is not the admin token');
    await visitor.expectAccessible();
    await visitor.signIn('noel');
    await visitor.sees('That account has no role');
    await visitor.signIn('rita');
    await visitor.sees('Not signed in anywhere');
    expect(await visitor.buttons()).toEqual([]);

    const [rita] = (await read('/realms/ballast/users?username=rita')).items;
    await api('DELETE', `/realms/ballast/users/${rita.id}/sessions`);
    await visitor.follow('Clients');
    await visitor.sees('Your session has ended');
    await visitor.page.close();
  });

  test('a session outlasts a reload and its access token with nothing stored, until it is signed out of', async () => {
    await tab.go(`${USERS}?search=ada`);
    await tab.page.reload();
    await tab.sees('ada@acme.test');
    const stored = await tab.page.evaluate(() => ({ ...localStorage, ...sessionStorage }));
    expect(stored).toEqual({ 'ballast.hadSession': 'true' });

    skipAhead(6 * 60_000);
    await tab.follow('Roles');
    await tab.sees('staff');
    await tab.press('Sign out');
    await tab.sees('Ballast console');
    const [olga] = (await read('/realms/ballast/users?username=olga')).items;
    expect((await read(`/realms/ballast/users/${olga.id}/sessions`)).items).toEqual([]);
  });
});
