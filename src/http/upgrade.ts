import { IncomingMessage, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';

const asksForUpgrade = Symbol('asksForUpgrade');

/**
 * Node hands every request with an `Upgrade` header to the upgrade listener, with its body unparsed. But clients such
 * as Java's offer `h2c` on ordinary posts. Node decides by the undocumented `upgrade` property, so this class makes it
 * true only for a WebSocket's handshake. A test posts with such an offer, and fails if Node changes.
 */
export class Incoming extends IncomingMessage {
  declare [asksForUpgrade]: boolean;

  set upgrade(value: boolean) {
    this[asksForUpgrade] = value;
  }

  get upgrade(): boolean {
    if (!this[asksForUpgrade] || this.method === 'CONNECT') return this[asksForUpgrade];
    const { upgrade, 'content-length': length = '0', 'transfer-encoding': coding } = this.headers;
    return this.method === 'GET' && upgrade?.toLowerCase() === 'websocket' && length === '0' && coding === undefined;
  }
}

export function isUpgrade(request: IncomingMessage): boolean {
  return (request as Incoming).upgrade;
}

/** Lets a handshake be answered like any request. Unless the answer takes the socket over, it closes afterwards. */
export function responseToUpgrade(request: IncomingMessage, socket: Socket, head: Buffer): ServerResponse | undefined {
  const response = new ServerResponse(request);
  // The server has stopped watching this socket, and would leave it open in each of these cases.
  socket.on('error', () => socket.destroy()).on('timeout', () => socket.destroy());
  socket.on('end', () => {
    if (!response.headersSent) socket.destroy();
  });
  try {
    response.assignSocket(socket);
  } catch {
    // It was pipelined behind a request that is still being answered.
    socket.destroy();
    return undefined;
  }
  if (head.length > 0) socket.unshift(head);
  response.shouldKeepAlive = false;
  socket.on('drain', () => response.emit('drain'));
  return response.on('finish', () => socket.destroySoon());
}
