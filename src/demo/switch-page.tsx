import type { JSX } from 'preact';
import { type Page, renderPage } from '../http/page.js';
import type { Conflict } from '../realms/merging/conflicts.js';
import { plural } from '../wording/plural.js';
import { DELAY_MS, type DemoSite, type SiteReport } from './site.js';

/** The user works in other tabs, and should come back to fresh figures. */
const RELOAD_ON_RETURN = "document.addEventListener('visibilitychange', () => document.hidden || location.reload());";

type SiteView = SiteReport & { site: DemoSite };

export interface SwitchView {
  sites: SiteView[];
  isCut: boolean;
  /** Whether both sites have noticed how the switch stands. */
  isSettled: boolean;
}

function headline({ isCut, isSettled }: SwitchView): string {
  if (isCut) return isSettled ? 'The link is cut. Each site serves by itself.' : 'Cut. The sites are about to notice…';
  return isSettled ? 'The sites are linked.' : 'The sites are catching up…';
}

function Site({ site, link }: SiteView): JSX.Element {
  const unsent = link?.backlog.unsentBytes ?? null;
  return (
    <section aria-label={`Site ${site.name}`}>
      <h2>Site {site.name}</h2>
      <div class="bar">
        <a class="button quiet" href={site.appUrl} target="_blank" rel="noreferrer">
          App at {site.name}
        </a>
        <a class="button quiet" href={site.accountUrl} target="_blank" rel="noreferrer">
          Account at {site.name}
        </a>
      </div>
      {link ? (
        <dl>
          <dt>Link</dt>
          <dd>
            {link.state}, {link.inTouch ? 'in touch' : 'out of touch'}
          </dd>
          <dt>Lag</dt>
          <dd>{link.lagSeconds === null ? 'unknown' : `${link.lagSeconds} s`}</dd>
          <dt>Backlog</dt>
          <dd>
            {unsent !== null && `${Math.ceil(unsent / 1024).toLocaleString('en')} kB to send, `}
            {plural(link.backlog.unmerged, 'change')} to merge
          </dd>
        </dl>
      ) : (
        <p class="alert">Its database is not answering.</p>
      )}
    </section>
  );
}

function ConflictRows({ id, name, field, member, values, holds }: Conflict): JSX.Element {
  const shown = (value: unknown): string => (typeof value === 'string' ? value : (JSON.stringify(value) ?? 'nothing'));
  return (
    <>
      <p>
        The {field.replace(/[A-Z]/g, ' $&').toLowerCase()} {member} of {name} was changed at both sites. Until you
        choose, both use “{shown(holds)}”.
      </p>
      <ul class="rows">
        {values.map(({ site, value }) => (
          <li>
            <div>
              <strong>{shown(value)}</strong>
              <p>Written at {site}</p>
            </div>
            <form method="post" action={`/resolve/${id}/${site}`}>
              <button type="submit" class="quiet">
                Keep {site}'s
              </button>
            </form>
          </li>
        ))}
      </ul>
    </>
  );
}

export function switchPage(view: SwitchView): Page {
  const { sites, isCut, isSettled } = view;
  // Both sites find the same conflicts. These are the first site's, since the buttons resolve them there.
  const conflicts = sites[0]?.conflicts ?? [];
  const page = renderPage(
    { title: 'Two sites, one login', brand: 'Ballast demo', isWide: true, scripts: [RELOAD_ON_RETURN] },
    <>
      <p>Each site has its own PostgreSQL, identity and gateway. They are {DELAY_MS}&nbsp;ms apart.</p>
      <p role="status" class={isCut ? 'alert' : 'alert good'}>
        {headline(view)}
      </p>
      <div class="bar">
        <form method="post" action={isCut ? '/heal' : '/cut'}>
          <button type="submit">{isCut ? 'Heal the link' : 'Cut the link'}</button>
        </form>
        <a class="button quiet" href="/">
          Refresh
        </a>
      </div>
      {sites.map((site) => (
        <Site {...site} />
      ))}
      <section aria-label="Conflicts">
        <h2>Conflicts</h2>
        {conflicts.length === 0 ? <p>None.</p> : conflicts.map((conflict) => <ConflictRows {...conflict} />)}
      </section>
      <h2>What to try</h2>
      <ol>
        <li>Open the app at both sites, and sign in as demo with the password that the demo printed.</li>
        <li>Cut the link. Both sites go on working.</li>
        <li>Open the account at both sites, and give yourself a different first name at each.</li>
        <li>In the account at one site, sign out everywhere else. The other site cannot know yet.</li>
        <li>
          Heal the link. You are signed out at the other site, the later name holds at both, and the conflict is here.
        </li>
      </ol>
    </>,
  );
  return isSettled ? page : { ...page, headers: { ...page.headers, refresh: '1' } };
}
