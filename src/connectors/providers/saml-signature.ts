import { publicDecrypt, type X509Certificate } from 'node:crypto';
import type { Element } from '@xmldom/xmldom';
import type { SamlPeer } from '../../config/saml-provider.js';
import type { RemoteDocument } from '../../outbound/remote-document.js';
import { BadXml } from '../../xml/bounded.js';
import { NS } from '../../xml/saml-names.js';
import { parseSigned, soleSignature } from '../../xml/signature.js';
import { onlyChild } from '../../xml/xml.js';
import { signedBytesInThread } from './saml-verifier-queue.js';

export type PeerSource = Pick<RemoteDocument<SamlPeer>, 'get' | 'refresh'>;

/**
 * Finds the certificate whose key turns the signature into well-padded bytes. That proves nothing, but it is cheap, and
 * shows whether the provider has a new key before the whole document is read.
 */
function likelySigner({ certificates }: SamlPeer, signature: Element): X509Certificate | undefined {
  const value = Buffer.from(onlyChild(signature, NS.signature, 'SignatureValue')?.textContent ?? '', 'base64');
  return certificates.find(({ publicKey }) => {
    try {
      return publicDecrypt(publicKey, value).length > 0;
    } catch {
      return false;
    }
  });
}

/**
 * `element` as the provider's signature covers it, parsed anew from the very bytes that were checked. Throws `BadXml`.
 *
 * @param xml The document, in which no other element has that name.
 */
export async function covered(xml: string, element: Element, source: PeerSource, realm: string): Promise<Element> {
  const signature = soleSignature(element);
  const signer = likelySigner(await source.get(), signature) ?? likelySigner(await source.refresh(), signature);
  if (!signer) throw new BadXml('unknown_key', "The signature was made with none of the provider's certificates.");
  const check = { xml, localName: element.localName ?? '', certificate: String(signer) };
  return parseSigned(await signedBytesInThread(realm, check), element);
}
