/** Serves the console's built files. The console itself knows Ballast only through the management API. */

import { readdir, readFile } from 'node:fs/promises';
import { extname } from 'node:path';
import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import type { FastifyInstance, FastifyReply } from 'fastify';
import Negotiator from 'negotiator';
import { CONSOLE_CLIENT_ID, OPERATORS_REALM } from '../config/realm.js';
import { within } from '../queues/deadline.js';
import { realmKind } from '../realms/kinds/realm-record.js';
import type { Realms } from '../realms/registry/realms.js';
import { Failure } from '../telemetry/errors.js';

const BUILT = new URL('../../dist/console/', import.meta.url);
/** The page must open while the database hangs, since that is when it is needed. */
const REALM_DEADLINE_MS = 3000;
const MEDIA_TYPES: Record<string, string> = {
  '.js': 'text/javascript; charset=utf-8',
  '.css': 'text/css; charset=utf-8',
  '.svg': 'image/svg+xml',
};

/** What the page must know before anybody has signed in. */
export interface ConsoleSettings {
  signIn: { state: 'ready'; issuer: string; clientId: string } | { state: 'no-operators' } | { state: 'unavailable' };
  takesAdminToken: boolean;
}

interface Built {
  page: string;
  assets: Map<string, { plain: Buffer; gzipped: Buffer }>;
}

async function readBuilt(): Promise<Built> {
  const assets: Built['assets'] = new Map();
  for (const name of await readdir(new URL('assets/', BUILT))) {
    const plain = await readFile(new URL(`assets/${name}`, BUILT));
    assets.set(name, { plain, gzipped: await promisify(gzip)(plain) });
  }
  return { page: await readFile(new URL('index.html', BUILT), 'utf8'), assets };
}

async function findSignIn(realms: Realms): Promise<ConsoleSettings['signIn']> {
  const realm = await realms.find(OPERATORS_REALM);
  if (!realm?.settings.enabled) return { state: 'no-operators' };
  // The realm may be a cached one. Only a read shows whether a login would get anywhere.
  await realm.store.get(realmKind, realm.name);
  return { state: 'ready', issuer: realm.issuer, clientId: CONSOLE_CLIENT_ID };
}

async function signInOf(realms: Realms): Promise<ConsoleSettings['signIn']> {
  const found = await within(REALM_DEADLINE_MS, findSignIn(realms)).catch(() => undefined);
  return found ?? { state: 'unavailable' };
}

function securityPolicy({ signIn }: ConsoleSettings): string {
  return [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    `connect-src 'self'${signIn.state === 'ready' ? ` ${new URL(signIn.issuer).origin}` : ''}`,
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
  ].join('; ');
}

export function addConsole(server: FastifyInstance, realms: Realms, takesAdminToken: boolean): void {
  let reading: Promise<Built> | undefined;
  function built(): Promise<Built> {
    reading ??= readBuilt().catch((error: NodeJS.ErrnoException) => {
      reading = undefined;
      if (error.code !== 'ENOENT') throw error;
      throw new Failure('not-found', 'console_not_built', 'The console is not built. Run "npm run build".');
    });
    return reading;
  }

  server.get('/console', (_request, reply) => reply.redirect('/console/', 308));

  server.get<{ Params: { name: string } }>('/console/assets/:name', async (request, reply): Promise<FastifyReply> => {
    const { name } = request.params;
    const asset = (await built()).assets.get(name);
    if (!asset) throw new Failure('not-found', 'not_found', 'There is nothing at this address.');
    const isGzipped = new Negotiator(request).encoding(['gzip']) !== undefined;
    return reply
      .type(MEDIA_TYPES[extname(name)] ?? 'application/octet-stream')
      .headers({
        // Each name has the hash of its content in it.
        'cache-control': 'public, max-age=31536000, immutable',
        vary: 'accept-encoding',
        ...(isGzipped && { 'content-encoding': 'gzip' }),
      })
      .send(isGzipped ? asset.gzipped : asset.plain);
  });

  // Every other address is one of the console's pages, and the script tells them apart.
  server.get('/console/*', async (_request, reply): Promise<FastifyReply> => {
    const { page } = await built();
    const settings: ConsoleSettings = { signIn: await signInOf(realms), takesAdminToken };
    return reply
      .type('text/html; charset=utf-8')
      .headers({
        'content-security-policy': securityPolicy(settings),
        'cross-origin-opener-policy': 'same-origin',
        'referrer-policy': 'no-referrer',
        'x-frame-options': 'DENY',
      })
      .send(page.replace('{settings}', encodeURIComponent(JSON.stringify(settings))));
  });
}
