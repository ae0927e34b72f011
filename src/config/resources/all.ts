import { clientResource } from './client.js';
import { clientScopeResource } from './client-scope.js';
import { consumerResource } from './consumer.js';
import type { AnyDefinition } from './definition.js';
import { delegateResource } from './delegate.js';
import { groupResource } from './group.js';
import { providerResource } from './identity-provider.js';
import { roleResource } from './role.js';
import { settingsResource } from './settings.js';
import { webhookResource } from './webhook.js';

/** Every kind of resource, in the order in which a diff lists them. */
export const DEFINITIONS = [
  settingsResource,
  delegateResource,
  providerResource,
  webhookResource,
  clientScopeResource,
  clientResource,
  roleResource,
  groupResource,
  consumerResource,
] as AnyDefinition[];

const BY_KIND = new Map(DEFINITIONS.map((definition) => [definition.kind, definition]));

export function definitionOf(kind: string): AnyDefinition {
  const definition = BY_KIND.get(kind);
  if (!definition) throw new Error(`"${kind}" is no kind of resource`);
  return definition;
}
