import type { FastifyReply } from 'fastify';
import { isBuiltIn } from '../config/realm.js';
import { depart } from '../login/depart.js';
import type { RequestContext } from '../login/request-context.js';
import type { Recipient } from './authorization-request.js';

/** Appends fields to an address's query or fragment. `mark` is added first if the address has no such part yet. */
function append(address: string, mark: '?' | '#', fields: URLSearchParams): string {
  if (fields.size === 0) return address;
  const start = address.indexOf(mark);
  if (start === -1) return address + mark + fields;
  return start === address.length - 1 ? address + fields : `${address}&${fields}`;
}

/** Adds to an address's query, and leaves what is there exactly as the client wrote it. */
export function withQuery(uri: string, fields: URLSearchParams): string {
  const { href } = new URL(uri);
  const [address = ''] = href.split('#', 1);
  return append(address, '?', fields) + href.slice(address.length);
}

/** Appends after the app's own fragment. keycloak-js looks for the fields there, and removes them. */
function withFragment(uri: string, fields: URLSearchParams): string {
  return append(new URL(uri).href, '#', fields);
}

/** Sends the browser back to the client. `iss` lets it tell which server answered (RFC 9207). */
export function respond(
  context: RequestContext,
  { client, redirectUri, mode, state }: Recipient,
  result: Record<string, string>,
  sessionId?: string,
): FastifyReply {
  const fields = new URLSearchParams({ ...result, ...(state && { state }), iss: context.realm.issuer });
  // Some apps that were written for Keycloak require it. Ballast's own clients have no use for it.
  if (sessionId !== undefined && !isBuiltIn(client.id)) fields.set('session_state', sessionId);
  if (mode === 'form_post') return depart(context, { post: redirectUri, fields: Object.fromEntries(fields) });
  return depart(context, { redirect: (mode === 'query' ? withQuery : withFragment)(redirectUri, fields) });
}
