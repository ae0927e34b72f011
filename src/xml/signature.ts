/** XML signatures as SAML has them (Core, section 5.4): enveloped, with one reference, to the element around them. */
import { type KeyObject, verify, X509Certificate } from 'node:crypto';
import { createRequire } from 'node:module';
import type { Element } from '@xmldom/xmldom';
import { BadXml } from './bounded.js';
import { NS } from './saml-names.js';
import { childrenNamed, escapeText, type Markup, onlyChild, parseXml, tag } from './xml.js';

const require = createRequire(import.meta.url);

export const RSA_SHA256 = 'http://www.w3.org/2001/04/xmldsig-more#rsa-sha256';
const EXCLUSIVE = 'http://www.w3.org/2001/10/xml-exc-c14n#';
const ENVELOPED = `${NS.signature}enveloped-signature`;
/** SHA-1 is left out, since collisions can be bought. */
const HASHES = new Map([
  [RSA_SHA256, 'sha256'],
  ['http://www.w3.org/2001/04/xmldsig-more#rsa-sha512', 'sha512'],
]);

export interface Signer {
  privateKey: KeyObject;
  /** In PEM. */
  certificate: string;
  /** Goes into a signature beside the certificate. */
  keyName?: string | undefined;
}

function library(): typeof import('xml-crypto') {
  return require('xml-crypto');
}

export function badSignature(): BadXml {
  return new BadXml('bad_signature', "The signature was not made over this message by one of the sender's keys.");
}

function hashOf(algorithm: string | null | undefined): string {
  const hash = HASHES.get(algorithm ?? '');
  if (!hash) throw new BadXml('weak_signature', 'The signature must use RSA with SHA-256 or SHA-512.');
  return hash;
}

export function isSignedBy(certificates: string[], algorithm: string, content: string, signature: Buffer): boolean {
  const hash = hashOf(algorithm);
  return certificates.some((pem) => {
    const { publicKey } = new X509Certificate(pem);
    return publicKey.asymmetricKeyType === 'rsa' && verify(hash, Buffer.from(content), publicKey, signature);
  });
}

/** Signs the root, which has an `ID`. The signature goes after its `Issuer`, where the schema wants it. */
export function signXml({ xml }: Markup, { privateKey, certificate, keyName }: Signer): Markup {
  const { SignedXml } = library();
  const name = keyName === undefined ? '' : tag('ds:KeyName', {}, keyName).xml;
  const signature = new SignedXml({
    privateKey,
    publicCert: certificate,
    getKeyInfoContent: (given = {}) => name + SignedXml.getKeyInfoContent(given),
    signatureAlgorithm: RSA_SHA256,
    canonicalizationAlgorithm: EXCLUSIVE,
  });
  const digestAlgorithm = 'http://www.w3.org/2001/04/xmlenc#sha256';
  signature.addReference({ xpath: '/*', transforms: [ENVELOPED, EXCLUSIVE], digestAlgorithm });
  signature.computeSignature(xml, { prefix: 'ds', location: { reference: '/*/*[1]', action: 'after' } });
  // The library writes these as they are, and would read them back as line feeds, which breaks an inner signature.
  return { xml: signature.getSignedXml().replace(/[\u0085\u2028\u2029]/g, escapeText) };
}

/** Each further reference or transform would be more work that a stranger can ask for. */
function requireProfile(root: Element, signature: Element | undefined): asserts signature is Element {
  const info = onlyChild(signature, NS.signature, 'SignedInfo');
  const reference = onlyChild(info, NS.signature, 'Reference');
  const count = (name: string): number => root.getElementsByTagNameNS('*', name).length;
  const isOwn = root.hasAttribute('ID') && reference?.getAttribute('URI') === `#${root.getAttribute('ID')}`;
  const [first, ...others] = root.getElementsByTagNameNS('*', 'Transform');
  const isEnveloped = first?.getAttribute('Algorithm') === ENVELOPED && others.length <= 1;
  if (!isOwn || !isEnveloped || count('Signature') !== 1 || count('Reference') !== 1) {
    throw new BadXml('wrapped_signature', 'A message must have one signature, which covers the whole of it.');
  }
  hashOf(onlyChild(info, NS.signature, 'SignatureMethod')?.getAttribute('Algorithm'));
  if (onlyChild(reference, NS.signature, 'DigestMethod')?.getAttribute('Algorithm')?.endsWith('#sha1')) hashOf(null);
}

export function hasSignature(root: Element): boolean {
  return childrenNamed(root, NS.signature, 'Signature').length > 0;
}

/**
 * The root as its signature covers it, parsed anew from the very bytes that were checked. A key inside the message
 * counts for nothing. Throws `BadXml`.
 */
export function verifiedRoot(xml: string, root: Element, certificates: string[]): Element {
  const signature = onlyChild(root, NS.signature, 'Signature');
  requireProfile(root, signature);
  // The library takes one key. Told of all through its algorithms, it reads the document only once.
  const check = new (library().SignedXml)({ publicCert: 'unused', getCertFromKeyInfo: () => null });
  const algorithms = [...HASHES.keys()].map((name) => [
    name,
    class {
      getAlgorithmName = (): string => name;
      verifySignature = (content: string, _key: unknown, value: string): boolean =>
        isSignedBy(certificates, name, content, Buffer.from(value, 'base64'));
    },
  ]);
  check.SignatureAlgorithms = Object.fromEntries(algorithms);
  let covered: Element | undefined;
  try {
    check.loadSignature(signature as unknown as Parameters<typeof check.loadSignature>[0]);
    if (check.checkSignature(xml)) covered = parseXml(check.getSignedReferences()[0] ?? '');
  } catch {
    // Its messages quote the input.
  }
  if (!covered || covered.getAttribute('ID') !== root.getAttribute('ID')) throw badSignature();
  return covered;
}
