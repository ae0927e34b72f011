/** On whose behalf a transaction runs. */
export interface Actor {
  /**
   * An `admin` is one of the realm's own users. A `visitor` has not shown who they are. The `file` is applied by a node
   * that starts or reloads.
   */
  type:
    | 'admin-token'
    | 'gateway-secret'
    | 'operator'
    | 'admin'
    | 'service-account'
    | 'scim'
    | 'command'
    | 'file'
    | 'user'
    | 'visitor';
  id?: string | undefined;
  name?: string | undefined;
  /** Set if it may hand out only these admin roles, and take over nobody who has others. See `realms/roles/escalation.ts`. */
  adminRoles?: readonly string[] | undefined;
  ip?: string | undefined;
  userAgent?: string | undefined;
  requestId?: string | undefined;
}
