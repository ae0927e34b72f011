import { LoopbackRelay } from '../../src/demo/relay.js';
import { atEnd } from './cleanup.js';

/** A relay that is closed at the end. */
export class Relay extends LoopbackRelay {
  static async start(target: number): Promise<Relay> {
    const relay = await new Relay(target).listen();
    atEnd(() => relay.close());
    return relay;
  }
}
