interface Reason {
  status: number;
  /** For the caller. */
  text: string;
  /** For the operator, in the log. */
  fix: string;
}

const SIGN_IN = 'Sign in to continue.';
const TRY_AGAIN = 'Please try again in a moment.';

const REASONS = {
  bad_request: {
    status: 400,
    text: 'The request is malformed.',
    fix: 'Send a path that starts with /, one Host, at most one Authorization, and no transfer coding but chunked.',
  },
  too_many_headers: { status: 431, text: 'The request has too many headers.', fix: 'Send at most 256.' },
  ambiguous_path: {
    status: 400,
    text: 'This address could be read in more than one way.',
    fix: 'Dot segments, escapes, letter case or a suffix such as .json could lead to another route. Send the plain path. With stripPrefix, the rest must not be a path that a stricter route guards on that upstream.',
  },
  no_route: { status: 404, text: 'There is nothing at this address.', fix: 'Add a route for this host and path.' },
  method_not_allowed: {
    status: 405,
    text: 'This method does not work here.',
    fix: 'Use one that the Allow header lists.',
  },
  signed_out: { status: 401, text: SIGN_IN, fix: 'Send a bearer token or the cookie, or set whenSignedOut: redirect.' },
  invalid_token: {
    status: 401,
    text: 'The token is not valid.',
    fix: "Send an access token of the route's realm. Check that its iss matches publicUrl, and the clocks.",
  },
  expired_token: { status: 401, text: 'The token has expired.', fix: 'The client must refresh it.' },
  revoked_token: { status: 401, text: 'The token was revoked.', fix: 'The user must sign in again.' },
  client_not_allowed: {
    status: 401,
    text: "This app's tokens are not accepted here.",
    fix: "List the token's client under the route's clients, or set its audience.",
  },
  insufficient_user_authentication: {
    status: 401,
    text: 'This needs a second factor or a more recent login. Sign in again to continue.',
    fix: "The client must sign the user in with the challenge's acr_values and max_age. A service account or an API key alone never meets stepUp.",
  },
  step_up_failed: {
    status: 403,
    text: 'You signed in, but this page needs a second factor or a more recent login. Open it again to retry.',
    fix: "The login that came back does not meet the route's stepUp. Check that the clocks of the gateway and identity agree, and that acr_values and max_age reach identity.",
  },
  realm_disabled: { status: 401, text: 'Signing in is turned off.', fix: "Enable the route's realm." },
  missing_role: {
    status: 403,
    text: 'Your account has no access to this.',
    fix: "Give the user one of the route's roles.",
  },
  cross_site: {
    status: 403,
    text: 'Another site may not make changes in your name.',
    fix: 'Send writes from the same origin, or with a bearer token. Check gateway.origins.',
  },
  unknown_origin: {
    status: 400,
    text: 'Signing in is not set up for this address.',
    fix: 'Add this origin to gateway.origins, or the proxy in front to trustedProxies.',
  },
  bad_return_address: {
    status: 400,
    text: 'The address to return to is not on this site.',
    fix: 'Pass a path on this origin as returnTo.',
  },
  realm_needed: {
    status: 400,
    text: 'It is not clear where to sign in.',
    fix: 'Add ?realm= with a realm of this host.',
  },
  login_failed: {
    status: 400,
    text: 'Signing in did not work. Allow cookies for this site, then open it again.',
    fix: 'Check that browsers use an address in gateway.origins, with the same scheme.',
  },
  not_ready: {
    status: 503,
    text: TRY_AGAIN,
    fix: 'The gateway has not heard of the realm yet. Check gateway.identity, BALLAST_GATEWAY_SECRET and the shards.',
  },
  unknown_realm: {
    status: 503,
    text: 'Signing in is not set up for this service.',
    fix: "Declare or import the route's realm, or correct its name.",
  },
  identity_unavailable: { status: 503, text: TRY_AGAIN, fix: 'Identity or its database is not answering.' },
  upstream_failed: { status: 502, text: 'The service is not answering.', fix: "Check the route's upstream." },
  upstream_timeout: { status: 504, text: 'The service took too long.', fix: "Check the route's upstream." },
  upstream_busy: {
    status: 503,
    text: TRY_AGAIN,
    fix: "Each upstream has the route's maxConcurrent requests in flight.",
  },
  unknown_tenant: {
    status: 404,
    text: 'There is nothing at this address.',
    fix: "No realm of the route's template has the name in the host.",
  },
  renewal_refused: {
    status: 401,
    text: 'The token has expired, and cannot be renewed.',
    fix: 'The user must sign in again. Only a public client may send X-Refresh-Token, with the access token of the same login.',
  },
  invalid_api_key: {
    status: 401,
    text: 'The API key is not valid.',
    fix: "Send a live key of an enabled consumer in the route's realm, as X-Api-Key.",
  },
  consumer_not_allowed: {
    status: 403,
    text: 'This API key has no access here.',
    fix: "List the consumer under the route's consumers.",
  },
  invalid_valet_key: {
    status: 401,
    text: 'This link has expired, was already used or is not valid.',
    fix: 'A valet key works for one method and address, exactly as issued.',
  },
  unknown_valet_key: {
    status: 404,
    text: 'This consumer issued no valet key with that id.',
    fix: 'Send the id that came with the key, as the consumer that obtained it.',
  },
  valet_not_allowed: {
    status: 403,
    text: 'This consumer may not issue keys for that address.',
    fix: "List it under the route's valet.consumers.",
  },
  origin_not_allowed: {
    status: 403,
    text: 'This site may not call this address.',
    fix: "List its origin under the route's cors.origins.",
  },
  rate_limited: {
    status: 429,
    text: 'Too many requests. Please try again later.',
    fix: "Raise the route's or the consumer's rateLimit.",
  },
  body_too_large: {
    status: 413,
    text: 'The body is too large.',
    fix: "Raise the route's maxBody. A form that waits for a login is at most 1 MB.",
  },
  length_required: {
    status: 411,
    text: 'The request must state its length.',
    fix: 'Send Content-Length, since maxBody is too large to buffer.',
  },
  unsupported_type: {
    status: 415,
    text: 'The body is of the wrong type.',
    fix: "Check the route's contentTypes and schema.",
  },
  invalid_body: { status: 400, text: 'The body is not valid.', fix: 'The reply tells the caller what is wrong.' },
  body_incomplete: { status: 408, text: 'The body did not arrive in time.', fix: 'The client stopped sending.' },
  form_lost: {
    status: 409,
    text: 'You are signed in, but your form was not sent. Open the form again and send it.',
    fix: 'The form waited over 30 minutes for the login, or another user of that browser may have filled it in.',
  },
  too_many_forms: {
    status: 429,
    text: 'Your form was not sent. Sign in from another tab, then go back and send it again.',
    fix: 'The realm or the address has parked too many forms.',
  },
  untrusted_proxy: {
    status: 403,
    text: 'Only a trusted proxy may ask here.',
    fix: "Add the proxy's address to trustedProxies.",
  },
  bad_forward_auth: {
    status: 400,
    text: 'The request is malformed.',
    fix: 'The proxy must send X-Forwarded-Method and X-Forwarded-Uri.',
  },
  forged_header: {
    status: 403,
    text: 'The request has a header that is not allowed here.',
    fix: 'The header names a user, is one that only a proxy may set, or overrides the method. Forward-auth cannot remove it. If your proxy or CDN sets it, list it in gateway.trustedHeaders.',
  },
  needs_proxy: {
    status: 501,
    text: 'This request cannot be checked here.',
    fix: "Forward-auth can't check a body, answer a preflight or take a valet key. Send these requests to the gateway itself.",
  },
  try_again: {
    status: 503,
    text: TRY_AGAIN,
    fix: 'nginx asked again to fetch a refusal, but this time the request passed. The client should retry.',
  },
  overloaded: {
    status: 503,
    text: TRY_AGAIN,
    fix: 'The gateway is shedding load. Add gateways or workers, or raise gateway.maxInFlight.',
  },
  upstream_down: {
    status: 503,
    text: 'The service is not answering.',
    fix: "Every upstream's breaker is open, for all or for this caller. Check the route's upstream.",
  },
  cookie_too_large: {
    status: 500,
    text: 'Your session is too large for a cookie. Contact your administrator.',
    fix: "Shorten publicUrl or the realm's name. With several sites, see the gateway's limits in the docs.",
  },
  internal_error: { status: 500, text: 'Something went wrong on our side.', fix: 'This is a bug in Ballast.' },
} satisfies Record<string, Reason>;

export type ReasonCode = keyof typeof REASONS;

/** Thrown to end a request. It is no `Error`, since a flood of refusals should not pay for stack traces. */
export class Refusal {
  readonly reason: Reason;

  constructor(
    readonly code: ReasonCode,
    /** `text` replaces the reason's own, and `cause` goes to the log alone. `returnTo` is where a new login should lead. */
    readonly details: { text?: string; headers?: Record<string, string>; cause?: unknown; returnTo?: string } = {},
  ) {
    this.reason = REASONS[code];
  }

  get text(): string {
    return this.details.text ?? this.reason.text;
  }
}
