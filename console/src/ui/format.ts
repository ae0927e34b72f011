/** Numbers, times and names, as people read them. */
const whole = new Intl.NumberFormat('en');
const rough = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });
const relative = new Intl.RelativeTimeFormat('en', { numeric: 'always' });
const UNITS = [
  ['year', 31_536_000],
  ['day', 86_400],
  ['hour', 3600],
  ['minute', 60],
] as const;
const SPELLINGS: Record<string, string> = {
  ...Object.fromEntries(
    ['acs', 'ca', 'dn', 'id', 'ip', 'jwks', 'par', 'pkce', 'saml', 'scim', 'tls', 'ttl', 'uid', 'url'].map((word) => [
      word,
      word.toUpperCase(),
    ]),
  ),
  ids: 'IDs',
  idp: 'IdP',
  uris: 'URIs',
  urls: 'URLs',
};

export function count(value: number): string {
  return whole.format(value);
}

export function roughly(value: number): string {
  return rough.format(value);
}

export function plural(value: number, noun: string): string {
  return `${count(value)} ${noun}${value === 1 ? '' : 's'}`;
}

export function fromNow(time: string): string {
  const seconds = (Date.parse(time) - Date.now()) / 1000;
  const [unit, size] = UNITS.find(([, size]) => Math.abs(seconds) >= size) ?? [];
  if (unit) return relative.format(Math.round(seconds / size), unit);
  return seconds > 5 ? 'within a minute' : 'just now';
}

export function exactly(time: string | number): string {
  return new Date(time).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'medium' });
}

/** `redirectUris` gives "Redirect URIs". */
export function labelOf(key: string): string {
  const words = key.split(/(?=[A-Z])|[-_]/).map((word) => word.toLowerCase());
  const text = words.map((word) => (Object.hasOwn(SPELLINGS, word) ? SPELLINGS[word] : word)).join(' ');
  return text.charAt(0).toUpperCase() + text.slice(1);
}
