import type { JSX } from 'preact';
import { SECOND } from '../config/values.js';
import { type Page, renderPage } from '../http/page.js';
import { BURST_SIZE, type DemoTenant, MAX_CONCURRENT, QUICK_MS, SLOW_MS } from './tenant.js';

/** A slow server works a burst off in waves. */
const SLOW_BURST_MS = (BURST_SIZE / MAX_CONCURRENT) * SLOW_MS;
const CHART_HEIGHT = 40;

interface TenantView {
  tenant: DemoTenant;
  inFlight: number;
  queued: number;
}

export interface IsolationView {
  tenants: TenantView[];
  switched: DemoTenant;
  isBusy: boolean;
  loginUrl: string;
  hasSignedIn: boolean;
}

function seconds(milliseconds: number): string {
  return `${(milliseconds / SECOND).toFixed(1)} s`;
}

function range(times: number[]): string {
  if (times.length === 0) return '…';
  const [least, most] = [seconds(Math.min(...times)), seconds(Math.max(...times))];
  return least === most ? `${least} each` : `${least} to ${most}`;
}

/** A bar for each login, as tall as its time. */
function Chart({ times, scale }: { times: number[]; scale: number }): JSX.Element {
  const step = 100 / BURST_SIZE;
  return (
    <svg width="100%" height={CHART_HEIGHT + 1} aria-hidden="true">
      {times.map((time, index) => {
        const height = Math.max(2, (CHART_HEIGHT * time) / scale);
        const fill = time < SLOW_MS ? 'var(--accent)' : 'var(--alert)';
        return (
          <rect x={`${index * step}%`} width={`${0.7 * step}%`} y={CHART_HEIGHT - height} height={height} fill={fill} />
        );
      })}
      <rect y={CHART_HEIGHT} width="100%" height="1" fill="var(--field-line)" />
    </svg>
  );
}

function Tenant({ tenant, inFlight, queued, scale }: TenantView & { scale: number }): JSX.Element {
  const { name, isSlow, burst } = tenant;
  return (
    <section aria-label={name}>
      <h3>
        {name}: {isSlow ? 'slow' : 'quick'} server, {seconds(isSlow ? SLOW_MS : QUICK_MS)}
      </h3>
      {burst && (
        <>
          <Chart times={burst.times} scale={scale} />
          <dl>
            <dt>Signed in</dt>
            <dd>
              {burst.times.length} of {BURST_SIZE}
              {burst.failed > 0 && `, ${burst.failed} failed`}
            </dd>
            <dt>Took</dt>
            <dd>{range(burst.times)}</dd>
            <dt>Now</dt>
            <dd>
              {inFlight} in flight, {queued} queued
            </dd>
          </dl>
        </>
      )}
    </section>
  );
}

export function isolationPage({ tenants, switched, isBusy, loginUrl, hasSignedIn }: IsolationView): Page {
  const scale = Math.max(SLOW_BURST_MS, ...tenants.flatMap(({ tenant }) => tenant.burst?.times ?? []));
  const wanted = switched.isSlow ? 'quick' : 'slow';
  return renderPage(
    { title: 'One slow tenant hurts no other', brand: 'Ballast demo' },
    <>
      <p>
        Two tenants check passwords on their own servers. Ballast sends each server {MAX_CONCURRENT} logins at a time,
        and queues the rest.
      </p>
      <form method="post" action={`/${wanted}`}>
        <button type="submit">
          Make {switched.name}'s server {wanted}
        </button>
      </form>
      <form method="post" action="/burst">
        <button type="submit">{isBusy ? 'Signing in…' : `Send ${BURST_SIZE} logins to each`}</button>
      </form>
      {tenants.map((view) => (
        <Tenant {...view} scale={scale} />
      ))}
      <p class="fine">
        {hasSignedIn && <strong role="status">{switched.name}'s server accepted you. </strong>}
        Each bar is one login, as tall as its time. You can also <a href={loginUrl}>sign in to {switched.name}</a>, with
        any name and the demo's password.
      </p>
    </>,
  );
}
