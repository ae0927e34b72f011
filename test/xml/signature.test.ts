import type { Element } from '@xmldom/xmldom';
import { expect, test } from 'vitest';
import { REQUEST_LIMITS } from '../../src/xml/bindings.js';
import { BadXml, parseBounded } from '../../src/xml/bounded.js';
import { verifiedElement } from '../../src/xml/signature.js';
import { createKey, DSIG, SAML, sign } from '../federation/saml-forger.js';

const key = createKey();

function signed(name: string, { id = '_a', content = '' } = {}): string {
  const prefixes = `xmlns:samlp="${SAML}:protocol" xmlns:saml="${SAML}:assertion"`;
  return sign(`<${name} ${prefixes} ID="${id}"><saml:Issuer>me</saml:Issuer>${content}</${name}>`, key);
}

const FOREIGN_VALUE = '<saml:AttributeValue><Reference xmlns="urn:hr"><Transform/></Reference></saml:AttributeValue>';
const SEPARATED = 'a\u2028&lt;b&gt;&amp;amp;\n]';
const request = signed('samlp:LogoutRequest');
const assertion = signed('saml:Assertion', { id: '_b' });
const changed = (from: string | RegExp, to: string) => request.replace(from, to);
const inObject = (xml: string) => changed('</ds:Signature>', `<ds:Object>${xml}</ds:Object>$&`);

/** Puts the message first in an envelope, as SOAP does, and gives its id or the code of the refusal. */
function verdictOf(message: string): string | null {
  const xml = `<Body>${message}</Body>`;
  const element = parseBounded(xml, REQUEST_LIMITS).firstChild as Element;
  try {
    return verifiedElement(xml, element, [key.cert]).getAttribute('ID');
  } catch (error) {
    if (error instanceof BadXml) return error.code;
    throw error;
  }
}

test.each([
  ['a request', `${request}<Other ID="_b"/>`],
  ['a response whose assertion is signed too', signed('samlp:Response', { content: assertion })],
  ["an assertion whose content has a signature's names", signed('saml:Assertion', { content: FOREIGN_VALUE })],
  [
    'markup beside a line separator in a CDATA section',
    signed('saml:Assertion', { content: SEPARATED.replace('\u2028', '&#8232;') }).replace(
      SEPARATED,
      '<![CDATA[a\u2028<b>&amp;\n]]]>',
    ),
  ],
])('%s passes', (_, message) => expect(verdictOf(message)).toBe('_a'));

test.each([
  ['an empty id', 'wrapped_signature', request.replaceAll('_a"', '"')],
  ['a quote in the id', 'wrapped_signature', signed('samlp:LogoutRequest', { id: '_&quot;' })],
  ['a signed assertion in a request', 'wrapped_signature', signed('samlp:LogoutRequest', { content: assertion })],
  ['a second reference', 'wrapped_signature', inObject('<Reference/>')],
  ['a reference that was added after signing', 'bad_signature', changed('</samlp:', '<Reference URI="#_a"/>$&')],
  ['a third transform', 'wrapped_signature', inObject('<Transform/>')],
  ['no enveloped transform', 'wrapped_signature', changed(/<ds:Transform [^>]*enveloped[^>]*>/, '')],
  ['no signature method', 'weak_signature', changed(/<ds:SignatureMethod[^>]*>/, '')],
  ['a second, weak signature method', 'weak_signature', inObject(`<SignatureMethod Algorithm="${DSIG}rsa-sha1"/>`)],
  ['an unknown digest', 'weak_signature', changed('xmlenc#sha256', 'xmlenc#ripemd160')],
  ['another element with its name', 'bad_signature', `${request}<LogoutRequest/>`],
  ['another element with its id', 'bad_signature', `${request}<Other ID="_a"/>`],
  ['a name that the two parsers read differently', 'bad_signature', `${request}<Other a\u{10000}="b"/>`],
])('a message with %s is refused as %s', (_, code, message) => expect(verdictOf(message)).toBe(code));
