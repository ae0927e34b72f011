/** A call of Keycloak's admin API is a route like any other of Ballast's, which answers in Keycloak's manner. */

import type { FastifyRequest } from 'fastify';
import type { z } from 'zod';
import { type Call, type Route, route } from '../management/route.js';
import { endOfSlice } from '../queues/time-slice.js';

export const ADMIN_PREFIX = '/admin';
/** Most paths begin with this. */
export const REALM = '/realms/:realm';

/** A handler's result that becomes a 201, with a `Location` one segment below the request's path, or at `parent`. */
export class Created {
  constructor(
    readonly segment: string,
    readonly more: { parent?: string; body?: object } = {},
  ) {}
}

interface AdminRoute<Path extends string, Query extends z.ZodType, Body extends z.ZodType>
  extends Pick<Route<Path, Query, Body>, 'method' | 'path' | 'query' | 'body' | Inherited> {
  /** Gives the reply as JSON, or a `Created`. With nothing, the status is 204. */
  handle(call: Call<Path, z.output<Query>, z.output<Body>>): Promise<unknown>;
}

type Inherited = 'access' | 'needs' | 'withoutRealm' | 'isSlow' | 'maxBodyBytes';

function locationOf({ protocol, host, originalUrl }: FastifyRequest, { segment, more }: Created): string {
  const path = originalUrl.replace(/\/?(\?.*)?$/s, '');
  const parent = more.parent === undefined ? path : path.replace(/(\/admin\/realms\/[^/]+).*/s, `$1${more.parent}`);
  return `${protocol}://${host}${parent}/${encodeURIComponent(segment)}`;
}

/** A list may hold all of a realm's clients, so other requests get in between its items. */
async function asJson(body: unknown): Promise<Buffer> {
  if (!Array.isArray(body)) return Buffer.from(JSON.stringify(body));
  const parts = [Buffer.from('[')];
  for (const [index, item] of body.entries()) {
    await endOfSlice();
    parts.push(Buffer.from((index > 0 ? ',' : '') + JSON.stringify(item)));
  }
  return Buffer.concat([...parts, Buffer.from(']')]);
}

export function adminRoute<Path extends string, Query extends z.ZodType, Body extends z.ZodType>(
  declared: AdminRoute<Path, Query, Body>,
): Route {
  return route({
    ...declared,
    summary: '',
    // Admin code makes a role or a group, and uses it in its next call, which may reach another node.
    catchesUp: true,
    streams: ['application/json'],
    async handle(call) {
      const { request, reply } = call;
      const result = await declared.handle(call);
      if (result instanceof Created) reply.status(201).header('location', locationOf(request, result));
      const body = result instanceof Created ? result.more.body : result;
      if (result === undefined) reply.status(204);
      if (body !== undefined) reply.type('application/json; charset=utf-8');
      await reply.send(body === undefined ? undefined : await asJson(body));
    },
  });
}
