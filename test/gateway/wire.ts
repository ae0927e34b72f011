import { request as httpRequest, type ServerResponse } from 'node:http';
import { json } from 'node:stream/consumers';
import type { Urls } from '../support/command.js';
import { serve } from '../support/http.js';

interface Filters {
  /** Changes a call's body on its way to identity. */
  call?(body: Record<string, unknown>): object;
  /** The same for identity's answers and the feed's lines. */
  answer?(text: string): string | Promise<string>;
}

/** The network between a gateway and identity, which a test can watch, change and cut. */
export async function startWire(urls: Urls, filters: Filters = {}) {
  const open = new Set<ServerResponse>();
  const wire = {
    isCut: false,
    calls: [] as string[],
    /** The ids of the users whose accounts were asked for. */
    accounts: [] as string[],
    cut() {
      wire.isCut = true;
      for (const response of open) response.destroy();
    },
    url: await serve(async (request, response) => {
      if (wire.isCut) return void response.destroy();
      open.add(response);
      if (request.url !== '/link/report') wire.calls.push(request.url as string);
      const body = (await json(request).catch(() => ({}))) as Record<string, unknown>;
      if (request.url === '/link/account') wire.accounts.push(body.userId as string);
      const { 'content-length': _, ...headers } = request.headers;
      const onward = httpRequest(urls.management + request.url, { method: 'POST', headers }, async (reply) => {
        response.writeHead(reply.statusCode as number);
        try {
          for await (const text of reply.setEncoding('utf8')) response.write((await filters.answer?.(text)) ?? text);
          response.end();
        } catch {
          response.destroy();
        }
      });
      response.on('close', () => onward.destroy());
      onward.on('error', () => response.destroy()).end(JSON.stringify(filters.call?.(body) ?? body));
    }),
  };
  return wire;
}
