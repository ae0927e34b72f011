/** Makes what a script printed comparable: two servers never agree on ids, times, new secrets or the order of a set. */

/** By the name of the step. */
export type Transcript = Record<string, { status?: number; exit?: number; crash?: string; body?: unknown }>;

const UUID = /[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}/g;
const ID_FIELD = /^(id|internalId|sessionId)$/;
const SECRET_FIELD = /^(value|secret)$/;
const NAME_FIELDS = ['username', 'resourceName', 'clientId', 'alias', 'name', 'realm', 'type'];

function nameOf(item): string | undefined {
  return NAME_FIELDS.map((field) => item?.[field]).find((name) => typeof name === 'string');
}

/** An id is called after the first object that has it. So a `Location` or a `parentId` must point at the same thing. */
function withIdsNamed(output: string): string {
  const names = new Map<string, string>();
  for (const line of output.trim().split('\n')) {
    JSON.parse(line, function (field, value) {
      if (ID_FIELD.test(field) && value?.length >= 16) names.set(value, names.get(value) ?? nameOf(this));
      return value;
    });
  }
  let named = output;
  for (const [id, name] of names) named = named.replaceAll(id, name ? `{id of ${name}}` : '{id}');
  return named.replace(UUID, '{id}');
}

/** Where the order of a list matters, a script prints the names as one text. */
function asSet(items: unknown[]): unknown {
  if (items.every((item) => typeof item === 'string')) return items.toSorted();
  const byName = Object.fromEntries(items.map((item, index) => [nameOf(item) ?? index, item]));
  return Object.keys(byName).length === items.length ? byName : { ...items };
}

function normalise(field: string, value: unknown): unknown {
  if (Array.isArray(value)) return asSet(value);
  if (field === 'credentialData') return JSON.parse(value as string);
  if (typeof value === 'object') return value ?? undefined;
  if (/^\d{13}$/.test(String(value))) return '{milliseconds}';
  if (/^\d{10}$/.test(String(value))) return '{seconds}';
  return SECRET_FIELD.test(field) && /^[\w-]{32,}$/.test(String(value)) ? '{secret}' : value;
}

/** @param output A line of JSON for each step. */
export function readTranscript(output: string, ...addresses: string[]): Transcript {
  const text = addresses.reduce((rest, address) => rest.replaceAll(address, '{server}'), withIdsNamed(output));
  const transcript: Transcript = {};
  for (const line of text.trim().split('\n')) {
    const { step, ...seen } = JSON.parse(line, normalise);
    if (step in transcript) throw new Error(`two steps are called "${step}"`);
    transcript[step] = seen;
  }
  return transcript;
}

/** The steps that failed though their names do not begin with "refused", and the other way round. */
export function surprises(transcript: Transcript): Transcript {
  const isSurprise = ([step, { status = 200, exit = 0, crash }]: [string, Transcript[string]]) =>
    crash !== undefined || step.startsWith('refused') !== (status >= 400 || exit !== 0);
  return Object.fromEntries(Object.entries(transcript).filter(isSurprise));
}
