/** What a login and the other grants cost on PostgreSQL, beside their cryptography and beside `oidc-provider`. */
import { sign } from 'node:crypto';
import { ALGORITHMS, type Algorithm } from '../../src/config/realm.js';
import { hashPassword } from '../../src/crypto/password-hash.js';
import { generateKey } from '../../src/realms/keys/signing-keys.js';
import type { Urls } from '../../test/support/command.js';
import { USER } from '../fixture.js';
import { CASES, type Case, CLIENTS, checked, startPeer } from '../login/cases.js';
import { figure, print, printTable, printTarget } from '../report.js';
import { startBallast } from '../servers.js';
import { type Cost, LANES, medianCosts, ownCost, Rig } from './rig.js';

const TOKEN_BYTES = 700;

interface Result {
  name: string;
  isLogin: boolean;
  /** What the target compares Ballast with. */
  yardstick: 'bare' | 'peer';
  ballast: Cost;
  other: Cost;
}

async function measure(rig: Rig, algorithm: Algorithm): Promise<Result[]> {
  const { installation } = await rig.site({
    realms: { acme: { tokens: { algorithm }, users: [USER], clients: CLIENTS } },
  });
  const { child } = await startBallast(installation, '--role', 'identity');
  const ballast = { pid: child.pid as number, urls: installation.urls };
  const peer = algorithm === 'ES256' ? await startPeer(algorithm, installation.urls) : undefined;
  const { privateKey } = await generateKey('bench', algorithm);

  const served = async (current: Case, { pid, urls }: { pid: number; urls: Urls }): Promise<() => Promise<Cost>> => {
    const steps = await Promise.all(Array.from({ length: LANES }, () => current.prepare(urls)));
    return () =>
      rig.cost(
        pid,
        steps.map((step) => checked(step, current, algorithm)),
      );
  };
  const bare =
    ({ hashes, signatures }: Case) =>
    (): Promise<Cost> =>
      ownCost(async () => {
        for (let done = 0; done < hashes; done++) await hashPassword(USER.password);
        for (let done = 0; done < signatures; done++) sign('sha256', Buffer.alloc(TOKEN_BYTES), privateKey);
      });

  const results: Result[] = [];
  // A login is slow, so it goes last, when the others have warmed the code that they share.
  for (const current of CASES.toReversed()) {
    const isLogin = current.hashes > 0;
    const rival = isLogin ? undefined : peer;
    const contenders = [await served(current, ballast), rival ? await served(current, rival) : bare(current)];
    const [own, other] = (await medianCosts(contenders, 4)) as [Cost, Cost];
    results.unshift({
      name: `${current.name}, ${algorithm}`,
      isLogin,
      yardstick: rival ? 'peer' : 'bare',
      ballast: own,
      other,
    });
  }
  return results;
}

export async function grantsCase(): Promise<void> {
  print('\nScale: the CPU of each grant, on PostgreSQL');
  const rig = await Rig.start();
  const results: Result[] = [];
  for (const algorithm of ALGORITHMS) results.push(...(await measure(rig, algorithm)));
  printTable(
    ['CPU µs', 'Ballast', 'PostgreSQL', 'Hash and signatures alone', 'oidc-provider'],
    results.map(({ name, yardstick, ballast, other }) => [
      name,
      figure(ballast.server),
      figure(ballast.postgres),
      ...(yardstick === 'bare' ? [figure(other.server), '-'] : ['-', figure(other.server)]),
    ]),
  );
  for (const { name, isLogin, yardstick, ballast, other } of results) {
    const ratio = ballast.server / other.server;
    if (yardstick === 'peer')
      printTarget(`${name}: grants per CPU second ÷ oidc-provider's`, 1 / ratio, { atLeast: 1.5 });
    else
      printTarget(`${name}: CPU ÷ the ${isLogin ? 'hash and ' : ''}signatures alone`, ratio, {
        atMost: isLogin ? 1.25 : 1.4,
      });
  }
}
