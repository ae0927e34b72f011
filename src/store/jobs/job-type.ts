import { HOUR } from '../../config/values.js';

/** The limits on running jobs are for one process. */
export interface JobPolicy {
  maxRunning: number;
  maxRunningPerRealm: number;
  /** For jobs that name a destination. */
  maxRunningPerDestination?: number;
  maxAttempts: number;
  /** The wait after a failure doubles from two seconds up to this. */
  maxBackOff: number;
}

export interface RunningJob {
  realm: string;
  /** The same in every attempt. */
  id: string;
  payload: unknown;
  /** Aborts when the process stops and can wait no longer. */
  signal: AbortSignal;
}

export interface JobType extends JobPolicy {
  run(job: RunningJob): Promise<void>;
}

/** Has the default policy. */
type PlainHandler = (realm: string, payload: unknown) => Promise<void>;

/** By type. A job runs at least once, so doing it twice must be harmless. */
export type JobHandlers = Record<string, PlainHandler | JobType>;

/** Thrown by a job that no retry can help. It is dead at once. */
export class PermanentError extends Error {
  override readonly name = 'PermanentError';
}

const DEFAULT_POLICY: JobPolicy = { maxRunning: 200, maxRunningPerRealm: 20, maxAttempts: 12, maxBackOff: HOUR };

export function jobTypeOf(handlers: JobHandlers, type: string): JobType {
  const handler = handlers[type] as PlainHandler | JobType;
  if (typeof handler !== 'function') return handler;
  return { ...DEFAULT_POLICY, run: ({ realm, payload }) => handler(realm, payload) };
}
