import type { ExportedClient, ExportedRealm } from '../../read/export-schema.js';

const BUILT_IN = ['account', 'account-console', 'admin-cli', 'broker', 'realm-management', 'security-admin-console'];

/** Whether Keycloak made the client for itself. In `master`, it also makes one for each realm. */
export function isBuiltIn({ realm }: ExportedRealm, { clientId, bearerOnly }: ExportedClient): boolean {
  return BUILT_IN.includes(clientId) || (realm === 'master' && clientId.endsWith('-realm') && bearerOnly === true);
}
