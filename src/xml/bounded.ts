import type { Element } from '@xmldom/xmldom';
import { isWritable, parseXml } from './xml.js';

/** Why a document or a message is refused. The text is fit for a page and a log, and never quotes the input. */
export class BadXml extends Error {
  override readonly name = 'BadXml';
  readonly statusCode = 400;

  constructor(
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

export interface XmlLimits {
  bytes: number;
  /** Elements, attributes and the like. Checking a signature takes time for each. */
  nodes: number;
  /**
   * Whether comments are allowed. A signed message must have none: a signature does not cover a comment, so an attacker
   * could insert one to split a signed text in two.
   */
  comments?: boolean;
}

const MAX_DEPTH = 24;
const MAX_ATTRIBUTES = 32;
const NAME = `[^\\s<>/"'=!?]+`;
const TAG = new RegExp(
  `<(/?)${NAME}((?:\\s+${NAME}\\s*=\\s*(?:"[^"<]*"|'[^'<]*')){0,${MAX_ATTRIBUTES}})\\s*(/?)>`,
  'y',
);
const MAX_NAMESPACE_LENGTH = 512;
const VALUE = /"[^"]*"|'[^']*'/g;

function malformed(): BadXml {
  return new BadXml('malformed_xml', `The XML is not well-formed, or a tag has over ${MAX_ATTRIBUTES} attributes.`);
}

/** What ends the markup that starts at `at`, unless that is a tag. */
function closerOf(text: string, at: number, { comments }: XmlLimits): string | undefined {
  if (text.startsWith('<![CDATA[', at)) return ']]>';
  if (at === 0 && /^<\?xml\s/.test(text)) return '?>';
  const closer = text.startsWith('<!--', at) ? '-->' : text.startsWith('<?', at) ? '?>' : undefined;
  if (closer && !comments) throw new BadXml('xml_comment', 'The XML has a comment or a processing instruction.');
  if (!closer && text.startsWith('<!', at)) throw new BadXml('xml_dtd', 'The XML has a DTD.');
  return closer;
}

/**
 * Checks the limits in one linear pass before parsing. The parser's time grows with the square of the depth, and of the
 * number of a tag's attributes.
 */
function requireShape(text: string, limits: XmlLimits): void {
  let [depth, nodes, end] = [0, 0, 0];
  for (let at = text.indexOf('<'); at >= 0; at = text.indexOf('<', end)) {
    const closer = closerOf(text, at, limits);
    if (closer) {
      end = text.indexOf(closer, at + (closer === '-->' ? 4 : 2));
      if (end < 0) throw malformed();
      nodes++;
    } else {
      TAG.lastIndex = at;
      const [whole, closing, attributes = '', empty] = TAG.exec(text) ?? [];
      if (whole === undefined) throw malformed();
      end = at + whole.length;
      depth += closing ? -1 : empty ? 0 : 1;
      nodes += closing ? 0 : 1 + (attributes.match(VALUE)?.length ?? 0);
    }
    if (depth < 0) throw malformed();
    if (depth > MAX_DEPTH) throw new BadXml('xml_too_deep', `The XML is nested more than ${MAX_DEPTH} deep.`);
    if (nodes > limits.nodes) throw new BadXml('xml_too_large', `The XML has more than ${limits.nodes} nodes.`);
  }
}

/**
 * Canonicalisation repeats a namespace at each element that uses it, so a long namespace could grow to gigabytes. The
 * library also writes it unescaped, so a namespace with markup in it would turn into elements.
 */
function requirePlainNamespaces(root: Element): void {
  for (const { attributes } of [root, ...root.getElementsByTagName('*')]) {
    for (const { name, value } of attributes) {
      if (!/^xmlns|PrefixList$/.test(name)) continue;
      if (/[<>"]/.test(value)) throw malformed();
      if (value.length > MAX_NAMESPACE_LENGTH) {
        throw new BadXml('xml_too_large', `A namespace or a PrefixList has over ${MAX_NAMESPACE_LENGTH} characters.`);
      }
    }
  }
}

/** The root of a document that anyone may have written. Throws `BadXml`. */
export function parseBounded(xml: string, limits: XmlLimits): Element {
  if (Buffer.byteLength(xml) > limits.bytes) {
    throw new BadXml('xml_too_large', `The XML is longer than ${limits.bytes} bytes.`);
  }
  const text = xml.trimStart();
  requireShape(text, limits);
  const root = isWritable(text) ? parseXml(text) : undefined;
  if (!root) throw malformed();
  requirePlainNamespaces(root);
  return root;
}
