import { endpointName } from '../config/outbound.js';
import { SECOND } from '../config/values.js';
import { FairQueue } from '../queues/fair-queue.js';
import { type Ending, inSpan, type Outline, serverAttributes } from '../telemetry/trace.js';
import { Balancer, Endpoint } from './balancer.js';
import type { Cause } from './breaker.js';
import type { Budget } from './budget.js';
import { type Call, TimedCall } from './call.js';
import { CallFault, faultOf, UnusableRecord } from './call-fault.js';
import type { Requester } from './suspects.js';

/** A destination is slow while any of its calls is older than this. */
const SLOW_AFTER = SECOND;
/** The longest that one endpoint may take to be reached while another is still untried. */
const MAX_REACH_TIME = 3 * SECOND;
/** A queued call is sent only if it has at least this many times the usual latency left before its deadline. */
const LATENCY_MARGIN = 1.5;
/** A destination serves one realm, so all of its calls wait in one line. */
const OWN_REALM = '';

export interface DestinationLimits {
  timeout: number;
  maxConcurrent: number;
  maxQueued: number;
}

/** How long the caller waits. Several calls for one login share it. */
export interface CallDeadline {
  /** On the clock of `performance.now`. */
  at: number;
  /**
   * Aborts when the caller has gone, which takes the call out of the queue. A call in flight goes on, so that its
   * answer is still counted.
   */
  hangUp?: AbortSignal | undefined;
  /**
   * What the call is about, such as the name that is signing in. Failures for one subject do not get calls about
   * another refused.
   */
  about?: string | undefined;
  /** The address that asked for the call. Anyone can make up names, so only this tells one caller from many. */
  source?: string | undefined;
}

/** Resolves with the server's answer, whose `outcome` goes to the metrics. Throws if there is none. */
export type Attempt<Target, Answer> = (target: Target, call: Call) => Promise<Answer & { outcome: string }>;

/** Who calls, and what for. */
export type CallOrigin = { realm: string; purpose: string };

type Tried<Answer> = { answer: Answer & { outcome: string } } | { fault: CallFault; wasSent: boolean };

/** Faults that happen before the server has heard what the call is about, so no caller can have provoked them. */
const ENDPOINT_FAULTS: CallFault['code'][] = ['dns', 'blocked', 'connect', 'tls', 'bind'];

/**
 * The tenant is empty, since a destination serves one realm. Calls of unknown source count as one caller's, as they may
 * well be.
 */
function requesterOf({ about = '', source = '' }: CallDeadline): Requester {
  return { tenant: '', caller: source, subject: about };
}

function causeOf({ code }: CallFault, callDeadline: CallDeadline): Cause {
  if (ENDPOINT_FAULTS.includes(code)) return 'endpoint';
  return { requester: requesterOf(callDeadline), wasAnswered: code === 'bad_reply' };
}

function outlineOf({ name }: Endpoint<unknown>): Outline {
  return { name: name.startsWith('ldap') ? 'LDAP' : 'HTTP', kind: 'client', attributes: serverAttributes(name) };
}

function endingOf(tried: Tried<unknown>): Ending {
  return 'fault' in tried ? { fault: tried.fault.code } : { attributes: { 'ballast.outcome': tried.answer.outcome } };
}

/** Hears how each try ended. The endpoint is empty if the call never left the process. */
export type Observer = (endpoint: string, outcome: string, seconds?: number) => void;

/**
 * One realm's set of equal servers, behind a bulkhead, a bounded queue, a deadline and a breaker for each.
 * Whatever they do, they hold no more of this process than those limits allow.
 */
export class Destination<Target = unknown> {
  readonly #balancer: Balancer<Endpoint<Target>>;
  /** Calls that are waiting or in flight, oldest first. */
  readonly #calls = new Set<{ startedAt: number }>();
  readonly #queue: FairQueue;

  constructor(
    targets: Map<string, Target>,
    private readonly limits: DestinationLimits,
    private readonly budget: Budget,
    private readonly observe: Observer,
    private readonly caller?: CallOrigin,
  ) {
    this.#balancer = new Balancer([...targets].map(([url, target]) => new Endpoint(endpointName(url), target)));
    this.#queue = new FairQueue({
      concurrency: limits.maxConcurrent,
      // `#requireRoom` enforces `maxQueued`, because callers in `queueFor` count against it too.
      maxWaiting: Number.POSITIVE_INFINITY,
      maxWaitingPerRealm: Number.POSITIVE_INFINITY,
      refusal: () => this.#queueTimeout(),
    });
  }

  get endpoints(): readonly Endpoint<Target>[] {
    return this.#balancer.endpoints;
  }

  get queued(): number {
    return this.held - this.#queue.running(OWN_REALM);
  }

  get held(): number {
    return this.#calls.size;
  }

  /** How long the quickest endpoint takes to answer, or 0 if none has yet. */
  get latency(): number {
    const known = this.endpoints.map(({ latency }) => latency).filter((latency) => latency > 0);
    return known.length > 0 ? Math.min(...known) : 0;
  }

  get isSlow(): boolean {
    const [oldest] = this.#calls;
    return oldest !== undefined && performance.now() - oldest.startedAt > SLOW_AFTER;
  }

  callDeadline(hangUp?: AbortSignal, about?: string, source?: string): CallDeadline {
    return { at: performance.now() + this.limits.timeout, hangUp, about, source };
  }

  /** Settles by the deadline. Throws a `CallFault`, or the reason of `hangUp`. */
  call<Answer>(callDeadline: CallDeadline, attempt: Attempt<Target, Answer>): Promise<Answer> {
    const { realm, purpose } = this.caller ?? {};
    return inSpan(
      () => ({ name: `outbound ${purpose}`, kind: 'internal', attributes: { 'ballast.realm': realm } }),
      () => this.#call(callDeadline, attempt),
    );
  }

  /** Counts a caller as queued while it waits for something that a slow server holds up, such as an earlier call. */
  async queueFor<Result>(callDeadline: CallDeadline, wait: () => Promise<Result>): Promise<Result> {
    const leave = this.#enter(callDeadline);
    callDeadline.hangUp?.addEventListener('abort', leave);
    try {
      return await wait();
    } finally {
      callDeadline.hangUp?.removeEventListener('abort', leave);
      leave();
    }
  }

  /** Tries each endpoint once, whatever its breaker says. */
  probe(attempt: Attempt<Target, unknown>): Promise<{ endpoint: string; fault?: CallFault }[]> {
    return Promise.all(
      this.endpoints.map((endpoint) =>
        this.#try(endpoint, attempt, this.callDeadline(), false).then((result) => ({
          endpoint: endpoint.name,
          fault: 'fault' in result ? result.fault : undefined,
        })),
      ),
    );
  }

  async #call<Answer>(callDeadline: CallDeadline, attempt: Attempt<Target, Answer>): Promise<Answer> {
    const leave = this.#enter(callDeadline);
    const mustWait = this.#queue.running(OWN_REALM) >= this.limits.maxConcurrent;
    const timeLeft = (): number => callDeadline.at - performance.now();
    const send = (): Promise<Answer> => {
      // Under overload the first call in line has the least time left. Sending it would waste the place on a call that
      // times out, and every call after it would fare the same.
      if (mustWait && timeLeft() < this.latency * LATENCY_MARGIN) throw this.#queueTimeout();
      return this.#failOver(callDeadline, attempt);
    };
    try {
      return await this.#queue.run(OWN_REALM, send, callDeadline.hangUp, timeLeft());
    } finally {
      leave();
    }
  }

  #refusal(code: CallFault['code'], message: string): CallFault {
    this.observe('', code);
    return new CallFault(code, message);
  }

  #queueTimeout(): CallFault {
    return this.#refusal('queue_timeout', 'no place came free in time');
  }

  /** Counts a call against the limits, or throws. Gives the function that ends the count. */
  #enter(callDeadline: CallDeadline): () => void {
    const entry = { startedAt: performance.now() };
    callDeadline.hangUp?.throwIfAborted();
    this.#requireRoom(entry.startedAt, requesterOf(callDeadline));
    this.#calls.add(entry);
    this.budget.used++;
    return () => {
      if (this.#calls.delete(entry)) this.budget.used--;
    };
  }

  #requireRoom(now: number, requester: Requester): void {
    if (!this.endpoints.some(({ breaker }) => breaker.isAllowed(now, requester))) {
      throw this.#refusal('breaker_open', 'every endpoint has been failing');
    }
    if (this.held >= this.limits.maxConcurrent + this.limits.maxQueued) {
      throw this.#refusal('queue_full', 'maxConcurrent calls are in flight and maxQueued are waiting');
    }
    if (!this.budget.admits(this)) {
      throw this.#refusal('over_budget', 'the process has too many calls; its budget follows the open-file limit');
    }
  }

  /** A second try could lock the user out upstream, so it is made only if the first provably sent nothing. */
  async #failOver<Answer>(callDeadline: CallDeadline, attempt: Attempt<Target, Answer>): Promise<Answer> {
    const untried = new Set(this.endpoints);
    let fault: CallFault | undefined;
    while (performance.now() < callDeadline.at) {
      const endpoint = this.#balancer.pick(
        performance.now(),
        (candidate) => untried.has(candidate),
        requesterOf(callDeadline),
      );
      if (!endpoint) throw fault ?? this.#refusal('breaker_open', 'every endpoint has been failing');
      untried.delete(endpoint);
      const hasFallback = [...untried].some(({ breaker }) => breaker.state === 'closed');
      const result = await inSpan(
        () => outlineOf(endpoint),
        () => this.#try(endpoint, attempt, callDeadline, hasFallback),
        endingOf,
      );
      if (!('fault' in result)) return result.answer;
      fault = new CallFault(result.fault.code, `${endpoint.name}: ${result.fault.message}`);
      if (result.wasSent) break;
    }
    throw fault ?? this.#queueTimeout();
  }

  async #try<Answer>(
    endpoint: Endpoint<Target>,
    attempt: Attempt<Target, Answer>,
    callDeadline: CallDeadline,
    hasFallback: boolean,
  ): Promise<Tried<Answer>> {
    const deadline = callDeadline.at;
    const startedAt = performance.now();
    const timeLeft = deadline - startedAt;
    const reachTime = hasFallback ? Math.min(MAX_REACH_TIME, timeLeft / 3) : timeLeft;
    const call = new TimedCall(reachTime, deadline);
    endpoint.inFlight++;
    try {
      const answer = await call.run(() => attempt(endpoint.target, call));
      endpoint.answered(startedAt, performance.now());
      this.observe(endpoint.name, answer.outcome, (performance.now() - startedAt) / SECOND);
      return { answer };
    } catch (error) {
      const fault = faultOf(error);
      // A timeout is not held against the endpoint if the call spent most of its time in the queue.
      const wasHurried = fault.code === 'timeout' && timeLeft <= this.limits.timeout / 2;
      if (!wasHurried && !(fault instanceof UnusableRecord))
        endpoint.breaker.failed(startedAt, performance.now(), causeOf(fault, callDeadline));
      this.observe(endpoint.name, fault.code, (performance.now() - startedAt) / SECOND);
      return { fault, wasSent: call.wasSent };
    } finally {
      endpoint.inFlight--;
    }
  }
}
