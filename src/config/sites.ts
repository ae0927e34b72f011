import { z } from 'zod';
import { databaseUrl, MAIN_SHARD, shardName } from './database.js';
import { suggestion } from './faults.js';
import { duration, MINUTE, SECOND } from './values.js';

/** Each costs every database a replication slot, a sender and a worker. */
const MAX_SITES = 8;

export const siteName = z
  .string()
  .regex(/^[a-z][a-z\d-]{0,19}$/, "a site's name is up to 20 small letters, digits and dashes");

/** PostgreSQL reads these URLs too. It is stricter than the driver, and its errors quote the part that it refuses. */
const siteUrl = databaseUrl.refine(
  (text) => !/%(?![\da-f]{2})|%00|\s|^\w+:\/\/[^/]*@[^/]*@/i.test(text),
  'is not a URL that PostgreSQL can read; percent-encode any % @ or space in the password',
);

export const sitesSchema = z.record(
  siteName,
  z.strictObject({
    database: siteUrl.describe("How the other sites' nodes and databases reach its `database`."),
    shards: z
      .record(shardName, z.strictObject({ database: siteUrl.describe('How they reach this shard.') }))
      .default({})
      .describe('The same for each of its shards. Every site has the same ones.'),
  }),
);

export const partitionSchema = z.strictObject({
  strategy: z
    .enum(['allow-read-writes', 'allow-reads', 'deny-read-writes'])
    .default('allow-read-writes')
    .describe('What a site does while it is out of touch with a majority: everything, only reads, or nothing.'),
  merge: z
    .enum(['latest', 'preferred-site', 'preferred-non-null', 'remove-all'])
    .default('latest')
    .describe('Which of two values holds that sites wrote concurrently. The safe side wins under each.'),
  preferredSite: siteName.optional().describe('Wins under the `preferred-` policies, and breaks a tie between halves.'),
  timeout: duration(3 * SECOND, 5 * MINUTE)
    .prefault('10s')
    .meta({ default: '10s', description: 'A site is out of touch once no heartbeat has come back for this long.' }),
});

export type Partition = z.output<typeof partitionSchema>;
export type MergePolicy = Pick<Partition, 'merge' | 'preferredSite'>;

export interface SiteSettings {
  site?: string | undefined;
  sites: z.output<typeof sitesSchema>;
  partition: Partition;
}

/** Where the others reach one of a site's shards, if the file says. */
export function urlOf({ sites }: SiteSettings, site: string, shard: string): string | undefined {
  const listed = Object.hasOwn(sites, site) ? sites[site] : undefined;
  return shard === MAIN_SHARD ? listed?.database : listed?.shards[shard]?.database;
}

export function peersIn({ site, sites }: SiteSettings): string[] {
  return Object.keys(sites).filter((name) => name !== site);
}

/** A gateway reads only the key `site`, so that key is valid without the others. */
export function checkSites(
  { site, sites, partition, database, shards }: SiteSettings & { database?: string | undefined; shards: object },
  refuse: (path: string[], message: string) => void,
): void {
  const names = Object.keys(sites);
  if (names.length === 0) return;
  const requireListed = (path: string[], name: string | undefined): void => {
    if (name !== undefined && !names.includes(name)) refuse(path, `sites has no "${name}"${suggestion(name, names)}`);
  };
  if (site === undefined) refuse(['sites'], 'needs site, which says which of them this is');
  if (database === undefined) refuse(['sites'], "needs database: how this site's own nodes reach its PostgreSQL");
  if (names.length > MAX_SITES) refuse(['sites'], `must have at most ${MAX_SITES} sites`);
  requireListed(['site'], site);
  requireListed(['partition', 'preferredSite'], partition.preferredSite);

  if (partition.preferredSite === undefined && partition.merge.startsWith('preferred-')) {
    refuse(['partition', 'merge'], 'needs preferredSite');
  } else if (partition.preferredSite === undefined && partition.strategy !== 'allow-read-writes') {
    if (names.length % 2 === 0) refuse(['partition', 'strategy'], 'needs preferredSite, or a split stops both halves');
  }

  const own = Object.keys(shards).sort().join(', ');
  const seen = new Set<string>();
  for (const [name, listed] of Object.entries(sites)) {
    if (Object.keys(listed.shards).sort().join(', ') !== own) {
      refuse(['sites', name, 'shards'], `must name the same shards as the file does: ${own || 'none'}`);
    }
    if (seen.has(listed.database)) refuse(['sites', name, 'database'], 'is the same as that of another site');
    seen.add(listed.database);
  }
}
