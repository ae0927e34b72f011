/** Reads the representations that callers send, within limits. The import's schemas say what each field holds. */
import { z } from 'zod';
import { isMap, type Written } from '../../config/as-written.js';
import { MAX_MAPPERS, MAX_SCOPES } from '../../config/claims.js';
import { MAX_ORIGINAL_KEYS, MAX_ORIGINAL_TEXT } from '../../config/resources/original.js';
import { MAX_NAME_LENGTH, name } from '../../config/values.js';
import { identifier, text } from '../../keycloak/read/export-values.js';
import { addressable, parse } from '../../management/input.js';

const MAX_ADDRESSES = 5000;

const upTo = (length: number): z.ZodType<string> => text.pipe(z.string().max(length));
const address = upTo(2048);

/** An empty text stands for a key that is to go. */
const settings = z
  .record(
    name,
    upTo(MAX_ORIGINAL_TEXT)
      .nullable()
      .transform((value) => value ?? ''),
  )
  .refine((all) => Object.keys(all).length <= MAX_ORIGINAL_KEYS, `must have at most ${MAX_ORIGINAL_KEYS} keys`);

/** Java's client sends `null` for a field that it leaves alone, and Go's an empty text for an id that it lacks. */
function representation<Shape extends z.ZodRawShape>(shape: Shape) {
  const isGiven = ([key, value]: [string, unknown]): boolean => value !== null && !(key === 'id' && value === '');
  return z.preprocess(
    (input) => (isMap(input) ? Object.fromEntries(Object.entries(input).filter(isGiven)) : input),
    z.looseObject({ id: addressable(name), ...shape }).partial(),
  );
}

export const mapperBody = representation({
  name: identifier,
  protocol: upTo(MAX_NAME_LENGTH),
  protocolMapper: identifier,
  config: settings,
});

export const mappersBody = z.array(mapperBody).max(MAX_MAPPERS);

const shared = {
  description: upTo(MAX_NAME_LENGTH),
  protocol: upTo(MAX_NAME_LENGTH),
  attributes: settings,
  protocolMappers: mappersBody,
};

export const scopeBody = representation({ ...shared, name: identifier });

const scopeNames = z.array(upTo(MAX_NAME_LENGTH)).max(MAX_SCOPES);

export const clientBody = representation({
  ...shared,
  clientId: identifier,
  name: upTo(MAX_NAME_LENGTH),
  secret: upTo(1024),
  clientAuthenticatorType: upTo(MAX_NAME_LENGTH),
  rootUrl: address,
  baseUrl: address,
  adminUrl: address,
  redirectUris: z.array(address).max(MAX_ADDRESSES),
  webOrigins: z.array(address).max(MAX_ADDRESSES),
  defaultClientScopes: scopeNames,
  optionalClientScopes: scopeNames,
});

export type MapperBody = z.output<typeof mapperBody>;
export type ScopeBody = z.output<typeof scopeBody>;
export type ClientBody = z.output<typeof clientBody>;

/** As in Keycloak, the attributes that are not sent stay. */
export function withAttributes(before: object, sent: Record<string, string> = {}): Record<string, string> {
  const all = Object.fromEntries(Object.entries({ ...before, ...sent }).filter(([, value]) => value));
  return parse(z.object({ attributes: settings }), { attributes: all }).attributes;
}

/** Without what JSON would drop, so that two can be compared. */
export function asJson(value: object): Written {
  return JSON.parse(JSON.stringify(value));
}
