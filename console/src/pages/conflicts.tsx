import type { JSX } from 'preact';
import { path, write } from '../api/client.js';
import type { Conflict } from '../api/types.js';
import { isSame } from '../forms/values.js';
import { useRights } from '../session/session.js';
import { Action } from '../ui/action.js';
import { exactly } from '../ui/format.js';
import { Badge, Page, Value } from '../ui/parts.js';
import { Empty } from '../ui/states.js';
import { Pages } from '../ui/table.js';

const REASONS: Record<Conflict['decidedBy'], string> = {
  'safe-side': 'The safer value holds.',
  policy: 'The merge policy chose.',
  'earliest-claim': 'The earlier claim holds the name.',
};

function Sides({ conflict }: { conflict: Conflict }): JSX.Element {
  const { me } = useRights();
  const { id, realm, kind, name, field, member, values, holds, decidedBy } = conflict;
  const what = member === undefined ? field : `${field} has ${member}`;
  const resolve = (label: string, site?: string): JSX.Element => (
    <Action
      label={label}
      subject={`${name}, ${what}`}
      ask={{ question: `${label}?`, consequence: 'Every site will read that value, and the others are dropped.' }}
      run={() => write('POST', path`/conflicts/${id}/resolve`, { body: { site } })}
      done="The conflict is resolved."
    />
  );
  return (
    <article class="card">
      <div class="card-head">
        <div>
          <h2>
            {name}: <code>{what}</code>
          </h2>
          <small>
            In the {kind.replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`)} of {realm}. {REASONS[decidedBy]}
          </small>
        </div>
        {me.operator && resolve('Keep what holds')}
      </div>
      <div class="sides">
        {values
          .toSorted((first, second) => first.site.localeCompare(second.site))
          .map(({ site, at, value }) => (
            <div key={site + at} class="side">
              <div class="row">
                <h3>Site {site}</h3>
                {values.filter((other) => isSame(other.value, holds)).length === 1 && isSame(value, holds) && (
                  <Badge tone="info">Holds now</Badge>
                )}
              </div>
              <small>{exactly(at)}</small>
              <div class="side-value">
                <Value of={value} />
              </div>
              {me.operator && resolve(`Take the value of ${site}`, site)}
            </div>
          ))}
      </div>
    </article>
  );
}

export function ConflictsPage(): JSX.Element {
  const empty = (
    <div class="card">
      <Empty icon="check" title="No conflicts">
        One appears when two sites change the same thing before either has heard from the other.
      </Empty>
    </div>
  );
  return (
    <Page
      title="Conflicts"
      about="Values that sites wrote at the same time. Every site reads the same one until you choose."
    >
      <Pages<Conflict> address="/conflicts" empty={empty}>
        {(conflicts) => (
          <div class="stack">
            {conflicts.map((conflict) => (
              <Sides key={conflict.id} conflict={conflict} />
            ))}
          </div>
        )}
      </Pages>
    </Page>
  );
}
