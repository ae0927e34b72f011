import { text } from 'node:stream/consumers';
import { beforeAll, describe, expect, test } from 'vitest';
import { loadConfig } from '../../src/config/load.js';
import { eventsOf } from '../audit/fixture.js';
import { appsOf, CLIENTS, isLoginPage, PASSWORD, SIGNED_OUT, usersNamed } from '../identity/acme.js';
import { App, admin, browserFor, callbackFields } from '../support/app.js';
import { Installation } from '../support/command.js';
import { type Reply, send, serve } from '../support/http.js';
import { type InProcess, logLineOf, skipAhead, startInProcess } from '../support/in-process.js';
import { describeWith } from '../support/needs.js';
import { formAction, hiddenFields, type PlainBrowser } from '../support/plain-browser.js';
import {
  attributesIn,
  certificatesIn,
  fileOf,
  framesIn,
  metadataOf,
  type Pair,
  redirectQuery,
  requestXml,
  rsaPair,
  SAML,
  signWithXmlsec,
  statusIn,
  valuesIn,
  verifyWithXmlsec,
  xmlIn,
  xmlInUrl,
  xmlsec1,
} from './saml-app.js';

const ACS = 'https://app.test/acs';
const MINUTE = 60_000;
const [EMAIL, UNSPECIFIED] = ['1.1:nameid-format:emailAddress', '1.1:nameid-format:unspecified'];
const PERSISTENT = '2.0:nameid-format:persistent';
const ODD_TEXT = '<b>&amp; "]]>\'\t\r\n\u0085\u2028\u2029 é😀';
const envelope = (xml: string) =>
  `<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Body>${xml}</s:Body></s:Envelope>`;
const base64 = (xml: string) => Buffer.from(xml).toString('base64');

describeWith(['xmlsec1'], 'SAML apps', () => {
  let ballast: InProcess;
  let endpoint: string;
  let appsUrl: string;
  let pair: Pair;
  let otherPair: Pair;
  let certificate: string;
  let published: Pair[];
  let ada: PlainBrowser;
  const told: { app: string; xml: string }[] = [];

  beforeAll(async () => {
    [pair, otherPair] = [rsaPair(), rsaPair()];
    published = [pair];
    let hasFailed = false;
    appsUrl = await serve(async (request, response) => {
      const url = new URL(request.url, appsUrl);
      const [app, body] = [url.pathname.slice(1), await text(request)];
      if (app === 'metadata') return void response.end(metadataOf('remote', published, ACS));
      if (app === 'dead') return void request.socket.destroy();
      if (app === 'soap' && !hasFailed) {
        hasFailed = true;
        return void response.writeHead(503).end();
      }
      const posted = new URLSearchParams(body).get('SAMLRequest');
      told.push({
        app,
        xml: app === 'soap' ? body : posted ? Buffer.from(posted, 'base64').toString() : xmlInUrl(url.href),
      });
      response.end(
        envelope(
          `<LogoutResponse xmlns="${SAML}:protocol"><Status><StatusCode Value="${SAML}:status:Success"/></Status></LogoutResponse>`,
        ),
      );
    });
    const open = (saml = {}, more = {}) => ({ saml: { acsUrls: [ACS, `${ACS}2`], ...saml }, ...more });
    const signing = (more = {}) => ({
      saml: {
        metadata: fileOf(metadataOf('signing', [otherPair, pair], ACS, { 'HTTP-Redirect': `${appsUrl}/signing` })),
        ...more,
      },
    });
    const described = (entityId: string, formats: string[], more = {}) => {
      const listed = formats.map((format) => `<NameIDFormat>urn:oasis:names:tc:SAML:${format}</NameIDFormat>`);
      const xml = metadataOf(entityId, [pair], ACS)
        .replace(' AuthnRequestsSigned="true"', '')
        .replace('<AssertionConsumerService', `${listed.join('')}$&`);
      return { saml: { metadata: fileOf(xml), ...more } };
    };
    const attributes = [
      { name: 'odd', attribute: 'odd' },
      { name: 'none', attribute: 'constructor' },
      { name: 'tenant', value: 'acme' },
      { name: 'memberOf', from: 'groups' },
      { name: 'Role', from: 'roleNames', repeated: true },
    ];
    const clients = {
      shop: { ...CLIENTS.shop, roles: ['clerk'] },
      open: open({ idpInitiatedName: 'portal', relayState: '/home', logoutUrl: `${appsUrl}/open` }),
      mapped: open({ attributes, otherNameIds: ['email', 'transient', 'username'] }),
      'signing-app': signing(),
      silent: described('silent', [UNSPECIFIED]),
      mailing: described('mailing', [EMAIL, UNSPECIFIED]),
      either: described('either', [EMAIL, PERSISTENT]),
      overruled: described('overruled', [EMAIL], { nameId: 'persistent', requireSignedRequests: true }),
      lasting: open({ keyName: true, assertionTtl: '30m' }),
      cbc: open({ encrypt: true, encryptionCertificate: pair.cert, cipher: 'aes128-cbc', sign: 'assertion' }),
      gcm: open({ encrypt: true, encryptionCertificate: pair.cert }),
      wildcard: { saml: { sign: 'response' }, redirectUris: ['https://app.test/saml/*'], roleScope: ['staff'] },
      staff: open({}, { allowedRoles: ['staff'] }),
      vault: open({}, { stepUp: { secondFactor: true } }),
      off: open({}, { enabled: false }),
      soap: open({ logoutUrl: `${appsUrl}/soap`, logoutBinding: 'soap' }),
      post: open({ logoutUrl: `${appsUrl}/post`, logoutBinding: 'post' }),
      remote: { saml: { metadataUrl: `${appsUrl}/metadata` } },
      impostor: { saml: { metadataUrl: `${appsUrl}/metadata` } },
      dead: { saml: { metadataUrl: `${appsUrl}/dead` } },
    };
    const persistent = { 'saml.persistent.name.id.for.open': 'G-own', 'saml.persistent.name.id.for.*': 'G-any' };
    const users = [
      {
        ...usersNamed('ada')[0],
        emailVerified: true,
        firstName: 'Ada',
        roles: ['staff', 'shop:clerk'],
        groups: ['eng/web'],
        attributes: { odd: ODD_TEXT },
      },
      {
        username: 'bob@acme.test',
        email: 'bob@acme.test',
        emailVerified: false,
        password: PASSWORD,
        attributes: persistent,
      },
    ];
    ballast = await startInProcess({
      realms: { acme: { tokens: { algorithm: 'ES256' }, roles: ['staff'], groups: ['eng/web'], users, clients } },
    });
    endpoint = `${ballast.urls.identity}/realms/acme/protocol/saml`;
    [certificate] = certificatesIn((await send(`${endpoint}/descriptor`)).text);
    ada = (await signIn('open')).browser;
  });

  const authn = (app: string, attributes = {}, content = '') =>
    requestXml('AuthnRequest', app, { Destination: endpoint, ...attributes }, content);
  const urlOf = (xml: string | Buffer, signer?: Pair, fields = {}) =>
    `${endpoint}?${redirectQuery(xml, signer, fields)}`;
  const loginUrl = (app: string, attributes = {}, content = '') =>
    urlOf(authn(app, attributes, content), ['signing', 'remote'].includes(app) ? pair : undefined);
  const login = async (browser: PlainBrowser, ...asked: Parameters<typeof loginUrl>) =>
    xmlIn(await browser.open(loginUrl(...asked)));
  const policy = (format: string) => `<samlp:NameIDPolicy Format="urn:oasis:names:tc:SAML:${format}"/>`;
  const isSignedIn = async (browser: PlainBrowser) => !isLoginPage(await browser.open(loginUrl('mapped')));

  async function signIn(app: string, username = 'ada') {
    const browser = browserFor(ballast.urls);
    const xml = xmlIn(await browser.signIn(loginUrl(app), username, PASSWORD));
    return {
      browser,
      xml,
      nameId: valuesIn(xml, 'NameID')[0],
      sid: valuesIn(xml, 'AuthnStatement', 'SessionIndex')[0],
    };
  }

  async function expectRefused(reply: Reply, reason: string, status = 400) {
    await expect.poll(() => logLineOf(ballast, reply)).toMatchObject({ status, reason });
  }

  describe('a login', () => {
    test('is answered as the profile asks, with two signatures that xmlsec1 accepts', async () => {
      const RelayState = '"><script>&é';
      const page = await ada.open(urlOf(authn('open', { ID: '_1' }), undefined, { RelayState }));
      const xml = xmlIn(page);
      expect(formAction(page)).toBe(ACS);
      expect(page.text).toContain('name="RelayState" value="&quot;>&lt;script>&amp;é"');
      verifyWithXmlsec(xml, 'Response', certificate);
      verifyWithXmlsec(xml, 'Assertion', certificate);
      expect(() => verifyWithXmlsec(xml.replace('>Ada<', '>Eve<'), 'Assertion', certificate)).toThrow();
      expect(valuesIn(xml, 'Audience')).toEqual(['open']);
      const [end] = valuesIn(xml, 'AuthnStatement', 'SessionNotOnOrAfter');
      expect(Math.round((Date.parse(end) - Date.now()) / 86_400_000), 'the idle time, in days').toBe(14);
      expect(valuesIn(xml, 'SubjectConfirmationData', 'Recipient')).toEqual([ACS]);
      expect(valuesIn(xml, 'SubjectConfirmationData', 'InResponseTo')).toEqual(['_1']);
      expect(attributesIn(xml)).toEqual([
        ['username', 'ada'],
        ['email', 'ada@acme.test'],
        ['firstName', 'Ada'],
        ['roles', 'shop:clerk', 'staff'],
      ]);
    });

    test("maps attributes, and a user's text stays text under the signature", async () => {
      const xml = await login(ada, 'mapped');
      verifyWithXmlsec(xml, 'Response', certificate);
      verifyWithXmlsec(xml, 'Assertion', certificate);
      expect(attributesIn(xml)).toEqual([
        ['odd', ODD_TEXT],
        ['tenant', 'acme'],
        ['memberOf', '/eng/web'],
        ['Role', 'clerk'],
        ['Role', 'staff'],
      ]);
    });

    test('gives each value the type xs:string, as Keycloak does', async () => {
      const xml = await login(ada, 'open');
      expect(new Set(valuesIn(xml, 'AttributeValue', 'xsi:type'))).toEqual(new Set(['xs:string']));
      expect(valuesIn(xml, 'AttributeStatement', 'xmlns:xs')).toEqual(['http://www.w3.org/2001/XMLSchema']);
    });

    test('names its key as the metadata does, and lasts longer, if the client says so', async () => {
      const [keyName] = valuesIn((await send(`${endpoint}/descriptor`)).text, 'KeyName');
      const termsOf = async (app: string) => {
        const xml = await login(ada, app);
        verifyWithXmlsec(xml, 'Assertion', certificate);
        const [from, to] = ['NotBefore', 'NotOnOrAfter'].map((name) =>
          Date.parse(valuesIn(xml, 'Conditions', name)[0]),
        );
        return { keyNames: valuesIn(xml, 'KeyName'), minutes: (to - from) / MINUTE };
      };
      expect(await termsOf('lasting')).toEqual({ keyNames: [keyName, keyName], minutes: 1 + 30 });
      expect(await termsOf('open')).toEqual({ keyNames: [], minutes: 1 + 5 });
    });

    test.each([
      ['gcm', 'aes256-gcm', 1],
      ['cbc', 'aes128-cbc', 0],
    ])('is encrypted for the app %s', async (app, cipher, outerSignatures) => {
      const xml = await login(ada, app);
      expect(xml).toContain(`#${cipher}"`);
      expect(xml).not.toContain('ada@acme.test');
      expect(valuesIn(xml, 'Signature')).toHaveLength(outerSignatures);
      const plain = xmlsec1('--decrypt', ['--privkey-pem', pair.key], xml);
      verifyWithXmlsec(plain, 'Assertion', certificate);
      expect(plain).toContain('ada@acme.test');
    });

    test('shares the session with OpenID Connect, and gives a SAML client none of its grants', async () => {
      const { shop } = appsOf(ballast.urls);
      expect((await shop.redeem(await ada.open(shop.authorizationUrl()))).status).toBe(200);
      const wildcard = new App(ballast.urls, 'acme', 'wildcard', undefined, 'https://app.test/saml/a');
      expect(callbackFields(await ada.open(wildcard.authorizationUrl())).error).toBe('unauthorized_client');
    });

    test('by POST finds the session though the post has no cookie', async () => {
      const { headers } = await send(endpoint, {
        form: { SAMLRequest: base64(signWithXmlsec(authn('signing'), pair)) },
      });
      expect(headers['set-cookie']).toBeUndefined();
      expect(statusIn(xmlIn(await ada.open(headers.location)))).toBe('Success');
    });

    test('may start from a link, if the client has a name for it', async () => {
      const page = await ada.open(`${endpoint}/clients/portal`);
      expect(hiddenFields(page).RelayState).toBe('/home');
      expect(xmlIn(page)).not.toContain('InResponseTo');
      expect(hiddenFields(await ada.open(`${endpoint}/clients/portal?RelayState=x`)).RelayState).toBe('x');
      await expectRefused(await ada.open(`${endpoint}/clients/mapped`), 'unknown_client');
    });

    test('goes to the registered address that the request names', async () => {
      expect(formAction(await ada.open(loginUrl('open', { AssertionConsumerServiceIndex: '1' })))).toBe(`${ACS}2`);
      // This app has one address, under the index 0.
      expect(formAction(await ada.open(loginUrl('signing', { AssertionConsumerServiceIndex: '7' })))).toBe(ACS);
      const xml = await login(ada, 'wildcard', { AssertionConsumerServiceURL: 'https://app.test/saml/acs' });
      expect(valuesIn(xml, 'Response', 'Destination')).toEqual(['https://app.test/saml/acs']);
      expect(valuesIn(xml, 'Signature')).toHaveLength(1);
      expect(attributesIn(xml).at(-1)).toEqual(['roles', 'staff']);
    });

    test('keeps to ForceAuthn and IsPassive, and its page outlasts the request', async () => {
      expect(statusIn(await login(ada, 'open', { IsPassive: 'true' }))).toBe('Success');
      expect(statusIn(await login(browserFor(ballast.urls), 'open', { IsPassive: '1' }))).toBe('NoPassive');
      expect(statusIn(await login(ada, 'open', { IsPassive: 'true', ForceAuthn: 'true' }))).toBe('NoPassive');
      const page = await ada.open(loginUrl('open', { ForceAuthn: 'true' }));
      skipAhead(60 * MINUTE);
      expect(isLoginPage(await ada.open(page.url))).toBe(true);
      const xml = xmlIn(await ada.submit(page, { username: 'ada', password: PASSWORD }));
      expect(Date.parse(valuesIn(xml, 'AuthnStatement', 'AuthnInstant')[0])).toBeGreaterThan(Date.now() - 30 * MINUTE);
    });

    test('waits for a second factor that the client or the request asks for', async () => {
      const mfa =
        '<samlp:RequestedAuthnContext><saml:AuthnContextClassRef>https://refeds.org/profile/mfa</saml:AuthnContextClassRef></samlp:RequestedAuthnContext>';
      expect((await ada.open(loginUrl('vault'))).url).toContain('/login-actions/step');
      expect((await ada.open(loginUrl('open', {}, mfa))).url).toContain('/login-actions/step');
      expect(statusIn(await login(ada, 'vault', { IsPassive: 'true' }))).toBe('NoPassive');
    });

    test('names the user as the client allows', async () => {
      const nameId = async (app: string, content = '', browser = ada) =>
        valuesIn(await login(browser, app, {}, content), 'NameID')[0];
      const again = await signIn('open');
      expect(await nameId('open')).toBe(again.nameId);
      expect(await nameId('mapped')).not.toBe(again.nameId);
      expect(await nameId('open', policy('1.1:nameid-format:emailAddress'))).toBe(again.nameId);
      expect(await nameId('mapped', policy('1.1:nameid-format:emailAddress'))).toBe('ada@acme.test');
      const transient = policy('2.0:nameid-format:transient');
      expect(await nameId('mapped', transient)).not.toBe(await nameId('mapped', transient, again.browser));
    });

    test.each([
      ['silent', undefined, /^G-/],
      ['silent', EMAIL, /^ada@acme.test$/],
      ['silent', UNSPECIFIED, /^G-/],
      ['mailing', undefined, /^ada@acme.test$/],
      ['mailing', UNSPECIFIED, /^ada@acme.test$/],
      ['mailing', PERSISTENT, /^ada@acme.test$/],
      ['either', undefined, /^G-/],
      ['either', EMAIL, /^ada@acme.test$/],
    ])(
      'follows the metadata of "%s", which has a key and does not sign, if it asks for %s',
      async (app, asked, name) => {
        expect(valuesIn(await login(ada, app, {}, asked && policy(asked)), 'NameID')[0]).toMatch(name);
      },
    );

    test('checks a signature that the metadata does not promise, and lets the settings overrule the metadata', async () => {
      await expectRefused(await ada.open(urlOf(authn('silent'), otherPair)), 'bad_signature');
      await expectRefused(await ada.open(loginUrl('overruled')), 'unsigned');
      const signed = await ada.open(urlOf(authn('overruled', {}, policy(EMAIL)), pair));
      expect(valuesIn(xmlIn(signed), 'NameID')[0]).toMatch(/^G-/);
    });

    test("keeps Keycloak's NameIDs, an unverified address to itself, and users without the role out", async () => {
      const { browser, xml, nameId } = await signIn('open', 'bob@acme.test');
      expect(nameId).toBe('G-own');
      expect(xml).not.toContain('bob@');
      expect(valuesIn(await login(browser, 'mapped'), 'NameID')).toEqual(['G-any']);
      for (const format of ['emailAddress', 'unspecified']) {
        expect(statusIn(await login(browser, 'mapped', {}, policy(`1.1:nameid-format:${format}`)))).toBe(
          'InvalidNameIDPolicy',
        );
      }
      expect(statusIn(await login(browser, 'staff'))).toBe('RequestDenied');
      expect(statusIn(await login(ada, 'staff'))).toBe('Success');
      expect(statusIn(await login(ada, 'open', { ProtocolBinding: `${SAML}:bindings:HTTP-Artifact` }))).toBe(
        'UnsupportedBinding',
      );
    });
  });

  describe('bad input', () => {
    const post = (xml: string) => send(endpoint, { form: { SAMLRequest: base64(xml) } });
    const get = (...sent: Parameters<typeof urlOf>) => send(urlOf(...sent));
    const signed = () => signWithXmlsec(authn('signing'), pair);
    const ago = (minutes: number) => new Date(Date.now() - minutes * MINUTE).toISOString();
    const wrapped = (change = {}) => {
      const genuine = signWithXmlsec(authn('signing', { ID: '_a' }), pair);
      const [signature] = /<Signature.*<\/Signature>/s.exec(genuine);
      return authn(
        'signing',
        change,
        `${signature}<samlp:Extensions>${genuine.replace(signature, '')}</samlp:Extensions>`,
      );
    };

    test.each<[string, string, () => Promise<Reply>]>([
      ['no message', 'bad_binding', () => send(endpoint)],
      ['no base64', 'bad_binding', () => send(`${endpoint}?SAMLRequest=%00`)],
      ['no DEFLATE', 'bad_binding', () => send(`${endpoint}?SAMLRequest=////`)],
      ['two messages', 'bad_binding', () => send(`${loginUrl('signing')}&${redirectQuery(authn('signing'))}`)],
      ['a long RelayState', 'bad_binding', () => get(authn('open'), undefined, { RelayState: 'x'.repeat(2049) })],
      ['a compression bomb', 'xml_too_large', () => get(Buffer.alloc(8_000_000, ' '))],
      ['too many elements', 'xml_too_large', () => get(authn('open', {}, '<a/>'.repeat(400)))],
      ['nested namespaces', 'xml_too_deep', () => get('<a xmlns:b="c">'.repeat(2000))],
      [
        'too many attributes',
        'malformed_xml',
        () => get(`<a${Array.from({ length: 40 }, (_, n) => ` b${n}=""`).join('')}/>`),
      ],
      ['a DTD', 'xml_dtd', () => post(`<!DOCTYPE a [<!ENTITY b "open">]>${authn('&b;')}`)],
      [
        'a comment inside a NameID',
        'xml_comment',
        () => post(requestXml('LogoutRequest', 'open', {}, '<saml:NameID>ada<!---->.x</saml:NameID>')),
      ],
      ['unclosed XML', 'malformed_xml', () => post(authn('open').slice(0, -21))],
      ['no UTF-8', 'malformed_xml', () => get(Buffer.from([60, 255]))],
      ['an assertion', 'unsupported_message', () => post(requestXml('Response', 'open', {}))],
      [
        'an unsolicited LogoutResponse',
        'unsolicited',
        () => post(requestXml('LogoutResponse', 'open', { InResponseTo: '_a.b' })),
      ],
      ['an unknown app', 'unknown_client', () => get(authn('nobody'))],
      ['an OpenID Connect client', 'unknown_client', () => get(authn('shop'))],
      ['a disabled app', 'unknown_client', () => get(authn('off'))],
      ['another version', 'bad_request', () => get(authn('open', { Version: '1.1' }))],
      [
        'an unregistered address',
        'unregistered_address',
        () => get(authn('open', { AssertionConsumerServiceURL: `${ACS}3` })),
      ],
      [
        'an unregistered index',
        'unregistered_address',
        () => get(authn('open', { AssertionConsumerServiceIndex: '2' })),
      ],
      ['no address but a pattern', 'unregistered_address', () => get(authn('wildcard'))],
      [
        "another realm's request",
        'misaddressed',
        () => get(authn('open', { Destination: endpoint.replace('acme', 'other') })),
      ],
      ['a signed request to nobody', 'misaddressed', () => get(authn('signing', { Destination: undefined }), pair)],
      ['an old request', 'expired', () => get(authn('open', { IssueInstant: ago(11) }))],
      ['a request from the future', 'expired', () => get(authn('open', { IssueInstant: ago(-20) }))],
      ['no signature, though its metadata promises one', 'unsigned', () => get(authn('signing'))],
      ["a stranger's signature", 'bad_signature', () => get(authn('remote'), otherPair)],
      ['an added RelayState', 'bad_signature', () => send(`${loginUrl('signing')}&Relay%53tate=x`)],
      ['a changed request', 'bad_signature', () => post(signed().replace('Version=', 'ForceAuthn="true" Version='))],
      ['a wrapped request', 'wrapped_signature', () => post(wrapped())],
      ['a wrapped request with the same id', 'bad_signature', () => post(wrapped({ ID: '_a' }))],
      [
        'SHA-1',
        'weak_signature',
        () => post(signWithXmlsec(authn('signing'), pair, 'http://www.w3.org/2000/09/xmldsig#rsa-sha1')),
      ],
    ])('%s is refused as %s', async (_, reason, ask) => expectRefused(await ask(), reason));

    test.each([
      [{ saml: { metadata: '<a/>' } }, 'has no SPSSODescriptor'],
      [{ saml: { metadata: 'missing.xml' } }, 'there is no such file'],
      [{ saml: { metadata: metadataOf('b', [], 'javascript:alert(1)') } }, 'not an http:// or https:// address'],
      [{ saml: { metadata: metadataOf('other', [], ACS) } }, '"other" appears twice'],
      [{ saml: {} }, 'needs metadata, metadataUrl or acsUrls'],
      [{ saml: { acsUrls: [ACS], encrypt: true } }, 'needs an RSA encryptionCertificate'],
      [{ saml: { acsUrls: [ACS], requireSignedRequests: true } }, 'needs an RSA certificate'],
      [{ saml: { acsUrls: [ACS], attributes: [{ name: 'a' }] } }, 'needs exactly one of'],
    ])('faulty settings %# are refused with the cause', async (app, message) => {
      const clients = { app, other: { saml: { acsUrls: [ACS] } } };
      const { file, variables } = await Installation.create({ realms: { acme: { clients } } });
      expect(() => loadConfig(file, 'all', variables)).toThrow(message);
    });
  });

  describe('a logout', () => {
    const logoutXml = (app: string, { nameId, sid }: { nameId: string; sid?: string }) =>
      requestXml(
        'LogoutRequest',
        app,
        { Destination: endpoint },
        `<saml:NameID>${nameId}</saml:NameID>${sid ? `<samlp:SessionIndex>${sid}</samlp:SessionIndex>` : ''}`,
      );
    const bySoap = (xml: string) =>
      send(endpoint, { body: envelope(xml), headers: { 'content-type': 'text/xml; charset=utf-8' } });
    const toldOf = (sid: string) =>
      told
        .filter(({ xml }) => xml.includes(sid))
        .map(({ app }) => app)
        .sort();

    test('that is signed ends the session at once, is answered, and works only once', async () => {
      const session = await signIn('signing');
      const url = urlOf(logoutXml('signing', { nameId: session.nameId }), pair, { RelayState: 'back' });
      const elsewhere = urlOf(logoutXml('signing', { nameId: session.nameId }), pair);
      expect(statusIn(xmlIn(await browserFor(ballast.urls).open(elsewhere)))).toBe('RequestDenied');
      const reply = await session.browser.open(url);
      expect(callbackFields(reply).RelayState).toBe('back');
      expect(statusIn(xmlIn(reply))).toBe('Success');
      expect(await isSignedIn(session.browser)).toBe(false);
      const [{ sessionId }] = await eventsOf(ballast.urls, 'acme', { type: 'session.logout' });
      const logins = await eventsOf(ballast.urls, 'acme', { sessionId, type: 'login.*' });
      expect(logins).toContainEqual(expect.objectContaining({ type: 'login.succeeded', protocol: 'saml' }));

      await session.browser.signIn(loginUrl('signing'), 'ada', PASSWORD);
      await expectRefused(await session.browser.open(url), 'replayed');
      expect(await isSignedIn(session.browser)).toBe(true);
    });

    test.each([
      ['xml_too_large', `urn:${'x'.repeat(600)}`],
      ['malformed_xml', 'urn:&quot;>&lt;b/>'],
    ])('with a namespace that would grow when it is checked is %s', async (reason, namespace) => {
      const xml = logoutXml('signing', { nameId: 'G-any' }).replace(
        '<saml:NameID',
        `<saml:NameID xmlns:x="${namespace}"`,
      );
      await expectRefused(await bySoap(xml), reason);
    });

    test('that is unsigned ends nothing until the user agrees', async () => {
      const session = await signIn('open');
      const url = urlOf(logoutXml('open', session));
      expect(statusIn(xmlIn(await browserFor(ballast.urls).open(url)))).toBe('RequestDenied');
      expect(statusIn((await bySoap(logoutXml('open', session))).text)).toBe('RequestDenied');
      const question = await session.browser.open(url);
      // Neither the address from before the question, nor the question that another user got, stands for a yes.
      expect((await session.browser.open(question.url, { form: {} })).text).toContain('Sign out?');
      expect((await session.browser.submit(await ada.open(url))).text).toContain('Sign out?');
      expect(await isSignedIn(session.browser)).toBe(true);
      expect(statusIn(xmlIn(await session.browser.submit(question)))).toBe('Success');
      expect(await isSignedIn(session.browser)).toBe(false);
    });

    test("by SOAP ends only a session that has this app and this user, and another's browser is asked", async () => {
      const [session, other] = [await signIn('signing'), await signIn('open')];
      const ask = async (named: typeof session) =>
        (await bySoap(signWithXmlsec(logoutXml('signing', named), pair))).text;
      expect(statusIn(await ask({ ...session, nameId: 'G-else' }))).toBe('RequestDenied');
      expect(statusIn(await ask(other))).toBe('RequestDenied');
      expect((await other.browser.open(urlOf(logoutXml('signing', session), pair))).text).toContain('Sign out?');
      await expectRefused(await bySoap(logoutXml('signing', session)), 'unsigned');
      const answer = await ask(session);
      verifyWithXmlsec(answer, 'LogoutResponse', certificate);
      expect(statusIn(answer)).toBe('Success');
      expect([await isSignedIn(session.browser), await isSignedIn(other.browser)]).toEqual([false, true]);
    });

    test('by OpenID Connect has a frame for each app that has no SOAP', async () => {
      const { shop } = appsOf(ballast.urls);
      const { browser, sid } = await signIn('open');
      for (const app of ['post', 'soap', 'mapped', 'open']) await login(browser, app);
      const { id_token } = (await shop.redeem(await browser.open(shop.authorizationUrl()))).json;
      const page = await browser.open(
        `${shop.endpoint('logout')}?id_token_hint=${id_token}&post_logout_redirect_uri=${SIGNED_OUT}`,
      );
      expect(page.text).toContain(`href="${SIGNED_OUT}`);
      const frames = await Promise.all(framesIn(page).map((url) => browser.open(url)));
      expect(frames.map((frame) => valuesIn(xmlIn(frame), 'LogoutRequest', 'Destination')[0]).sort()).toEqual([
        `${appsUrl}/open`,
        `${appsUrl}/post`,
      ]);
      expect(valuesIn(xmlIn(frames[0]), 'SessionIndex')).toEqual([sid]);
      skipAhead(6 * MINUTE);
      await expectRefused(await browser.open(framesIn(page)[0]), 'expired');
    });

    test("of all a user's sessions reaches every app by its own binding, even one that was down", async () => {
      const { browser, sid } = await signIn('soap', 'bob@acme.test');
      for (const app of ['post', 'open']) await login(browser, app);
      const { items } = (await admin(ballast.urls, 'GET', '/realms/acme/users')).json;
      await admin(
        ballast.urls,
        'DELETE',
        `/realms/acme/users/${items.find(({ username }) => username.startsWith('bob')).id}/sessions`,
      );
      await expect.poll(() => toldOf(sid)).toEqual(['open', 'post', 'soap']);
      for (const { xml } of told.filter(({ app, xml }) => app !== 'open' && xml.includes(sid))) {
        verifyWithXmlsec(xml, 'LogoutRequest', certificate);
        expect(valuesIn(xml, 'NameID')).toEqual(['G-any']);
      }
    });
  });

  describe('certificates', () => {
    test("an app's roll over through its metadata, and no app's metadata troubles another", async () => {
      for (const app of ['dead', 'impostor']) expect((await ada.open(loginUrl(app))).status).toBe(503);
      expect(statusIn(await login(ada, 'remote'))).toBe('Success');
      published = [otherPair];
      skipAhead(8 * MINUTE);
      expect(statusIn(xmlIn(await ada.open(urlOf(authn('remote'), otherPair))))).toBe('Success');
      await expectRefused(await ada.open(loginUrl('remote')), 'bad_signature');
    });

    test("the realm's next one is published before it signs, and the last keeps its bytes", async () => {
      await admin(ballast.urls, 'POST', '/realms/acme/keys', { signsIn: '1h' });
      const [current, next] = certificatesIn((await send(`${endpoint}/descriptor`)).text);
      expect(current).toBe(certificate);
      verifyWithXmlsec(await login(ada, 'open'), 'Response', current);
      skipAhead(61 * MINUTE);
      verifyWithXmlsec(await login(ada, 'open'), 'Response', next);
    });
  });
});
