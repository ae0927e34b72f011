import { sign } from 'node:crypto';
import { ALGORITHMS, type Algorithm } from '../../src/config/realm.js';
import { hashPassword } from '../../src/crypto/password-hash.js';
import { generateKey } from '../../src/realms/keys/signing-keys.js';
import { Installation, type Urls } from '../../test/support/command.js';
import { USER } from '../fixture.js';
import { interleave, median, repeat, withCpu } from '../measure.js';
import { figure, printTable, printTarget } from '../report.js';
import { startBallast } from '../servers.js';
import { CASES, CLIENTS, checked, startPeer } from './cases.js';

const ROUNDS = 5;
const SECONDS = 1.5;
const WARM_UP_ROUNDS = 2;
const LANES = 8;

async function perCpuSecond(pid: number, steps: (() => unknown)[]): Promise<number> {
  const { count, cpu } = await withCpu([pid], () => repeat(steps, SECONDS));
  return count / cpu;
}

async function startServers(algorithm: Algorithm): Promise<{ pid: number; urls: Urls }[]> {
  const installation = await Installation.create({
    realms: { acme: { tokens: { algorithm }, users: [USER], clients: CLIENTS } },
  });
  const { child } = await startBallast(installation, '--role', 'identity');
  return [{ pid: child.pid as number, urls: installation.urls }, await startPeer(algorithm, installation.urls)];
}

/** CPU seconds for one call, in this process. The servers are its children, and idle meanwhile. */
async function bareCost(operation: () => unknown): Promise<number> {
  return 1 / (await perCpuSecond(process.pid, [operation, operation]));
}

export async function loginBenchmark(): Promise<void> {
  console.log(`\nLogin: operations per CPU second, ${LANES} clients, median of ${ROUNDS} rounds of ${SECONDS} s`);
  const results: { name: string; ballast: number; peer: number; bare: number }[] = [];
  for (const algorithm of ALGORITHMS) {
    const servers = await startServers(algorithm);
    const { privateKey } = await generateKey('bench', algorithm);
    const signature = await bareCost(() => sign('sha256', Buffer.alloc(700), privateKey));
    const hash = await bareCost(() => hashPassword(USER.password));
    for (const current of CASES) {
      const runs: (() => Promise<number>)[] = [];
      for (const { pid, urls } of servers) {
        const steps = await Promise.all(Array.from({ length: LANES }, () => current.prepare(urls)));
        runs.push(() =>
          perCpuSecond(
            pid,
            steps.map((step) => checked(step, current, algorithm)),
          ),
        );
      }
      const samples = await interleave(runs, WARM_UP_ROUNDS + ROUNDS, (run) => run());
      const [ballast = 0, peer = 0] = [...samples.values()].map((rates) => median(rates.slice(WARM_UP_ROUNDS)));
      const bare = 1 / (current.hashes * hash + current.signatures * signature);
      results.push({ name: `${current.name}, ${algorithm}`, ballast, peer, bare });
    }
  }
  printTable(
    ['Per CPU second', 'Ballast', 'oidc-provider', 'Hash and signatures alone'],
    results.map(({ name, ballast, peer, bare }) => [
      name,
      ...[ballast, peer, bare].map((rate) => figure(rate, rate < 100 ? 1 : 0)),
    ]),
  );
  for (const { name, ballast, peer } of results) printTarget(`${name} ÷ oidc-provider`, ballast / peer, { atLeast: 1 });
}
