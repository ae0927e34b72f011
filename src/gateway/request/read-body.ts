import { SECOND } from '../../config/values.js';
import { networkOf } from './arrival.js';
import type { Exchange } from './exchange.js';
import { Refusal } from './refusal.js';

/**
 * How many bytes of bodies this process may hold at once: in all, for anonymous callers, and for one anonymous address.
 */
const MAX_HELD = { all: 256 * 1024 * 1024, strangers: 64 * 1024 * 1024, address: 16 * 1024 * 1024 };
/** A body that is held takes memory, so its sender gets less time than one that is streamed. */
const READ_DEADLINE = 60 * SECOND;

const heldBytes = new Map<string, number>();

/** Counts bytes as held, or with a negative number as freed. Tells whether all stays within the limits. */
function hold(pools: [name: string, limit: number][], bytes: number): boolean {
  for (const [name] of pools) {
    const total = (heldBytes.get(name) ?? 0) + bytes;
    if (total === 0) heldBytes.delete(name);
    else heldBytes.set(name, total);
  }
  return pools.every(([name, limit]) => (heldBytes.get(name) ?? 0) <= limit);
}

function poolsOf({ credential, proof, arrival }: Exchange): [string, number][] {
  if (credential || proof) return [['all', MAX_HELD.all]];
  return [
    ['all', MAX_HELD.all],
    ['strangers', MAX_HELD.strangers],
    [`address ${networkOf(arrival)}`, MAX_HELD.address],
  ];
}

export function tooLarge(limit: number): Refusal {
  return new Refusal('body_too_large', { text: `The body may be at most ${limit} bytes.` });
}

/** Reads the whole body into `exchange.body`, unless it is there already. */
export async function readBody(exchange: Exchange, limit: number): Promise<Buffer> {
  const { request, response } = exchange;
  if ((exchange.body?.bytes.length ?? Number(request.headers['content-length'])) > limit) throw tooLarge(limit);
  if (exchange.body) return exchange.body.bytes;
  if (!exchange.hasBody) return Buffer.alloc(0);
  if (exchange.isAnswered) throw new Refusal('body_incomplete');

  const pools = poolsOf(exchange);
  const chunks: Buffer[] = [];
  let size = 0;
  let deadline: NodeJS.Timeout | undefined;
  const bytes = await new Promise<Buffer>((resolve, reject) => {
    // The rest is read and dropped: closing on unread bytes would reset the connection, and lose the answer.
    const giveUp = (refusal: Refusal): void => {
      request.off('data', add).resume();
      reject(refusal);
    };
    const add = (chunk: Buffer): void => {
      size += chunk.length;
      const hasRoom = hold(pools, chunk.length);
      chunks.push(chunk);
      if (size > limit) giveUp(tooLarge(limit));
      else if (!hasRoom) giveUp(new Refusal('overloaded'));
    };
    deadline = setTimeout(
      () => giveUp(new Refusal('body_incomplete', { headers: { connection: 'close' } })),
      READ_DEADLINE,
    );
    request.on('data', add).on('end', () => resolve(Buffer.concat(chunks.splice(0))));
    response.on('close', () => {
      giveUp(new Refusal('body_incomplete'));
      hold(pools, -size);
    });
  }).finally(() => clearTimeout(deadline));
  exchange.body = { bytes };
  return bytes;
}

/**
 * Matches a header with just one media type. Servers disagree about anything else: some cut it at a space or a comma,
 * and others take what follows an unquoted comma.
 */
const MEDIA_TYPE = /^([\w.+-]+\/[\w.+-]+)[ \t]*(?:;(?:[^,"]|"(?:[^"\\]|\\.)*")*)?$/;

/** The body's media type, without its parameters. It is empty if a service might read the header differently. */
export function mediaTypeOf({ request, body }: Exchange): string {
  const [, type = ''] = MEDIA_TYPE.exec(body?.replayedType ?? request.headers['content-type'] ?? '') ?? [];
  return type.toLowerCase();
}
