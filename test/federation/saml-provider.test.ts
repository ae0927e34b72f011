import { sign as signBytes, X509Certificate } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { deflateRawSync, inflateRawSync } from 'node:zlib';
import { decodeJwt } from 'jose';
import { beforeAll, describe, expect, test } from 'vitest';
import { loadConfig } from '../../src/config/load.js';
import { appsOf, CLIENTS } from '../identity/acme.js';
import { admin, browserFor, CALLBACK } from '../support/app.js';
import { createAuthority } from '../support/certificates.js';
import { temporaryFolder } from '../support/cleanup.js';
import { type Reply, send, serve } from '../support/http.js';
import { type InProcess, skipAhead, startInProcess } from '../support/in-process.js';
import { fileOf } from './saml-app.js';
import {
  assertion,
  base64,
  createKey,
  DSIG,
  encrypted,
  type Facts,
  ISSUER,
  type Key,
  logoutRequest,
  metadata,
  minutesOn,
  nameId,
  RSA_SHA256,
  response,
  SAML,
  SLO_URL,
  SSO_URL,
  sign,
  XMLENC,
} from './saml-forger.js';

/** Stands wherever a sender can write, and must never reach the log. */
const MARK = 'zz-marked-zz';
const WS = 'http://schemas.xmlsoap.org/ws/2005/05/identity/claims/';
const TRANSIENT = `${SAML}:nameid-format:transient`;
const CBC = { cipher: `${XMLENC}aes256-cbc` };

let ballast: InProcess;
let key: Key;
let nextKey: Key;
let stranger: Key;
let realmCertificate: string;
let published: string | undefined;

const endpoint = (alias = 'idp', realm = 'acme') => `${ballast.urls.identity}/realms/${realm}/broker/${alias}/endpoint`;
const inflate = (url: string, field: string) =>
  inflateRawSync(Buffer.from(new URL(url).searchParams.get(field), 'base64')).toString();

async function encryptionCertificate(realm: string): Promise<string> {
  const { text } = await send(`${endpoint('idp', realm)}/descriptor`);
  return String(new X509Certificate(Buffer.from(/use="encryption".*?Certificate>([^<]+)/.exec(text)[1], 'base64')));
}

/** A browser that has been sent to the provider. */
async function begin(alias = 'idp', realm = 'acme', fields = {}) {
  const { shop } = appsOf(ballast.urls, realm);
  const browser = browserFor(ballast.urls);
  const { location } = (await browser.open(shop.authorizationUrl({ kc_idp_hint: alias, ...fields }))).headers;
  const request = inflate(location, 'SAMLRequest');
  const callbackUrl = endpoint(alias, realm);
  const facts: Facts = { requestId: / ID="([^"]+)"/.exec(request)[1], callbackUrl, audience: shop.issuer };
  const RelayState = new URL(location).searchParams.get('RelayState');
  const post = (xml: string | Buffer) => browser.open(callbackUrl, { form: { SAMLResponse: base64(xml), RelayState } });
  return { shop, request, facts, post };
}

type Write = (facts: Facts) => string | Buffer | Promise<string>;

const sound = (facts: Facts, signer = key) => response(facts, sign(assertion(facts), signer));

async function signIn(write: Write, alias?: string, realm?: string) {
  const { shop, facts, post } = await begin(alias, realm);
  const tokens = (await shop.redeem(await post(await write(facts)))).json;
  const isLive = async () => (await shop.userinfo(tokens.access_token)).status === 200;
  return { claims: decodeJwt(tokens.id_token), isLive };
}

async function expectRefusal(cause: string, act: () => Promise<Reply>): Promise<void> {
  const from = ballast.logLines.length;
  const reply = await act();
  expect(reply.headers.location ?? '').not.toContain(CALLBACK);
  expect(reply.status).toBeLessThan(500);
  await expect.poll(() => JSON.stringify(ballast.logLines.slice(from))).toContain(cause);
  expect(JSON.stringify(ballast.logLines.slice(from)) + reply.text).not.toContain(MARK);
}

async function expectRefused(cause: string, write: Write, alias?: string, realm?: string): Promise<void> {
  const { facts, post } = await begin(alias, realm);
  const xml = await write({ ...facts, name: MARK });
  await expectRefusal(cause, () => post(xml));
}

describe('a SAML provider', () => {
  beforeAll(async () => {
    [key, nextKey, stranger] = [createKey(), createKey(), createKey()];
    const file = join(temporaryFolder(), 'idp.xml');
    writeFileSync(file, metadata([key]));
    published = metadata([key]);
    const metadataUrl = await serve((_, reply) => reply.writeHead(published ? 200 : 503).end(published));
    const listed = (...keys: Key[]) => ({
      type: 'saml',
      entityId: ISSUER,
      ssoUrl: SSO_URL,
      certificates: keys.map(({ file }) => file),
    });
    const rules = [{ claim: 'groups', equals: 'g149', roles: ['staff'] }];
    const acme = {
      idp: { type: 'saml', metadata: file, rules },
      listed: { ...listed(key, nextKey), trustEmail: true },
      staff: { ...listed(key), profile: { id: 'employee', username: 'employee' } },
      moved: { ...listed(key), decryptionKey: fileOf(nextKey.key) },
      fetched: { type: 'saml', metadataUrl },
      down: { type: 'saml', metadataUrl },
    };
    ballast = await startInProcess({
      realms: {
        acme: { clients: CLIENTS, roles: ['staff'], identityProviders: acme },
        globex: { clients: CLIENTS, identityProviders: { idp: listed(stranger), shared: listed(key) } },
      },
    });
    realmCertificate = await encryptionCertificate('acme');
  });

  test.each<[string, Write]>([
    ['the assertion is signed', sound],
    ['the response is signed', (facts) => sign(response(facts, assertion(facts)), key)],
    ['both are signed', (facts) => sign(sound(facts), key)],
    ["the provider's clock is two minutes ahead", (facts) => sound({ ...facts, at: 2 })],
    [
      'it uses AES-GCM',
      async (facts) => response(facts, await encrypted(sign(assertion(facts), key), realmCertificate)),
    ],
    [
      "it uses AES-CBC inside a signed response, and that response's prefixes",
      async (facts) => {
        const bare = assertion(facts).replace(/ xmlns:\w+="[^"]*"/g, '');
        return sign(response(facts, await encrypted(bare, realmCertificate, CBC)), key);
      },
    ],
  ])('signs a user in if %s', async (_, write) => {
    expect((await signIn(write)).claims.sub).toBe((await signIn(sound)).claims.sub);
  });

  test('may encrypt for its `decryptionKey`, which serves no other provider and which the API hides', async () => {
    const write: Write = async (facts) =>
      response(facts, await encrypted(sign(assertion({ ...facts, name: 'moved' }), key), nextKey.cert));
    expect(await (await signIn(write, 'moved')).isLive()).toBe(true);
    await expectRefused('undecryptable', write, 'listed');
    const { json } = await admin(ballast.urls, 'GET', '/realms/acme/identity-providers/moved');
    expect(json.settings.decryptionKey).toBeNull();
  });

  test('is asked for no format or method, and for a new login only if the app asks', async () => {
    expect((await begin()).request).not.toMatch(/ForceAuthn|Format=|RequestedAuthnContext/);
    expect((await begin('idp', 'acme', { prompt: 'login' })).request).toContain('ForceAuthn="true"');
  });

  test.each([
    ['entra', [`${WS}name`, `${WS}emailaddress`, `${WS}givenname`, `${WS}surname`]],
    ['adfs', [`${WS}upn`, `${WS}emailaddress`, `${WS}givenname`, `${WS}surname`]],
    ['okta', ['login', 'email', 'firstName', 'lastName']],
    [
      'edu',
      ['1.3.6.1.4.1.5923.1.1.1.6', '0.9.2342.19200300.100.1.3', '2.5.4.42', '2.5.4.4'].map((id) => `urn:oid:${id}`),
    ],
  ])('fills the profile from the usual names: %s', async (name, names) => {
    const values = [name, `${name}@idp.test`, 'Zoë', 'O&apos;Neil &amp; &lt;Co&gt;'];
    const attributes = Object.fromEntries(names.map((attribute, index) => [attribute, [values[index]]]));
    expect((await signIn((facts) => sound({ ...facts, name: `id-${name}`, attributes }))).claims).toMatchObject({
      preferred_username: name,
      email: `${name}@idp.test`,
      email_verified: false,
      given_name: 'Zoë',
      family_name: "O'Neil & <Co>",
    });
  });

  test.each([
    ['gus@idp.test', 'urn:oasis:names:tc:SAML:1.1:nameid-format:emailAddress', 'gus@idp.test'],
    ['hal@idp.test', 'urn:oasis:names:tc:SAML:1.1:nameid-format:unspecified', 'hal@idp.test'],
    ['ida@idp.test', `${SAML}:nameid-format:persistent`, 'ida@idp.test'],
    ['jon', 'urn:oasis:names:tc:SAML:1.1:nameid-format:unspecified', undefined],
  ])('may send only the NameID %s, as %s', async (name, format, email) => {
    const { claims } = await signIn((facts) => sound({ ...facts, name, format }), 'listed');
    expect(claims.email).toBe(email);
  });

  test.each([
    ['as they are', (text: string) => text],
    ['in a CDATA section', (text: string) => `<![CDATA[${text}]]>`],
  ])("may send Unicode's line separators %s, and its signature still covers them", async (name, wrap) => {
    const text = 'one\u2028two\u2029three\u0085four';
    const attributes = { note: [text.replace(/\W/g, (character) => `&#${character.charCodeAt(0)};`)] };
    const sending = (sent: string) => (facts: Facts) => {
      const xml = sound({ ...facts, name, attributes });
      expect(xml).toContain(text);
      return xml.replace(text, wrap(sent));
    };
    expect(await (await signIn(sending(text))).isLive()).toBe(true);
    await expectRefused('bad_signature', sending(text.replace('\u2028', '\n')));
  });

  test('may send a thousand groups, each in a typed attribute of its own, which rules read', async () => {
    const schema = 'http://www.w3.org/2001/XMLSchema';
    const groups = Array.from({ length: 1000 }, (_, index) => {
      const name = index === 999 ? 'g149' : `CN=${'g'.repeat(100)}${index}`;
      const value = `<saml:AttributeValue xmlns:xs="${schema}" xmlns:xsi="${schema}-instance" xsi:type="xs:string">${name}</saml:AttributeValue>`;
      return `<saml:Attribute Name="groups" NameFormat="${SAML}:attrname-format:basic">${value}</saml:Attribute>`;
    });
    const { claims } = await signIn((facts) => {
      const xml = assertion({ ...facts, name: 'grouped' }).replace('<saml:AttributeStatement>', `$&${groups.join('')}`);
      return response(facts, sign(xml, key));
    });
    expect((await admin(ballast.urls, 'GET', `/realms/acme/users/${claims.sub}`)).json.roles).toContain('staff');
  });

  test('may name the user by an attribute, while the NameID changes', async () => {
    const as =
      (name: string, ...employee: string[]) =>
      (facts: Facts) =>
        sound({ ...facts, name, format: TRANSIENT, attributes: { employee } });
    expect((await signIn(as('one', 'e17'), 'staff')).claims.sub).toBe(
      (await signIn(as('two', 'e17'), 'staff')).claims.sub,
    );
    await expectRefused('no_subject', as('three'), 'staff');
    await expectRefused('no_subject', as('four', 'e17', MARK), 'staff');
  });

  test('may decline, and only a known status is logged', async () => {
    await expectRefused('answered AuthnFailed', (facts) => response(facts, '', 'AuthnFailed'));
    await expectRefused('answered with a failure', (facts) => response(facts, sign(assertion(facts), key), MARK));
  });

  describe('is refused, with the cause in the log, for', () => {
    const edited = (from: string | RegExp, to: string) => (facts: Facts) =>
      response(facts, sign(assertion(facts).replace(from, to), key));
    const saying = (other: Partial<Facts>) => (facts: Facts) =>
      response(facts, sign(assertion({ ...facts, ...other }), key));
    const after = (from: string | RegExp, to: string) => (facts: Facts) => sound(facts).replace(from, to);
    const signedWith = (options: object) => (facts: Facts) => response(facts, sign(assertion(facts), key, options));
    const sealed =
      (write: Write, options = {}) =>
      async (facts: Facts) =>
        response(facts, await encrypted(String(await write(facts)), realmCertificate, options));
    const signed = (facts: Facts) => sign(assertion(facts), key);

    test.each<[string, string, Write]>([
      ['no signature', 'unsigned', (facts) => response(facts, assertion(facts))],
      ['a changed name', 'bad_signature', after(MARK, 'admin')],
      [
        'a changed response',
        'bad_signature',
        (facts) => sign(sound(facts), key).replace('Version="2.0"', 'Version="2"'),
      ],
      ['a key that only the message carries', 'unknown_key', (facts) => sound(facts, stranger)],
      ['SHA-1', 'weak_signature', signedWith({ method: `${DSIG}rsa-sha1` })],
      ['a SHA-1 digest', 'weak_signature', signedWith({ digest: `${DSIG}sha1` })],
      ['an HMAC keyed with the certificate', 'weak_signature', signedWith({ method: `${DSIG}hmac-sha1` })],
      ['a second reference', 'wrapped_signature', after(/<ds:Reference.*<\/ds:Reference>/s, '$&$&')],
      ['a second signature', 'wrapped_signature', after(/<ds:Signature.*<\/ds:Signature>/s, '$&$&')],
      ['an expired confirmation', 'expired', saying({ at: -10 })],
      ['expired conditions', 'expired', edited(/(NotBefore="\S+ NotOnOrAfter=")[^"]+/, `$1${minutesOn(-10)}`)],
      ['an ended session', 'expired', edited('AuthnInstant', `SessionNotOnOrAfter="${minutesOn(-10)}" $&`)],
      ['no expiry', 'never expires', edited(/ NotOnOrAfter="[^"]+"/g, '')],
      ['a time that is none', 'NotBefore is not a time', edited(/NotBefore="[^"]+"/, `NotBefore="${MARK}"`)],
      ['the future', 'not_yet_valid', saying({ at: 30 })],
      ['another Destination', 'wrong_destination', after('Destination="', `$&${MARK}`)],
      ['no signed Destination', 'wrong_destination', (facts) => sign(after(/Destination="\S+/, '')(facts), key)],
      ['another Recipient', 'wrong_recipient', saying({ callbackUrl: MARK })],
      ['no bearer', 'wrong_recipient', edited('cm:bearer', 'cm:holder-of-key')],
      ['another Audience', 'wrong_audience', saying({ audience: MARK })],
      ['no Audience', 'wrong_audience', edited(/<saml:Conditions.*Conditions>/s, '')],
      ['an unknown condition', 'a condition other', edited('</saml:Conditions>', '<saml:Condition/>$&')],
      ["another assertion's Issuer", 'wrong_issuer', saying({ issuer: MARK })],
      ["another response's Issuer", 'wrong_issuer', after(ISSUER, MARK)],
      ['no AuthnStatement', 'no AuthnStatement', edited(/<saml:AuthnStatement[^>]*>/, '')],
      ['an unsolicited assertion in a response that names the request', 'unsolicited', edited(/InResponseTo="\S+/, '')],
      [
        'an unsolicited response',
        'unsolicited',
        (facts) => sign(response(facts, assertion(facts)).replace(/InResponseTo="[^"]+"/g, ''), key),
      ],
      ['a transient NameID', 'transient_subject', saying({ format: TRANSIENT })],
      ['a blank NameID', 'no_subject', saying({ name: ' ' })],
      ['an element inside a NameID', 'no_subject', saying({ name: `admin<b>${MARK}</b>` })],
      ['a comment inside a NameID', 'xml_comment', after(MARK, 'zz<!---->-marked-zz')],
      ['a processing instruction inside a NameID', 'xml_comment', after(MARK, 'zz<?x -marked-zz?>')],
      ['a DTD', 'xml_dtd', after(/^/, `<!DOCTYPE a [<!ENTITY e "${MARK}">]>`)],
      ['too many bytes', 'xml_too_large', after(MARK, MARK.repeat(44_000))],
      ['too many nodes', 'xml_too_large', after(MARK, '<a/>'.repeat(8000))],
      [
        'a namespace that would be copied often',
        'xml_too_large',
        after(MARK, `<a xmlns:p="${MARK.repeat(9000)}">${'<p:b/>'.repeat(2000)}</a>`),
      ],
      ['deep nesting', 'xml_too_deep', after(MARK, '<a>'.repeat(20_000) + '</a>'.repeat(20_000))],
      ['a compression bomb', 'xml_too_large', () => deflateRawSync(Buffer.alloc(20_000_000, '<'))],
      ['broken XML', 'malformed_xml', after('</samlp:Response>', `<${MARK}`)],
      ['a bare assertion', 'not a SAML 2.0 Response', signed],
      ['an encrypted assertion with no signature', 'unsigned', sealed(assertion)],
      ['an encrypted comment', 'xml_comment', sealed((facts) => signed(facts).replace(MARK, 'zz<!---->-marked-zz'))],
      ['an encrypted DTD', 'xml_dtd', sealed((facts) => `<!DOCTYPE a>${signed(facts)}`)],
      ['two encrypted assertions', 'wrapped_signature', sealed((facts) => assertion(facts) + signed(facts))],
      [
        'RSA 1.5',
        'weak_encryption',
        async (facts) => sign(await sealed(signed, { transport: `${XMLENC}rsa-1_5` })(facts), key),
      ],
      ['AES-CBC that no signature covers', 'weak_encryption', sealed(signed, CBC)],
      [
        'an altered AES-CBC ciphertext, before it is decrypted',
        'bad_signature',
        async (facts) => sign(await sealed(signed, CBC)(facts), key).replace('<xenc:CipherValue>', '$&AAAA'),
      ],
      [
        "encryption for another's key",
        'undecryptable',
        async (facts) => response(facts, await encrypted(signed(facts), key.cert)),
      ],
    ])('%s', (_, cause, write) => expectRefused(cause, write));

    const split = (xml: string) => {
      const [signature] = /<ds:Signature.*<\/ds:Signature>/s.exec(xml);
      return { whole: xml, signature, bare: xml.replace(signature, '') };
    };
    const first = (xml: string, content: string) => xml.replace('</saml:Issuer>', `$&${content}`);
    const last = (xml: string, content: string) => xml.replace(/<\/[\w:]+>$/, `${content}$&`);

    test.each<[string, (genuine: ReturnType<typeof split>, forged: string) => string]>([
      [
        'XSW 1: a signed response inside its signature',
        ({ signature, bare }, forged) => first(forged, last(signature, bare)),
      ],
      [
        'XSW 2: a signed response beside its signature',
        ({ signature, bare }, forged) => first(forged, bare + signature),
      ],
      ["a response with another's signature", ({ signature }, forged) => first(forged, signature)],
    ])('%s', (_, wrap) =>
      expectRefused('wrapped_signature', (facts) =>
        wrap(
          split(sign(response(facts, assertion(facts)), key)),
          response(facts, assertion({ ...facts, name: 'admin' })),
        ),
      ),
    );

    test.each<[string, (genuine: ReturnType<typeof split>, forged: string) => string]>([
      ['XSW 3: an unsigned assertion before a signed one', ({ whole }, forged) => forged + whole],
      ['an unsigned assertion after a signed one', ({ whole }, forged) => whole + forged],
      ['XSW 4: a signed assertion inside an unsigned one', ({ whole }, forged) => last(forged, whole)],
      ['XSW 5: the signature in the forgery', ({ signature, bare }, forged) => first(forged, signature) + bare],
      [
        'XSW 6: the original inside the signature',
        ({ signature, bare }, forged) => first(forged, last(signature, bare)),
      ],
      [
        'XSW 7: the original in Extensions',
        ({ whole }, forged) => `<samlp:Extensions>${whole}</samlp:Extensions>${forged}`,
      ],
      [
        'XSW 8: the original in an Object',
        ({ signature, bare }, forged) => first(forged, last(signature, `<ds:Object>${bare}</ds:Object>`)),
      ],
      [
        'a forgery in another namespace',
        ({ whole }, forged) => forged.replaceAll(`${SAML}:assertion`, 'urn:x') + whole,
      ],
    ])('%s', (_, wrap) =>
      expectRefused('wrapped_signature', (facts) =>
        response(facts, wrap(split(signed(facts)), assertion({ ...facts, name: 'admin' }))),
      ),
    );
  });

  test('has nothing read that is hidden inside its signature', async () => {
    const hidden = `<ds:Object>${nameId({ name: 'admin' })}</ds:Object></ds:Signature>`;
    const { claims } = await signIn((facts) => sound(facts).replace('</ds:Signature>', hidden));
    expect(claims.sub).toBe((await signIn(sound)).claims.sub);
  });

  test('cannot have an answer used twice, or sent with no login', async () => {
    const { facts, post } = await begin();
    const genuine = sign(assertion({ ...facts, name: 'once' }), key);
    expect((await post(response(facts, genuine))).headers.location).toContain('code=');
    await expectRefusal('unknown_state', () => post(response(facts, genuine)));
    await expectRefused('replayed', () => response(facts, genuine));
    await expectRefused('replayed', (next) => response(next, genuine));
    const form = { SAMLResponse: base64(sound({ ...facts, name: MARK })) };
    await expectRefusal('unknown_state', () => browserFor(ballast.urls).open(endpoint(), { form }));
  });

  test('cannot assert for another realm or alias', async () => {
    await expectRefused('unknown_key', sound, 'idp', 'globex');
    const { callbackUrl, audience } = (await begin()).facts;
    const meantFor = (other: Partial<Facts>) => (facts: Facts) =>
      response(facts, sign(assertion({ ...facts, ...other }), key));
    await expectRefused('wrong_audience', meantFor({ callbackUrl, audience }), 'shared', 'globex');
    await expectRefused('wrong_recipient', meantFor({ callbackUrl }), 'listed');
    const twin = (facts: Facts) => sound({ ...facts, name: 'twin', attributes: { uid: [`twin-${facts.requestId}`] } });
    expect((await signIn(twin, 'listed')).claims.sub).not.toBe((await signIn(twin)).claims.sub);
  });

  test('rolls its certificate over by a list', async () => {
    const by = (signer: Key) => signIn((facts) => sound({ ...facts, name: 'rolled' }, signer), 'listed');
    expect((await by(nextKey)).claims.sub).toBe((await by(key)).claims.sub);
  });

  test('rolls its certificate over by its metadata, and an outage there stops only who has no copy', async () => {
    const by = (signer: Key) => (facts: Facts) => sound({ ...facts, name: 'fetched' }, signer);
    await signIn(by(key), 'fetched');
    published = metadata([nextKey]);
    skipAhead(10_000);
    await signIn(by(nextKey), 'fetched');
    await expectRefused('unknown_key', by(key), 'fetched');
    published = undefined;
    skipAhead(3_600_000);
    await signIn(by(nextKey), 'fetched');
    const url = appsOf(ballast.urls).shop.authorizationUrl({ kc_idp_hint: 'down' });
    expect((await browserFor(ballast.urls).open(url)).status).toBe(503);
    expect((await send(`${endpoint('down')}/descriptor`)).status).toBe(200);
  });

  test("may encrypt for the realm's old key or its new one", async () => {
    const old = await encryptionCertificate('globex');
    await admin(ballast.urls, 'POST', '/realms/globex/keys', {});
    await expect.poll(() => encryptionCertificate('globex')).not.toBe(old);
    for (const certificate of [old, await encryptionCertificate('globex')]) {
      const write = async (facts: Facts) => response(facts, await encrypted(sign(assertion(facts), key), certificate));
      await signIn(write, 'shared', 'globex');
    }
  });

  describe('that says a user has signed out', () => {
    const asking = (name: string, other: Partial<Facts> = {}) =>
      logoutRequest({ callbackUrl: endpoint(), ...other }, nameId({ name }));
    const byPost = (xml: string, url = endpoint()) => send(url, { form: { SAMLRequest: base64(xml) } });
    const userNamed = (name: string) => signIn((facts) => sound({ ...facts, name }));
    function byRedirect(xml: string, signer?: Key): Promise<Reply> {
      const query = new URLSearchParams({ SAMLRequest: base64(deflateRawSync(xml)), RelayState: 'back' });
      if (signer) {
        query.set('SigAlg', RSA_SHA256);
        query.set('Signature', base64(signBytes('sha256', Buffer.from(String(query)), signer.key)));
      }
      return send(`${endpoint()}?${query}`);
    }

    test("ends that user's sessions, once, and is answered", async () => {
      const sessions = [await userNamed('leaver'), await userNamed('leaver'), await userNamed('stayer')];
      const request = asking('leaver');
      const { location } = (await byRedirect(request, key)).headers;
      expect(await Promise.all(sessions.map(({ isLive }) => isLive()))).toEqual([false, false, true]);
      expect(location).toMatch(new RegExp(`^${SLO_URL}.*RelayState=back.*Signature=`));
      expect(inflate(location, 'SAMLResponse')).toContain(`InResponseTo="${/ ID="([^"]+)"/.exec(request)[1]}"`);

      const later = await userNamed('leaver');
      await byRedirect(request, key);
      expect(await later.isLive()).toBe(true);
      const who = await encrypted(nameId({ name: 'leaver' }), realmCertificate, { name: 'EncryptedID' });
      await byPost(sign(logoutRequest({ callbackUrl: endpoint() }, who), key));
      expect(await later.isLive()).toBe(false);
    });

    test('ends nothing unless it is signed, fresh and meant for this endpoint', async () => {
      const { isLive } = await userNamed('target');
      await expectRefusal('unsigned', () => byRedirect(asking('target')));
      await expectRefusal('unsigned', () => byPost(asking('target')));
      await expectRefusal('bad_signature', () => byRedirect(asking('target'), stranger));
      await expectRefusal('bad_signature', () => byPost(sign(asking(MARK), key).replace(MARK, 'target')));
      await expectRefusal('expired', () => byRedirect(asking('target', { at: -10 }), key));
      await expectRefusal('wrong_issuer', () => byRedirect(asking('target', { issuer: MARK }), key));
      await expectRefusal('wrong_destination', () => byRedirect(asking('target', { callbackUrl: MARK }), key));
      await expectRefusal('xml_too_large', () => byRedirect('<'.repeat(2_000_000)));
      await byPost(sign(asking('target', { callbackUrl: endpoint('listed') }), key), endpoint('listed'));
      expect(await isLive()).toBe(true);
    });

    test('is not invited to where a NameID finds no user', async () => {
      expect((await send(`${endpoint()}/descriptor`)).text).toContain('SingleLogoutService');
      expect((await send(`${endpoint('staff')}/descriptor`)).text).not.toContain('SingleLogoutService');
    });
  });

  test.each<[string, () => object]>([
    ['needs metadataUrl or metadata', () => ({})],
    ['needs a signing certificate', () => ({ entityId: ISSUER, ssoUrl: SSO_URL })],
    ['needs a signing certificate', () => ({ metadata: metadata([]) })],
    ['needs a signing certificate', () => ({ metadata: metadata([key], 'encryption') })],
    ['must list a certificate', () => ({ metadataUrl: SSO_URL, certificates: [] })],
    ['must have an RSA key', () => ({ metadataUrl: SSO_URL, certificates: [createAuthority().ca] })],
    ['must be in PEM format', () => ({ metadataUrl: SSO_URL, certificates: [ballast.installation.file] })],
    ['no sign-on service for this binding', () => ({ metadata: metadata([key]), binding: 'post' })],
    ['not both', () => ({ metadata: metadata([key]), metadataUrl: SSO_URL })],
    ['has a DTD', () => ({ metadata: `<!DOCTYPE a>${metadata([key])}` })],
  ])('is a fault in the config if it %s', (message, settings) => {
    const file = join(temporaryFolder(), 'ballast.yaml');
    const identityProviders = { idp: { type: 'saml', ...settings() } };
    writeFileSync(file, JSON.stringify({ realms: { acme: { identityProviders } } }));
    expect(() => loadConfig(file, 'all', {})).toThrow(message);
  });
});
