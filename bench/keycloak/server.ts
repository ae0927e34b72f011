import type { Program } from '../../test/support/processes.js';
import { megabytes, processTree } from '../measure.js';
import type { Contender } from './contenders.js';
import { Apps } from './requests.js';

/** A contender that runs, with the apps of its main realm. */
export class Server {
  readonly apps: Apps;

  private constructor(
    readonly contender: Contender,
    private program: Program,
  ) {
    this.apps = new Apps(contender.urls);
  }

  static async start(contender: Contender): Promise<Server> {
    return new Server(contender, await contender.start());
  }

  get pid(): number {
    return this.program.child.pid as number;
  }

  /** Resident memory over all of its processes. */
  megabytes(which: 'VmRSS' | 'VmHWM'): number {
    return processTree(this.pid).reduce((sum, pid) => sum + megabytes(pid, which), 0);
  }

  /** Gives the seconds from the new process's start to its first token. */
  async restart(): Promise<number> {
    await this.program.stop();
    const startedAt = performance.now();
    this.program = await this.contender.start();
    await this.apps.clientCredentials();
    return (performance.now() - startedAt) / 1000;
  }
}
