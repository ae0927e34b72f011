/**
 * Notes in a file each shutdown that could not be reported to the database. Otherwise the overview would take it for a
 * crash.
 */
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { MOST, nodeReport } from '../link/report.js';
import type { Log } from '../telemetry/log.js';

/** The processes' ids, the latest first. */
export function unheardStops(file: string): string[] {
  try {
    return nodeReport.shape.stoppedUnheard.parse(JSON.parse(readFileSync(file, 'utf8')));
  } catch {
    return [];
  }
}

export function keepUnheardStop(file: string, id: string, log: Log): void {
  try {
    mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
    writeFileSync(file, JSON.stringify([id, ...unheardStops(file)].slice(0, MOST.stops)), { mode: 0o600 });
  } catch (err) {
    log.warn({ err }, 'cannot note the shutdown, so the overview will take it for a crash; check dataDir');
  }
}
