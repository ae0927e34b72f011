/** How the commands that need no database reach management listeners. */
import { X509Certificate } from 'node:crypto';
import type { LookupAddress } from 'node:dns';
import { lookup } from 'node:dns/promises';
import { existsSync } from 'node:fs';
import type { ConnectionOptions } from 'node:tls';
import { Agent, request } from 'undici';
import type { z } from 'zod';
import { loadConfig } from '../../config/load.js';
import type { Config } from '../../config/schema.js';
import { baseUrl, SECOND } from '../../config/values.js';
import { localUrl } from '../../http/listener.js';
import { masterKeyFile, refuseLostKey } from '../../service/data-files.js';
import { derivedGatewaySecret, masterKeyOf, readSecret } from '../../service/secrets.js';
import { explain, Failure } from '../../telemetry/errors.js';
import { optionValue } from './option-value.js';

const DEADLINE = 10 * SECOND;
const MAX_REPLY_BYTES = 1024 * 1024;

export interface ReachOptions {
  config: string;
  at?: string;
  json?: boolean;
}

interface Target {
  url: string;
  tls?: ConnectionOptions | undefined;
}

export interface Order<Reply> {
  method: 'GET' | 'PUT' | 'DELETE';
  path: string;
  body?: object;
  reply: z.ZodType<Reply>;
}

export type Outcome<Reply> = { address: string } & ({ ok: true; reply: Reply } | { ok: false; error: string });

/**
 * Pins the certificate from the file. Its name cannot be checked, since it is for a public host and not this address.
 */
function pinnedTo(cert: string): ConnectionOptions {
  const { fingerprint256 } = new X509Certificate(cert);
  return {
    ca: cert,
    allowPartialTrustChain: true,
    checkServerIdentity: (_host, shown) =>
      shown.fingerprint256 === fingerprint256 ? undefined : new Error('its certificate is not the one in the file'),
  };
}

function ownListener({ listen: { management } }: Config): Target {
  return {
    url: localUrl(management, management.tls !== undefined),
    tls: management.tls && pinnedTo(management.tls.cert),
  };
}

/** The gateway secret comes first, because both roles always have it. */
function tokenFor(readConfig: () => Config): string {
  const { env } = process;
  const given = readSecret(env, 'BALLAST_GATEWAY_SECRET') ?? readSecret(env, 'BALLAST_ADMIN_TOKEN');
  if (given !== undefined) return given;
  const config = readConfig();
  if (env.BALLAST_SECRET === undefined && !existsSync(masterKeyFile(config))) {
    if (config.database === undefined) refuseLostKey(config);
    const message = 'Set BALLAST_GATEWAY_SECRET or BALLAST_ADMIN_TOKEN to the value that the server has.';
    throw new Failure('invalid', 'missing_secret', message);
  }
  return derivedGatewaySecret(masterKeyOf(config, env));
}

/** Connects to this one address, while `Host` and the certificate check keep the URL's name. */
async function deliver<Reply>(
  order: Order<Reply>,
  token: string,
  { url, tls }: Target,
  { address, family }: LookupAddress,
): Promise<Outcome<Reply>> {
  const dispatcher = new Agent({
    maxResponseSize: MAX_REPLY_BYTES,
    connect: { ...tls, autoSelectFamily: false, lookup: (_name, _options, found) => found(null, address, family) },
  });
  try {
    const reply = await request(`${url}/api/v1${order.path}`, {
      method: order.method,
      headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json' },
      body: order.body && JSON.stringify(order.body),
      dispatcher,
      signal: AbortSignal.timeout(DEADLINE),
    });
    const answer = (await reply.body.json().catch(() => undefined)) as { detail?: string } | undefined;
    const checked = order.reply.safeParse(answer);
    if (reply.statusCode === 200 && checked.success) return { address, ok: true, reply: checked.data };
    const reason = (reply.statusCode !== 404 && answer?.detail) || 'This is not a management listener.';
    return { address, ok: false, error: `it answered ${reply.statusCode}. ${reason}` };
  } catch (error) {
    return { address, ok: false, error: explain(error) };
  } finally {
    await dispatcher.destroy();
  }
}

/** Sends one order to the file's listener, or to every address behind the name in `--at`. */
export async function askNodes<Reply>(
  options: ReachOptions,
  order: Order<Reply>,
): Promise<{ url: string; outcomes: Outcome<Reply>[] }> {
  const at = optionValue('--at', baseUrl.optional(), options.at);
  const readConfig = (): Config => loadConfig(options.config, 'listen', process.env).config;
  const target = at === undefined ? ownListener(readConfig()) : { url: at };
  const token = tokenFor(readConfig);
  const found = await lookup(new URL(target.url).hostname.replace(/^\[|\]$/g, ''), { all: true });
  // The file's listener is one process, which is bound to its name's first address.
  const addresses = at === undefined ? found.slice(0, 1) : found;
  const outcomes = await Promise.all(addresses.map((address) => deliver(order, token, target, address)));
  return { url: target.url, outcomes };
}
