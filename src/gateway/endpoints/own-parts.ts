import type { Users } from '../authentication/users.js';
import type { ValetKeys } from '../authentication/valet-keys.js';
import type { BrowserLogin } from '../browser/browser-login.js';
import type { BrowserSessions } from '../browser/browser-sessions.js';
import type { RouteTable } from '../routing/route-table.js';
import type { Accounts } from '../state/accounts.js';
import type { KnownRealms } from '../state/known-realms.js';

/** What the handlers of the gateway's own paths work with. */
export interface OwnParts {
  routes: RouteTable;
  realms: KnownRealms;
  sessions: BrowserSessions;
  login: BrowserLogin;
  accounts: Accounts;
  users: Users;
  valetKeys: ValetKeys;
}
