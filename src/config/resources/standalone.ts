import { clientResource } from './client.js';
import { consumerResource } from './consumer.js';
import { groupResource } from './group.js';
import { roleResource } from './role.js';

/**
 * The kinds that have lines of their own in a diff, and events of their own, such as `role.created`.
 * The list is apart from `all.ts` because a webhook's schema needs those events' types.
 */
export const STANDALONE = [clientResource, roleResource, groupResource, consumerResource];
