/** The only file that loads OpenTelemetry. It is imported when tracing is on, and registers nothing globally. */
import { Agent } from 'node:http';
import { Agent as TlsAgent } from 'node:https';
import { hostname } from 'node:os';
import { setTimeout as pause } from 'node:timers/promises';
import { type Context, ROOT_CONTEXT, SpanKind, SpanStatusCode, type Tracer, trace } from '@opentelemetry/api';
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-proto';
import { detectResources, envDetector, resourceFromAttributes } from '@opentelemetry/resources';
import {
  AlwaysOnSampler,
  BasicTracerProvider,
  BatchSpanProcessor,
  RandomIdGenerator,
  type SpanExporter,
} from '@opentelemetry/sdk-trace-base';
import { Counter, type Registry } from 'prom-client';
import { explain } from './errors.js';
import type { Log } from './log.js';
import type { Outline, Recording, TracingSettings } from './trace.js';
import { VERSION } from './version.js';

const BATCH = 512;
const BATCH_DELAY_MS = 1000;
/** Past this, new spans are dropped. */
export const MAX_WAITING_SPANS = 16 * BATCH;
/** For one batch with its retries, and for all that is left at shutdown. */
const TIMEOUT_MS = 3000;
const MAX_ATTRIBUTE_LENGTH = 256;

const KINDS = { server: SpanKind.SERVER, client: SpanKind.CLIENT, internal: SpanKind.INTERNAL };

/** Both roles of a process count into the same one. */
function spanCounter(metrics: Registry): Counter {
  const name = 'ballast_tracing_spans_total';
  const help = 'Recorded spans: exported, failed at the collector, or dropped because too many waited.';
  const existing = metrics.getSingleMetric(name) as Counter | undefined;
  const counter = existing ?? new Counter({ name, help, labelNames: ['result'], registers: [metrics] });
  for (const result of ['exported', 'failed', 'dropped']) counter.inc({ result }, 0);
  return counter;
}

/** Sends spans to the collector in batches, from a bounded queue that no request waits for. */
export class Recorder {
  readonly #provider: BasicTracerProvider;
  readonly #tracer: Tracer;
  readonly #agent: Agent;
  readonly #spans: Counter;
  /** The SDK has no other way to be told a new trace's id. */
  #nextTraceId = '';
  #waiting = 0;
  #isFailing = false;

  constructor(
    config: TracingSettings,
    role: string,
    private readonly log: Log,
    metrics: Registry,
  ) {
    const options = { keepAlive: true, timeout: TIMEOUT_MS, ...config.tls };
    this.#agent = config.endpoint.startsWith('https:') ? new TlsAgent(options) : new Agent(options);
    this.#spans = spanCounter(metrics);
    const own = resourceFromAttributes({
      'service.name': `${config.serviceName}-${role}`,
      'service.version': VERSION,
      'host.name': hostname(),
      'process.pid': process.pid,
    });
    const batching = {
      maxExportBatchSize: BATCH,
      maxQueueSize: MAX_WAITING_SPANS,
      scheduledDelayMillis: BATCH_DELAY_MS,
      exportTimeoutMillis: 2 * TIMEOUT_MS,
    };
    this.#provider = new BasicTracerProvider({
      resource: detectResources({ detectors: [envDetector] }).merge(own),
      // Only sampled requests get this far, so that the others cost next to nothing.
      sampler: new AlwaysOnSampler(),
      idGenerator: { generateTraceId: () => this.#nextTraceId, generateSpanId: new RandomIdGenerator().generateSpanId },
      spanLimits: { attributeValueLengthLimit: MAX_ATTRIBUTE_LENGTH },
      spanProcessors: [new BatchSpanProcessor(this.#exporter(config), batching)],
    });
    this.#tracer = this.#provider.getTracer('ballast', VERSION);
  }

  begin(outline: Outline, traceId: string, parent: { spanId: string } | undefined): Recording {
    this.#nextTraceId = traceId;
    const remote = parent && { traceId, spanId: parent.spanId, traceFlags: 1, isRemote: true };
    return this.#record(outline, remote ? trace.setSpanContext(ROOT_CONTEXT, remote) : ROOT_CONTEXT);
  }

  async close(): Promise<void> {
    // The exporter has logged a failure already.
    const flushed = this.#provider.shutdown().catch(() => {});
    await Promise.race([flushed, pause(TIMEOUT_MS, undefined, { ref: false })]);
    this.#agent.destroy();
  }

  #record({ name, kind, attributes }: Outline, context: Context): Recording {
    const span = this.#tracer.startSpan(name, { kind: KINDS[kind], attributes }, context);
    return {
      spanId: span.spanContext().spanId,
      child: (outline) => this.#record(outline, trace.setSpan(ROOT_CONTEXT, span)),
      end: (ending) => {
        if (this.#waiting >= MAX_WAITING_SPANS) return this.#spans.inc({ result: 'dropped' });
        this.#waiting++;
        if (ending.name) span.updateName(ending.name);
        if (ending.attributes) span.setAttributes(ending.attributes);
        if (ending.fault) span.setAttribute('error.type', ending.fault).setStatus({ code: SpanStatusCode.ERROR });
        span.end();
      },
    };
  }

  #exporter({ endpoint, headers }: TracingSettings): SpanExporter {
    const otlp = new OTLPTraceExporter({
      url: new URL(endpoint).pathname === '/' ? `${endpoint}/v1/traces` : endpoint,
      headers,
      timeoutMillis: TIMEOUT_MS,
      httpAgentOptions: () => this.#agent,
    });
    return {
      export: (spans, done) => {
        this.#waiting -= spans.length;
        otlp.export(spans, (result) => {
          this.#report(spans.length, result.error);
          done(result);
        });
      },
      shutdown: () => otlp.shutdown(),
    };
  }

  /** An outage is logged once. */
  #report(count: number, error: Error | undefined): void {
    this.#spans.inc({ result: error ? 'failed' : 'exported' }, count);
    if (error && !this.#isFailing) {
      const fix = 'check tracing.endpoint, which must speak OTLP over HTTP, and tracing.headers';
      this.log.warn({ cause: explain(error), fix }, 'the collector takes no traces');
    }
    if (!error && this.#isFailing) this.log.warn('the collector is back');
    this.#isFailing = error !== undefined;
  }
}
