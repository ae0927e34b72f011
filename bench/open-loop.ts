import { setTimeout as pause } from 'node:timers/promises';
import type { Dispatcher } from 'undici';
import { Connections } from '../src/outbound/connections.js';
import { percentile } from './measure.js';

export type Request = Pick<Dispatcher.DispatchOptions, 'method' | 'path' | 'headers' | 'body'>;

export interface Tally {
  count: number;
  failed: number;
  /** Milliseconds, over those that succeeded. */
  median: number;
  p99: number;
}

/** One request's time from when it was due, or `undefined` if it failed. */
export type Sample = number | undefined;

export function tally(samples: Sample[]): Tally {
  const times = samples.filter((sample) => sample !== undefined);
  const [median, p99] = [percentile(times, 0.5), percentile(times, 0.99)];
  return { count: samples.length, failed: samples.length - times.length, median, p99 };
}

function succeeds(connections: Connections, request: Request): Promise<boolean> {
  const connection = connections.take();
  return new Promise((resolve) => {
    let status = 0;
    connection.client.dispatch(request, {
      onRequestStart() {},
      onResponseStart(_, received) {
        status = received;
      },
      onResponseEnd() {
        connections.release(connection);
        resolve(status === 200);
      },
      onResponseError: () => resolve(false),
    });
  });
}

/**
 * Starts `count` attempts evenly over `seconds`, however the earlier ones fare, as a crowd would. Each is
 * timed from when it was due, so a stall in this process cannot hide one in the server.
 */
export async function atSteadyRate(
  count: number,
  seconds: number,
  attempt: (index: number) => Promise<boolean>,
): Promise<Sample[]> {
  const start = performance.now();
  const samples: Promise<Sample>[] = [];
  for (let index = 0; index < count; index++) {
    const due = start + (index * seconds * 1000) / count;
    if (due > performance.now()) await pause(due - performance.now());
    const sentBy = Math.min(due, performance.now());
    samples.push(attempt(index).then((ok) => (ok ? performance.now() - sentBy : undefined)));
  }
  return Promise.all(samples);
}

/** Sends single requests at a steady rate. One succeeds with a 200. */
export function openLoop(
  origin: string,
  count: number,
  seconds: number,
  nth: (index: number) => Request,
): Promise<Sample[]> {
  const connections = new Connections(origin, {
    connectTimeout: 60_000,
    headersTimeout: 120_000,
    keepAliveTimeout: 30_000,
  });
  return atSteadyRate(count, seconds, (index) => succeeds(connections, nth(index))).finally(() => connections.close());
}
