import { clientScopeResource } from './client-scope.js';
import type { AnyDefinition } from './definition.js';
import { delegateResource } from './delegate.js';
import { providerResource } from './identity-provider.js';
import type { Named } from './paths.js';
import { settingsResource } from './settings.js';
import { STANDALONE } from './standalone.js';
import { webhookResource } from './webhook.js';

/** The kinds that a diff and an event show as keys of the realm, such as `webhooks.siem`. */
const PARTS_OF_REALM = [settingsResource, clientScopeResource, delegateResource, providerResource, webhookResource];

export type Definition = (typeof PARTS_OF_REALM | typeof STANDALONE)[number];

/** Every kind of resource, in the order in which a diff lists them. */
export const DEFINITIONS = [...PARTS_OF_REALM, ...STANDALONE] as AnyDefinition[];

export function isStandalone(definition: AnyDefinition): boolean {
  return (STANDALONE as AnyDefinition[]).includes(definition);
}

const BY_KIND = new Map(DEFINITIONS.map((definition) => [definition.kind, definition]));

export function definitionOf(kind: string): AnyDefinition {
  const definition = BY_KIND.get(kind);
  if (!definition) throw new Error(`"${kind}" is no kind of resource`);
  return definition;
}

/** The message for a reference to a resource that does not exist. */
export function missingTarget({ reference, name }: Named): string {
  return `the realm declares no ${reference.only?.noun ?? definitionOf(reference.to).noun} "${name}"`;
}
