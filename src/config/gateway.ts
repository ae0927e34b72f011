import { z } from 'zod';
import { clientTls } from './outbound.js';
import { browserOrigin, checkRoute, ownHeader, routeSettings, statedRoute, withDefaults } from './route.js';
import { baseUrl, count, duration, HOUR, oneOrMore, SECOND } from './values.js';

/** The longest that an expired token can pass on the battery. */
export const MAX_GRACE = 12 * HOUR;

const cookie = z.strictObject({
  domain: z
    .string()
    .toLowerCase()
    .regex(/^\.?[a-z\d-]+(\.[a-z\d-]+)+$/, 'must be a domain, such as example.com')
    .transform((domain) => domain.replace(/^\./, ''))
    .optional()
    .describe('One login then spans its subdomains, all of which get the cookie. Left out: each host alone.'),
});

const battery = z.strictObject({
  mode: z.enum(['manual', 'auto']).default('manual').describe('With `auto` it is on whenever identity is unavailable.'),
  grace: duration(SECOND, MAX_GRACE)
    .prefault('1h')
    .describe('How long after its expiry a token may pass. At most 12h.'),
});

const statedGateway = z.strictObject({
  origins: z
    .array(browserOrigin)
    .min(1)
    .optional()
    .describe(
      'Where browsers reach the gateway; `https://*.example.com` covers one label. Left out: the listen address.',
    ),
  identity: oneOrMore(baseUrl)
    .refine((urls) => urls.length > 0, 'must not be empty')
    .optional()
    .describe("With `--role gateway`: identity's management listener, as one URL or a list."),
  tls: clientTls.optional().describe('Certificates for an `https://` link to identity.'),
  trustedHeaders: z
    .array(ownHeader.transform((header) => header.toLowerCase()))
    .max(100)
    .optional()
    .describe(
      'Headers that `trustedProxies` always set or remove, such as `CF-Connecting-IP`. They pass only from there.',
    ),
  cookie: cookie.prefault({}).describe("The browser's cookie."),
  battery: battery.prefault({}).describe('Lets expired tokens pass while identity is unavailable.'),
  redis: z
    .string()
    .refine((url) => /^rediss?:$/.test(URL.parse(url)?.protocol ?? ''), 'must be a redis:// or rediss:// URL')
    .optional()
    .describe('Makes rate limits exact across processes. Without it, or while it is down, each counts alone.'),
  maxInFlight: count(1, 1_000_000)
    .default(20_000)
    .describe('Requests in flight in each process. Low priorities get half, and normal ones 90%.'),
  defaults: routeSettings.default({}).describe('Settings for every route that does not state its own.'),
  routes: z.array(statedRoute).max(10_000).default([]).describe('The services behind the gateway.'),
});

export const gatewaySchema = statedGateway.transform(({ defaults, routes: stated, ...gateway }, context) => {
  const routes = stated.map((route) => withDefaults(route, defaults));
  const seen = new Set<string>();
  for (const [index, route] of routes.entries()) {
    const refuse = (key: string, message: string): void =>
      context.addIssue({ code: 'custom', path: ['routes', index, key], message });
    const place = `${route.host ?? ''}${route.path.toLowerCase()}`;
    if (seen.has(place)) refuse('path', 'an earlier route has this host and path');
    seen.add(place);
    checkRoute(route, refuse);
  }
  const { domain } = gateway.cookie;
  if (domain && !gateway.origins?.some((origin) => `.${new URL(origin).hostname}`.endsWith(`.${domain}`))) {
    context.addIssue({ code: 'custom', path: ['cookie', 'domain'], message: 'covers none of gateway.origins' });
  }
  return { ...gateway, routes };
});

export type GatewayConfig = z.output<typeof gatewaySchema>;
