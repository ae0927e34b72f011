import { clientScopeName, clientScopeSchema, clientScopesSchema, MAX_SCOPES } from '../claims.js';
import { defineResource } from './definition.js';

export const clientScopeResource = defineResource({
  kind: 'clientScopes',
  noun: 'client scope',
  name: clientScopeName,
  schema: clientScopeSchema,
  section: clientScopesSchema.optional().describe('Scopes that clients can take, by name.'),
  limit: MAX_SCOPES,
  references: [
    // A scope that lists no role is for everyone.
    { at: 'roles', to: 'roles', whenDeleted: 'nobody' },
    { at: 'tokenRoles.*.insteadOf', to: 'roles' },
  ],
  layering: 'whole',
  whenUndeclared: 'delete',
});
