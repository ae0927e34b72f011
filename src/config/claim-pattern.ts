/** The patterns of a provider's rules. `*` stands for any text, and a backslash makes any of `*\^$|%` plain. */
import { label } from './values.js';

const WELL_ESCAPED = /^(?:[^\\]|\\[*\\^$|%])*$/;
const ESCAPE = /\\(.)/g;
/**
 * Signs from other pattern languages: `^`, `$`, the bar, and SQL's `%` unless it is an escape in a URL. In `matches`
 * they are plain characters, which their writer may not expect.
 */
const FOREIGN_SIGNS = [/^\^/, /\$$/, /\|/, /^%|%(?![\da-f]{2})/i];
/** A wildcard, and other usual parts of a regular expression. */
const PATTERN_SIGNS = [/\*/, /\?$/, /\.\+/, /\\\./, /\\[dsw][+{]/, /^\/.+\/$/, /\[\w-\w\]/];
/** In Auth0's ids, such as `auth0|123`, a bar follows the kind of connection. */
const AUTH0_ID = /^(auth0|google-oauth2|windowslive|samlp|waad|adfs|oauth2|oidc)\|.*[\d@*]/;

function hasForeignSign(text: string): boolean {
  const rest = AUTH0_ID.test(text) ? text.replaceAll('|', '_') : text;
  return FOREIGN_SIGNS.some((sign) => sign.test(rest));
}

/** Whether whoever wrote this is likely to expect a wildcard or a regular expression. */
export function looksLikePattern(text: string): boolean {
  return hasForeignSign(text) || PATTERN_SIGNS.some((sign) => sign.test(text));
}

export const claimPattern = label
  .min(1)
  .regex(WELL_ESCAPED, 'takes a backslash only before *, \\, ^, $, | or %')
  .refine(
    (pattern) => !hasForeignSign(pattern.replace(ESCAPE, '_')),
    'is no regular expression: only * is special, and the whole value must match. Give each choice a rule, and write a plain ^, $, | or % after a backslash',
  );

/** The pattern that matches this text alone. */
export function literalPattern(text: string): string {
  return text.replace(/[*\\^$|%]/g, '\\$&');
}

/** The plain pieces between the wildcards. */
export function piecesOf(pattern: string): string[] {
  const pieces = [''];
  for (const [token, escaped] of pattern.matchAll(/\\(.)|./gs)) {
    if (token === '*') pieces.push('');
    else pieces[pieces.length - 1] += escaped ?? token;
  }
  return pieces;
}

/** ASCII alone, since the lower case of a look-alike such as the Kelvin sign is another domain's letter. */
function lowerAscii(text: string): string {
  return text.replace(/[A-Z]/g, (letter) => letter.toLowerCase());
}

/** It never backtracks, as a regular expression with many wildcards would. A pattern for addresses ignores letter case. */
export function matcherOf(pattern: string): (value: string) => boolean {
  const fold = pattern.includes('@') ? lowerAscii : (text: string): string => text;
  const [first = '', ...middle] = piecesOf(fold(pattern));
  const last = middle.pop();
  return (given) => {
    const value = fold(given);
    if (last === undefined) return value === first;
    if (!value.startsWith(first)) return false;
    let position = first.length;
    for (const piece of middle) {
      const found = value.indexOf(piece, position);
      if (found < 0) return false;
      position = found + piece.length;
    }
    return value.slice(position).endsWith(last);
  };
}
