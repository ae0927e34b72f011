import { X509Certificate } from 'node:crypto';
import { isIPv4 } from 'node:net';
import { createSecureContext } from 'node:tls';
import { z } from 'zod';
import { count, duration, MINUTE, network, toggle } from './values.js';

const MAX_PEM_LENGTH = 1024 * 1024;

/** The loader has replaced a path with the file's text by now. */
export const pem = z.string().max(MAX_PEM_LENGTH).includes('-----BEGIN ', 'must be in PEM format');

function succeeds(attempt: () => unknown): boolean {
  try {
    attempt();
    return true;
  } catch {
    return false;
  }
}

function isCertificate(text: string): boolean {
  return succeeds(() => new X509Certificate(text));
}

/** TLS silently drops a certificate that it cannot read, which would show only when a server came to need it. */
function isWholeBundle(text: string): boolean {
  const parts = text.split(/^(?=\uFEFF?[ \t]*-----BEGIN CERTIFICATE-----)/m).slice(1);
  return !text.includes('------BEGIN CERTIFICATE') && parts.every(isCertificate);
}

export const certificate = pem
  .refine(isCertificate, 'must hold a certificate')
  .refine(
    (text) => !isCertificate(text) || isWholeBundle(text),
    'holds a certificate that is cut short, indented, or not on lines of its own',
  );

export function checkKeyPair({ cert, key }: { cert?: string; key?: string }, context: z.RefinementCtx): void {
  if (context.issues.length > 0 || (cert === undefined && key === undefined)) return;
  if (cert === undefined || key === undefined) context.addIssue('needs both cert and key');
  else if (!succeeds(() => createSecureContext({ cert, key }))) {
    context.addIssue({ code: 'custom', path: ['key'], message: 'must be the unencrypted key of cert' });
  }
}

export const clientTls = z
  .strictObject({
    ca: certificate.optional().describe("A PEM file of the authorities to trust, in place of Node's own."),
    cert: certificate.optional().describe("A PEM file of Ballast's certificate, for mutual TLS."),
    key: pem.optional().describe('A PEM file of its key.'),
  })
  .superRefine(checkKeyPair);

export type ClientTls = z.output<typeof clientTls>;

export const publicOnly = toggle
  .optional()
  .describe("Calls only public addresses, and those in `outbound.allow`. It is set on what a realm's admin enters.");

export const outboundSchema = z.strictObject({
  allow: z.array(network).max(1000).describe('Private addresses or ranges that `publicOnly` lets through.'),
});

export const headerName = z.string().regex(/^[A-Za-z\d][\w-]{0,99}$/, 'must be a header name');

export const extraHeaders = z.record(
  headerName.refine(
    (name) => !/^(host|connection|content-length|transfer-encoding|keep-alive|upgrade|expect)$/i.test(name),
    'is a header that Ballast sets itself',
  ),
  z
    .string()
    .trim()
    .max(8192)
    .regex(/^[ -~]*$/, 'must be printable ASCII'),
);

export function isLoopback({ hostname }: URL): boolean {
  return ['localhost', '[::1]'].includes(hostname.toLowerCase()) || (isIPv4(hostname) && hostname.startsWith('127.'));
}

/** An endpoint as logs and metrics name it. Its query is left out, since some servers take a key there. */
export function endpointName(url: string): string {
  return url.replace(/\?.*/s, '');
}

export function endpoints(schemes: [plain: string, secure: string]): z.ZodType<string[]> {
  const isUsable = (text: string): boolean => {
    const url = URL.parse(text);
    return (
      url !== null &&
      schemes.includes(url.protocol.slice(0, -1)) &&
      url.hostname !== '' &&
      url.username + url.password + url.hash === ''
    );
  };
  return z
    .array(
      z
        .string()
        .max(2048)
        .refine(isUsable, `must start with ${schemes[1]}:// or ${schemes[0]}://, and have no user or fragment`),
    )
    .min(1)
    .max(32)
    .refine((urls) => new Set(urls.map(endpointName)).size === urls.length, 'must not list an endpoint twice');
}

/** What every server that a realm calls is given. */
export const callSettings = {
  timeout: duration(50, 5 * MINUTE)
    .prefault('30s')
    .describe('For the wait in the queue and the call together.'),
  maxConcurrent: count(1, 20_000).default(200).describe('Calls in flight, over all endpoints, for each process.'),
  maxQueued: count(0, 20_000).default(2000).describe('Calls that may wait for a place. The next gets 503 at once.'),
  allowPlaintext: toggle.default(false).describe('Allows endpoints without TLS other than on loopback.'),
  tls: clientTls.optional().describe('Certificates for the connection.'),
};

/** @param isEncrypted Whether a call to this endpoint travels under TLS. */
export function checkEncryption(
  settings: { endpoints: string[]; allowPlaintext: boolean; tls?: ClientTls | undefined },
  isEncrypted: (url: URL) => boolean,
  context: z.RefinementCtx,
  key = 'endpoints',
): void {
  const urls = settings.endpoints.map((endpoint) => URL.parse(endpoint));
  for (const [index, url] of urls.entries()) {
    if (!url || isEncrypted(url) || isLoopback(url) || settings.allowPlaintext) continue;
    const message = 'would carry secrets unencrypted; use TLS, or set allowPlaintext: true';
    context.addIssue({ code: 'custom', path: [key, index], message });
  }
  if (settings.tls && urls.every((url) => url && !isEncrypted(url))) {
    context.addIssue({ code: 'custom', path: ['tls'], message: 'does nothing, since no endpoint uses TLS' });
  }
}
