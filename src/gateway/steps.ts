/** The order of a request: `serve` finds its route, and `stepsFor` lists what that route does with it. */

import type { Route } from '../config/route.js';
import type { Tracer } from '../telemetry/tracer.js';
import { authenticateConsumer } from './authentication/api-keys.js';
import type { Users } from './authentication/users.js';
import type { ValetKeys } from './authentication/valet-keys.js';
import type { ParkedForms } from './browser/parked-forms.js';
import { requireStepUp } from './browser/step-up.js';
import { adoptForwardedRequest, answerForwardAuth } from './endpoints/forward-auth.js';
import { FORWARD_AUTH_PATH, OWN_PREFIX } from './endpoints/own-addresses.js';
import type { OwnParts } from './endpoints/own-parts.js';
import { serveOwnPath } from './endpoints/own-paths.js';
import { serveTraced } from './monitoring/tracing.js';
import { checkCaller, loadAccount, needsAccount, refuseCrossSite } from './policy/authorization.js';
import { answerCors } from './policy/cors.js';
import { checkBody, checkMethod } from './policy/gatekeeper.js';
import type { Load } from './policy/load.js';
import type { RateLimits } from './policy/rate-limits.js';
import type { HeaderRules } from './proxy/forwarded-headers.js';
import type { Upstreams } from './proxy/upstreams.js';
import type { Arrivals } from './request/arrival.js';
import type { Exchange, ServedRoute, Step } from './request/exchange.js';
import { Refusal } from './request/refusal.js';
import { requireWellFormed } from './request/well-formed.js';
import type { RouteTable } from './routing/route-table.js';
import type { Accounts } from './state/accounts.js';
import type { KnownRealms } from './state/known-realms.js';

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
  // Forward-auth may use only routes without an upstream, and other requests only routes with one. A load balancer is a
  // trusted proxy too and passes its clients' headers on, so otherwise any client could ask about a proxied route.
  if (!route || (route.upstream === undefined) !== (exchange.asker !== undefined)) throw new Refusal('no_route');
  exchange.route = route;
  runSteps(exchange, route.steps);
}

/**
 * A route gets only the steps that it needs. With warm caches, no step does public-key work. None but the last does
 * I/O, unless Redis counts the rate limits.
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
