import { onTestFinished, vi } from 'vitest';
import { loadConfig } from '../../src/config/load.js';
import { MasterKey } from '../../src/crypto/master-key.js';
import { Secret } from '../../src/crypto/secret.js';
import { conversionsWith } from '../../src/realms/conversions/all.js';
import { locationOf } from '../../src/service/open-realms.js';
import { type Role, Service } from '../../src/service/service.js';
import { Store } from '../../src/store/store.js';
import type { Transaction } from '../../src/store/transaction.js';
import { createLog } from '../../src/telemetry/log.js';
import { atEnd } from './cleanup.js';
import { Installation, SECRETS } from './command.js';
import type { Reply } from './http.js';

/** Ballast inside the test's own process, where the test can move its clock and read its log. */
export async function startInProcess(config: object, role?: Role) {
  return serveInProcess(await Installation.create(config), role);
}

/** The same, for a test that has the installation already. */
export async function serveInProcess(installation: Installation, role?: Role) {
  const logLines: Record<string, unknown>[] = [];
  const read = () => loadConfig(installation.file, role ?? 'all', installation.variables).config;
  const first = read();
  const service = await Service.start({
    config: first,
    environment: installation.variables,
    log: createLog(first.log.level, { write: (line) => logLines.push(JSON.parse(line)) }),
    role,
    apply: true,
  });
  let stopped: Promise<void> | undefined;
  const stop = () => {
    stopped ??= service.close();
    return stopped;
  };
  atEnd(stop);
  return {
    installation,
    urls: installation.urls,
    logLines,
    stop,
    /** Commits past the service's rules, for a state that is costly or impossible to reach by requests. */
    async writeBehind(realm: string, work: (transaction: Transaction) => Promise<unknown>) {
      const masterKey = new MasterKey(new Secret(SECRETS.BALLAST_SECRET));
      const conversions = conversionsWith(masterKey);
      const store = await Store.open({ location: locationOf(first), masterKey, conversions, log: createLog('error') });
      await store
        .realm(realm)
        .transact(work)
        .finally(() => store.close());
    },
    async reconfigure(next: object) {
      installation.configure(next);
      await service.reload(read());
    },
  };
}

export type InProcess = Awaited<ReturnType<typeof startInProcess>>;

/** The line that the request has left in the log, once it is written. */
export function logLineOf({ logLines }: InProcess, reply: Pick<Reply, 'headers'>) {
  return logLines.find((line) => line.requestId === reply.headers['x-request-id']);
}

const realNow = Date.now;
let offset = 0;

/** Moves this process's clock, until the end of the test. */
export function skipAhead(milliseconds: number): void {
  offset += milliseconds;
  const spy = vi.spyOn(Date, 'now').mockImplementation(() => realNow() + offset);
  onTestFinished(() => {
    offset = 0;
    spy.mockRestore();
  });
}
