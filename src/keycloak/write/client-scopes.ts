/** Writes the realm's client scopes, and has clients refer to them in place of holding copies. */
import { isDeepStrictEqual } from 'node:util';
import type { DeclaredScope } from '../../config/claims.js';
import { type BaseScope, type ClientSettings, hasOwnDefinition } from '../../config/resources/client.js';
import { clientScopeResource, type ScopeSettings } from '../../config/resources/client-scope.js';
import { toDeclaration } from '../../realms/clients/realm-scopes.js';
import { keyIn, TERMS } from '../../realms/kinds/resources.js';
import type { Resource } from '../../realms/resources/open-resource.js';
import type { Resources } from '../../realms/resources/resources.js';
import { writeResource } from '../../realms/resources/write.js';
import type { Writing } from './writing.js';

/** What has become of the export's scopes, by name. */
export interface WrittenScopes {
  /** Each one's imported layer, which may be from an earlier export. */
  imported: Map<string, DeclaredScope>;
  deleted: Set<string>;
}

/** It changes no token of a client that the realm has already. */
export async function importScope(
  resources: Resources,
  name: string,
  settings: ScopeSettings,
  uid?: string,
): Promise<Resource<ScopeSettings>> {
  const listers = await resources.withTerm(TERMS.naming(clientScopeResource.kind, name));
  const withheldFrom = listers.length > 0 ? listers.map(({ id }) => keyIn(id)).sort() : undefined;
  return writeResource(resources, clientScopeResource, name, {
    by: 'import',
    settings: { ...settings, withheldFrom },
    uid,
  });
}

/** Adds those that no import has written yet. */
export async function writeClientScopes(writing: Writing, isFirst: boolean): Promise<WrittenScopes> {
  const { resources, plan, counterparts } = writing;
  const { kind } = clientScopeResource;
  const written: WrittenScopes = { imported: new Map(), deleted: new Set() };
  await resources.readAhead(
    kind,
    plan.clientScopes.map(({ name }) => name),
  );
  for (const planned of plan.clientScopes) {
    const { name, original } = planned;
    if (!isFirst && (await writing.resources.isNameDeleted(kind, name))) {
      written.deleted.add(name);
      continue;
    }
    let scope = await resources.find(clientScopeResource, name);
    if (!scope?.layers.imported) {
      const settings = { ...counterparts.translate(clientScopeResource, toDeclaration(planned)), original };
      scope = await importScope(resources, name, settings, counterparts.freeUid(clientScopeResource, name));
    }
    const { withheldFrom: _, original: __, ...definition } = scope.layers.imported ?? {};
    written.imported.set(name, definition);
  }
  return written;
}

function shared({ imported }: WrittenScopes, scope: BaseScope): BaseScope {
  const { name, always } = scope;
  if (!imported.has(name) || !hasOwnDefinition(scope)) return scope;
  const isSame = isDeepStrictEqual(toDeclaration(scope), imported.get(name));
  return { ...(isSame ? { name, always } : scope), resource: name };
}

/** Has a client refer to the realm's scopes. It keeps a definition only where that differs, so its tokens stay the same. */
export function withSharedScopes(scopes: WrittenScopes, client: ClientSettings): ClientSettings {
  return { ...client, baseScopes: client.baseScopes?.map((scope) => shared(scopes, scope)) };
}

/** For a new client, whose copy would bring back what an admin has deleted. */
export function withoutDeletedScopes(
  { notices }: Writing,
  { deleted }: WrittenScopes,
  id: string,
  client: ClientSettings,
): ClientSettings {
  for (const { name } of client.baseScopes ?? []) {
    if (deleted.has(name)) notices.add('deleted_scope', id, name);
  }
  return { ...client, baseScopes: client.baseScopes?.filter(({ name }) => !deleted.has(name)) };
}
