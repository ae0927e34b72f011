import { setTimeout as pause } from 'node:timers/promises';
import { until } from '../../test/support/processes.js';
import { Dice } from '../dice.js';
import { type History, unservedSince } from '../history.js';
import { appAt, BULKHEAD, PASSWORD, type TenantServer } from '../realms.js';
import { NEWS_BOUND } from '../rules/revocations.js';
import { Balancer, type ServedSite } from './balancer.js';
import { Client } from './client.js';
import { Revocations } from './revocations.js';
import { regular, steal } from './sessions.js';
import { outcomeOfWrite, Writer } from './writes.js';

/** Each actor has one step under way, and then rests for at least this long, unless the drill waits for it. That bounds the load. */
const REST_MS = 100;
const HEALTH_CHECK_MS = 400;
const TENANT_USERS = 200;

interface Actor {
  steps: number;
  /** It does not rest until it has made this many steps. */
  goal: number;
  /** Ends its rest. */
  wake(): void;
  done: Promise<void>;
}

/** Users, apps, operators and thieves, who go on through every fault and record what they are told. */
export class Traffic {
  readonly #client: Client;
  readonly #revocations: Revocations;
  readonly #actors: Actor[] = [];
  #isStopped = false;
  #failure: unknown;

  constructor(
    sites: ServedSite[],
    private readonly faultyTenant: TenantServer,
    history: History,
    private readonly options: { seed: number; slack: number; restFactor?: number },
  ) {
    const dice = new Dice(options.seed, 'traffic');
    this.#client = new Client(new Balancer(sites, dice), history, dice);
    this.#revocations = new Revocations(this.#client);
  }

  async start(): Promise<void> {
    const client = this.#client;
    const { balancer, history, dice } = client;
    const short = REST_MS * (this.options.restFactor ?? 1);
    const [medium, long] = [2 * short, 4 * short];
    const writer = new Writer('ledger', history.writes, dice);
    const write = (): Promise<unknown> => {
      const node = balancer.node();
      return client.call('write', node, () => writer.write(node), outcomeOfWrite);
    };
    for (const gateway of balancer.gateways) {
      for (const step of await regular(client, gateway)) this.#repeat(step, medium);
    }
    this.#repeat(() => balancer.checkHealth(), HEALTH_CHECK_MS);
    this.#repeat(() => Promise.all([write(), write()]), medium);
    this.#repeat(() => steal(client), long);
    this.#repeat(() => this.#revocations.endSession(), long);
    this.#repeat(() => this.#revocations.showSome(), medium);
    this.#repeat(() => this.#tenantLogin('healthy'), short);
    this.#repeat(() => this.#faultyTenantLogins(), short);
  }

  /** Resolves once every actor has begun and finished a whole step. */
  async progress(): Promise<void> {
    for (const actor of this.#actors) {
      actor.goal = actor.steps + 2;
      actor.wake();
    }
    await until('every actor has made a step', () => {
      if (this.#failure) throw this.#failure;
      return this.#actors.every(({ steps, goal }) => steps >= goal);
    });
  }

  /** Resolves once every kind of traffic has been served anew. */
  async untilServed(): Promise<void> {
    const now = performance.now();
    await until('all traffic is served', () => unservedSince(this.#client.history, now).length === 0);
  }

  /** After the last fault: every live session is used once more, and every ended one is shown at every door. */
  async finish(): Promise<void> {
    await Promise.all([this.progress(), this.untilServed()]);
    await this.stop();
    await this.#revocations.showAll(performance.now() + NEWS_BOUND + this.options.slack);
  }

  async stop(): Promise<void> {
    this.#isStopped = true;
    for (const actor of this.#actors) actor.wake();
    await Promise.all(this.#actors.map(({ done }) => done));
  }

  #repeat(step: () => Promise<unknown>, rest: number): void {
    const actor: Actor = { steps: 0, goal: 0, wake() {}, done: Promise.resolve() };
    const run = async (): Promise<void> => {
      while (!this.#isStopped) {
        await step();
        actor.steps++;
        if (actor.steps < actor.goal || this.#isStopped) continue;
        const resting = new AbortController();
        actor.wake = () => resting.abort();
        await pause(rest, undefined, resting).catch(() => {});
      }
    };
    actor.done = run().catch((error) => {
      this.#failure ??= error;
    });
    this.#actors.push(actor);
  }

  async #tenantLogin(realm: 'healthy' | 'faulty'): Promise<void> {
    const { balancer, dice } = this.#client;
    const node = balancer.node();
    const logIn = () => appAt(node, 'mobile', realm).passwordGrant(`member${dice.below(TENANT_USERS)}`, PASSWORD);
    await this.#client.call(`${realm} tenant`, node, logIn);
  }

  /** While its server hangs, its users come in crowds that overflow each node's bulkhead and queue. */
  async #faultyTenantLogins(): Promise<void> {
    const length = this.faultyTenant.isHung ? 3 * BULKHEAD * this.#client.balancer.nodes.length : 1;
    await Promise.all(Array.from({ length }, () => this.#tenantLogin('faulty')));
  }
}
