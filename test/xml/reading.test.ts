import { deflateRawSync } from 'node:zlib';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import {
  REQUEST_LIMITS,
  RESPONSE_LIMITS,
  readPost,
  readRedirect,
  writePost,
  writeRedirect,
} from '../../src/xml/bindings.js';
import { BadXml, parseBounded } from '../../src/xml/bounded.js';
import { isWritable, parseXml, tag } from '../../src/xml/xml.js';

const ROOMY = { bytes: 100_000, nodes: 10_000, comments: true };

/** The code of the refusal, or `read`. Any other error is thrown on. */
function verdictOf(read: () => unknown): string {
  try {
    read();
    return 'read';
  } catch (error) {
    if (error instanceof BadXml) return error.code;
    throw error;
  }
}

const text = fc.oneof(fc.string(), fc.string({ unit: 'binary' }).filter(isWritable));
const { element } = fc.letrec((tie) => ({
  element: fc
    .tuple(
      fc.dictionary(fc.constantFrom('a', 'b', 'ID'), text),
      fc.array(fc.oneof({ maxDepth: 3 }, text, tie('element')), { maxLength: 3 }),
    )
    .map(([attributes, content]) => tag('e', attributes, ...content)),
}));

function nodesIn(root): number {
  return [root, ...root.getElementsByTagName('*')].reduce((sum, { attributes }) => sum + 1 + attributes.length, 0);
}

test('a document has as many nodes as the parser finds', () => {
  fc.assert(
    fc.property(element, ({ xml }) => {
      const nodes = nodesIn(parseXml(xml));
      expect(verdictOf(() => parseBounded(xml, { ...ROOMY, nodes }))).toBe('read');
      expect(verdictOf(() => parseBounded(xml, { ...ROOMY, nodes: nodes - 1 }))).toBe('xml_too_large');
    }),
  );
});

test('no stray markup hides a node from the count', () => {
  const stray = fc.constantFrom(
    ...[
      '<e>',
      '</e>',
      '<e/>',
      '<e a="',
      "<e a='",
      '"/>',
      '<!--',
      '-->',
      '<!-->',
      '<![CDATA[',
      ']]>',
      '<?p',
      '?>',
      '<?>',
    ],
    ...['<!DOCTYPE e>', '&lt;', '&x;', '<', '>', '"', ' ', '\u0085', '\u00A0', '\0'],
  );
  fc.assert(
    fc.property(fc.array(stray, { maxLength: 6 }), (pieces) => {
      const xml = `<e>${pieces.join('')}</e>`;
      const isRead = verdictOf(() => parseBounded(xml, { ...ROOMY, nodes: 2 })) === 'read';
      expect(isRead ? nodesIn(parseXml(xml)) : 0).toBeLessThanOrEqual(2);
    }),
  );
});

test('each binding reads what it wrote', () => {
  fc.assert(
    fc.property(element, fc.string({ unit: 'binary', minLength: 1 }), (message, relayState) => {
      const outgoing = { url: 'https://app.test/saml?a=b', field: 'SAMLResponse', message, relayState };
      const sent = { xml: message.xml, relayState, isSigned: false };
      expect(readPost(new URLSearchParams(writePost(outgoing).fields), RESPONSE_LIMITS)).toMatchObject(sent);
      expect(readRedirect(new URL(writeRedirect(outgoing).redirect).search.slice(1), RESPONSE_LIMITS)).toMatchObject(
        sent,
      );
    }),
  );
});

test('a damaged message is read or refused', () => {
  fc.assert(
    fc.property(element, fc.nat(), fc.nat(255), fc.boolean(), ({ xml }, at, byte, isCompressed) => {
      const bytes = isCompressed ? deflateRawSync(xml) : Buffer.from(xml);
      bytes[at % bytes.length] = byte;
      const form = new URLSearchParams({ SAMLRequest: bytes.toString('base64') });
      expect(verdictOf(() => readPost(form, REQUEST_LIMITS))).toMatch(/^(read|bad_binding|malformed_xml|xml_\w+)$/);
    }),
  );
});

const ofLength = (bytes: number) => `<e>${'x'.repeat(bytes - '<e></e>'.length)}</e>`;
const ofNodes = (count: number) => `<e>${'<e/>'.repeat(count - 1)}</e>`;

test.each([
  ['bytes in a request', REQUEST_LIMITS, 32 * 1024, ofLength, 'xml_too_large'],
  ['bytes in a response', RESPONSE_LIMITS, 512 * 1024, ofLength, 'xml_too_large'],
  ['nodes in a request', REQUEST_LIMITS, 200, ofNodes, 'xml_too_large'],
  ['nodes in a response', RESPONSE_LIMITS, 7500, ofNodes, 'xml_too_large'],
  ['levels', REQUEST_LIMITS, 24, (count) => '<e>'.repeat(count) + '</e>'.repeat(count), 'xml_too_deep'],
  ['characters in a namespace', REQUEST_LIMITS, 512, (count) => `<e xmlns="${'x'.repeat(count)}"/>`, 'xml_too_large'],
])('the limit on %s is exact', (_what, limits, most, write, code) => {
  const verdictAt = (size: number) => {
    const query = new URLSearchParams({ SAMLRequest: deflateRawSync(write(size)).toString('base64') });
    return verdictOf(() => readRedirect(String(query), limits));
  };
  expect([verdictAt(most), verdictAt(most + 1)]).toEqual(['read', code]);
});
