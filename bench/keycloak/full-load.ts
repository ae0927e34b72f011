import { repeat } from '../measure.js';
import { inLanes } from '../scale/rig.js';
import type { Charge, CpuLedger } from './cpu-ledger.js';
import { type Grant, outcomeOf, summaryOf } from './requests.js';
import type { Server } from './server.js';

const DEADLINE_SECONDS = 30;
/** A stray failure is reported. With more than this, the figures would not be those of a working server. */
const MAX_FAILED_SHARE = 0.01;

export interface Turn extends Charge {
  succeeded: number;
  failed: number;
  seconds: number;
}

/** One server's turn at answering one kind of request as fast as it can. */
export async function fullLoad(ledger: CpuLedger, server: Server, grant: Grant, duration: number): Promise<Turn> {
  const failures: string[] = [];
  const step = async (): Promise<void> => {
    const outcome = await outcomeOf(() => grant.send(server.apps), DEADLINE_SECONDS);
    if (outcome !== 'ok') failures.push(outcome);
  };
  const startedAt = performance.now();
  const { count } = await repeat(inLanes(step), duration);
  const seconds = (performance.now() - startedAt) / 1000;
  if (failures.length > Math.max(1, count * MAX_FAILED_SHARE) || failures.length === count) {
    throw new Error(`${grant.name} failed at ${server.contender.name}: of ${count}, ${summaryOf(failures)}`);
  }
  return { succeeded: count - failures.length, failed: failures.length, seconds, ...(await ledger.endTurn(server)) };
}
