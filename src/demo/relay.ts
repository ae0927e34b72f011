import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { setTimeout as pause } from 'node:timers/promises';

/** A loopback link to a port, which the demo and the tests break in the ways that a network breaks. */
export class LoopbackRelay {
  readonly #server = createServer({ allowHalfOpen: true, noDelay: true }, (near) => this.#accept(near));
  readonly #sockets = new Set<Socket>();
  #isCut = false;
  #delay = 0;
  #silence: { over: Promise<void>; end(): void } | undefined;
  /** The bytes that are on their way, or are being held back. */
  inTransit = 0;

  constructor(private readonly target: number) {}

  async listen(port = 0): Promise<this> {
    await once(this.#server.listen(port, '127.0.0.1'), 'listening');
    return this;
  }

  close(): void {
    this.#server.close();
    this.cut();
  }

  get port(): number {
    return (this.#server.address() as AddressInfo).port;
  }

  /** The URL, with the relay in place of its target. */
  inFrontOf(url: string): string {
    return url.replace(`:${this.target}`, `:${this.port}`);
  }

  /** Everything takes this long, in each direction. */
  delay(milliseconds: number): void {
    this.#delay = milliseconds;
  }

  /** Ends every connection, and each new one. */
  cut(): void {
    this.#isCut = true;
    for (const socket of this.#sockets) socket.destroy();
  }

  /** Nothing arrives and nobody is told. What was sent arrives after `heal`, as TCP would send it again. */
  drop(): void {
    let end = (): void => {};
    const over = new Promise<void>((resolve) => {
      end = resolve;
    });
    this.#silence ??= { over, end };
  }

  heal(): void {
    this.#silence?.end();
    [this.#isCut, this.#delay, this.#silence] = [false, 0, undefined];
  }

  #accept(near: Socket): void {
    if (this.#isCut) return void near.destroy();
    const far = connect({ port: this.target, host: '127.0.0.1', allowHalfOpen: true, noDelay: true });
    this.#carry(near, far);
    this.#carry(far, near);
  }

  #carry(from: Socket, to: Socket): void {
    let last: Promise<unknown> = Promise.resolve();
    const pass = (bytes: number, deliver: () => void): void => {
      this.inTransit += bytes;
      last = Promise.all([last, this.#delay > 0 && pause(this.#delay)]).then(async () => {
        await this.#silence?.over;
        this.inTransit -= bytes;
        deliver();
      });
    };
    this.#sockets.add(from);
    from.on('error', () => {});
    from.on('data', (chunk) => pass(chunk.length, () => to.write(chunk)));
    from.on('end', () => pass(0, () => to.end()));
    from.on('close', () => {
      this.#sockets.delete(from);
      pass(0, () => to.destroySoon());
    });
  }
}
