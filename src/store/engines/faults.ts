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
