import { once } from 'node:events';
import { connect, isIP, type Socket } from 'node:net';
import { Duplex } from 'node:stream';
import { connect as connectTls, createSecureContext, type SecureContext } from 'node:tls';
import { Client, type Entry, ResultCodeError, type SearchOptions } from 'ldapts';
import type { LdapDelegate } from '../config/ldap.js';
import { type Guard, guardedLookup, requireReachable } from '../outbound/address-guard.js';
import type { Call } from '../outbound/call.js';
import { CallFault } from '../outbound/call-fault.js';
import { type Operation, Reply } from './ldap-replies.js';
import { describeResult, failedStep } from './ldap-results.js';

const START_TLS = '1.3.6.1.4.1.1466.20037';

/** One server of a directory. */
export class LdapTarget {
  readonly host: string;
  readonly port: number;
  readonly encryption: 'ldaps' | 'startTls' | 'none';
  readonly secureContext: SecureContext;

  constructor(
    url: string,
    { startTls, tls }: LdapDelegate,
    readonly guard: Guard,
  ) {
    const { protocol, hostname, port } = new URL(url);
    this.host = hostname.replace(/^\[|\]$/g, '');
    this.port = Number(port || (protocol === 'ldaps:' ? 636 : 389));
    if (protocol === 'ldaps:') this.encryption = 'ldaps';
    else this.encryption = startTls ? 'startTls' : 'none';
    this.secureContext = createSecureContext(tls);
  }

  /** Gives `work` a connection of its own, which is closed before this settles. */
  async use<Result>(call: Call, work: (connection: LdapConnection) => Promise<Result>): Promise<Result> {
    requireReachable(this.host, this.guard);
    const connection = new LdapConnection(this);
    call.cancel = () => connection.destroy();
    try {
      await connection.open();
      const result = await work(connection);
      connection.unbind();
      return result;
    } catch (error) {
      throw failedStep('a request', error);
    } finally {
      connection.destroy();
      await connection.closed;
    }
  }
}

/**
 * One socket, and one request on it at a time.
 *
 * Left to itself, ldapts replaces a lost socket with a new one that is neither encrypted nor bound. So it is never
 * given a socket. It gets a stream that leads to this socket, and only once.
 */
export class LdapConnection {
  readonly closed: Promise<unknown>;
  readonly #target: LdapTarget;
  readonly #client: Client;
  readonly #tcp: Socket;
  /** The TCP socket, or the TLS socket over it. */
  #socket: Socket;
  #reply: Reply | undefined;
  #fault: unknown;
  #interrupt: ((fault: unknown) => void) | undefined;

  readonly #stream = new Duplex({
    read: () => {},
    write: (request, _, done) => {
      this.#socket.write(request);
      done();
    },
  });

  constructor(target: LdapTarget) {
    this.#target = target;
    this.#tcp = connect({ host: target.host, port: target.port, lookup: guardedLookup(target.guard), noDelay: true });
    this.#socket = this.#watch(this.#tcp);
    this.closed = new Promise((resolve) => this.#tcp.once('close', resolve));
    const unused = [Object.assign(this.#stream, { readyState: 'open' })];
    this.#client = new Client({
      url: 'ldap://unused.invalid',
      createConnection: () => {
        if (unused.length === 0) throw new CallFault('reset', 'the connection is closed');
        return unused.pop() as unknown as Socket;
      },
    });
  }

  async open(): Promise<void> {
    const { host, encryption, secureContext } = this.#target;
    await this.#unlessLost(() => once(this.#tcp, 'connect'));
    if (encryption === 'none') return;
    if (encryption === 'startTls') {
      await this.#ask('extended', () => this.#client.exop(START_TLS)).catch((error) => {
        if (!(error instanceof ResultCodeError)) throw error;
        throw new CallFault('tls', `the server refused StartTLS: ${describeResult(error)}`);
      });
    }
    await this.#unlessLost(() => {
      const servername = isIP(host) ? undefined : host;
      const options = { socket: this.#tcp, host, servername, secureContext, rejectUnauthorized: true };
      this.#socket = this.#watch(connectTls(options));
      return once(this.#socket, 'secureConnect');
    });
  }

  /** Throws a `ResultCodeError` if the server refuses. */
  bind(name: string, password: string): Promise<void> {
    // As text, a name such as EXTERNAL would be taken for a SASL mechanism.
    const dn = { toString: () => name } as Parameters<Client['bind']>[0];
    return this.#ask('bind', () => this.#client.bind(dn, password));
  }

  /** References to other servers are dropped. Following one would send credentials wherever it points. */
  async search(base: string, options: SearchOptions): Promise<Entry[]> {
    return (await this.#ask('search', () => this.#client.search(base, options))).searchEntries;
  }

  /** Tells the server that the connection ends. The server sends no reply. */
  unbind(): void {
    this.#client.unbind().catch(() => {});
  }

  destroy(fault: unknown = new CallFault('reset', 'the connection is closed')): void {
    this.#fault ??= fault;
    this.#interrupt?.(this.#fault);
    this.#socket.destroy();
    this.#tcp.destroy();
  }

  #ask<Result>(operation: Operation, send: () => Promise<Result>): Promise<Result> {
    this.#reply = new Reply(operation);
    return this.#unlessLost(send);
  }

  #unlessLost<Result>(step: () => Promise<Result>): Promise<Result> {
    return new Promise((resolve, reject) => {
      if (this.#fault) throw this.#fault;
      this.#interrupt = reject;
      step().then(resolve, reject);
    });
  }

  #watch(socket: Socket): Socket {
    return socket
      .on('data', (chunk: Buffer) => this.#receive(chunk))
      .on('error', (error) => this.destroy(error))
      .on('close', () => this.#lose(socket));
  }

  #lose(socket: Socket): void {
    // Under TLS both sockets close, and the TLS socket is the one that knows the cause.
    if (socket !== this.#socket) return;
    // A last reply may have come with the close, and ldapts needs a turn of the event loop to deliver it.
    setImmediate(() => this.destroy(new CallFault('reset', 'the server closed the connection')));
  }

  #receive(chunk: Buffer): void {
    try {
      if (!this.#reply) throw new CallFault('bad_reply', 'the server spoke before it was asked');
      for (const message of this.#reply.read(chunk)) this.#stream.emit('data', message);
    } catch (error) {
      this.destroy(error);
    }
  }
}
