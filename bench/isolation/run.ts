import { openFileLimit } from '../../src/outbound/budget.js';
import { median, megabytes } from '../measure.js';
import { type Tally, tally } from '../open-loop.js';
import { figure, print, printTable, printTarget, takePrinted } from '../report.js';
import { type Chart, writeHtmlReport } from './html-report.js';
import { GATEWAY_RATE, LIMITS, MANY_TENANTS, NARROW_LIMIT, Rig, SHARED_POOL, type Tenant } from './rig.js';

/** Logins, and the seconds over which they arrive. */
const LOADS = [
  [100, 1],
  [2000, 3],
  [5000, 5],
  [10_000, 5],
] as const;
/** Twice the slow server's time, so that its answers come back while new logins still arrive. */
const STEADY_SECONDS = 10;
const RATE_STEP = 250;
/** A rate is sustained while nothing fails, and the p99 stays under this, which is twice the server's own time. */
const SUSTAINED_P99 = 200;
const COMPARISONS = 3;

const WITH_SLOW = ['healthy', 'slow'];
const CONTROL = ['healthy', 'control'];

interface Result {
  healthy: Tally;
  other: Tally;
  gateway: Tally;
  megabytes: number;
}

async function measure(rig: Rig, tenants: Tenant[], count: number, seconds: number): Promise<Result> {
  const {
    samples: [healthy = [], other = []],
    gateway,
  } = await rig.burst(tenants, count, seconds);
  process.stderr.write('.');
  return {
    healthy: tally(healthy),
    other: tally(other),
    gateway,
    megabytes: megabytes(rig.ballast.child.pid as number, 'VmHWM'),
  };
}

async function atEachLoad(rig: Rig, tenants: Tenant[]): Promise<Result[]> {
  const results: Result[] = [];
  for (const [count, seconds] of LOADS) results.push(await measure(rig, tenants, count, seconds));
  return results;
}

const failedPercent = ({ failed, count }: Tally): number => (100 * failed) / count;

/** @param title Tells the table from others on the page. */
function printLoads(title: string, series: Record<string, Result[]>): void {
  const times = ({ median, p99 }: Tally): string => `${figure(median)} / ${figure(p99)}`;
  const cells = ({ healthy, other, gateway, megabytes }: Result): string[] => [
    ...[healthy, other].flatMap((part) => [`${figure(failedPercent(part))}%`, times(part)]),
    figure(gateway.p99),
    figure(megabytes),
  ];
  printTable(
    [title, 'Healthy failed', 'Median / p99 ms', 'Other failed', 'Median / p99 ms', 'Gateway p99 ms', 'Peak MB so far'],
    LOADS.flatMap(([count, seconds], load) =>
      Object.entries(series).map(([name, results]) => [
        `${figure(count)} in ${seconds} s, ${name}`,
        ...cells(results[load] as Result),
      ]),
    ),
  );
}

async function compareAtHighestRate(rig: Rig): Promise<Result[]> {
  const atRate = (tenants: Tenant[], rate: number): Promise<Result> =>
    measure(rig, tenants, rate * STEADY_SECONDS, STEADY_SECONDS);
  let rate = RATE_STEP;
  for (; rate < 20 * RATE_STEP; rate += RATE_STEP) {
    const { healthy, other } = await atRate(CONTROL, rate + RATE_STEP);
    if (healthy.failed + other.failed > 0 || healthy.p99 > SUSTAINED_P99) break;
  }
  const [withSlow, control]: [Result[], Result[]] = [[], []];
  for (let round = 0; round < COMPARISONS; round++) {
    withSlow.push(await atRate(WITH_SLOW, rate));
    control.push(await atRate(CONTROL, rate));
  }
  print(
    `\nThe control sustains ${figure(rate)} logins a second. At that rate, in the median of ${COMPARISONS} rounds:`,
  );
  for (const key of ['median', 'p99'] as const) {
    const [own = 0, reference = 0] = [withSlow, control].map((results) =>
      median(results.map(({ healthy }) => healthy[key])),
    );
    printTarget(`healthy ${key}, ${figure(own)} ms ÷ the control's ${figure(reference)} ms`, own / reference, {
      atMost: 1.3,
    });
  }
  const failed = withSlow.reduce((sum, { healthy, other }) => sum + healthy.failed + other.failed, 0);
  printTarget('failed logins at the highest sustained rate', failed, { atMost: 0 });
  return withSlow;
}

async function otherShapes(rig: Rig): Promise<Tally[]> {
  const many = await rig.burst(MANY_TENANTS, 5000, 10);
  const fine = tally(many.samples.filter((_, index) => MANY_TENANTS[index]?.startsWith('fine')).flat());
  print(
    `\n50 tenants, of which 10 hang: the other 40 have a median of ${figure(fine.median)} ms and a p99 of ${figure(fine.p99)} ms`,
  );
  printTarget('failed logins of the tenants beside those that hang', fine.failed, { atMost: 0 });

  await rig.takeCounts();
  const uneven = await rig.burst(['uneven'], 1000, 5);
  printTarget('% of calls that find the healthy one of two endpoints', ((await rig.takeCounts())['100'] ?? 0) / 10, {
    atLeast: 90,
  });

  const narrow = await rig.burst(['narrow'], 2000, 2);
  printTarget(`connections dropped by a server that takes ${NARROW_LIMIT}`, (await rig.takeCounts()).dropped ?? 0, {
    atMost: 0,
  });
  printTarget('failed logins in that burst of 2,000', tally(narrow.samples.flat()).failed, { atMost: 0 });

  const overloaded = await rig.burst(['overloaded'], 3000, 15);
  const { count, failed } = tally(overloaded.samples.flat());
  printTarget('logins a second from a server that can do 100, offered 200', (count - failed) / 18, { atLeast: 90 });
  return [overloaded.gateway, many.gateway, uneven.gateway, narrow.gateway];
}

function chartsOf(series: Record<string, Result[]>): Chart[] {
  const chart = (title: string, ticks: number[], pick: (result: Result) => number): Chart => ({
    title,
    ticks,
    lines: Object.entries(series).map(([name, results]) => ({ name, values: results.map(pick) })),
  });
  const [times, shares] = [
    [100, 1000, 10_000, 100_000],
    [0, 25, 50, 75, 100],
  ];
  return [
    chart('Healthy tenant: median, ms', times, ({ healthy }) => healthy.median),
    chart('Healthy tenant: failed, %', shares, ({ healthy }) => failedPercent(healthy)),
    chart('Other tenant: median, ms', times, ({ other }) => other.median),
    chart('Other tenant: failed, %', shares, ({ other }) => failedPercent(other)),
  ];
}

/** The same bursts, with no setting for the tenants' servers but their addresses. */
export async function defaultsBenchmark(): Promise<void> {
  print('\nIsolation with default settings: first logins by password grant');
  const results = await atEachLoad(await Rig.start('RS256', {}), WITH_SLOW);
  printLoads('With the defaults', { RS256: results });
  const { healthy, other } = results[2] as Result;
  printTarget('failed of 5,000 logins, with default settings', healthy.failed + other.failed, { atMost: 0 });
}

export async function isolationBenchmark(): Promise<void> {
  takePrinted();
  print(`\nIsolation: first logins by password grant, beside ${GATEWAY_RATE} gateway requests a second`);
  print(
    `Each realm: ${JSON.stringify(LIMITS)}. Shared pool: ${JSON.stringify(SHARED_POOL)}. Open files: ${openFileLimit()}.`,
  );
  const rsa = await Rig.start('RS256');
  const rs256 = await atEachLoad(rsa, WITH_SLOW);
  await rsa.ballast.stop();
  const rig = await Rig.start('ES256');
  const es256 = await atEachLoad(rig, WITH_SLOW);
  const series = {
    ES256: es256,
    RS256: rs256,
    'control, no slow tenant': await atEachLoad(rig, CONTROL),
    'shared pool': await atEachLoad(rig, ['pooled/healthy', 'pooled/slow']),
  };
  printLoads('Logins', series);

  for (const [index, { healthy, other }] of es256.entries()) {
    printTarget(`failed of ${figure(LOADS[index]?.[0] ?? 0)} logins`, healthy.failed + other.failed, { atMost: 0 });
  }
  printTarget("the slow tenant's median at 2,000 ÷ its server's 5 s", (es256[1] as Result).other.median / 5000, {
    atMost: 1.5,
  });
  printTarget('peak MB at 5,000', Math.round((es256[2] as Result).megabytes), { atMost: 600 });
  const steady = await compareAtHighestRate(rig);
  const gateway = [...[...es256, ...steady].map((result) => result.gateway), ...(await otherShapes(rig))];
  printTarget(
    'failed gateway requests throughout',
    gateway.reduce((sum, { failed }) => sum + failed, 0),
    { atMost: 0 },
  );

  const loads = LOADS.map(([count]) => count);
  print(`\nThe charts are in ${writeHtmlReport(loads, chartsOf(series), takePrinted())}`);
}
