/** The stored format of a realm's setup: its settings, clients, roles, groups and keys. */

import type { JsonWebKey } from 'node:crypto';
import type { CLAIM_GROUPS, Mapper, TokenRole } from '../../config/claims.js';
import type { Algorithm, StatedClientSettings, StatedRealmSettings } from '../../config/realm.js';
import type { Epoch } from '../../link/access-token.js';
import { counter, flag, maximum, set, value, values } from '../../store/records/fields.js';
import { defineKind, type RecordOf } from '../../store/records/kind.js';
import { clientRules, SERVER_EDIT, SOURCE, safeIf } from './merge-rules.js';

/** Roles, groups and clients are known by name. See `references/bindings.ts`. */
const NAMED_FIELDS = { generation: value<number | undefined>(), bindings: set('add') };

export interface RealmLayer extends StatedRealmSettings {
  /** See `SecretSettings`. */
  sealed?: string;
  /** Tells a query that `sealed` has a mail server. */
  ownMail?: true;
  /** The realm's epoch when its first import ended. Once that moves on, Keycloak's refresh tokens open nothing. */
  importedAt?: Epoch | undefined;
  /** Keycloak kept no copy of the directory's users, and gave each this and their name as an id. */
  directoryIdPrefix?: string | undefined;
}

export interface ServerEdit {
  /** `SecretSettings` with that server alone. Missing if it takes away one that a lower layer has. */
  sealed?: string | undefined;
  isDisabled?: true | undefined;
  /** How often a server of this name has been removed. An edit that knew of fewer removals was of an earlier server. */
  removals?: number | undefined;
}

export type Declarer = 'file' | 'api';

/** Who manages a realm. */
export type RealmSource =
  | {
      by: 'file';
      /** Of the declaration with its template. Missing once the realm has left the file. */
      fingerprint?: string;
      /** Set until each user of that declaration has been made. */
      owesUsers?: true;
      /** Set from the first step of its deletion. */
      isDeleting?: true;
    }
  /** The declaration is kept, with a fingerprint of the template under it. */
  | { by: 'api'; sealed: string; template: string }
  /** An imported realm that was in the file, and may still have clients, roles and groups from it. */
  | { by: 'import' };

/**
 * Settings come in layers: `base` from an import, over it `declared` from the config file or a `PUT` of the whole
 * realm, and on top `edited`, which the API changes piece by piece.
 * The record's id is the realm's name.
 */
export const realmKind = defineKind({
  table: 'realms',
  announced: true,
  fields: {
    base: value<RealmLayer | undefined>(safeIf((layer) => layer?.enabled === false)),
    declared: value<RealmLayer | undefined>(safeIf((layer) => layer?.enabled === false)),
    /** The servers that the API has set or removed, by their place in the file, such as `webhooks.siem`. */
    edited: values<ServerEdit>(SERVER_EDIT),
    /** How often the API has changed a part of its setup. */
    edits: counter(),
    source: value<RealmSource | undefined>(SOURCE),
    /** How often a realm of this name was deleted. */
    deletions: counter(),
    /** Disabled by an operator, whatever the layers say. */
    suspended: value<boolean | undefined>(safeIf((isSuspended) => isSuspended === true)),
    epoch: counter(),
    /** Of all settings it has ever had. Keys and revocations must outlast such a token. */
    longestAccessTtl: maximum(),
    /** The schemes of imported password hashes, as `schemeText` writes them. */
    hashSchemes: set(),
    bindings: set('add'),
  },
  listsConflicts: ['base', 'declared', 'edited', 'suspended'],
  columns: { template: (realm) => realm.declared?.template },
});

export type RealmRecord = RecordOf<typeof realmKind>;

export type ClaimGroup = (typeof CLAIM_GROUPS)[number];

/** A scope that a client may hold, and what it puts in a token. */
export interface ClientScope {
  name: string;
  /** What the consent page says of it. */
  description?: string | undefined;
  /** Granted without being asked for. */
  always: boolean;
  /** Named in the `scope` claim. */
  listed: boolean;
  /** If there are any, only their holders get the scope, and it lets them into the token. */
  roles: string[];
  claims: ClaimGroup[];
  audience: string[];
  idAudience?: string[] | undefined;
  mappers?: Mapper[] | undefined;
  tokenRoles?: TokenRole[] | undefined;
}

export interface ClientLayer extends StatedClientSettings {
  /** A confidential client with no digest cannot authenticate. */
  confidential?: boolean;
  secretDigest?: string;
  /** When its secret was last replaced or taken away. */
  secretSetAt?: number;
  /** Replaces the standard scopes. */
  baseScopes?: ClientScope[];
}

/** `null` takes away what a lower layer states. */
export type ClientEdits = { [Key in keyof ClientLayer]?: ClientLayer[Key] | null };

export const clientKind = defineKind({
  table: 'clients',
  announced: true,
  fields: {
    base: value<ClientLayer | undefined>(safeIf((layer) => layer?.enabled === false)),
    declared: value<ClientLayer | undefined>(clientRules()),
    edited: value<ClientEdits | undefined>(clientRules()),
    /** Disabled through the API, whatever the layers say. */
    suspended: value<boolean | undefined>(safeIf((isSuspended) => isSuspended === true)),
    /** Who declared it last. Only what the file did is ever pruned. */
    declaredBy: value<Declarer | undefined>(),
    serviceAccountId: value<string | undefined>(),
    epoch: counter(),
    ...NAMED_FIELDS,
  },
  listsConflicts: ['base', 'declared', 'edited', 'suspended'],
});

export type ClientRecord = RecordOf<typeof clientKind>;

/** The id is the name, or `client:name` for a client's role. */
export const roleKind = defineKind({
  table: 'roles',
  announced: true,
  fields: {
    identity: value<{ name: string; client?: string }>(),
    includes: set(),
    declaredIncludes: set(),
    declaredBy: value<Declarer | undefined>(),
    ...NAMED_FIELDS,
  },
  listsConflicts: ['identity', 'includes', 'declaredIncludes'],
});

export type RoleRecord = RecordOf<typeof roleKind>;

/** The id is the path, with no slash in front. */
export const groupKind = defineKind({
  table: 'groups',
  announced: true,
  fields: {
    parent: value<string | undefined>(),
    roles: set(),
    declaredRoles: set(),
    attributes: value<Record<string, string[]> | undefined>(),
    declaredAttributes: value<Record<string, string[]> | undefined>(),
    declaredBy: value<Declarer | undefined>(),
    ...NAMED_FIELDS,
  },
  listsConflicts: ['parent', 'roles', 'declaredRoles'],
});

export type GroupRecord = RecordOf<typeof groupKind>;

/** The id is the `kid`. */
export const keyKind = defineKind({
  table: 'signing_keys',
  announced: true,
  fields: {
    pair: value<{
      algorithm: Algorithm;
      jwk: JsonWebKey;
      sealedPrivateKey: string;
      signsFrom: number;
      /** In PEM, if it came with one, which SAML apps may have pinned. */
      certificate?: string | undefined;
    }>(),
    withdrawn: flag(),
    /** The sites that have yet to say that they have it, and when the last one did. */
    awaited: set(),
    arrivedAt: maximum(),
  },
});

export type KeyRecord = RecordOf<typeof keyKind>;
