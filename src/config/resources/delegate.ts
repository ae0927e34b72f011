import { delegateSchema } from '../delegate.js';
import { defineResource } from './definition.js';
import { hasQuery } from './paths.js';

/** The realm's own server, which checks its users' passwords. */
export const delegateResource = defineResource({
  kind: 'delegate',
  noun: 'delegate',
  schema: delegateSchema,
  section: delegateSchema.optional().describe("The realm's own server, which checks its users' passwords."),
  limit: 1,
  layering: 'whole',
  whenUndeclared: 'delete',
  secrets: [{ at: 'endpoints.*', when: hasQuery }, { at: 'bindPassword' }, { at: 'headers.*' }, { at: 'tls.key' }],
  sealed: { except: [] },
});
