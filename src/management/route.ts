/** A route is declared once. Its checks, who may call it, and its part of the OpenAPI document all come from that. */

import type { FastifyReply, FastifyRequest } from 'fastify';
import type { z } from 'zod';
import type { Permission } from '../config/admin-roles.js';
import type { Realm } from '../realms/realm.js';
import type { Rights } from '../realms/tokens/operator-rights.js';
import type { Actor } from '../store/actor.js';

export interface ApiCaller extends Rights {
  actor: Actor;
}

type ParamsOf<Path> = Path extends `${string}:${infer Name}/${infer Rest}`
  ? Record<Name, string> & ParamsOf<Rest>
  : Path extends `${string}:${infer Name}`
    ? Record<Name, string>
    : unknown;

export interface Call<Path = string, Query = unknown, Body = unknown> {
  params: ParamsOf<Path>;
  query: Query;
  body: Body;
  caller: ApiCaller;
  /** The realm that the path names. What is written through it is recorded as the caller's doing. */
  realm: Path extends `/realms/:realm${string}` ? Realm : undefined;
  request: FastifyRequest;
  reply: FastifyReply;
}

/**
 * Operators may call every route, and read-only callers every GET. A realm's admin may call those under their realm,
 * and no others, unless the route says so:
 * - `operators`: not even under their own realm;
 * - `filtered`: they may, and the handler shows only what `maySee` allows;
 * - `emergency`: the gateway secret opens it too, since a gateway's machine may have no other.
 */
export type Access = 'operators' | 'filtered' | 'emergency';

export interface Route<
  Path extends string = string,
  Query extends z.ZodType = z.ZodType,
  Body extends z.ZodType = z.ZodType,
  Reply extends z.ZodType = z.ZodType,
> {
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  path: Path;
  summary: string;
  access?: Access;
  /** What a realm's own admin needs for it. Left out: that follows from its path and method. See `permissions.ts`. */
  needs?: Permission;
  /** Left out: a megabyte. */
  maxBodyBytes?: number;
  query?: Query;
  body?: Body;
  /** Set if `body` only describes the request, and the handler checks `request.body` itself. */
  checksBody?: true;
  /** A body for the OpenAPI document, where its schema alone does not show what a good one looks like. */
  example?: object;
  /** Left out: the status is 204, unless it `streams`. */
  reply?: Reply;
  /** The media types of a reply that the handler sends itself. */
  streams?: string[];
  /** 201 for a POST. A PUT's handler sets that status itself, if there was nothing to replace. */
  creates?: true;
  /** Set on a POST that honours `Idempotency-Key` although it gives 200. */
  idempotent?: true;
  /** Whether it gives an `ETag`, and a write honours `If-Match`. */
  versioned?: true;
  /** Set if the realm in the path need not exist, so that `realm` is not loaded. */
  withoutRealm?: true;
  /** Set if it answers from the realm in memory, which must then have what other nodes have just written. */
  catchesUp?: true;
  /** Set if it waits for a slow reader or another server. Such calls queue apart, and so hold up no others. */
  isSlow?: true;
  handle(call: Call<Path, z.output<Query>, z.output<Body>>): Promise<NoInfer<z.input<Reply>>>;
}

export function route<Path extends string, Query extends z.ZodType, Body extends z.ZodType, Reply extends z.ZodType>(
  declared: Route<Path, Query, Body, Reply>,
): Route {
  return declared as unknown as Route;
}

export function isUnderRealm({ path }: Pick<Route, 'path'>): boolean {
  return path.startsWith('/realms/:realm');
}
