/** The `claims` parameter (OpenID Connect Core, section 5.5). Only `acr` and `sub` have an effect: scopes decide the rest. */
import { z } from 'zod';
import { invalidRequest } from './oauth-error.js';
import type { Parameters } from './parameters.js';

const text = z.union([z.string(), z.number().transform(String)]);
const claim = z
  .object({ essential: z.boolean().nullish(), value: text.nullish(), values: z.array(text).nullish() })
  .nullish();
const claimsSchema = z.object({ id_token: z.object({ acr: claim, sub: claim }).nullish() });

export interface RequestedClaims {
  /** The levels of which the app wants one. */
  acrValues: string[];
  isAcrEssential: boolean;
  /** The only user whom the app expects. */
  sub: string | undefined;
}

function parseJson(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    return undefined;
  }
}

/** A parameter that cannot be read is refused, since it may have demanded a level. */
export function readClaims(parameters: Parameters): RequestedClaims {
  const claims = claimsSchema.safeParse(parseJson(parameters.optional('claims') ?? '{}')).data;
  if (!claims)
    throw invalidRequest('The claims parameter is not a JSON object of the form that OpenID Connect defines.');
  const { acr, sub } = claims.id_token ?? {};
  const acrValues = acr?.values?.length ? acr.values : [acr?.value ?? []].flat();
  return { acrValues, isAcrEssential: acr?.essential === true && acrValues.length > 0, sub: sub?.value ?? undefined };
}
