/** The SOAP binding (Bindings, section 3.2), by which apps and Ballast tell each other of a logout without a browser. */

import { REQUEST_LIMITS, type Received } from '../xml/bindings.js';
import { BadXml, parseBounded } from '../xml/bounded.js';
import { NS } from '../xml/saml-names.js';
import { hasSignature, verifiedElement } from '../xml/signature.js';
import { type Markup, onlyChild, tag } from '../xml/xml.js';

export const SOAP_TYPE = 'text/xml; charset=utf-8';

export type Message = Pick<Received, 'root' | 'isSigned' | 'verify'>;

export function writeSoap(message: Markup): string {
  return tag('soap:Envelope', { 'xmlns:soap': NS.soap }, tag('soap:Body', {}, message)).xml;
}

export function writeSoapFault(isOurs: boolean, text: string): string {
  const code = tag('faultcode', {}, isOurs ? 'soap:Server' : 'soap:Client');
  return writeSoap(tag('soap:Fault', {}, code, tag('faultstring', {}, text)));
}

export function readSoap(text: string): Message {
  const xml = text.trimStart();
  const [root, other] = onlyChild(parseBounded(xml, REQUEST_LIMITS), NS.soap, 'Body')?.children ?? [];
  if (!root || other) throw new BadXml('bad_binding', 'The body of the SOAP 1.1 envelope must hold one message.');
  return { root, isSigned: hasSignature(root), verify: (certificates) => verifiedElement(xml, root, certificates) };
}
