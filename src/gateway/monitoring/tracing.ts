/** The gateway's spans. While tracing is off, no request comes here. */
import { type Ending, type Span, serverAttributes } from '../../telemetry/trace.js';
import type { Tracer } from '../../telemetry/tracer.js';
import type { Relay } from '../proxy/relay.js';
import type { Exchange } from '../request/exchange.js';

function requestEnding({ request, route, ownPath, realm, proof, refusal, status }: Exchange): Ending {
  const name = route?.name ?? ownPath;
  return {
    name: name && `${request.method} ${name}`,
    attributes: {
      'http.route': name,
      'http.response.status_code': status,
      'ballast.realm': realm?.name,
      'ballast.consumer': proof?.consumer.name,
      'ballast.reason': refusal?.code,
    },
    fault: status >= 500 ? (refusal?.code ?? String(status)) : undefined,
  };
}

export function serveTraced(tracer: Tracer, exchange: Exchange, serve: () => void): void {
  const span = tracer.begin({ request: exchange.request, requestId: exchange.id, ip: exchange.arrival.ip });
  exchange.joinTrace(span);
  exchange.response.on('close', () => span.endRequest(() => requestEnding(exchange)));
  span.run(serve);
}

function upstreamEnding({ refusal, status }: Exchange, { upstreamName }: Relay): Ending {
  const server = upstreamName === undefined ? {} : serverAttributes(upstreamName);
  if (refusal) return { attributes: server, fault: refusal.code };
  if (status === 499) return { attributes: server, fault: 'client_left' };
  const fault = status >= 500 ? String(status) : undefined;
  return { attributes: { ...server, 'http.response.status_code': status }, fault };
}

/** Sends a request on, with Ballast's trace context in place of the caller's. */
export function relayTraced(exchange: Exchange, headers: string[], relayWith: (headers: string[]) => Relay): void {
  const { method } = exchange;
  const parent = exchange.span as Span;
  const span = parent.child({
    name: `${method} upstream`,
    kind: 'client',
    attributes: { 'http.request.method': method },
  });
  const { traceparent, tracestate } = span.headers;
  const sent = ['traceparent', traceparent];
  if (tracestate !== undefined) sent.push('tracestate', tracestate);
  for (let index = 0; index < headers.length; index += 2) {
    const name = headers[index] as string;
    if (name !== 'traceparent' && name !== 'tracestate') sent.push(name, headers[index + 1] as string);
  }
  const relay = relayWith(sent);
  const { recording } = span;
  // Ahead of the request's own span, which must not end before its child.
  if (recording) exchange.response.prependListener('close', () => recording.end(upstreamEnding(exchange, relay)));
  relay.send();
}
