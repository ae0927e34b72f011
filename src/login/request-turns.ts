/** Has a route's requests take turns by realm: for the management API and for SCIM. */
import type { FastifyReply, FastifyRequest, RouteOptions } from 'fastify';
import { beginRequest } from '../realms/limits/realm-turns.js';
import { Failure } from '../telemetry/errors.js';

/** Aborts once the reply has been sent, or its caller has left. */
function closingOf({ raw: { socket } }: FastifyRequest, { raw: response }: FastifyReply): AbortSignal {
  const controller = new AbortController();
  const close = (): void => {
    socket.off('close', close);
    controller.abort(new Failure('invalid', 'hung_up', 'The caller stopped waiting.'));
  };
  response.once('close', close);
  // A pipelined reply that has yet to be given the socket never closes by itself.
  socket.once('close', close);
  if (socket.destroyed) close();
  return controller.signal;
}

/**
 * A turn begins before the body is read, so a waiting request holds no memory. It ends when the reply has been sent and
 * the handler has finished, so hanging up gains a caller nothing.
 *
 * @param laneOf Is asked after the route's `onRequest` hooks, which must have admitted the caller.
 */
export function takingTurns(
  handler: RouteOptions['handler'],
  laneOf: (request: FastifyRequest) => string,
): Pick<RouteOptions, 'preParsing' | 'handler'> {
  const handling = new WeakMap<FastifyRequest, Promise<unknown>>();
  return {
    async preParsing(request, reply) {
      const closing = closingOf(request, reply);
      const end = await beginRequest(laneOf(request), closing);
      const finish = (): void => void Promise.allSettled([handling.get(request)]).then(end);
      if (closing.aborted) finish();
      closing.throwIfAborted();
      closing.addEventListener('abort', finish);
    },
    handler(request, reply) {
      const result = handler.call(this, request, reply);
      handling.set(request, Promise.resolve(result));
      return result;
    },
  };
}
