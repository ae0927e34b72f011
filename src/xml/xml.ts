import { createRequire } from 'node:module';
import type { Element } from '@xmldom/xmldom';

const require = createRequire(import.meta.url);

/** XML 1.0 has no way to write these, not even as a reference. */
const UNWRITABLE = /[^\t\n\r\u0020-\uD7FF\uE000-\uFFFD\u{10000}-\u{10FFFF}]/u;

export function isWritable(text: string): boolean {
  return !UNWRITABLE.test(text);
}

/** Line breaks are escaped too, since a parser would change them. */
export function escapeText(text: string): string {
  return text.replace(/[<>&"'\t\n\r\u0085\u2028\u2029]/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** As XML 1.0 does. The parser's own rule is that of XML 1.1, which would also change U+2028 and the like. */
function normalizeLineEndings(text: string): string {
  return text.replace(/\r\n?/g, '\n');
}

/**
 * The root of a well-formed document. One with a DOCTYPE, where entities are declared, is refused.
 * Parsing blocks the process, for seconds on a few hundred kilobytes of nested namespaces: bound `text` first.
 */
export function parseXml(text: string): Element | undefined {
  // Loaded here, since few realms speak XML.
  const { DOMParser, onErrorStopParsing }: typeof import('@xmldom/xmldom') = require('@xmldom/xmldom');
  try {
    const document = new DOMParser({ onError: onErrorStopParsing, normalizeLineEndings }).parseFromString(
      text,
      'text/xml',
    );
    return document.doctype ? undefined : (document.documentElement ?? undefined);
  } catch {
    return undefined;
  }
}

/** An element's text, if it holds no other element. */
export function plainText(element: Element | undefined): string | undefined {
  return element?.children.length === 0 ? (element.textContent ?? '') : undefined;
}

/** The child that has one of these names, if there is exactly one. Prefixes play no part. */
export function onlyChild(parent: Element | undefined, namespace: string, ...names: string[]): Element | undefined {
  const found = [...(parent?.children ?? [])].filter(
    (child) => child.namespaceURI === namespace && names.includes(child.localName ?? ''),
  );
  return found.length === 1 ? found[0] : undefined;
}

export function childrenNamed(parent: Element | undefined, namespace: string, name: string): Element[] {
  return [...(parent?.children ?? [])].filter((child) => child.namespaceURI === namespace && child.localName === name);
}

/** An attribute of the type `xs:boolean`. */
export function isTrue(element: Element, attribute: string): boolean {
  return ['true', '1'].includes(element.getAttribute(attribute)?.trim() ?? '');
}

/** XML that is safe to put inside an element as it is. */
export interface Markup {
  readonly xml: string;
}

/** Writes an element. Each string is escaped, and loses what XML cannot hold. Whatever is `undefined` is left out. */
export function tag(
  name: string,
  attributes: Record<string, string | undefined>,
  ...content: (Markup | string | undefined)[]
): Markup {
  const write = (text: string): string => escapeText(text.replace(new RegExp(UNWRITABLE, 'gu'), '\uFFFD'));
  const pairs = Object.entries(attributes).map(([key, value]) =>
    value === undefined ? '' : ` ${key}="${write(value)}"`,
  );
  const inner = content.map((part) => (typeof part === 'string' ? write(part) : (part?.xml ?? '')));
  return { xml: `<${name}${pairs.join('')}>${inner.join('')}</${name}>` };
}

/** Matches the name in any namespace, because the signature and encryption libraries search that way. */
export function descendants(element: Element, name: string): Element[] {
  return [...element.getElementsByTagNameNS('*', name)];
}
