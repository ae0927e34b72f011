import { MINUTE } from '../config/values.js';

/** What a client, a route or a page asks of a login, beyond what the realm does. */
export interface Demand {
  /**
   * With either value, a trusted device does not replace the second factor. With `always`, a user who has no factor
   * must set one up.
   */
  secondFactor?: 'always' | 'ifHeld' | undefined;
  maxAge?: number | undefined;
  /**
   * The time of a login that has met this demand. With a `maxAge` of 0 it goes on counting for as long as it is fresh,
   * so that the pages of an app's action do not end in a second login.
   */
  metAt?: number | undefined;
}

/** What a sensitive change asks for. */
export const FRESH_LOGIN = { maxAge: 10 * MINUTE, secondFactor: 'ifHeld' } satisfies Demand;
