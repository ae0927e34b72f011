/** Saves an exception that ends the process in a file, so that the next start can report it. */
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { type Exceptions, exceptionGroup } from '../telemetry/exceptions.js';

export const CRASH = 'the process crashed';

function recover(file: string, exceptions: Exceptions): void {
  try {
    const saved = readFileSync(file, 'utf8');
    rmSync(file);
    for (const group of exceptionGroup.array().parse(JSON.parse(saved))) exceptions.merge(group);
  } catch {
    // There was no crash, or it cut the file short.
  }
}

/** Reads what the last crash saved, and watches for the next crash. Node still prints the error and exits. */
export function keepCrashes(file: string, exceptions: Exceptions): void {
  recover(file, exceptions);
  process.on('uncaughtExceptionMonitor', (error) => {
    const earlier = exceptions.take();
    exceptions.add(error, CRASH);
    try {
      mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
      writeFileSync(file, JSON.stringify([...exceptions.take(), ...earlier]), { mode: 0o600 });
    } catch {
      // An error from here would hide the one that matters.
    }
  });
}
