/** The stored format of a realm's own record. */

import { counter, maximum, set, value } from '../../store/records/fields.js';
import { defineKind, type RecordOf } from '../../store/records/kind.js';
import type { MergeRule } from './merge-rules.js';
import { CONFLICTING_FIELDS, RESOURCE_FIELDS } from './resources.js';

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
  /** With the id of its `declarationKind` record, and a fingerprint of the template under it. */
  | { by: 'api'; declaration: string; template: string }
  /** An imported realm that was in the file, and may still have clients, roles and groups from it. */
  | { by: 'import' };

/**
 * Replaces the fingerprint of a realm that may no longer match any file. It equals no real fingerprint, so the next
 * `apply` does not skip the realm.
 */
export const MIXED = 'mixed';

/** If two sites apply different files at once, the merged realm has parts of each, and is marked `MIXED`. */
const SOURCE: MergeRule<RealmSource> = {
  rank: (source) => (source?.by === 'file' ? [source.isDeleting ? 1 : 0, source.fingerprint ? 0 : 1] : [0, 0]),
  amend(winner, all) {
    if (winner?.by !== 'file' || !winner.fingerprint) return winner;
    const isSameFile = all.every((source) => source?.by === 'file' && source.fingerprint === winner.fingerprint);
    return isSameFile ? winner : { ...winner, fingerprint: MIXED };
  },
};

/** It holds the realm's settings, as a resource's record does. The id is the realm's name. */
export const realmKind = defineKind({
  table: 'realms',
  announced: true,
  fields: {
    ...RESOURCE_FIELDS,
    source: value<RealmSource | undefined>(SOURCE),
    /** How often a realm of this name was deleted. */
    deletions: counter(),
    epoch: counter(),
    /** Of all settings it has ever had. Keys and revocations must outlast such a token. */
    longestAccessTtl: maximum(),
    /** The schemes of imported password hashes, as `schemeText` writes them. */
    hashSchemes: set(),
  },
  listsConflicts: CONFLICTING_FIELDS,
  columns: { template: (realm) => realm.declared?.values.template as string | undefined },
});

/**
 * What a realm's last `PUT` declared, so that it can be laid over a changed template. It may take a megabyte, so it is
 * not in the realm's own record, which every edit reads. Each `PUT` makes a new one, so two sites never write the same.
 */
export const declarationKind = defineKind({ table: 'declarations', fields: { sealed: value<string>() } });

export type RealmRecord = RecordOf<typeof realmKind>;

export function isDeleting(
  record: RealmRecord | undefined,
): record is RealmRecord & { source: { by: 'file'; isDeleting: true } } {
  return record?.source?.by === 'file' && record.source.isDeleting === true;
}
