import { type DestinationStream, type LevelWithSilent, type Logger, pino } from 'pino';
import { explain, Failure } from './errors.js';
import { Exceptions } from './exceptions.js';
import { StandardOutput } from './standard-output.js';
import { activeIds } from './trace.js';

export type Log = Logger & {
  /** Writes an `info` line whose fields the caller has made into JSON already, at a fraction of the usual cost. */
  infoJson(fields: string): void;
  /** Passes on whole lines that another process wrote. */
  readonly destination: DestinationStream;
  /** The unexpected errors that were logged, grouped. */
  readonly exceptions: Exceptions;
};

const BUGS = [TypeError, RangeError, ReferenceError, SyntaxError];

/** Drivers hang queries and connection strings on their errors, so only these parts are logged. */
function serializeError(error: unknown): object {
  if (error instanceof Failure) return { code: error.code, message: explain(error) };
  return { message: explain(error), stack: error instanceof Error ? error.stack : undefined };
}

/**
 * The error of an `error` line, unless it is an outage or another server's fault. Those have a code, a reason or a job
 * to be found by, and would bury the bugs.
 */
function exceptionIn({ err, reason, job }: Record<string, unknown>): Error | undefined {
  if (!(err instanceof Error) || err instanceof Failure) return undefined;
  if (job !== undefined) return BUGS.some((type) => err instanceof type) ? err : undefined;
  return reason === undefined || reason === 'internal_error' ? err : undefined;
}

export function createLog(level: LevelWithSilent, destination: DestinationStream = new StandardOutput()): Log {
  const exceptions = new Exceptions();
  const logger = pino(
    {
      // A silent log still groups exceptions.
      level: level === 'silent' ? 'error' : level,
      hooks: {
        logMethod(line, write, severity) {
          const [fields, message] = line as unknown as [Record<string, unknown>, string];
          const error = severity === pino.levels.values.error ? exceptionIn(fields) : undefined;
          if (error) exceptions.add(error, message, typeof fields.requestId === 'string' ? fields.requestId : null);
          if (level !== 'silent') write.apply(this, line);
        },
      },
      base: null,
      mixin: activeIds,
      formatters: { level: (label) => ({ level: label }) },
      serializers: { err: serializeError },
    },
    destination,
  );
  const isOn = logger.isLevelEnabled('info');
  let [time, start] = [0, ''];
  return Object.assign(logger, {
    destination,
    exceptions,
    infoJson(fields: string): void {
      if (!isOn) return;
      // Printing the time costs more than reading it, and many lines share a millisecond.
      const now = Date.now();
      if (now !== time) {
        time = now;
        start = `{"level":"info","time":${now},`;
      }
      destination.write(`${start}${fields}}\n`);
    },
  });
}
