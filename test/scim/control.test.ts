import { decodeJwt } from 'jose';
import { expect, test } from 'vitest';
import { click, formsOf, startAccounts } from '../accounts/fixture.js';
import { CLIENT, startMock } from '../federation/outside-provider.js';
import { alertOf, PASSWORD } from '../identity/acme.js';
import { PlainBrowser } from '../support/plain-browser.js';
import { Directory, OFF } from './directory.js';

const provider = await startMock();
const corp = { type: 'oidc', issuer: provider.url, ...CLIENT, linkOthers: true };
const acme = await startAccounts({
  roles: ['provisioner'],
  accounts: { deletion: true },
  scim: { role: 'provisioner', provider: 'corp' },
  identityProviders: { corp, other: corp },
});
const directory = await Directory.connect(acme.ballast.urls, 'acme');
const newBrowser = () => new PlainBrowser([acme.ballast.urls.identity, provider.url]);

function answerAs(sub: string): void {
  provider.reset({ claims: { sub, auth_time: Math.floor(Date.now() / 1000) } });
}

async function signIn(browser: PlainBrowser): Promise<string> {
  const reply = await browser.open(acme.shop.authorizationUrl({ kc_idp_hint: 'corp' }));
  return decodeJwt((await acme.shop.redeem(reply)).json.access_token).sub;
}

test('a provisioned user can neither delete their account, nor change its address, nor unlink the directory', async () => {
  const [user, browser] = [await directory.addUser(), newBrowser()];
  answerAs(user.externalId);
  await signIn(browser);
  const account = await click(browser, await browser.open(`${acme.account}/links/other/add`), 'Link');
  const form = formsOf(account, 'Download')[0].fields;

  expect(account.text).not.toContain('/delete"');
  await browser.open(`${acme.account}/delete`, { form });
  await browser.open(`${acme.account}/links/corp/remove`, { form });
  const asked = await browser.open(acme.shop.authorizationUrl({ kc_action: 'UPDATE_EMAIL' }));
  expect(asked.text).not.toContain('type="email"');

  expect((await acme.api('GET', `/users/${user.id}/identities`)).json.items).toHaveLength(2);
  expect(await signIn(newBrowser())).toBe(user.id);
  expect((await directory.patch(user.path, OFF)).json.active).toBe(false);
});

test("nor link the directory's identity to a private account in place of their own", async () => {
  const [user, own, browser] = [await directory.addUser(), await acme.newUser(), newBrowser()];
  await browser.signIn(acme.account, own.username, PASSWORD);
  answerAs(user.externalId);
  expect(alertOf(await browser.open(`${acme.account}/links/corp/add`))).toContain('another account');
  expect(await signIn(newBrowser())).toBe(user.id);
});
