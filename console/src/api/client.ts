/** The one way in which the console calls the management API. */
import { bearerToken, credential, replaceRefused } from '../session/credential.js';

const PREFIX = '/api/v1';
/** Longer than a connector's test may take. */
const WRITE_DEADLINE_MS = 150_000;
const READ_DEADLINE_MS = 30_000;

export interface Fault {
  field: string;
  detail: string;
}

/** An RFC 9457 problem. Its status is 0 if there was no answer. */
export class Problem extends Error {
  constructor(
    readonly status: number,
    detail: string,
    readonly faults: Fault[] = [],
    readonly code?: string,
    readonly requestId?: string,
  ) {
    super(detail);
  }
}

export interface Versioned<Value> {
  value: Value;
  etag: string | undefined;
}

export type Method = 'POST' | 'PUT' | 'PATCH' | 'DELETE';

export interface Write {
  body?: unknown;
  /** The version that the change was made on. */
  etag?: string | undefined;
  /** Set to make something only if its name is free. */
  isNew?: boolean;
}

/** For each address that the page shows, a function that reads it again. It never rejects. */
export const reloaders = new Set<() => Promise<void>>();

let reloading: Promise<unknown> = Promise.resolve();

/** Ends once the page shows the latest write. Until then, another change would be made on the version before it. */
export function untilReloaded(): Promise<unknown> {
  return reloading;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** A template tag for addresses, which keeps each value within its own segment. */
export function path(parts: TemplateStringsArray, ...values: string[]): string {
  return String.raw(parts, ...values.map(encodeURIComponent));
}

export function withQuery(address: string, query: Record<string, string | number | undefined>): string {
  const given = Object.entries(query).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  return given.length > 0 ? `${address}${address.includes('?') ? '&' : '?'}${new URLSearchParams(given)}` : address;
}

async function problemOf(response: Response): Promise<Problem> {
  // A proxy in between may have answered, with a page of its own.
  const {
    detail = `The server answered ${response.status}.`,
    errors,
    code,
    requestId,
  } = await response.json().catch(() => ({}));
  return new Problem(response.status, detail, errors, code, requestId);
}

async function send(address: string, init: RequestInit, isRetry = false): Promise<Response> {
  const token = await bearerToken();
  const response = await fetch(PREFIX + address, {
    ...init,
    headers: { ...init.headers, authorization: `Bearer ${token}` },
    credentials: 'omit',
  }).catch(() => {
    throw new Problem(0, 'Ballast did not answer.');
  });
  if (response.ok) return response;
  if (response.status === 401 && !isRetry) {
    if (await replaceRefused(token)) return send(address, init, true);
    if (credential.value) throw new Problem(503, 'Your sign-in cannot be renewed, because identity is not answering.');
  }
  throw await problemOf(response);
}

async function versioned<Value>(response: Response): Promise<Versioned<Value>> {
  const value = response.status === 204 ? undefined : await response.json();
  return { value, etag: response.headers.get('etag') ?? undefined };
}

export async function read<Value>(address: string, signal?: AbortSignal): Promise<Versioned<Value>> {
  const deadline = AbortSignal.timeout(READ_DEADLINE_MS);
  return versioned(await send(address, { signal: signal ? AbortSignal.any([signal, deadline]) : deadline }));
}

export async function write<Value>(method: Method, address: string, options: Write = {}): Promise<Value> {
  const { body, etag, isNew } = options;
  try {
    const response = await send(address, {
      method,
      headers: {
        'content-type': 'application/json',
        ...(etag && { 'if-match': etag }),
        ...(isNew && { 'if-none-match': '*' }),
      },
      body: JSON.stringify(body),
      signal: AbortSignal.timeout(WRITE_DEADLINE_MS),
    });
    return (await versioned<Value>(response)).value;
  } finally {
    // After a failure too: it often means that the page is out of date.
    reloading = Promise.all([...reloaders].map((reload) => reload()));
  }
}

/** A plain link could not carry the token. */
export async function download(address: string, fileName: string): Promise<void> {
  const link = document.createElement('a');
  link.href = URL.createObjectURL(await (await send(address, {})).blob());
  link.download = fileName;
  link.click();
  URL.revokeObjectURL(link.href);
}
