import type { FeedMessage } from '../../link/contract.js';
import type { KnownAccount } from './accounts.js';

/** Something that the gateway has learned: from the feed, or from identity's answer to a call. */
export type Note =
  | FeedMessage
  | { type: 'loaded'; accounts: KnownAccount[] }
  | { type: 'refused'; grants: string[] }
  | ({ type: 'signedOut' } & OwedLogout);

/** A logout that identity could not be told of. */
export interface OwedLogout {
  realm: string;
  sessionId: string;
  refreshToken: string;
}
