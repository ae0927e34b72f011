/** What an app can see of a reply, less the values that are random or tell the time. */

import type { Reply } from '../../../support/http.js';
import { hiddenFields } from '../../../support/plain-browser.js';
import type { Side } from '../both.js';

export interface Answer {
  /** What the app acts on, such as `400 invalid_grant`. */
  outcome: unknown;
  /** Compared if the outcomes agree. Those of a success and of a refusal have nothing in common. */
  details?: object;
}

export type Cases = Record<string, (side: Side) => Promise<Answer>>;

/** Only the type of these is compared. */
const VARYING = [
  ...['access_token', 'id_token', 'refresh_token', 'code', 'session_state', 'request_uri', 'device_code', 'user_code'],
  ...['sid', 'jti', 'iat', 'exp', 'auth_time', 'verification_uri_complete'],
];

const HEADERS = ['cache-control', 'pragma', 'access-control-allow-origin', 'access-control-allow-credentials'];

export function steady(fields: Record<string, unknown>): Record<string, unknown> {
  const steadyValue = (name: string, value: unknown): unknown => {
    if (VARYING.includes(name)) return `a ${typeof value}`;
    if (name === 'scope') return String(value).split(' ').sort().join(' ');
    // A second may pass between the start of a session and the reply.
    return name.endsWith('expires_in') ? Math.round(Number(value) / 30) * 30 : value;
  };
  return Object.fromEntries(Object.entries(fields).map(([name, value]) => [name, steadyValue(name, value)]));
}

export function outcomeOf({ status, json, headers }: Reply): string {
  const error = json?.error ?? /error="(\w+)"/.exec(headers['www-authenticate'] ?? '')?.[1];
  return error ? `${status} ${error}` : String(status);
}

/** The reply to an app's own call. */
export function answerOf(reply: Reply): Answer {
  const { headers, json, text } = reply;
  return {
    outcome: outcomeOf(reply),
    details: {
      ...Object.fromEntries(HEADERS.map((name) => [name, headers[name]])),
      challenge: headers['www-authenticate']?.replace(/, error_description=.*/, ''),
      type: text === '' ? undefined : headers['content-type']?.split(';')[0],
      body: json ? steady(json) : text,
    },
  };
}

/** For a case whose details another case compares. */
export function onlyOutcome(reply: Reply): Answer {
  return { outcome: outcomeOf(reply) };
}

function pageOf({ status, text }: Reply): string {
  if (status !== 200) return `page ${status}`;
  if (text.includes('name="password-new"') || text.includes('"new-password"')) return 'new password page';
  if (text.includes('name="password"')) return 'login page';
  if (text.includes('<iframe')) return 'page with frames';
  return /<form[^>]* method="post"/i.test(text) ? 'question page' : 'page';
}

/** Where a browser ends: at a page, or back at the app with these parameters. */
export function destinationOf(reply: Reply): Answer {
  const { status, headers, text } = reply;
  const action = /<form method="post" action="([^"]*)"/i.exec(text)?.[1];
  const isPosted = action !== undefined && !action.startsWith(new URL(reply.url).origin) && !action.startsWith('/');
  const target = isPosted ? action : headers.location;
  if (target === undefined) return { outcome: pageOf(reply) };

  const fields = isPosted ? hiddenFields(reply) : {};
  // What is left of the address shows where the parameters were, and what became of the app's own.
  const address = new URL(target).href.replace(
    /([?#&])((?:code|state|session_state|iss|error|error_description|\w+_token|token_type|expires_in|kc_action\w*)=[^&#]*&?)+/,
    (found, separator) => {
      Object.assign(fields, Object.fromEntries(new URLSearchParams(found.slice(1))));
      return `${separator}…`;
    },
  );
  const outcome = fields.error ?? ['code', 'access_token', 'id_token'].filter((name) => name in fields).join(' ');
  return { outcome: outcome || 'back at the app', details: { status, address, fields: steady(fields) } };
}
