/** The share of open files that is kept for the database, the listeners' other traffic and the log. */
const RESERVED_SHARE = 0.25;
/** A waiting login holds the caller's socket, and one to the server once its call is in flight. */
const FILES_PER_CALL = 2;
/** Bounds memory where the open-file limit does not. */
const MAX_CALLS = 20_000;
/** The part of the budget that is first come, first served. */
const COMMON_SHARE = 0.75;
/** A destination that holds less than this part is not the cause of a shortage, however slow it is. */
const MODEST_SHARE = 0.01;

let knownLimit: number | undefined;

/** This process's limit. Node raises the soft limit to the hard one when it starts. */
export function openFileLimit(): number {
  knownLimit ??= readOpenFileLimit();
  return knownLimit;
}

/** Node gives the limit only in a diagnostic report, for which every thread must stop and describe itself. */
function readOpenFileLimit(): number {
  // The report would otherwise look up the name of every open socket's peer.
  Object.assign(process.report, { excludeNetwork: true });
  const report = process.report.getReport() as { userLimits?: { open_files?: { soft: number | 'unlimited' } } };
  const limit = report.userLimits?.open_files?.soft;
  return typeof limit === 'number' ? limit : Number.POSITIVE_INFINITY;
}

/** Bounds the calls of all destinations together, waiting or in flight. */
export class Budget {
  readonly size: number;
  used = 0;

  constructor(openFiles: number) {
    this.size = Math.min(MAX_CALLS, Math.floor((openFiles * (1 - RESERVED_SHARE)) / FILES_PER_CALL));
  }

  /**
   * Whether the destination may add a call. Once the common share is used up, two rules apply. A slow destination that
   * already holds many calls gets no more. And no destination may hold more calls than are still free, because a burst
   * can arrive before its server is known to be slow. So some of the budget is always left for others.
   */
  admits(destination: { held: number; isSlow: boolean }): boolean {
    if (this.used < this.size * COMMON_SHARE) return true;
    const isModest = !destination.isSlow || destination.held < this.size * MODEST_SHARE;
    return isModest && destination.held < this.size - this.used;
  }
}
