/** The same SAML requests go to Keycloak and to Ballast, which has imported the same realm. */

import { verify } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { beforeAll, describe, expect, test } from 'vitest';
import {
  framesIn,
  type Pair as KeyPair,
  metadataOf,
  redirectQuery,
  requestXml,
  rsaPair,
  SAML,
  signWithXmlsec,
  valuesIn,
  xmlIn,
  xmlInUrl,
} from '../../federation/saml-app.js';
import { PASSWORD } from '../../keycloak/exports.js';
import { type Reply, send, serve } from '../../support/http.js';
import { type InProcess, startInProcess } from '../../support/in-process.js';
import { formAction, hiddenFields, type PlainBrowser } from '../../support/plain-browser.js';
import { until } from '../../support/processes.js';
import { loadIntoBoth, onBoth, type Pair, type Side, sidesOf } from './both.js';
import { keyProvider } from './brokering.js';
import { Comparison } from './comparison.js';
import { PUBLIC_REALMS, publicRealm } from './public-realms.js';
import { outline } from './saml-outline.js';
import { samlRealm } from './saml-realm.js';

const RSA_SHA1 = 'http://www.w3.org/2000/09/xmldsig#rsa-sha1';
const NAME_IDS = {
  email: 'urn:oasis:names:tc:SAML:1.1:nameid-format:emailAddress',
  unspecified: 'urn:oasis:names:tc:SAML:1.1:nameid-format:unspecified',
  persistent: `${SAML}:nameid-format:persistent`,
  transient: `${SAML}:nameid-format:transient`,
  kerberos: `${SAML}:nameid-format:kerberos`,
};

const comparison = new Comparison();
/** What the servers have sent to the apps themselves, with no browser between. */
const calls: { path: string; binding: string; xml: string }[] = [];
/** How many sessions each server has started, to number their logouts. */
const logouts = { keycloak: 0, ballast: 0 };
let ballast: InProcess;
let sides: Pair<Side>;
let appsUrl: string;
let keys: { realm: KeyPair; app: KeyPair };
/** Browsers that are signed in, by username. */
const browsers: Record<string, Pair<PlainBrowser>> = {};

interface Request {
  app: string;
  name?: 'AuthnRequest' | 'LogoutRequest';
  attributes?: Record<string, string | undefined>;
  content?: string;
  binding?: 'redirect' | 'post';
  signer?: 'app' | 'realm';
  algorithm?: string;
}

const endpointOf = (side: Side) => `${side.issuer}/protocol/saml`;
const envelope = (xml: string) =>
  `<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Body>${xml}</s:Body></s:Envelope>`;

function xmlOf(side: Side, { app, name = 'AuthnRequest', attributes, content }: Request): string {
  return requestXml(name, app, { ID: '_asked', Destination: endpointOf(side), ...attributes }, content);
}

function ask(side: Side, browser: PlainBrowser, request: Request): Promise<Reply> {
  const [xml, signer, RelayState] = [xmlOf(side, request), keys[request.signer], 'back to/page?a=1'];
  if (request.binding !== 'post')
    return browser.open(
      `${endpointOf(side)}?${redirectQuery(xml, signer, { RelayState }, 'SAMLRequest', request.algorithm)}`,
    );
  const SAMLRequest = Buffer.from(signer ? signWithXmlsec(xml, signer, request.algorithm) : xml).toString('base64');
  return browser.open(endpointOf(side), { form: { SAMLRequest, RelayState } });
}

function outlineOf(xml: string) {
  return outline(xml, { realmCertificate: readFileSync(keys.realm.cert, 'utf8'), appKey: keys.app.key });
}

/** Where a reply sends the browser and with what, or else what sort of page it is. */
async function answerIn(reply: Reply) {
  const fields = hiddenFields(reply);
  if (fields.SAMLResponse ?? fields.SAMLRequest) {
    return {
      binding: 'post',
      to: formAction(reply),
      relayState: fields.RelayState,
      ...(await outlineOf(xmlIn(reply))),
    };
  }
  const { location } = reply.headers;
  if (!location) return reply.text.includes('name="password"') ? 'login page' : `page ${reply.status}`;
  const [to, query] = location.split(/\?(.*)/);
  const parameters = new URLSearchParams(query);
  const signature = Buffer.from(parameters.get('Signature') ?? '', 'base64');
  const isSigned = verify(
    'sha256',
    Buffer.from(query.replace(/&Signature=.*/, '')),
    readFileSync(keys.realm.cert),
    signature,
  );
  return {
    binding: 'redirect',
    to,
    relayState: parameters.get('RelayState'),
    isSigned,
    ...(await outlineOf(xmlInUrl(location))),
  };
}

async function expectAlike(name: string, act: (side: Side) => Promise<unknown>, on = sides) {
  const seen = await onBoth(on, async (side) => side.withoutAddress(await act(side)));
  expect(comparison.unexplained(name, seen.keycloak, seen.ballast)).toEqual([]);
  return seen;
}

async function signIn(side: Side, request: Request, username = 'ada', password = PASSWORD) {
  const browser = side.browser();
  const reply = await browser.submit(await ask(side, browser, request), { username, password });
  return { browser, reply };
}

beforeAll(async () => {
  keys = { realm: rsaPair(), app: rsaPair() };
  appsUrl = await serve(async (request, response) => {
    const url = new URL(request.url, appsUrl);
    if (url.pathname === '/remote/metadata')
      return void response.end(metadataOf('remote', [keys.app], `${appsUrl}/remote/acs`));
    const body = await text(request);
    const posted = new URLSearchParams(body).get('SAMLRequest');
    const [binding, xml] = posted
      ? ['post', Buffer.from(posted, 'base64').toString()]
      : body
        ? ['soap', body]
        : ['redirect', xmlInUrl(url.href)];
    calls.push({ path: url.pathname, binding, xml });
    const success = `<samlp:Status><samlp:StatusCode Value="${SAML}:status:Success"/></samlp:Status>`;
    response
      .setHeader('content-type', 'text/xml')
      .end(envelope(requestXml('LogoutResponse', url.pathname.split('/')[1], {}, success)));
  });
  ballast = await startInProcess({});
  await loadIntoBoth(ballast, samlRealm('saml-own', appsUrl, keys));
  sides = sidesOf(ballast.urls, 'saml-own');
  for (const name of ['ada', 'bob', 'cat']) {
    browsers[name] = await onBoth(sides, async (side) => (await signIn(side, { app: 'plain' }, name)).browser);
  }
});

test("the realm's metadata", async () => {
  await expectAlike('metadata', async (side) => outlineOf((await send(`${endpointOf(side)}/descriptor`)).text));
});

describe('a login', () => {
  const policy = (format: string) => `<samlp:NameIDPolicy Format="${format}" AllowCreate="true"/>`;
  const answerTo =
    (request: Request, username = 'ada') =>
    async (side: Side) =>
      answerIn(await ask(side, browsers[username]?.[side.server] ?? side.browser(), request));

  test.each([
    ...[
      'plain',
      'profile',
      'roles',
      'scoped',
      'both-signed',
      'assertion-signed',
      'nothing-signed',
      'sha512',
      'no-key-name',
    ],
    ...['encrypted', 'encrypted-cbc', 'email', 'persistent', 'transient', 'lasting', 'one-time', 'no-statement'],
    ...['redirected', 'master-url'],
  ])('to the client %s', async (app) => {
    const { keycloak } = await expectAlike(`login to ${app}`, answerTo({ app }));
    expect(keycloak).toHaveProperty('Response.Assertion');
  });

  test.each<[string, Request]>([
    ['a signed redirect', { app: 'signing', signer: 'app' }],
    ['a signed post', { app: 'signing', signer: 'app', binding: 'post' }],
    ['a key from metadata', { app: 'remote', signer: 'app' }],
    ['a signature that is not required', { app: 'plain', signer: 'app' }],
    ['no Destination', { app: 'plain', attributes: { Destination: undefined } }],
    ['a post, for a client with no settings', { app: 'bare', binding: 'post' }],
    ['an index', { app: 'plain', attributes: { AssertionConsumerServiceIndex: '1' } }],
    ['the POST binding', { app: 'redirected', attributes: { ProtocolBinding: `${SAML}:bindings:HTTP-POST` } }],
    ['IsPassive', { app: 'plain', attributes: { IsPassive: 'true' } }],
    ...(['email', 'unspecified', 'persistent', 'transient'] as const).map((format): [string, Request] => [
      `the format ${format}`,
      { app: 'transient', content: policy(NAME_IDS[format]) },
    ]),
    ['a format other than the forced one', { app: 'forced', content: policy(NAME_IDS.persistent) }],
    [
      'a class of login',
      {
        app: 'plain',
        content: `<samlp:RequestedAuthnContext Comparison="exact"><saml:AuthnContextClassRef>${SAML}:ac:classes:PasswordProtectedTransport</saml:AuthnContextClassRef></samlp:RequestedAuthnContext>`,
      },
    ],
    ['SHA-1 in a redirect', { app: 'signing', signer: 'app', algorithm: RSA_SHA1 }],
    ['an old time', { app: 'plain', attributes: { IssueInstant: '2020-01-01T00:00:00Z' } }],
    ['a comment', { app: 'plain', content: '<!-- a comment -->' }],
  ])('with %s', async (name, request) => {
    const { keycloak } = await expectAlike(`login with ${name}`, answerTo(request));
    expect(keycloak).toHaveProperty('Response.Assertion');
  });

  test('at an address that fits a valid redirect URI', async () => {
    const attributes = { AssertionConsumerServiceURL: `${appsUrl}/plain/other?a=1` };
    const { keycloak } = await expectAlike('login at another address', answerTo({ app: 'plain', attributes }));
    expect(keycloak).toMatchObject({ to: attributes.AssertionConsumerServiceURL });
  });

  test.each([
    ['bob', 'profile'],
    ['bob', 'roles'],
    ['bob', 'email'],
    ['bob', 'persistent'],
    ['cat', 'email'],
  ])('of %s, who has no role, group or verified address, to %s', async (username, app) => {
    await expectAlike(`login of ${username} to ${app}`, answerTo({ app }, username));
  });

  test.each(['portal', 'portal?RelayState=other', 'unknown'])('that starts at the link %s', async (link) => {
    await expectAlike(`link ${link}`, async (side) =>
      answerIn(await browsers.ada[side.server].open(`${endpointOf(side)}/clients/${link}`)),
    );
  });

  test('that must be new shows the login page', async () => {
    const { ballast } = await expectAlike('forced', answerTo({ app: 'plain', attributes: { ForceAuthn: 'true' } }));
    expect(ballast).toBe('login page');
  });

  test('that may show no page, of a user who is signed out', async () => {
    await expectAlike('passive', answerTo({ app: 'plain', attributes: { IsPassive: 'true' } }, 'nobody'));
  });

  test.each<[string, Request]>([
    ['an unknown app', { app: 'unknown' }],
    ['a disabled app', { app: 'off' }],
    ['no signature', { app: 'signing' }],
    ["another's signature", { app: 'signing', signer: 'realm' }],
    ['SHA-1 in a post', { app: 'signing', signer: 'app', binding: 'post', algorithm: RSA_SHA1 }],
    ['a signed request to nobody', { app: 'signing', signer: 'app', attributes: { Destination: undefined } }],
    ['another Destination', { app: 'plain', attributes: { Destination: 'https://other.test/saml' } }],
    [
      'an unregistered address',
      { app: 'plain', attributes: { AssertionConsumerServiceURL: 'https://other.test/acs' } },
    ],
    ['an unknown format', { app: 'plain', content: policy(NAME_IDS.kerberos) }],
  ])('that Keycloak refuses: %s', async (name, request) => {
    const { keycloak } = await expectAlike(`refusal of ${name}`, answerTo(request));
    expect(keycloak).toBe('page 400');
  });
});

/** Signs in to the app in a new browser, and gives the request by which that app would sign the user out. */
async function startSession(side: Side, request: Request, ...login: [username?: string, password?: string]) {
  const { browser, reply } = await signIn(side, request, ...login);
  const xml = xmlIn(reply);
  const [[nameId], [format]] = [valuesIn(xml, 'NameID'), valuesIn(xml, 'NameID', 'Format')];
  const [index] = valuesIn(xml, 'AuthnStatement', 'SessionIndex');
  const content = `<saml:NameID Format="${format}">${nameId}</saml:NameID><samlp:SessionIndex>${index}</samlp:SessionIndex>`;
  // Ballast accepts a logout's id once.
  const logout: Request = {
    ...request,
    name: 'LogoutRequest',
    content,
    attributes: { ID: `_logout${logouts[side.server]++}` },
  };
  const isSignedIn = async () => !(await ask(side, browser, request)).text.includes('name="password"');
  return { browser, reply, logout, isSignedIn };
}

describe('a logout', () => {
  test.each<[string, Request]>([
    ['by-post', { app: 'by-post', signer: 'app', binding: 'post' }],
    ['by-post, sent by redirect', { app: 'by-post', signer: 'app' }],
    ['by-redirect', { app: 'by-redirect', signer: 'app' }],
    ['by-master-url', { app: 'by-master-url', signer: 'app', binding: 'post' }],
    ['by-either', { app: 'by-either', signer: 'app' }],
    ['plain, unsigned', { app: 'plain' }],
  ])('from the app %s', async (name, request) => {
    const { keycloak } = await expectAlike(`logout from ${name}`, async (side) => {
      const { browser, logout, isSignedIn } = await startSession(side, request);
      return { answer: await answerIn(await ask(side, browser, logout)), isSignedIn: await isSignedIn() };
    });
    expect(keycloak.isSignedIn).toBe(false);
  });

  test('from a browser without the session, and then once more', async () => {
    await expectAlike('logout elsewhere', async (side) => {
      const { logout, isSignedIn } = await startSession(side, { app: 'by-post', signer: 'app', binding: 'post' });
      const answer = await answerIn(await ask(side, side.browser(), logout));
      const again = await answerIn(await ask(side, side.browser(), { ...logout, attributes: { ID: '_again' } }));
      return { answer, again, isSignedIn: await isSignedIn() };
    });
  });

  test('by SOAP', async () => {
    await expectAlike('logout by SOAP', async (side) => {
      const { logout, isSignedIn } = await startSession(side, { app: 'back-soap', signer: 'app' });
      const body = envelope(signWithXmlsec(xmlOf(side, logout), keys.app));
      const reply = await send(endpointOf(side), { body, headers: { 'content-type': 'text/xml' } });
      return { status: reply.status, ...(await outlineOf(reply.text)), isSignedIn: await isSignedIn() };
    });
  });

  /** Signs in to two apps, and out of the first. Gives the reply, and the `SessionIndex` that the second has. */
  async function logOutBeside(side: Side, app: string) {
    const { browser, logout } = await startSession(side, { app: 'by-post', signer: 'app' });
    const [index] = valuesIn(xmlIn(await ask(side, browser, { app, signer: 'app' })), 'AuthnStatement', 'SessionIndex');
    return { browser, index, reply: await ask(side, browser, logout) };
  }

  test.each(['back-post', 'back-soap'])('reaches the app %s from the server', async (app) => {
    await expectAlike(`call to ${app}`, async (side) => {
      const { index, reply } = await logOutBeside(side, app);
      const { xml, ...call } = await until(`the call to ${app}`, () => calls.find(({ xml }) => xml.includes(index)));
      return { ...call, ...(await outlineOf(xml)), frames: framesIn(reply).length };
    });
  });

  test.each(['by-redirect', 'by-master-url'])('reaches the app %s through the browser', async (app) => {
    await expectAlike(`notice to ${app}`, async (side) => {
      const { browser, index, reply } = await logOutBeside(side, app);
      const frames = framesIn(reply);
      const notice = frames.length > 0 ? await browser.open(frames[0]) : reply;
      expect(valuesIn(xmlIn(notice), 'SessionIndex')).toEqual([index]);
      return { notice: await answerIn(notice), frames: frames.length };
    });
  });
});

test('our own realm shows each difference that the table lists', () => {
  expect(comparison.notShown('SAML')).toEqual([]);
});

const publicRealms = await Promise.all(PUBLIC_REALMS.map((name) => publicRealm(name, 'saml')));
const isSaml = ({ protocol }) => protocol === 'saml';

describe.each(publicRealms.filter(({ realm }) => realm.clients.some(isSaml)))('$realm.realm', ({ realm }) => {
  const clients = realm.clients.filter(isSaml);
  let both: Pair<Side>;

  beforeAll(async () => {
    // The test must be able to sign for each app, and to tell what the realm has signed.
    for (const { attributes } of clients) attributes['saml.signing.certificate'] = keys.app.base64;
    const components = { ...realm.components, 'org.keycloak.keys.KeyProvider': [keyProvider('rsa', keys.realm)] };
    await loadIntoBoth(ballast, { ...realm, components });
    both = sidesOf(ballast.urls, realm.realm);
  });

  test.each<string>(clients.map(({ clientId }) => clientId))('a login to %s, and a logout', async (app) => {
    const { username, credentials, emailVerified } = realm.users.find(({ credentials }) => credentials?.[0]?.value);
    const password = credentials[0].value;
    const visit = async (side: Side) => {
      const { browser, reply, logout } = await startSession(
        side,
        { app, signer: 'app', binding: 'post' },
        username,
        password,
      );
      return { login: await answerIn(reply), logout: await answerIn(await ask(side, browser, logout)) };
    };
    const { keycloak } = await expectAlike(
      `visit of ${emailVerified ? 'a verified' : 'an unverified'} user`,
      visit,
      both,
    );
    expect(keycloak).toHaveProperty('login.Response.Assertion');
  });
});
