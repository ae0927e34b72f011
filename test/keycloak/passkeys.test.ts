import { decodeJwt } from 'jose';
import type { Page } from 'playwright-core';
import { beforeAll, expect, test } from 'vitest';
import { addAuthenticator, withoutAutofill } from '../accounts/in-chromium.js';
import { App } from '../support/app.js';
import { onOtherSite, openTab, signIn } from '../support/chromium.js';
import { startInProcess } from '../support/in-process.js';
import { describeWith } from '../support/needs.js';
import { until } from '../support/processes.js';
import { client, exportFile, hashed, PASSWORD, passkey, realm, runImport, SECRET, user } from './exports.js';

const KEYS = { ada: passkey('webauthn', { transports: ['usb'] }), bob: passkey('webauthn-passwordless') };
const idOf = (name: string): string => `f:1:${name}-é`;

describeWith(['chromium'], 'imported passkeys, in a browser', () => {
  let app: App;

  beforeAll(async () => {
    const ballast = await startInProcess({});
    const identity = onOtherSite(ballast.urls.identity);
    const callback = `${identity}/callback`;
    await ballast.reconfigure({ realms: { acme: { publicUrl: identity } } });
    const users = [
      user('ada', { id: idOf('ada'), credentials: [hashed(), KEYS.ada.exported] }),
      user('bob', { id: idOf('bob'), credentials: [KEYS.bob.exported] }),
    ];
    const clients = [client('app', { redirectUris: [callback] })];
    await runImport(
      ballast.installation,
      exportFile(realm('acme', { users, clients, webAuthnPolicyRpId: 'localhost' })),
    );
    app = new App({ ...ballast.urls, identity }, 'acme', 'app', SECRET, callback);
    await until(
      'the realm is loaded',
      async () => (await app.passwordGrant('ada', PASSWORD)).json.error === 'invalid_grant',
    );
  });

  /** The login page, in a browser whose security key was registered with Keycloak. */
  async function openLogin(name: keyof typeof KEYS): Promise<Page> {
    const tab = await openTab();
    await withoutAutofill(tab);
    const authenticator = await addAuthenticator(tab, { transport: 'usb' });
    const { credentialId, privateKey } = KEYS[name];
    await authenticator.add({
      credentialId,
      rpId: 'localhost',
      isResidentCredential: name === 'bob',
      privateKey: privateKey.export({ type: 'pkcs8', format: 'der' }).toString('base64'),
      userHandle: Buffer.from(idOf(name)).toString('base64'),
      signCount: 5,
    });
    await tab.goto(app.authorizationUrl());
    return tab;
  }

  async function usePasskey(tab: Page) {
    const arrival = tab.waitForRequest(/\/callback\?/);
    await tab.getByRole('button', { name: 'Use a passkey' }).click();
    const tokens = await app.redeem({ headers: { location: (await arrival).url() } });
    return decodeJwt(tokens.json.id_token);
  }

  test('a second factor follows the password', async () => {
    const tab = await openLogin('ada');
    await signIn(tab, 'ada', PASSWORD);
    expect(await usePasskey(tab)).toMatchObject({ sub: idOf('ada'), acr: '2' });
  });

  test('a passwordless one is enough alone', async () => {
    expect(await usePasskey(await openLogin('bob'))).toMatchObject({ sub: idOf('bob'), acr: '2' });
  });
});
