import { once } from 'node:events';
import { createServer, request as httpRequest, type IncomingHttpHeaders, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { atEnd } from './cleanup.js';

export interface Reply {
  url: string;
  status: number;
  headers: IncomingHttpHeaders;
  text: string;
  // biome-ignore lint/suspicious/noExplicitAny: tests look inside it freely
  json: any;
}

export interface Sending {
  method?: string;
  headers?: Record<string, string | string[] | undefined>;
  form?: Record<string, string | undefined> | URLSearchParams;
  json?: unknown;
  body?: string | Buffer;
}

function defined<Value>(record: Record<string, Value | undefined>): Record<string, Value> {
  return Object.fromEntries(Object.entries(record).filter(([, value]) => value !== undefined)) as Record<string, Value>;
}

export function queryString(fields: NonNullable<Sending['form']>): string {
  return String(fields instanceof URLSearchParams ? fields : new URLSearchParams(defined(fields)));
}

/** One request, sent as written: unlike `fetch`, this tidies no path and adds no header. */
export function send(url: string, { method, headers, form, json, body }: Sending = {}): Promise<Reply> {
  const { origin } = new URL(url);
  const content = form ? queryString(form) : json === undefined ? body : JSON.stringify(json);
  const type = form ? 'application/x-www-form-urlencoded' : json === undefined ? undefined : 'application/json';
  // Node states the length of any body but a DELETE's.
  const needsLength = method === 'DELETE' && content !== undefined && !headers?.['transfer-encoding'];
  const length = needsLength ? String(Buffer.byteLength(content)) : undefined;
  const options = {
    path: url.slice(origin.length).replace(/#.*/, '') || '/',
    method: method ?? (content === undefined ? 'GET' : 'POST'),
    headers: defined({ 'content-type': type, 'content-length': length, ...headers }),
  };
  return new Promise((resolve, reject) => {
    const request = httpRequest(origin, options, (response) =>
      text(response).then((received) => {
        const isJson = received !== '' && response.headers['content-type']?.includes('json');
        const reply = { url, status: response.statusCode as number, headers: response.headers, text: received };
        resolve({ ...reply, json: isJson ? JSON.parse(received) : undefined });
      }, reject),
    );
    request.on('error', reject).end(content);
  });
}

export function bearer(token: string): { authorization: string } {
  return { authorization: `Bearer ${token}` };
}

/** Serves on loopback until the end, and gives the URL. */
export async function serve(handle: RequestListener, port = 0): Promise<string> {
  const server = createServer({ maxHeaderSize: 128 * 1024, keepAliveTimeout: 120_000 }, handle);
  await once(server.listen(port, '127.0.0.1'), 'listening');
  atEnd(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** A service that answers with the request that it got. */
export function serveEcho(responseHeaders: Record<string, string> = {}): Promise<string> {
  return serve(async (request, response) => {
    const { method, url, headers } = request;
    const body = await text(request).catch(() => undefined);
    response.writeHead(200, { 'content-type': 'application/json', ...responseHeaders });
    response.end(JSON.stringify({ method, url, headers, body }));
  });
}
