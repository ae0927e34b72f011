import { promisify } from 'node:util';
import type { Element } from '@xmldom/xmldom';
import type { SamlProviderSettings } from '../../config/identity-provider.js';
import type { Realm } from '../../realms/realm.js';
import { BadXml } from '../../xml/bounded.js';
import { usesOnly } from '../../xml/signature.js';
import { descendants, tag } from '../../xml/xml.js';

const XMLENC = 'http://www.w3.org/2001/04/xmlenc#';
const XMLENC11 = 'http://www.w3.org/2009/xmlenc11#';

export const GCM_CIPHERS = [`${XMLENC11}aes256-gcm`, `${XMLENC11}aes128-gcm`];
export const KEY_TRANSPORTS = [`${XMLENC}rsa-oaep-mgf1p`, `${XMLENC11}rsa-oaep`];
const CBC_CIPHERS = [`${XMLENC}aes256-cbc`, `${XMLENC}aes128-cbc`];

/** Gives the private keys, in PEM, that a provider may have encrypted for. */
export type DecryptionKeys = () => string[];

export function decryptionKeys(realm: Realm, { decryptionKey }: SamlProviderSettings): DecryptionKeys {
  return () => [
    ...(decryptionKey === undefined ? [] : [decryptionKey]),
    ...realm.keys
      .samlKeys(Date.now())
      .map(({ privateKey }) => String(privateKey.export({ type: 'pkcs8', format: 'pem' }))),
  ];
}

/**
 * CBC is open to padding oracles: an attacker who alters a ciphertext and sees how, or how soon, it is refused can read
 * it (XML Encryption 1.1, section 6.1). So CBC is decrypted only under a signature that has been checked.
 */
function requireSafeAlgorithms(encrypted: Element, isVouchedFor: boolean): void {
  const methods = descendants(encrypted, 'EncryptionMethod');
  if (!usesOnly(methods, [...GCM_CIPHERS, ...CBC_CIPHERS, ...KEY_TRANSPORTS])) {
    throw new BadXml('weak_encryption', 'The assertion must be encrypted with RSA-OAEP, and AES-128 or AES-256.');
  }
  if (!isVouchedFor && !usesOnly(methods, [...GCM_CIPHERS, ...KEY_TRANSPORTS])) {
    throw new BadXml(
      'weak_encryption',
      'AES-CBC needs a signed response. Have the provider sign that, or use AES-GCM.',
    );
  }
}

/**
 * Wraps the plaintext in an element that declares the namespace prefixes which were in scope where the ciphertext
 * stood.
 */
function inPlaceOf(encrypted: Element, plaintext: string): string {
  const declarations = [encrypted.parentNode as Element, encrypted]
    .flatMap((element) => [...element.attributes])
    .filter(({ name }) => /^xmlns(:|$)/.test(name))
    .map(({ name, value }) => [name, value]);
  return tag('Decrypted', Object.fromEntries(declarations), { xml: plaintext.replace(/^\s*<\?xml\s[^>]*>/, '') }).xml;
}

/**
 * A document whose root holds the plaintext. Anyone can encrypt, so it is no more trusted than `encrypted` was.
 *
 * @param isVouchedFor Whether `encrypted` comes from what the provider's signature covers.
 */
export async function decrypt(encrypted: Element, keys: DecryptionKeys, isVouchedFor: boolean): Promise<string> {
  requireSafeAlgorithms(encrypted, isVouchedFor);
  const library = (await import('xml-encryption')).default;
  for (const key of keys()) {
    // The library's own rule would refuse all CBC. It is given the very nodes that were checked, not their text.
    const options = { key, disallowDecryptionWithInsecureAlgorithm: false, warnInsecureAlgorithm: false };
    const plaintext = await promisify(library.decrypt)(encrypted as unknown as string, options).catch(() => undefined);
    if (plaintext !== undefined) return inPlaceOf(encrypted, plaintext);
  }
  throw new BadXml('undecryptable', "None of the realm's keys decrypts the assertion. Give the provider new metadata.");
}
