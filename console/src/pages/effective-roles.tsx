/** All the roles that a user has, and why. */
import type { JSX } from 'preact';
import { path } from '../api/client.js';
import type { HeldRole } from '../api/types.js';
import { Card } from '../ui/parts.js';
import { Link } from '../ui/router.js';
import { Empty } from '../ui/states.js';
import { PagedTable } from '../ui/table.js';

type Source = HeldRole['sources'][number];

const GIVERS = { delegate: "the realm's own server", scim: 'SCIM', provider: 'the provider' };

function giversOf(source: Source): string {
  const givers = 'givenBy' in source ? source.givenBy : [];
  const names = givers.map(({ type, provider }) => [GIVERS[type], provider].filter(Boolean).join(' '));
  return names.length > 0 ? `, by ${names.join(' and ')}` : '';
}

function linkTo(realm: string, list: string, name: string): JSX.Element {
  return <Link to={path`/realms/${realm}/${list}/${name}`}>{name}</Link>;
}

function explain(realm: string, source: Source): JSX.Element | string {
  switch (source.type) {
    case 'direct':
      return 'Given directly';
    case 'role':
      return <>The role {linkTo(realm, 'roles', source.role)}</>;
    case 'client':
      return <>The client {linkTo(realm, 'clients', source.client)}</>;
    case 'group':
      return (
        <>
          The group {linkTo(realm, 'groups', source.group)}
          {source.memberOf !== source.group && `, as a member of ${source.memberOf}`}
        </>
      );
  }
}

/** @param address The user's. */
export function EffectiveRoles({ realm, address }: { realm: string; address: string }): JSX.Element {
  const sourcesOf = ({ sources }: HeldRole): JSX.Element[] =>
    sources.map((source) => (
      <div key={JSON.stringify(source)}>
        {explain(realm, source)}
        {giversOf(source)}
      </div>
    ));
  return (
    <Card title="Effective roles">
      <PagedTable<HeldRole>
        address={`${address}/roles`}
        keyOf={({ id }) => id}
        columns={[
          { title: 'Role', cell: ({ id }) => linkTo(realm, 'roles', id) },
          { title: 'Comes from', cell: sourcesOf },
        ]}
        empty={<Empty icon="roles" title="No roles" />}
      />
    </Card>
  );
}
