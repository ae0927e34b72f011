import type { Failure } from '../telemetry/errors.js';

/** What a store must know of the other sites. `sites/` supplies it. */
export interface Site {
  /** Why this site may not do that now, if it may not: it is catching up, or its strategy forbids it in a split. */
  refusal(access: 'read' | 'write'): Failure | undefined;
  /**
   * Asks a single-use token's home whether this site is the one that may spend it. Asking again gives the same answer,
   * so a lost reply does no harm. Throws if home does not answer.
   */
  reserve(token: SingleUse): Promise<boolean>;
  /** Called when the installation's row has been read, before anything is served by it. */
  inspect(installation: Identity): Promise<void>;
}

export interface SingleUse {
  realm: string;
  id: string;
  /** The site that issued the token. Missing if that site had not joined any other yet. */
  home: string | undefined;
  until: number;
}

/** Who a database is among the sites. */
export interface Identity {
  /** Missing until it has joined. */
  site: string | undefined;
  peers: readonly string[];
  /** The name that its writes carry. */
  writer: string;
  /** Changes whenever the database may have gone back in time. */
  incarnation: string;
}

export const ALONE: Site = { refusal: () => undefined, reserve: async () => true, async inspect() {} };
