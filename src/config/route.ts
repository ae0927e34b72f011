import { z } from 'zod';
import { stepUpSchema } from './accounts.js';
import { compileBodySchema } from './body-schema.js';
import { clientTls, headerName } from './outbound.js';
import { defaultsOf, setting } from './setting.js';
import { roleId } from './user.js';
import {
  count,
  DAY,
  duration,
  HOUR,
  name,
  oneOrMore,
  origin,
  originPattern,
  realmName,
  size,
  toggle,
} from './values.js';

/** In a route's host, this label stands for a realm's name. */
export const REALM_LABEL = '{realm}';
export const MAX_VALET_TTL = 12 * HOUR;
/** The most that the gateway reads of a body before it forwards it. */
export const MAX_BUFFERED_BODY = 16 * 1024 * 1024;

/**
 * What other routers read as a parameter or a regular expression: `:id`, `{id}`, `<id>`, `[id]`, `*`, `(.+)`.
 * Taken as plain text it would match nothing, and leave the paths that it was meant to guard to a weaker route.
 * A colon or a bracket after a letter is plain, as in `/users:batch` and `/Products(1)`.
 */
const PATH_PATTERN = /[*?{}<>[\]^|\\]|[^a-z\d]:|\/\(|[./)]\+/i;
/** Any other `$` may be a parameter, as in Remix's `/$project`. OData's and FHIR's best-known paths need no backslash. */
const PLAIN_DOLLAR = /\\\$|(?<=\/)\$(?=(metadata|batch|export)\/?$)/g;

const routePath = z
  .string()
  .refine((path) => !PATH_PATTERN.test(path.replace(PLAIN_DOLLAR, '_')), {
    error:
      'looks like a pattern, but a path is plain text that covers all below it. Guard the part before the pattern, or give each path a route',
    abort: true,
  })
  .refine((path) => !path.replace(PLAIN_DOLLAR, '_').includes('$'), {
    error:
      'looks like a pattern, but a path is plain text that covers all below it. Write a plain $ as \\$. Otherwise guard the part before the pattern, or give each path a route',
    abort: true,
  })
  .regex(
    /^\/$|^(\/[\w.~!$&'()+,=:@\\-]*[\w~!$&'()+,=:@-])+\/?$/,
    'must start with / and hold plain path segments, with no %, ; or dot segments',
  )
  .refine((path) => !/^\/\.ballast(\/|$)/i.test(path), 'paths under /.ballast belong to the gateway')
  .transform((path) => (path === '/' ? path : path.replace(/\/$/, '').replaceAll('\\$', '$')));

const hostName = z
  .string()
  .toLowerCase()
  .regex(
    /^(\{realm\}\.)?[a-z\d_-]+(\.[a-z\d_-]+)*$/,
    'must be a host name, with no scheme, port or pattern. Give each host a route, leave host out to match any, or start it with {realm}.',
  );

/** A name that is compared as it is written. */
function exact(schema: z.ZodString, remedy = 'List each one'): z.ZodString {
  return schema.refine(
    (text) => !/[*|]|\{.*\}|\.\+|^[\^~]|\$$|^\/.+\/$/.test(text),
    `looks like a pattern, but is compared as plain text. ${remedy}`,
  );
}

/** Tells a host from a pattern that a URL parser lets through, such as `{tenant}.example.com`. */
function isPlainHost(hostname: string): boolean {
  return /^([\w.-]+|\[[\da-f:.]+\])$/.test(hostname);
}

const upstream = origin.refine(
  (url) => isPlainHost(URL.parse(url)?.hostname ?? ''),
  'looks like a pattern, but nothing is filled in. Give each service a route',
);

export const browserOrigin = originPattern.refine(
  (url) => isPlainHost(URL.parse(url)?.hostname.replace(/^\*\./, '') ?? ''),
  'looks like a pattern, but the only one is a * for the first label, as in https://*.example.com',
);

const userField = z
  .string()
  .regex(/^[a-z][\w.-]*$/i, 'must start with a letter and hold only letters, digits, dots, dashes and underscores');

export const ownHeader = headerName.refine(
  (header) =>
    !/^(host|connection|content-.*|transfer-encoding|keep-alive|upgrade|expect|te|cookie|authorization|origin|sec-.*|x-request-id|x-user-(id|realm)|x-consumer|x-forwarded-(for|proto|host|prefix))$/i.test(
      header.replaceAll('_', '-'),
    ),
  'is a header that HTTP or the gateway needs for itself',
);

export const quota = z.strictObject({
  limit: count(1, 1_000_000_000).describe('Requests in each window.'),
  per: duration(1000, DAY).describe("The window's length."),
});

const rateLimit = quota.extend({
  by: z
    .enum(['consumer', 'user', 'address'])
    .describe('Whose requests count together. A request with no such caller counts by the next.'),
});

const cors = z
  .strictObject({
    origins: z
      .array(z.union([z.literal('*'), browserOrigin], 'must be an origin, or *'))
      .min(1)
      .describe('Pages that may call the route. `*` is any.'),
    credentials: toggle
      .default(false)
      .describe("Lets those pages use the browser's cookie, for writes and WebSockets too."),
    expose: z.array(headerName).default([]).describe("The service's response headers that they may read."),
  })
  .refine(({ origins, credentials }) => !credentials || !origins.includes('*'), 'credentials cannot be allowed for *');

const health = z.strictObject({
  path: z
    .string()
    .regex(/^\/[!-~]*$/, 'must be a path that starts with /')
    .describe('Must answer GET with a 2xx or 3xx.'),
  interval: duration(100, HOUR)
    .prefault('5s')
    .describe('An upstream is left out after two failed checks in a row, until one passes.'),
});

const valet = z.strictObject({
  consumers: z.array(exact(name)).min(1).describe('The consumers that may obtain valet keys for this route.'),
  maxTtl: duration(1000, MAX_VALET_TTL).prefault('15m').describe('The longest that a key may last.'),
});

const bodySchema = z
  .record(z.string(), z.unknown(), 'must be a JSON Schema, or the path of a file with one')
  .superRefine((schema, context) => {
    try {
      compileBodySchema(schema);
    } catch (error) {
      context.addIssue(`is not a usable JSON Schema: ${(error as Error).message}`);
    }
  });

const withDefault = z.strictObject({
  auth: setting(
    z.enum(['required', 'optional', 'none']),
    'required',
    '`optional` lets signed-out requests through, with no user headers.',
  ),
  whenSignedOut: setting(
    z.enum(['unauthorized', 'redirect']),
    'unauthorized',
    '`redirect` sends a browser that opens a page, or posts a form, to sign in. Scripts still get 401.',
  ),
  stepUp: setting(
    z.union(
      [z.literal(false), stepUpSchema],
      'must be { secondFactor: true }, { maxAge: 30s or more }, both, or false',
    ),
    false,
    'What it asks of a login, beyond what the realm does. `false` lifts the one in `defaults`.',
  ),
  account: setting(
    z.array(userField.refine((field) => !/^(id|realm)$/i.test(field), 'X-User-Id and X-User-Realm are always sent')),
    [],
    'Sent as `X-User-*` headers: `email`, `name`, `username`, `roles`, `groups` or any attribute.',
  ),
  headers: setting(
    z.record(ownHeader, userField),
    {},
    'The same fields, or `id` or `realm`, under names that a service already reads.',
  ),
  clients: setting(
    z.array(exact(name, 'List each client, or give them one audience')),
    [],
    'Clients whose bearer tokens pass. By default none do.',
  ),
  consumers: setting(
    z.array(
      name.refine(
        (text) => text === '*' || exact(name).safeParse(text).success,
        'looks like a pattern, but the only one is a * alone. List each consumer',
      ),
    ),
    [],
    'Consumers whose API keys pass, or `*` for all in the realm. By default none do.',
  ),
  forwardToken: setting(toggle, false, 'Sends the access token on, in `Authorization`.'),
  battery: setting(toggle, true, 'With false, an expired token never passes here.'),
  stripPrefix: setting(toggle, false, "Takes the route's path off, and sends it as `X-Forwarded-Prefix`."),
  timeout: setting(duration(1000, HOUR), '60s', 'How long the service may take to begin its response.'),
  idleTimeout: setting(duration(1000, DAY), '5m', 'How long a response or a WebSocket may then be silent.'),
  maxConcurrent: setting(count(1, 1_000_000), 10_000, 'Requests in flight to each upstream. The next gets 503.'),
  priority: setting(z.enum(['low', 'normal', 'high']), 'normal', 'Under overload, lower priorities are refused first.'),
  rateLimit: setting(oneOrMore(rateLimit), [], 'One limit, or a list. Past it comes 429.'),
});

export const routeSettings = z.strictObject({
  upstream: oneOrMore(upstream)
    .optional()
    .describe('The service, as one URL or a list. Left out: the route answers forward-auth instead.'),
  realm: z
    .union(
      [realmName, z.strictObject({ template: name.describe('Serves every realm made from it.') })],
      "must be a realm's name, or { template: name }",
    )
    .optional()
    .describe('Whose users sign in. Needed unless `auth` is `none`.'),
  ...withDefault.shape,
  roles: z.array(exact(roleId)).min(1).optional().describe('The caller needs one of these, or gets 403.'),
  audience: exact(name, 'Name one audience, or list clients')
    .optional()
    .describe('Bearer tokens with this in `aud` pass too.'),
  valet: valet.optional().describe('Allows valet keys.'),
  cors: cors.optional().describe("Answers preflights, and replaces the service's own CORS headers."),
  health: health.optional().describe('Checks each upstream.'),
  tls: clientTls.optional().describe('Certificates for `https://` upstreams.'),
  methods: z
    .array(
      z
        .string()
        .toUpperCase()
        .regex(/^[A-Z-]+$/, 'must be an HTTP method'),
    )
    .min(1)
    .optional()
    .describe('Others get 405. `GET` includes `HEAD`.'),
  contentTypes: z
    .array(
      z
        .string()
        .toLowerCase()
        .regex(/^[\w.+-]+\/([\w.+-]+|\*)$/, 'must be a media type, such as application/json or image/*'),
    )
    .min(1)
    .optional()
    .describe('A body of another type gets 415.'),
  maxBody: size.optional().describe('A larger body gets 413. With `schema`, the default is 1MB.'),
  schema: bodySchema
    .optional()
    .describe('A JSON Schema, or the path of a file with one. A body that fails it gets 400.'),
});

export const statedRoute = z.strictObject({
  path: routePath.describe('Matches this path and all below it, by whole segments. The longest match wins.'),
  host: hostName
    .optional()
    .describe('Matches only this host. A first label of `{realm}` picks a realm of the template.'),
  ...routeSettings.shape,
});

type RouteSettings = z.output<typeof routeSettings>;
type StatedRoute = z.output<typeof statedRoute>;
export type Route = StatedRoute & Required<z.output<typeof withDefault>>;
export type Quota = z.output<typeof quota>;

const DEFAULTS = defaultsOf(withDefault);

/** For each value of `auth`, the route's keys that would have no effect. */
const IDLE_KEYS = {
  required: [],
  optional: ['roles', 'whenSignedOut', 'stepUp', 'valet'],
  none: ['roles', 'whenSignedOut', 'stepUp', 'valet', 'account', 'headers', 'clients', 'consumers', 'audience'],
} as const;

/** A route that lets signed-out requests through takes from `defaults` only what can apply to it. */
export function withDefaults(route: StatedRoute, defaults: RouteSettings): Route {
  const inherited = { ...defaults };
  for (const key of IDLE_KEYS[route.auth ?? defaults.auth ?? DEFAULTS.auth]) delete inherited[key];
  return { ...DEFAULTS, ...inherited, ...route };
}

/** Refuses settings that would do nothing, since each of them reads like a protection. */
export function checkRoute(route: Route, refuse: (key: string, message: string) => void): void {
  if (route.auth !== 'none' && route.realm === undefined) refuse('realm', 'is needed unless auth is none');
  for (const key of IDLE_KEYS[route.auth]) {
    if (JSON.stringify(route[key]) === JSON.stringify((DEFAULTS as RouteSettings)[key])) continue;
    refuse(
      key,
      (IDLE_KEYS.optional as readonly string[]).includes(key) ? 'needs auth: required' : 'does nothing with auth: none',
    );
  }
  if (route.stepUp && route.valet) {
    refuse('valet', 'would pass with no login, around stepUp. Give valet keys a route with stepUp: false');
  }
  if (route.host?.startsWith(REALM_LABEL) && route.auth !== 'none' && typeof route.realm !== 'object') {
    refuse('host', `${REALM_LABEL} needs realm: { template: name }`);
  }
  if (route.upstream?.length === 0) refuse('upstream', 'must not be empty');
  if (route.schema && (route.maxBody ?? 0) > MAX_BUFFERED_BODY) refuse('maxBody', 'must be at most 16MB with a schema');
  if (route.schema && !route.upstream) refuse('schema', 'needs an upstream, since forward-auth sees no body');
}
