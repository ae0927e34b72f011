import type { Via } from '../realms/kinds/audit.js';
import type { SessionStart } from '../realms/kinds/sessions.js';

/** Where a login comes from. */
export interface Origin extends Pick<SessionStart, 'ip' | 'userAgent' | 'legacy'> {
  via: Via;
  /** The session that this browser already has. */
  sessionId?: string | undefined;
  /** The browser's token, if this user trusts the browser. */
  trustToken?: string | undefined;
  /** For a session that continues one of another server's: the id to give it. No record may have had that id. */
  opens?: { id: string; offlineFrom: string | undefined } | undefined;
}
