import type { Config } from '../config/schema.js';
import { type ListenAddress, Listener } from '../http/listener.js';
import { Failure } from '../telemetry/errors.js';

export type ListenerName = keyof Config['listen'];

export async function bindListener(name: ListenerName, address: ListenAddress): Promise<Listener> {
  try {
    return await Listener.bind(address);
  } catch (cause) {
    const message = `Cannot listen on ${address.host}:${address.port}. Free it, or change listen.${name}.`;
    throw new Failure('conflict', 'cannot_listen', message, { cause });
  }
}
