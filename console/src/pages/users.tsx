import type { JSX } from 'preact';
import { path } from '../api/client.js';
import type { User } from '../api/types.js';
import { Form } from '../forms/form.js';
import { useRights } from '../session/session.js';
import { Opener } from '../ui/action.js';
import { Enabled, None, Page, Tags, Time } from '../ui/parts.js';
import { Link, navigate } from '../ui/router.js';
import { SearchList } from '../ui/search-list.js';
import type { Column } from '../ui/table.js';

export function fullName({ firstName, lastName }: User): string | null {
  return [firstName, lastName].filter(Boolean).join(' ') || null;
}

/** What every list of users begins with. */
export function userColumns(realm: string): Column<User>[] {
  return [
    { title: 'Username', cell: ({ id, username }) => <Link to={path`/realms/${realm}/users/${id}`}>{username}</Link> },
    { title: 'Name', cell: (user) => fullName(user) ?? <None /> },
    { title: 'Email', cell: ({ email }) => email ?? <None /> },
  ];
}

export function UsersPage({ realm }: { realm: string }): JSX.Element {
  const users = path`/realms/${realm}/users`;
  const add = useRights().manages(realm) && (
    <Opener label="Add user" isPrimary>
      <Form<User>
        method="POST"
        address={users}
        first={['email', 'firstName', 'lastName', 'password', 'roles']}
        submit="Add user"
        done="The user was added."
        onDone={({ id }) => navigate(users + path`/${id}`)}
      />
    </Opener>
  );
  return (
    <Page title="Users" actions={add}>
      <SearchList<User>
        address={users}
        what="users"
        icon="users"
        searches="A name, an email address, an @domain, an id or an attribute"
        hint="They appear when they are added, imported or provisioned, or first sign in through a connector."
        keyOf={({ id }) => id}
        columns={[
          ...userColumns(realm),
          { title: 'Roles', cell: ({ roles }) => <Tags of={roles} most={3} /> },
          { title: 'State', cell: ({ enabled }) => <Enabled is={enabled} /> },
          { title: 'Added', cell: ({ createdAt }) => <Time at={createdAt} /> },
        ]}
      />
    </Page>
  );
}
