/**
 * A realm's setup as formats 2 and 3 store it. These repeat `kinds/` and `config/resources/` on purpose: those go on
 * changing, and a migration must give the same bytes in every release.
 */
import type { Register } from './registers.js';

export type Values = Record<string, unknown>;
type Members = [member: string, present: Register<boolean>][];
type Attributes = Register<Record<string, string[]> | null>;

/** What tells a record from a tombstone, and one life of its id from the next. Both formats have these. */
export interface Lifecycle {
  lives?: number | undefined;
  deleted?: true | undefined;
  released?: true | undefined;
}

/** `api` stood for a `PUT` of the whole realm, but also for any role that the API made, and any adopted SCIM group. */
export type OldDeclarer = Register<'file' | 'api' | null>;

/** `sealed` holds `legacy`, `mail`, `delegate`, `identityProviders` and `webhooks`. */
export type OldRealmLayer = Values & { sealed?: string; clientScopes?: Record<string, Values> };

export type Source = { by: 'file' | 'import' } | { by: 'api'; sealed: string; template: string };
export type NewSource = { by: 'file' | 'import' } | { by: 'api'; declaration: string; template: '' };

export interface OldRealm extends Lifecycle {
  base?: Register<OldRealmLayer | null>;
  declared?: Register<OldRealmLayer | null>;
  /** By a place in the file, such as `webhooks.siem`. An edit with nothing sealed removes that server. */
  edited?: Record<string, Register<{ sealed?: string } | null>>;
  edits?: unknown;
  source?: Register<Source | null>;
}

export interface OldClient extends Lifecycle {
  base?: Register<Values | null>;
  declared?: Register<Values | null>;
  edited?: Register<Values | null>;
  suspended?: Register<boolean | null>;
  declaredBy?: OldDeclarer;
  serviceAccountId?: Register<string | null>;
  epoch?: Record<string, number>;
}

export interface OldRole extends Lifecycle {
  identity?: Register<{ name: string; client?: string }>;
  /** From an import or from the API. */
  includes?: Members;
  declaredIncludes?: Members;
  declaredBy?: OldDeclarer;
}

export interface OldGroup extends Lifecycle {
  parent?: Register<string | null>;
  /** These two are from an import or from the API. */
  roles?: Members;
  attributes?: Attributes;
  declaredRoles?: Members;
  declaredAttributes?: Attributes;
  declaredBy?: OldDeclarer;
}

export interface OldConsumer extends Lifecycle {
  /** `null` once it is deleted. */
  settings?: Register<Values | null>;
  keys?: Register<unknown>;
}

export interface Layer {
  kind: string;
  values: Values;
  sealed?: string;
  sealedKeys?: Record<string, true>;
}

export interface Resource extends Lifecycle {
  identity?: Register<{ name: string; parent?: string; ownName?: string }> | undefined;
  uid?: Register<string>;
  imported?: Register<Layer | null> | undefined;
  declared?: Register<Layer | null> | undefined;
  edited?: Register<Layer | null> | undefined;
  importedMembers?: Members | undefined;
  declaredMembers?: Members | undefined;
  editedMembers?: Members | undefined;
  declaredBy?: Register<'file' | 'template' | 'put' | null> | undefined;
  suspended?: Register<boolean | null> | undefined;
  serviceAccountId?: Register<string | null> | undefined;
  apiKeys?: Register<unknown> | undefined;
}

/** Its name is also its key, so every reference that format 2 stored stays valid. */
export interface NamedResource {
  kind: string;
  name: string;
  state: Resource;
}
