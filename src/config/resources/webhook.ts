import { z } from 'zod';
import { webhookName, webhookSchema } from '../audit.js';
import { defineResource } from './definition.js';

export const webhookResource = defineResource({
  kind: 'webhooks',
  noun: 'webhook',
  name: webhookName,
  schema: webhookSchema,
  section: z.record(webhookName, webhookSchema).optional().describe('Servers that get the audit events, by name.'),
  limit: 20,
  layering: 'whole',
  whenUndeclared: 'delete',
  // Many receivers have a secret in their path.
  secrets: [{ at: 'url' }, { at: 'secret' }],
  sealed: { except: [] },
});
