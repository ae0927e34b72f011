import { z } from 'zod';
import { duration, toggle } from './values.js';

export const MAX_ACR_LEVELS = 20;

/** It stands in `acr_values`, where spaces part the names. */
export const acrName = z.string().regex(/^[!-~]{1,128}$/, 'must be up to 128 letters, digits or signs, with no space');

const acrLevel = z.strictObject({
  secondFactor: toggle.default(false).describe('The user has shown a second factor. No trusted device counts.'),
  maxAge: duration(0).optional().describe('The login is no older than this. With `0s`, each request needs a new one.'),
});

export const acrLevelsSchema = z
  .record(acrName, acrLevel)
  .refine((levels) => Object.keys(levels).length <= MAX_ACR_LEVELS, `must have at most ${MAX_ACR_LEVELS} names`)
  // Gateways and services take that value for a second factor.
  .refine((levels) => levels['2']?.secondFactor !== false, 'the level "2" needs secondFactor: true');

export type AcrLevel = z.output<typeof acrLevel>;
export type AcrLevels = z.output<typeof acrLevelsSchema>;
