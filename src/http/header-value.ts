// A space at either end is escaped too, since HTTP would trim it.
const UNSAFE_IN_VALUE = /[^ -$&-~]+|^ | $/g;
const UNSAFE_IN_ITEM = /[^ -$&-+\--~]+|^ | $/g;

function percentEncode(text: string): string {
  return Buffer.from(text).toString('hex').toUpperCase().replace(/../g, '%$&');
}

/** Percent-encodes what a header cannot hold. To read it, split a list at its commas, then use `decodeURIComponent`. */
export function encodeHeaderValue(value: string | readonly string[]): string {
  if (typeof value === 'string') return value.replace(UNSAFE_IN_VALUE, percentEncode);
  return value.map((item) => item.replace(UNSAFE_IN_ITEM, percentEncode)).join(',');
}
