/** Opens what format 2 sealed for one realm, and seals its parts anew. */
import { Sealer } from '../../../crypto/sealer.js';
import type { Keys } from '../../../crypto/secret.js';
import type { Layer, Values } from './formats.js';

const SETTINGS = 'realm settings';
const DECLARATION = 'realm declaration';

/** The keys of a provider that stay readable. A webhook and a delegate have none. */
const PLAIN_KEYS: Record<string, string[]> = { identityProviders: ['type', 'enabled', 'button', 'domains', 'rules'] };

export class Seals {
  readonly #opened = new Map<string, Values | undefined>();

  constructor(
    private readonly keys: Keys,
    private readonly realm: string,
  ) {}

  /** Gives nothing if the master key does not open it. */
  settings(sealed: string | undefined): Values | undefined {
    if (sealed === undefined) return {};
    if (!this.#opened.has(sealed)) this.#opened.set(sealed, this.#open(SETTINGS, sealed));
    return this.#opened.get(sealed);
  }

  declaration(sealed: string): Values | undefined {
    return this.#open(DECLARATION, sealed);
  }

  /** @param origin The sealed text that `secret` came out of. Its key seals again, so a rotation is not disturbed. */
  layer(kind: string, values: Values, secret: Values, origin: string | undefined): Layer {
    const { all } = this.keys;
    const current = all.find(({ id }) => origin?.startsWith(id));
    if (!current || Object.values(secret).every((part) => part === undefined)) return { kind, values };
    return { kind, values, sealed: new Sealer({ all, current }, SETTINGS).sealAlike(this.realm, secret) };
  }

  serverLayer(kind: string, server: Values, origin: string | undefined): Layer {
    const part = (isPlain: boolean): Values =>
      Object.fromEntries(Object.entries(server).filter(([key]) => (PLAIN_KEYS[kind] ?? []).includes(key) === isPlain));
    return this.layer(kind, part(true), part(false), origin);
  }

  #open(purpose: string, sealed: string): Values | undefined {
    return new Sealer<Values>(this.keys, purpose).open(this.realm, sealed);
  }
}
