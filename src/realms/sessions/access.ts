import type { ClientScope } from '../../config/claims.js';
import type { Client } from '../clients/clients.js';
import type { Grant, Session } from '../kinds/sessions.js';
import type { User } from '../kinds/users.js';

/** The right to tokens: who, through which client, with what. */
export interface Access {
  client: Client;
  user: User;
  roles: Set<string>;
  scopes: ClientScope[];
  /** All of the grant's, if a refresh has narrowed `scopes`. */
  wholeScopes?: ClientScope[];
  /** For a third party: the only roles that its user has agreed to. */
  agreedRoles?: readonly string[] | undefined;
  /** Both are missing for a service account. */
  session?: Session;
  grant?: Grant;
  nonce?: string | undefined;
  /** Where a service account's request came from. */
  address?: string | undefined;
}

/** Why there are no tokens. It is safe to tell the client. */
export interface Denial {
  denied: string;
  /** Left out: `invalid_grant`. */
  error?: string;
}
