/** Tells the kinds of database error apart by their codes: PostgreSQL's SQLSTATE, the system's, or Ballast's own. */

/** A wrong user or password, no such database, a missing privilege or file permission, failing TLS, and a driver that does not load. */
const MISCONFIGURED = /^(28...|3D000|42501|EACCES|database_tls|sqlite_binding)$/;

/** With several servers to choose from, the error of each must match. */
function hasCode(error: unknown, codes: RegExp): boolean {
  if (!(error instanceof Error)) return false;
  if (error instanceof AggregateError) return error.errors.every((each) => hasCode(each, codes));
  return ('code' in error && codes.test(String(error.code))) || hasCode(error.cause, codes);
}

/** Whether the database refuses this process as it is set up, so that waiting would not help. */
export function isMisconfigured(error: unknown): boolean {
  return hasCode(error, MISCONFIGURED);
}

/** The reasons why a database may take no writes, each with the text that an operator sees. */
export const WRITE_FAULTS = {
  disk_full: 'its disk is full',
  read_only: 'it is read-only',
  file_lost: 'its file has been deleted or replaced',
  failing: 'they fail or time out',
} as const;

export type WriteFault = keyof typeof WRITE_FAULTS;

export function writeFaultOf(error: unknown): WriteFault {
  if (hasCode(error, /^(53100|SQLITE_FULL|ENOSPC|EDQUOT)$/)) return 'disk_full';
  if (hasCode(error, /^file_lost$/)) return 'file_lost';
  return hasCode(error, /^(25006|SQLITE_READONLY\w*|EROFS)$/) ? 'read_only' : 'failing';
}
