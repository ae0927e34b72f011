import { isDeepStrictEqual } from 'node:util';
import { REALM_LABEL, type Route } from '../../config/route.js';
import { readingsOf } from './path-readings.js';

/** Rails and others serve `/admin.json` from `/admin`. Suffixes of static files are left out, as in `/app.js` beside `/app`. */
const FORMAT_SUFFIX =
  /\.(?!(css|[cm]?js|wasm|map|ico|a?png|jpe?g|gif|bmp|svg|webp|avif|woff2?|[ot]tf|ttc|eot)$)[^/.]+\/?$/i;

/** Goes through upper case first, as Java and .NET do when they compare. That makes `ı` equal to `i`. */
function foldCase(path: string): string {
  return path.toUpperCase().toLowerCase();
}

function patternOf(hostname: string): string {
  return REALM_LABEL + hostname.slice(hostname.indexOf('.'));
}

export function isStripped({ stripPrefix, path }: Route): boolean {
  return stripPrefix && path !== '/';
}

/** What is left of a path or a URL without the route's own path. */
export function strippedUrl({ path }: Route, url: string): string {
  const rest = path === '/' ? url : url.slice(path.length);
  return rest.startsWith('/') ? rest : `/${rest}`;
}

function asksMoreOfLogin({ stepUp: asked }: Route, { stepUp }: Route): boolean {
  if (!asked) return false;
  if (!stepUp || (asked.secondFactor && !stepUp.secondFactor)) return true;
  return (asked.maxAge ?? Number.POSITIVE_INFINITY) < (stepUp.maxAge ?? Number.POSITIVE_INFINITY);
}

/** Whether `guard` keeps out users whom `route` lets in to the same service. */
function isStricter(guard: Route, route: Route): boolean {
  if (guard.auth !== 'required' || !guard.upstream?.some((origin) => route.upstream?.includes(origin))) return false;
  if (route.auth !== 'required' || !isDeepStrictEqual(guard.realm, route.realm)) return true;
  if (asksMoreOfLogin(guard, route)) return true;
  return guard.roles !== undefined && !route.roles?.every((role) => guard.roles?.includes(role));
}

/** Routes by path, and then by host. A route for any host is under the empty name. */
class PathIndex<Entry extends Route> {
  readonly #byPath = new Map<string, Map<string, Entry>>();
  #longest = 0;
  #hasPatterns = false;

  add(path: string, route: Entry): void {
    const key = path === '/' ? '' : path;
    this.#byPath.set(key, (this.#byPath.get(key) ?? new Map()).set(route.host ?? '', route));
    this.#hasPatterns ||= route.host?.startsWith(REALM_LABEL) ?? false;
    this.#longest = Math.max(this.#longest, key.length);
  }

  /** The cost depends on the path's depth, not on the number of routes. */
  find(hostname: string, path: string): Entry | undefined {
    let end = path.length <= this.#longest ? path.length : path.lastIndexOf('/', this.#longest);
    for (;;) {
      const byHost = this.#byPath.get(path.slice(0, end));
      const route =
        byHost &&
        (byHost.get(hostname) ?? (this.#hasPatterns ? byHost.get(patternOf(hostname)) : undefined) ?? byHost.get(''));
      if (route || end <= 0) return route;
      end = path.lastIndexOf('/', end - 1);
    }
  }
}

export class RouteTable<Entry extends Route = Route> {
  readonly #exact = new PathIndex<Entry>();
  readonly #folded = new PathIndex<Entry>();
  /** Each path that has a route below it, with its case folded. */
  readonly #parents = new Set<string>();
  /** The routes that share an upstream with a route that requires a login and has no `stripPrefix`. */
  readonly #besideGuards: Set<Entry>;
  readonly #hosts: Set<string | undefined>;
  readonly #hasRoutesBelow = (path: string): boolean => this.#parents.has(foldCase(path));

  constructor(readonly routes: readonly Entry[]) {
    for (const route of routes) {
      this.#exact.add(route.path, route);
      this.#folded.add(foldCase(route.path), route);
      for (const { index } of route.path.matchAll(/\/./g)) this.#parents.add(foldCase(route.path.slice(0, index)));
    }
    this.#hosts = new Set(routes.map(({ host }) => host));
    const guards = routes.filter((route) => route.auth === 'required' && !isStripped(route));
    const guarded = new Set(guards.flatMap(({ upstream }) => upstream ?? []));
    this.#besideGuards = new Set(routes.filter(({ upstream }) => upstream?.some((origin) => guarded.has(origin))));
  }

  /**
   * The route with the longest path that covers `path`. The path is forwarded as it came, so the match must
   * hold however the service reads it. If it might not, the result is `ambiguous`.
   */
  match(hostname: string, path: string): Entry | 'ambiguous' | undefined {
    const route = this.#exact.find(hostname, path);
    if (!route) return undefined;
    if (!this.#leadsOnlyTo(route, hostname, '', path)) return 'ambiguous';
    if (!isStripped(route)) return route;
    // The service reads the rest as a whole path, where a dot segment can climb no higher than its start.
    const rest = strippedUrl(route, path);
    if (!this.#leadsOnlyTo(route, hostname, route.path, rest)) return 'ambiguous';
    return this.#sidestepsGuard(route, hostname, rest) ? 'ambiguous' : route;
  }

  /** Whether any route states this host. */
  namesHost(hostname: string): boolean {
    return this.#hosts.has(hostname) || this.#hosts.has(patternOf(hostname));
  }

  routesOn(hostname: string): Entry[] {
    return this.routes.filter(({ host }) => host === undefined || host === hostname || host === patternOf(hostname));
  }

  /**
   * Whether the stripped path is one that a stricter route guards on the same service. For example, `/public/admin`
   * must not reach the service as `/admin` while a route guards `/admin`.
   */
  #sidestepsGuard(route: Entry, hostname: string, rest: string): boolean {
    if (!this.#besideGuards.has(route)) return false;
    const readings = readingsOf(rest, this.#hasRoutesBelow);
    if (!readings) return true;
    for (const reading of readings) {
      const guards = [this.#exact.find(hostname, reading), this.#folded.find(hostname, foldCase(reading))];
      if (guards.some((guard) => guard && !isStripped(guard) && isStricter(guard, route))) return true;
    }
    return false;
  }

  #leadsOnlyTo(route: Entry, hostname: string, prefix: string, path: string): boolean {
    const readings = readingsOf(
      path,
      prefix === '' ? this.#hasRoutesBelow : (stem) => this.#hasRoutesBelow(prefix + stem),
    );
    if (!readings) return false;
    for (const reading of readings) {
      if (reading !== path && this.#exact.find(hostname, prefix + reading) !== route) return false;
      if (this.#folded.find(hostname, foldCase(prefix + reading)) !== route) return false;
      if (this.#isFormatOfGuarded(route, hostname, prefix + reading)) return false;
    }
    return true;
  }

  /**
   * Whether the path is a stricter route's path plus a format suffix, such as `/admin.json`, and has no route of its
   * own.
   */
  #isFormatOfGuarded(route: Entry, hostname: string, path: string): boolean {
    const suffixAt = this.#besideGuards.has(route) ? path.search(FORMAT_SUFFIX) : -1;
    if (suffixAt < route.path.length) return false;
    const guard = this.#folded.find(hostname, foldCase(path.slice(0, suffixAt)));
    return guard !== undefined && !isStripped(guard) && isStricter(guard, route);
  }
}
