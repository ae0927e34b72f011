/** How SAML messages travel through a browser (Bindings, sections 3.4 and 3.5). Reading throws `BadXml`. */
import { sign } from 'node:crypto';
import { deflateRawSync, inflateRawSync } from 'node:zlib';
import type { Element } from '@xmldom/xmldom';
import { BadXml, parseBounded, type XmlLimits } from './bounded.js';
import {
  badSignature,
  hasSignature,
  isSignedBy,
  RSA_SHA256,
  type Signer,
  signXml,
  verifiedElement,
} from './signature.js';
import type { Markup } from './xml.js';

/** A request has some twenty nodes. An assertion has up to seven for each of a user's groups, and 1,000 groups fit. */
export const REQUEST_LIMITS: XmlLimits = { bytes: 32 * 1024, nodes: 200 };
export const RESPONSE_LIMITS: XmlLimits = { bytes: 512 * 1024, nodes: 7500 };
/** The specification says 80, which few apps keep to. */
export const MAX_RELAY_STATE_BYTES = 2048;

const FIELDS = ['SAMLRequest', 'SAMLResponse'] as const;
type Field = (typeof FIELDS)[number];

/** A message as it arrived. Nothing in it is trusted yet. */
export interface Received {
  binding: 'redirect' | 'post';
  field: Field;
  xml: string;
  root: Element;
  relayState: string | undefined;
  isSigned: boolean;
  /** Gives the root element as it was signed by one of these certificates, or throws `BadXml`. */
  verify(certificates: string[]): Element;
}

function single(parameters: URLSearchParams, name: string): string | undefined {
  const [value, ...more] = parameters.getAll(name);
  if (more.length > 0) throw new BadXml('bad_binding', `${name} is there more than once.`);
  return value;
}

function bytesOf(base64: string, name: string): Buffer {
  // A sender that does not escape its plus signs has them arrive as spaces.
  const text = base64.replace(/[\r\n\t]/g, '').replaceAll(' ', '+');
  if (!/^[A-Za-z0-9+/]+={0,2}$/.test(text)) throw new BadXml('bad_binding', `${name} is not base64.`);
  return Buffer.from(text, 'base64');
}

function inflate(bytes: Buffer, limits: XmlLimits): Buffer {
  try {
    return inflateRawSync(bytes, { maxOutputLength: limits.bytes });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ERR_BUFFER_TOO_LARGE') {
      throw new BadXml('xml_too_large', `The message inflates to more than ${limits.bytes} bytes.`);
    }
    throw new BadXml('bad_binding', 'The message is not compressed with DEFLATE.');
  }
}

function textOf(bytes: Buffer): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes).trimStart();
  } catch {
    throw new BadXml('malformed_xml', 'The message is not UTF-8.');
  }
}

function decode(
  binding: Received['binding'],
  parameters: URLSearchParams,
  limits: XmlLimits,
): Omit<Received, 'isSigned' | 'verify'> {
  const [field, other] = FIELDS.filter((name) => parameters.has(name));
  if (!field || other) throw new BadXml('bad_binding', 'Send either a SAMLRequest or a SAMLResponse.');
  const relayState = single(parameters, 'RelayState');
  if (Buffer.byteLength(relayState ?? '') > MAX_RELAY_STATE_BYTES) {
    throw new BadXml('bad_binding', `The RelayState is longer than ${MAX_RELAY_STATE_BYTES} bytes.`);
  }
  const bytes = bytesOf(single(parameters, field) ?? '', field);
  // Some libraries compress what they post too.
  const isPlain = binding === 'post' && /^(\xEF\xBB\xBF)?\s*</.test(bytes.toString('latin1', 0, 256));
  const xml = textOf(isPlain ? bytes : inflate(bytes, limits));
  return { binding, field, xml, root: parseBounded(xml, limits), relayState };
}

export function readPost(form: URLSearchParams, limits: XmlLimits): Received {
  const message = decode('post', form, limits);
  const { xml, root } = message;
  return {
    ...message,
    isSigned: hasSignature(root),
    verify: (certificates) => verifiedElement(xml, root, certificates),
  };
}

/** @param query As it was sent, since that spelling is what was signed. */
export function readRedirect(query: string, limits: XmlLimits): Received {
  const parameters = new URLSearchParams(query);
  const message = decode('redirect', parameters, limits);
  const [algorithm = '', signature] = [single(parameters, 'SigAlg'), single(parameters, 'Signature')];
  const pairs = query.split('&');
  // Names are compared after decoding, so that a spelling such as `Relay%53tate` cannot stay outside the signature.
  const signed = [message.field, 'RelayState', 'SigAlg'].flatMap((name) =>
    pairs.filter((pair) => new URLSearchParams(pair).has(name)),
  );
  const verify = (certificates: string[]): Element => {
    const bytes = bytesOf(signature ?? '', 'Signature');
    if (!isSignedBy(certificates, algorithm, signed.join('&'), bytes)) throw badSignature();
    return message.root;
  };
  return { ...message, isSigned: signature !== undefined, verify };
}

export interface Outgoing {
  url: string;
  field: Field;
  message: Markup;
  relayState?: string | undefined;
  /** Without a signer, the message is sent unsigned. */
  signer?: Signer | undefined;
}

export function writeRedirect({ url, field, message, relayState, signer }: Outgoing): { redirect: string } {
  const query = new URLSearchParams({ [field]: deflateRawSync(message.xml).toString('base64') });
  if (relayState) query.set('RelayState', relayState);
  if (signer) {
    query.set('SigAlg', RSA_SHA256);
    query.set('Signature', sign('sha256', Buffer.from(query.toString()), signer.privateKey).toString('base64'));
  }
  const { href } = new URL(url);
  return { redirect: `${href}${href.includes('?') ? '&' : '?'}${query}` };
}

export function writePost({ url, field, message, relayState, signer }: Outgoing): {
  post: string;
  fields: Record<string, string>;
} {
  const { xml } = signer ? signXml(message, signer) : message;
  const fields = { [field]: Buffer.from(xml).toString('base64'), ...(relayState && { RelayState: relayState }) };
  return { post: url, fields };
}
