/** SAML's XML as plain data that can be compared value by value. Only what must differ between two messages is left out. */
import { readFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { DOMParser, type Element } from '@xmldom/xmldom';
import xmlEncryption from 'xml-encryption';
import { NS } from '../../../src/xml/saml-names.js';
import { verifyWithXmlsec } from '../../federation/saml-app.js';

export interface Keys {
  /** In PEM, the certificate that must have made each signature. */
  realmCertificate: string;
  /** The file of the key that decrypts. */
  appKey: string;
}

type Outline = { [name: string]: unknown };

const KNOWN_NAMESPACES = [
  ...Object.values(NS),
  'http://www.w3.org/2001/04/xmlenc#',
  'http://www.w3.org/2009/xmlenc11#',
];
const RANDOM = ['ID', 'SessionIndex', 'DigestValue', 'SignatureValue', 'CipherValue', 'IssueInstant', 'AuthnInstant'];
const DEADLINES = ['NotBefore', 'NotOnOrAfter', 'SessionNotOnOrAfter'];
const GENERATED_NAME = /^G-[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/;

function parse(xml: string): Element {
  return new DOMParser().parseFromString(xml, 'text/xml').documentElement;
}

function ancestors(element: Element): Element[] {
  return element.parentNode === element.ownerDocument
    ? [element]
    : [element, ...ancestors(element.parentNode as Element)];
}

/** The value of an attribute or the text of an element. A deadline becomes the whole minutes from its message's time. */
function normalised(name: string, value: string, element: Element): unknown {
  if (RANDOM.includes(name)) return value && '{varies}';
  if (name === 'NameID' && GENERATED_NAME.test(value)) return '{generated}';
  const issued = ancestors(element).find((ancestor) => ancestor.hasAttribute('ID'));
  if (name === 'URI' && value === `#${issued.getAttribute('ID')}`) return `{${issued.localName}}`;
  if (!DEADLINES.includes(name)) return value;
  return Math.round((Date.parse(value) - Date.parse(issued.getAttribute('IssueInstant'))) / 60_000) || 0;
}

/** What may come several times has what tells it apart in its name, as in `Attribute(Role)`. */
function nameOf(element: Element): string {
  const { namespaceURI, localName } = element;
  const label = element.getAttribute('Name') ?? element.getAttribute('Binding')?.split(':').at(-1);
  const name = KNOWN_NAMESPACES.includes(namespaceURI) ? localName : `${namespaceURI} ${localName}`;
  return label ? `${name}(${label})` : name;
}

/** Several elements of one name become a sorted list, since Keycloak's order is that of a hash table. */
function outlineOf(element: Element): Outline {
  const outline: Outline = {};
  for (const { name, localName, value } of element.attributes) {
    if (!/^xmlns\b/.test(name)) outline[localName] = normalised(localName, value, element);
  }
  if (element.children.length === 0 && element.textContent) {
    outline.text = normalised(element.localName, element.textContent, element);
  }
  const children = [...element.children];
  for (const name of new Set(children.map(nameOf))) {
    const all = children
      .filter((child) => nameOf(child) === name)
      .map(outlineOf)
      .sort((first, second) => JSON.stringify(first).localeCompare(JSON.stringify(second)));
    outline[name] = all.length === 1 ? all[0] : all;
  }
  return outline;
}

/** Throws if xmlsec1 refuses one of the signatures. An encrypted assertion is shown both as it came and decrypted. */
export async function outline(xml: string, keys: Keys): Promise<Outline> {
  const root = parse(xml);
  for (const { parentNode } of root.getElementsByTagNameNS(NS.signature, 'Signature')) {
    verifyWithXmlsec(xml, (parentNode as Element).localName, keys.realmCertificate);
  }
  const own = outlineOf(root);
  if (!own.EncryptedAssertion) return { [nameOf(root)]: own };
  const key = readFileSync(keys.appKey);
  const options = { key, disallowDecryptionWithInsecureAlgorithm: false, warnInsecureAlgorithm: false };
  return { [nameOf(root)]: { ...own, ...(await outline(await promisify(xmlEncryption.decrypt)(xml, options), keys)) } };
}
