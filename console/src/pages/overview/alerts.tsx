/** The top of the overview: what is wrong, what to do about it, and the buttons to do it with. */
import type { JSX } from 'preact';
import { path, withQuery } from '../../api/client.js';
import type { Alert, Overview, Realm } from '../../api/types.js';
import { useRead } from '../../api/use-read.js';
import { useRights } from '../../session/session.js';
import { labelOf, plural } from '../../ui/format.js';
import { Icon } from '../../ui/icon.js';
import { Badge, Prose } from '../../ui/parts.js';
import { Link } from '../../ui/router.js';
import { Shortened } from '../../ui/shortened.js';
import { RealmSwitch } from '../realms.js';
import { BatterySwitch } from './battery.js';
import { TenantTest } from './tenants.js';

const FIRST_SHOWN = 5;
/** The alerts that the battery carries a gateway through. */
const BATTERY_HELPS = ['database_down', 'feed_down', 'site_in_minority', 'site_behind'];

function TenantActions({ realm, overview }: { realm: string; overview: Overview }): JSX.Element {
  const { me } = useRights();
  const { found } = useRead<Realm>(me.operator ? path`/realms/${realm}` : undefined);
  // Those in trouble come first.
  const tenant = overview.tenants.find((other) => other.realm === realm);
  return (
    <>
      <Link class="button" to={path`/realms/${realm}/connectors`}>
        Connectors
      </Link>
      {tenant && <TenantTest tenant={tenant} />}
      {found && <RealmSwitch realm={found.value} etag={found.etag} />}
    </>
  );
}

function Actions({ alert: { code, subject }, overview }: { alert: Alert; overview: Overview }): JSX.Element | null {
  const { me } = useRights();
  if (subject.type === 'tenant') return <TenantActions realm={subject.name} overview={overview} />;
  // Beside an outage, a button that switches it off would read as the cure.
  const isBatteryNext = overview.battery?.until ? subject.type === 'battery' : BATTERY_HELPS.includes(code);
  if (isBatteryNext) return <BatterySwitch overview={overview} />;
  if (!me.readsAll || (subject.type !== 'jobs' && subject.type !== 'errors')) return null;
  return (
    <Link
      class="button"
      to={withQuery(`/${subject.type}`, { state: code === 'jobs_failing' ? 'retrying' : undefined })}
    >
      See the {subject.type}
    </Link>
  );
}

function Entry({ alert, overview }: { alert: Alert; overview: Overview }): JSX.Element {
  return (
    <li>
      <div>
        <h3 class="row">
          <Badge tone={alert.severity === 'critical' ? 'bad' : 'warn'}>{labelOf(alert.severity)}</Badge>
          {alert.subject.type === 'jobs' ? 'Job type' : labelOf(alert.subject.type)} {alert.subject.name}
        </h3>
        <p>
          <Prose text={alert.summary} />
        </p>
        <p class="quiet">
          <Prose text={alert.advice} />
        </p>
      </div>
      <div class="row">
        <Actions alert={alert} overview={overview} />
      </div>
    </li>
  );
}

function headlineOf(alerts: Alert[]): string {
  const critical = alerts.filter(({ severity }) => severity === 'critical').length;
  const warnings = alerts.length - critical;
  const parts = [critical > 0 && plural(critical, 'critical problem'), warnings > 0 && plural(warnings, 'warning')];
  return parts.filter(Boolean).join(', ') || 'All is well';
}

export function Alerts({ overview }: { overview: Overview }): JSX.Element {
  const { troubles: alerts } = overview;
  const tone = alerts.length === 0 ? 'good' : alerts[0]?.severity === 'critical' ? 'bad' : 'warn';
  return (
    <section class="card troubles" aria-label="Troubles">
      <div class={`verdict ${tone}`} role="status">
        <Icon name={tone === 'good' ? 'check' : 'errors'} />
        <h2>{headlineOf(alerts)}</h2>
      </div>
      <Shortened items={alerts} to={FIRST_SHOWN}>
        {(shown) => (
          <ul>
            {shown.map((alert) => (
              <Entry key={JSON.stringify([alert.code, alert.subject, alert.realm])} alert={alert} overview={overview} />
            ))}
          </ul>
        )}
      </Shortened>
    </section>
  );
}
