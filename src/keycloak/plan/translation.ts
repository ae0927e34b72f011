import type { Notices } from '../notices.js';
import type { ExportedRealm } from '../read/export-schema.js';
import type { Refuse } from '../read/read-export.js';
import type { Census } from './census.js';
import type { RoleBook } from './roles.js';

/** What each step of translating one realm works with. */
export interface Translation {
  realm: ExportedRealm;
  roles: RoleBook;
  census: Census;
  notices: Notices;
  refuse: Refuse;
  now: number;
}
