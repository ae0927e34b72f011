import type { FastifyRequest } from 'fastify';
import { formOf, queryOf } from '../http/form.js';
import { invalidRequest } from './oauth-error.js';

/**
 * A browser's request travels on, sealed and so a third longer, in the address of a form. After a wrong
 * password that address is the `Referer` too, and both must fit in the headers beside the cookies.
 */
const MAX_BROWSER_REQUEST_LENGTH = 8000;

/** A request's parameters, read as RFC 6749, section 3.1 asks: an empty one is absent, and none may repeat. */
export class Parameters {
  readonly #all: URLSearchParams;

  constructor(all: URLSearchParams) {
    this.#all = all;
  }

  /** The form of a POST, or else the query. */
  static of(request: FastifyRequest): Parameters {
    return new Parameters(request.method === 'POST' ? formOf(request) : queryOf(request));
  }

  refuseRepeated(name: string): void {
    if (this.#all.getAll(name).length > 1) throw invalidRequest(`The parameter ${name} is given more than once.`);
  }

  optional(name: string): string | undefined {
    this.refuseRepeated(name);
    return this.#all.get(name) || undefined;
  }

  /**
   * Never throws. It is for choosing how to report an error, since the error may be that this very parameter repeats.
   */
  unlessRepeated(name: string): string | undefined {
    return this.#all.getAll(name).length > 1 ? undefined : this.optional(name);
  }

  required(name: string): string {
    const value = this.optional(name);
    if (value === undefined) throw invalidRequest(`The parameter ${name} is missing.`);
    return value;
  }

  /** For a parameter that may repeat, such as `audience`. */
  all(name: string): string[] {
    return this.#all.getAll(name).filter(Boolean);
  }

  /** A list with spaces between its items, such as `scope`. */
  list(name: string): string[] {
    return this.optional(name)?.split(' ').filter(Boolean) ?? [];
  }

  /** A copy in which `name` has this value, or none. */
  with(name: string, value: string | undefined): Parameters {
    const all = new URLSearchParams(this.#all);
    if (value === undefined) all.delete(name);
    else all.set(name, value);
    return new Parameters(all);
  }

  /**
   * Refuses a request that is too long to be sealed into a form's address. An `id_token_hint` does not count, since it
   * is not sealed in.
   */
  requireFitForForm(): void {
    if (this.with('id_token_hint', undefined).toString().length > MAX_BROWSER_REQUEST_LENGTH) {
      throw invalidRequest(`The request is longer than ${MAX_BROWSER_REQUEST_LENGTH} characters.`);
    }
  }

  /** As a query string. */
  toString(): string {
    return this.#all.toString();
  }
}
