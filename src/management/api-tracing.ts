import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { addToLog, isOwnFault } from '../http/api-server.js';
import { isMeasured } from '../http/api-traffic.js';
import type { Ending, Span } from '../telemetry/trace.js';
import type { Tracer } from '../telemetry/tracer.js';

declare module 'fastify' {
  interface FastifyRequest {
    span: Span | undefined;
  }
  interface FastifyContextConfig {
    /** Tells a gateway's call by its credential, so that its decision to record a trace is followed. */
    isFromGateway?(request: FastifyRequest): boolean;
  }
}

function endingOf(request: FastifyRequest, { raw }: FastifyReply): Ending {
  const route = request.routeOptions.url;
  const status = raw.headersSent ? raw.statusCode : 499;
  return {
    name: route && `${request.method} ${route}`,
    attributes: {
      'http.route': route,
      'http.response.status_code': status,
      // Where there is no such realm, it is a stranger's text.
      'ballast.realm': status === 404 ? undefined : (request.params as { realm?: string } | undefined)?.realm,
    },
    fault: isOwnFault(status) ? String(status) : undefined,
  };
}

/** Gives each request a span, in which its hooks and its handler run. */
export function traceRequests(server: FastifyInstance, tracer: Tracer): void {
  server.decorateRequest('span');
  server.addHook('onRequest', (request, reply, done) => {
    if (!isMeasured(request)) return done();
    const isGateway = request.routeOptions.config.isFromGateway?.(request);
    const span = tracer.begin({ request: request.raw, requestId: request.id, ip: request.ip, isGateway });
    request.span = span;
    addToLog(request, { traceId: span.request.traceId });
    reply.raw.on('close', () => span.endRequest(() => endingOf(request, reply)));
    span.run(done);
  });
  // A body arrives in the context of its connection.
  server.addHook('preValidation', ({ span }, _reply, done) => (span ? span.run(done) : done()));
}
