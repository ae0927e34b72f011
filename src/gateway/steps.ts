/** The order of a request: `serve` finds its route, and `stepsFor` lists what that route does with it. */

import type { Route } from '../config/route.js';
import type { Tracer } from '../telemetry/tracer.js';
import type { Accounts } from './accounts.js';
import { authenticateConsumer } from './api-keys.js';
import type { Arrivals } from './arrival.js';
import { checkCaller, loadAccount, needsAccount, refuseCrossSite } from './authorization.js';
import { answerCors } from './cors.js';
import type { Exchange, Step } from './exchange.js';
import { adoptForwardedRequest, answerForwardAuth } from './forward-auth.js';
import type { HeaderRules } from './forwarded-headers.js';
import { checkBody, checkMethod } from './gatekeeper.js';
import type { KnownRealms } from './known-realms.js';
import type { Load } from './load.js';
import { FORWARD_AUTH_PATH, OWN_PREFIX } from './own-addresses.js';
import { type OwnParts, serveOwnPath } from './own-paths.js';
import type { ParkedForms } from './parked-forms.js';
import type { RateLimits } from './rate-limits.js';
import { Refusal } from './refusal.js';
import type { RouteTable } from './route-table.js';
import type { ServedRoute } from './served-route.js';
import { requireStepUp } from './step-up.js';
import { serveTraced } from './tracing.js';
import type { Upstreams } from './upstreams.js';
import type { Users } from './users.js';
import type { ValetKeys } from './valet-keys.js';
import { requireWellFormed } from './well-formed.js';

export interface StepParts {
  load: Load;
  limits: RateLimits;
  realms: KnownRealms;
  users: Users;
  accounts: Accounts;
  valetKeys: ValetKeys;
  forms: ParkedForms;
  upstreams: Upstreams;
  headerRules: HeaderRules;
}

/** What a request meets before it has a route. A reload replaces it whole. */
export interface Front extends OwnParts {
  arrivals: Arrivals;
  routes: RouteTable<ServedRoute>;
}

export function serve(exchange: Exchange, front: Front, tracer: Tracer | undefined): void {
  try {
    requireWellFormed(exchange.request);
    exchange.arrival = front.arrivals.read(exchange.request, exchange.path === FORWARD_AUTH_PATH);
    if (tracer) serveTraced(tracer, exchange, () => dispatch(exchange, front));
    else dispatch(exchange, front);
  } catch (error) {
    fail(exchange, error);
  }
}

function dispatch(exchange: Exchange, front: Front): void {
  if (exchange.path === FORWARD_AUTH_PATH) {
    adoptForwardedRequest(exchange);
  } else if (exchange.path.startsWith(OWN_PREFIX)) {
    runSteps(exchange, [() => serveOwnPath(exchange, front)]);
    return;
  }
  const route = front.routes.match(exchange.arrival.hostname, exchange.path);
  if (route === 'ambiguous') throw new Refusal('ambiguous_path');
  // A load balancer is trusted too, and passes its clients' headers on. So a proxied route answers no such question.
  if (!route || (route.upstream === undefined) !== (exchange.asker !== undefined)) throw new Refusal('no_route');
  exchange.route = route;
  runSteps(exchange, route.steps);
}

/**
 * A route gets only the steps that it needs.
 * With warm caches, none of them does public-key work, and none but the last does I/O, unless Redis counts.
 */
export function stepsFor(route: Route, parts: StepParts): Step[] {
  const { load, limits, realms, users, accounts, valetKeys, forms, upstreams, headerRules } = parts;
  const isGuarded = route.auth !== 'none';
  const mayFallShort = route.stepUp !== false || needsAccount(route);
  const keepsForms = route.whenSignedOut === 'redirect' || mayFallShort;
  const forward = route.upstream && upstreams.forwarderFor(route, headerRules);
  const steps: (Step | false | undefined)[] = [
    keepsForms && forms.notice,
    route.cors && answerCors(route.cors),
    load.shedder(route.priority),
    limits.byAddress(route),

    route.valet && valetKeys.authenticate,
    route.consumers.length > 0 && authenticateConsumer(realms),
    isGuarded && users.authenticate,
    route.auth === 'required' &&
      ((exchange) => (exchange.credential || exchange.proof ? undefined : forms.sendToSignIn(exchange))),
    keepsForms && forms.replay,
    isGuarded && refuseCrossSite,
    limits.byCaller(route),
    needsAccount(route) && loadAccount(accounts),
    mayFallShort && requireStepUp(forms),
    route.roles && checkCaller,

    route.methods && checkMethod(route.methods),
    checkBody(route),
    route.valet && ((exchange) => exchange.proof?.valet?.spend()),

    (exchange) => (exchange.asker ? answerForwardAuth(exchange, headerRules) : forward?.(exchange)),
  ];
  return steps.filter((step) => typeof step === 'function');
}

/** Stays synchronous until a step has to wait, since a promise for each would cost more than the steps. */
function runSteps(exchange: Exchange, steps: readonly Step[], from = 0): void {
  try {
    for (let index = from; index < steps.length && !exchange.isAnswered; index++) {
      const waiting = (steps[index] as Step)(exchange);
      if (!waiting) continue;
      waiting.then(
        () => runSteps(exchange, steps, index + 1),
        (error) => fail(exchange, error),
      );
      return;
    }
  } catch (error) {
    fail(exchange, error);
  }
}

function fail(exchange: Exchange, error: unknown): void {
  exchange.refuse(error instanceof Refusal ? error : new Refusal('internal_error', { cause: error }));
}
