/** Roles, and the groups that give them. */
import type { JSX } from 'preact';
import { path } from '../api/client.js';
import type { Group, Role, User } from '../api/types.js';
import { Form } from '../forms/form.js';
import { useRights } from '../session/session.js';
import { Opener } from '../ui/action.js';
import { Delete } from '../ui/delete.js';
import { Card, Enabled, FileNotice, ManagedBy, None, Page, Settings, Tags } from '../ui/parts.js';
import { RecordPage } from '../ui/record-page.js';
import { Link, navigate } from '../ui/router.js';
import { SearchList } from '../ui/search-list.js';
import { Empty } from '../ui/states.js';
import { PagedTable } from '../ui/table.js';
import { userColumns } from './users.js';

function Add({ realm, address, what }: { realm: string; address: string; what: string }): JSX.Element | null {
  if (!useRights().manages(realm)) return null;
  return (
    <Opener label={`Add ${what}`} isPrimary>
      <Form method="POST" address={address} submit={`Add ${what}`} done={`The ${what} was added.`} />
    </Opener>
  );
}

interface ItemProps {
  realm: string;
  id: string;
  parent: { to: string; title: string };
  /** Of deleting it. */
  consequence: string;
  /** The list of its users. `at` is the last part of that list's address. */
  users: { at: string; title: string; none: string; others: string };
}

function Item({ realm, id, parent, consequence, users }: ItemProps): JSX.Element {
  const { manages } = useRights();
  const address = parent.to + path`/${id}`;
  function followRename(saved: Role | Group): void {
    const savedId = 'id' in saved ? saved.id : saved.name;
    if (savedId !== id) navigate(parent.to + path`/${savedId}`, { replace: true });
  }
  return (
    <RecordPage<Role | Group> address={address} title={id} parent={parent}>
      {({ managedBy, ...settings }, etag) => {
        const actions = manages(realm) && managedBy !== 'file' && (
          <>
            <Opener label="Edit" title={`Edit ${id}`}>
              <Form
                method="PATCH"
                address={address}
                edits
                needs={['name']}
                submit="Save"
                done="Saved."
                onDone={followRename}
              />
            </Opener>
            <Delete address={address} etag={etag} name={id} consequence={consequence} backTo={parent.to} />
          </>
        );
        return (
          <Page title={id} parent={parent} actions={actions}>
            <FileNotice by={managedBy} />
            <Card title="Settings">
              <Settings of={settings} />
            </Card>
            <Card title={users.title}>
              <PagedTable<User>
                address={`${address}/${users.at}`}
                keyOf={(user) => user.id}
                columns={[...userColumns(realm), { title: 'State', cell: ({ enabled }) => <Enabled is={enabled} /> }]}
                empty={
                  <Empty icon="users" title={users.none}>
                    {users.others}
                  </Empty>
                }
              />
            </Card>
          </Page>
        );
      }}
    </RecordPage>
  );
}

export function RolesPage({ realm }: { realm: string }): JSX.Element {
  const roles = path`/realms/${realm}/roles`;
  return (
    <Page
      title="Roles"
      about="The realm's own, and its clients'."
      actions={<Add realm={realm} address={roles} what="role" />}
    >
      <SearchList<Role>
        address={roles}
        what="roles"
        icon="roles"
        keyOf={({ id }) => id}
        columns={[
          { title: 'Role', cell: ({ id }) => <Link to={roles + path`/${id}`}>{id}</Link> },
          { title: 'Client', cell: ({ client }) => client ?? <None /> },
          { title: 'Includes', cell: ({ includes }) => <Tags of={includes} /> },
          { title: 'Managed by', cell: ({ managedBy }) => <ManagedBy by={managedBy} /> },
        ]}
      />
    </Page>
  );
}

export function RolePage({ realm, id }: { realm: string; id: string }): JSX.Element {
  const parent = { to: path`/realms/${realm}/roles`, title: 'Roles' };
  const users = {
    at: 'holders',
    title: 'Direct holders',
    none: 'No user was given this role directly',
    others: 'Users may still have it through a group or another role.',
  };
  return <Item realm={realm} id={id} parent={parent} users={users} consequence="Everyone who holds it loses it." />;
}

export function GroupsPage({ realm }: { realm: string }): JSX.Element {
  const groups = path`/realms/${realm}/groups`;
  return (
    <Page
      title="Groups"
      about="A member gets the group's roles, and those of the groups above it."
      actions={<Add realm={realm} address={groups} what="group" />}
    >
      <SearchList<Group>
        address={groups}
        what="groups"
        icon="groups"
        keyOf={({ name }) => name}
        columns={[
          { title: 'Group', cell: ({ name }) => <Link to={groups + path`/${name}`}>{name}</Link> },
          { title: 'Roles', cell: ({ roles }) => <Tags of={roles} /> },
          { title: 'Managed by', cell: ({ managedBy }) => <ManagedBy by={managedBy} /> },
        ]}
      />
    </Page>
  );
}

export function GroupPage({ realm, id }: { realm: string; id: string }): JSX.Element {
  const parent = { to: path`/realms/${realm}/groups`, title: 'Groups' };
  const users = {
    at: 'members',
    title: 'Direct members',
    none: 'No user is in this group directly',
    others: 'The groups below it may have members.',
  };
  return (
    <Item
      realm={realm}
      id={id}
      parent={parent}
      users={users}
      consequence="Its members lose the roles that it gave them."
    />
  );
}
