/** How long a revoked token goes on passing at the other site's gateway. */
import { setTimeout as pause } from 'node:timers/promises';
import { bearer, send } from '../../test/support/http.js';
import { until } from '../../test/support/processes.js';
import { median, percentile } from '../measure.js';
import { figure, printTable, printTarget } from '../report.js';
import { sized, succeeded } from '../scale/rig.js';
import { DELAY_MS, logIn, type SitesRig, shopAt, type Tokens } from './rig.js';

const SAMPLES = 300;
/** Asking without a pause would take a core from the servers that are being timed. */
const POLL_MS = 2;
const TIMEOUT_MS = 10_000;

/** Timed from before the revocation is even sent, which is earlier than its commit. */
async function timeRevocation({ near, far }: SitesRig, tokens: Tokens): Promise<number> {
  const status = async (): Promise<number> =>
    (await send(far.urls.gateway, { headers: bearer(tokens.access_token) })).status;
  await until('the far gateway takes a live token', async () => (await status()) === 200);
  const start = performance.now();
  await succeeded(shopAt(near).post('revoke', { token: tokens.refresh_token }));
  while ((await status()) !== 401) {
    if (performance.now() - start > TIMEOUT_MS) throw new Error('a revoked token keeps passing');
    await pause(POLL_MS);
  }
  return performance.now() - start;
}

export async function timeRevocations(rig: SitesRig): Promise<void> {
  const [sessions, times]: [Tokens[], number[]] = [[], []];
  while (sessions.length < sized(SAMPLES)) sessions.push(await logIn(rig.near));
  for (const tokens of sessions) times.push(await timeRevocation(rig, tokens));
  const p99 = percentile(times, 0.99);
  printTable(
    ['Revocation', 'Count', 'Median ms', 'p99 ms', 'Slowest ms'],
    [
      [
        'To the far gateway',
        figure(times.length),
        ...[median(times), p99, Math.max(...times)].map((time) => figure(time, 1)),
      ],
    ],
  );
  printTarget('ms from a revocation to the refusal at the far gateway, p99, less the delay', p99 - DELAY_MS, {
    atMost: 100,
  });
}
