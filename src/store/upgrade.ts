/** Brings a database to this release's format, one commit at a time. Any number of processes may do so at once. */
import { type Conversions, convertNext } from './conversion.js';
import type { Engine } from './engines/engine.js';
import { sql } from './engines/sql.js';
import { asStatements, cleanUpSteps, commitStep, createSchema, FORMAT, migrate } from './migrations.js';

export interface Progress {
  version: number;
  /** Set while the records of the realms after this one are still in the format before. */
  converted_to?: string | null;
}

export function isConverting({ converted_to }: Progress): boolean {
  return typeof converted_to === 'string';
}

export function isOutdated(progress: Progress): boolean {
  return progress.version < FORMAT || isConverting(progress);
}

/** It changes nothing if another process has taken this step first. */
async function takeStep(engine: Engine, conversions: Conversions, progress: Progress): Promise<void> {
  const { version, converted_to: after } = progress;
  if (version === 0) return createSchema(engine, FORMAT);
  if (typeof after !== 'string') return migrate(engine, version);
  const conversion = conversions[version];
  if (!conversion) throw new Error(`the conversion to format ${version} was not handed in`);
  const batch = await convertNext(engine, conversion, after);
  const advance = sql`UPDATE installation SET converted_to = ${batch?.lastRealm ?? null}
    WHERE version = ${version} AND converted_to = ${after}`;
  await commitStep(engine, advance, batch?.statements ?? asStatements(cleanUpSteps(version)));
}

/** @param read Gives the installation's row as it is now. */
export async function upgrade<Found extends Progress>(
  engine: Engine,
  conversions: Conversions,
  read: () => Promise<Found>,
): Promise<Found> {
  let found = await read();
  while (isOutdated(found)) {
    const before = found;
    await takeStep(engine, conversions, before).catch(async (error) => {
      // Another process may have converted or dropped what this one was reading.
      const { version, converted_to } = await read();
      if (version === before.version && converted_to === before.converted_to) throw error;
    });
    found = await read();
  }
  return found;
}
