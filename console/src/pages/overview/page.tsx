import type { JSX } from 'preact';
import type { Overview } from '../../api/types.js';
import { useRead } from '../../api/use-read.js';
import { Notice, Page } from '../../ui/parts.js';
import { Loaded } from '../../ui/states.js';
import { Alerts } from './alerts.js';
import { BatteryState, BatterySwitch } from './battery.js';
import { Nodes, Sites } from './installation.js';
import { Logins } from './logins.js';
import { Tenants } from './tenants.js';
import { Consumers, Gateway, Routes } from './traffic.js';

const REFRESH_MS = 2000;

export function OverviewPage(): JSX.Element {
  const reading = useRead<Overview>('/overview', REFRESH_MS);
  const latest = reading.found?.value;
  const { at, site } = latest ?? {};
  const actions = latest?.battery && (
    <>
      <BatteryState battery={latest.battery} />
      <BatterySwitch overview={latest} />
    </>
  );
  const asOf = at && <span class="quiet">As of {new Date(at).toLocaleTimeString()}</span>;
  return (
    <Page title={site ? `Overview of site ${site}` : 'Overview'} badges={asOf} actions={actions}>
      <Loaded from={reading}>
        {(overview) => (
          <>
            <Alerts overview={overview} />
            {!overview.complete && <Notice tone="warn">What follows is only what this one node knows.</Notice>}
            <div class="pair">
              <Logins />
              <Gateway traffic={overview.traffic} />
            </div>
            <Tenants overview={overview} />
            <Sites overview={overview} />
            <div class="pair">
              <Routes traffic={overview.traffic} />
              <Consumers traffic={overview.traffic} />
            </div>
            <Nodes overview={overview} />
          </>
        )}
      </Loaded>
    </Page>
  );
}
