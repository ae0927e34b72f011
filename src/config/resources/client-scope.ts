import type { z } from 'zod';
import { clientScopeName, clientScopeSchema, clientScopesSchema, type DeclaredScope, MAX_SCOPES } from '../claims.js';
import { defineResource } from './definition.js';
import type { OriginalScope } from './original.js';

export interface ScopeSettings extends DeclaredScope {
  /**
   * Only an import sets this: the keys of the clients that listed the name before the import defined it. Nobody chose to
   * give them its claims, audiences and roles, so the name keeps the meaning that it had for them.
   */
  withheldFrom?: string[] | undefined;
  original?: OriginalScope | undefined;
}

export const clientScopeResource = defineResource({
  kind: 'clientScopes',
  noun: 'client scope',
  name: clientScopeName,
  schema: clientScopeSchema as z.ZodType<ScopeSettings>,
  section: clientScopesSchema.optional().describe('Scopes that clients can take, by name.'),
  limit: MAX_SCOPES,
  references: [
    // A scope that lists no role is for everyone.
    { at: 'roles', to: 'roles', whenDeleted: 'nobody' },
    { at: 'tokenRoles.*.insteadOf', to: 'roles' },
  ],
  layering: 'whole',
  whenUndeclared: 'delete',
  notInFile: ['original'],
});
