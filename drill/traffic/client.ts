/** What every kind of traffic shares: making a call, and saying what its answer means. */
import { setTimeout as pause } from 'node:timers/promises';
import type { Reply } from '../../test/support/http.js';
import type { Dice } from '../dice.js';
import type { Call, History, Outcome, TrafficKind } from '../history.js';
import type { Balancer, Door } from './balancer.js';

/** Longer than any of Ballast's own deadlines. */
const TIMEOUT_MS = 45_000;
const LOST_CONNECTION = ['ECONNREFUSED', 'ECONNRESET', 'EPIPE'];

export type Judge = (reply: Reply) => Outcome;

export interface Answer {
  call: Call;
  /** Only if it was served. */
  reply: Reply | undefined;
}

export function outcomeOf({ status, json, text }: Reply): Outcome {
  if ([502, 503, 504].includes(status)) return 'unavailable';
  if (status === 401 || json?.error === 'invalid_grant' || text.includes('name="password"')) return 'refused';
  return status < 400 ? 'served' : 'unexpected';
}

export async function ask({ site }: Door, request: () => Promise<Reply>, judge: Judge = outcomeOf): Promise<Answer> {
  const from = performance.now();
  const answered = new AbortController();
  const giveUp = pause(TIMEOUT_MS, undefined, answered).then(() => Promise.reject(new Error('no answer')));
  try {
    const reply = await Promise.race([request(), giveUp]);
    const call = { site, from, to: performance.now(), outcome: judge(reply) };
    if (call.outcome === 'served') return { call, reply };
    const detail = `${reply.status} from ${new URL(reply.url).pathname}: ${reply.json ? reply.text : 'a page'}`;
    return { call: { ...call, detail }, reply: undefined };
  } catch (error) {
    const outcome = LOST_CONNECTION.includes((error as { code: string }).code) ? 'unavailable' : 'unexpected';
    return { call: { site, from, to: performance.now(), outcome, detail: String(error) }, reply: undefined };
  } finally {
    answered.abort();
  }
}

export class Client {
  constructor(
    readonly balancer: Balancer,
    readonly history: History,
    readonly dice: Dice,
  ) {}

  /** Makes a call that has every right to be served, and records it. */
  async call(traffic: TrafficKind, door: Door, request: () => Promise<Reply>, judge?: Judge): Promise<Answer> {
    const answer = await ask(door, request, judge);
    this.history.calls.push({ traffic, ...answer.call });
    return answer;
  }
}
