/**
 * Realms take turns at the event loop. A lane is one realm's work of one sort, such as its directory's requests.
 * A turn that kept the loop busy is followed by an equally long rest, in which everyone else's requests get through.
 */
import { performance } from 'node:perf_hooks';
import { setImmediate as nextIteration, setTimeout as rest } from 'node:timers/promises';
import { SECOND } from '../../config/values.js';
import { FairQueue } from '../../queues/fair-queue.js';
import { Failure } from '../../telemetry/errors.js';

/** A shorter turn earns no rest, so cheap work runs at full speed. */
const LONG_TURN_MS = 10;
/** A turn that waits for something is charged for others' work meanwhile, so the charge has a ceiling. */
const MAX_REST_MS = SECOND;

function newQueue(concurrencyPerRealm: number): FairQueue {
  return new FairQueue({
    // A lane may be waiting for a dead shard or a slow caller, so lanes share no places.
    concurrency: Number.POSITIVE_INFINITY,
    concurrencyPerRealm,
    maxWaitingPerRealm: 1000,
    maxWaiting: 10_000,
    maxWait: 60 * SECOND,
    refusal: () => new Failure('unavailable', 'busy', "Too many of this realm's requests are waiting."),
  });
}

const requests = newQueue(4);
const steps = newQueue(1);
const edits = newQueue(1);

/** @param alwaysRests Rests after a short turn too, if another is waiting. */
function takeTurn(queue: FairQueue, lane: string, signal?: AbortSignal, alwaysRests = false): Promise<() => void> {
  return new Promise((begin, refuse) => {
    const turn = async (): Promise<void> => {
      await nextIteration();
      const before = performance.eventLoopUtilization();
      await new Promise<void>((end) => begin(end));
      const { active } = performance.eventLoopUtilization(before);
      if (active > LONG_TURN_MS || (alwaysRests && queue.hasWaiting(lane))) await rest(Math.min(active, MAX_REST_MS));
    };
    queue.run(lane, turn, signal).catch(refuse);
  });
}

/** For a whole request of a known caller. Resolves when it may begin, with the function that ends its turn. */
export function beginRequest(lane: string, signal: AbortSignal): Promise<() => void> {
  return takeTurn(requests, lane, signal);
}

/**
 * Comes before a costly step that anyone can cause, such as parsing XML. The turn ends when the caller first waits for
 * I/O, so a stranger cannot hold on to it.
 */
export async function waitForTurn(realm: string): Promise<void> {
  // From inside a promise's continuation, a tick runs only after all further continuations have.
  process.nextTick(await takeTurn(steps, realm));
}

/**
 * For a change of a realm's setup. Of several at once only one could commit, and the others would run again. So they run
 * one at a time, and a flood of them takes at most half of the event loop.
 */
export async function inEditTurn<Result>(realm: string, work: () => Promise<Result>): Promise<Result> {
  const end = await takeTurn(edits, realm, undefined, true);
  return work().finally(end);
}
