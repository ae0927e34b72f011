import { type Webhook, webhookName, webhookSchema } from '../audit.js';
import { defineResource } from './definition.js';

export const webhookResource = defineResource<Webhook>({
  kind: 'webhooks',
  noun: 'webhook',
  name: webhookName,
  schema: webhookSchema,
  limit: 20,
  layering: 'whole',
  whenUndeclared: 'delete',
  // Many receivers have a secret in their path.
  secrets: [{ at: 'url' }, { at: 'secret' }],
  sealed: { except: [] },
});
