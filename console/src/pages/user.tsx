import type { JSX } from 'preact';
import { path, withQuery, write } from '../api/client.js';
import type { Factor, FederatedIdentity, User, UserSession } from '../api/types.js';
import { useRead } from '../api/use-read.js';
import { Form } from '../forms/form.js';
import { useRights } from '../session/session.js';
import { Action, Opener } from '../ui/action.js';
import { Delete } from '../ui/delete.js';
import { exactly } from '../ui/format.js';
import { Badge, Card, Enabled, Facts, None, Notice, Page, Tags, Time, Value } from '../ui/parts.js';
import { RecordPage } from '../ui/record-page.js';
import { Link } from '../ui/router.js';
import { Empty } from '../ui/states.js';
import { Switch } from '../ui/switch.js';
import { PagedTable } from '../ui/table.js';
import { EffectiveRoles } from './effective-roles.js';
import { fullName } from './users.js';

const FACTOR_NAMES: Record<Factor['type'], string> = {
  totp: 'Authenticator app',
  passkey: 'Passkey',
  'recovery-codes': 'Recovery codes',
};

interface PartProps {
  address: string;
  user: User;
  mayChange: boolean;
}

function Lockout({ address, user, mayChange }: PartProps): JSX.Element | null {
  const { found, problem } = useRead<{ lockedUntil: string | null }>(`${address}/lockout`);
  if (problem) return <Notice tone="warn">Whether this user is locked out could not be read.</Notice>;
  const until = found?.value.lockedUntil;
  if (!until) return null;
  return (
    <Notice tone="warn">
      <p>
        <strong>Locked out</strong> after too many wrong passwords or codes, until {exactly(until)}.
      </p>
      {mayChange && (
        <Action
          label="Unlock"
          run={() => write('DELETE', `${address}/lockout`)}
          done={`${user.username} is unlocked.`}
        />
      )}
    </Notice>
  );
}

function Profile({ user }: { user: User }): JSX.Element {
  const email = user.email && (
    <>
      {user.email} {!user.emailVerified && <Badge tone="warn">Not verified</Badge>}
    </>
  );
  return (
    <Card title="Profile">
      <Facts
        of={{
          ID: <code>{user.id}</code>,
          Name: fullName(user),
          Email: email,
          Password: user.delegated ? "Checked by the realm's own server" : user.passwordAlgorithm,
          Roles: <Tags of={user.roles} most={100} />,
          Groups: <Tags of={user.groups} most={100} />,
          'At next login': <Value of={user.requiredActions} />,
          'Factors that keep them out': user.secondFactors.length > 0 ? <Value of={user.secondFactors} /> : undefined,
          Attributes: <Value of={user.attributes} />,
          Added: <Time at={user.createdAt} />,
        }}
      />
    </Card>
  );
}

function Sessions({ address, user, mayChange }: PartProps): JSX.Element {
  const sessions = `${address}/sessions`;
  const endAll = mayChange && (
    <Action
      label="End all sessions"
      ask={{ question: `Sign ${user.username} out everywhere?`, consequence: 'All their tokens stop working at once.' }}
      run={() => write('DELETE', sessions)}
      done="All their sessions have ended."
    />
  );
  const end = ({ id, ip }: UserSession): JSX.Element => (
    <Action
      label="End"
      subject={`the session from ${ip}`}
      ask={{ question: 'End this session?', consequence: `The device at ${ip} has to sign in again.` }}
      run={() => write('DELETE', sessions + path`/${id}`)}
      done="The session has ended."
    />
  );
  return (
    <Card title="Sessions" actions={endAll}>
      <PagedTable<UserSession>
        address={sessions}
        keyOf={({ id }) => id}
        columns={[
          {
            title: 'From',
            cell: ({ ip, userAgent, offline }) => (
              <>
                {ip} {offline && <Badge>Offline</Badge>}
                <small>{userAgent}</small>
              </>
            ),
          },
          { title: 'Began', cell: ({ startedAt }) => <Time at={startedAt} /> },
          { title: 'Last used', cell: ({ lastSeenAt }) => <Time at={lastSeenAt} /> },
          { title: 'Ends', cell: ({ expiresAt }) => <Time at={expiresAt} /> },
          mayChange && { title: 'Actions', kind: 'actions', cell: end },
        ]}
        empty={<Empty icon="users" title="Not signed in anywhere" />}
      />
    </Card>
  );
}

function Factors({ address, user, mayChange }: PartProps): JSX.Element {
  const remove = ({ id, type, label }: Factor): JSX.Element => (
    <Action
      label="Remove"
      subject={label ?? FACTOR_NAMES[type]}
      ask={{
        question: `Remove this factor of ${user.username}?`,
        consequence: 'Their sessions end too. Make sure that it is really they who asked.',
      }}
      run={() => write('DELETE', address + path`/factors/${id}`)}
      done="The factor was removed."
    />
  );
  return (
    <Card title="Second factors and passkeys">
      <PagedTable<Factor>
        address={`${address}/factors`}
        keyOf={({ id }) => id}
        columns={[
          { title: 'Kind', cell: ({ type }) => FACTOR_NAMES[type] },
          {
            title: 'Label',
            cell: ({ label, unused }) => (unused === undefined ? (label ?? <None />) : `${unused} unused`),
          },
          { title: 'Added', cell: ({ createdAt }) => <Time at={createdAt} /> },
          { title: 'Last used', cell: ({ lastUsedAt }) => <Time at={lastUsedAt} /> },
          mayChange && { title: 'Actions', kind: 'actions', cell: remove },
        ]}
        empty={<Empty icon="keys" title="None set up" />}
      />
    </Card>
  );
}

function FederatedIdentities({ address, user, mayChange }: PartProps): JSX.Element {
  const unlink = ({ provider }: FederatedIdentity): JSX.Element => (
    <Action
      label="Unlink"
      subject={provider}
      ask={{ question: `Unlink ${user.username} from ${provider}?`, consequence: 'Their sessions end too.' }}
      run={() => write('DELETE', address + path`/identities/${provider}`)}
      done="The link was removed."
    />
  );
  return (
    <Card title="Identity providers">
      <PagedTable<FederatedIdentity>
        address={`${address}/identities`}
        keyOf={({ provider }) => provider}
        columns={[
          { title: 'Provider', cell: ({ provider }) => provider },
          { title: 'Known there as', cell: ({ username, subject }) => username ?? subject },
          { title: 'Linked', cell: ({ linkedAt }) => <Time at={linkedAt} /> },
          mayChange && { title: 'Actions', kind: 'actions', cell: unlink },
        ]}
        empty={<Empty icon="connectors" title="Not linked to any" />}
      />
    </Card>
  );
}

function Changes({ address, user, etag, list }: PartProps & { etag: string | undefined; list: string }): JSX.Element {
  const record = { address, etag, name: user.username };
  return (
    <>
      <Opener label="Edit" title={`Edit ${user.username}`}>
        <Form
          method="PATCH"
          address={address}
          edits
          first={['username', 'email', 'emailVerified', 'firstName', 'lastName', 'roles', 'groups']}
          needs={['username', 'emailVerified']}
          sendsWith={{ email: 'emailVerified' }}
          without={['password', 'enabled']}
          submit="Save"
          done="Saved."
        />
      </Opener>
      {!user.delegated && (
        <Opener label="Reset password">
          <Form
            method="PATCH"
            address={address}
            edits
            only={['password', 'requiredActions']}
            needs={['password']}
            sendsWith={{ password: 'requiredActions' }}
            initial={({ requiredActions }) => ({
              requiredActions: [...new Set([...(requiredActions as string[]), 'UPDATE_PASSWORD'])],
            })}
            intro={`This ends every session of ${user.username}.`}
            submit="Reset password"
            done="The password was reset."
          />
        </Opener>
      )}
      <Switch {...record} isEnabled={user.enabled} consequence="Their sessions end, and they cannot sign in." />
      <Delete {...record} consequence="Their sessions, factors and links go too." backTo={list} />
    </>
  );
}

export function UserPage({ realm, id }: { realm: string; id: string }): JSX.Element {
  const mayChange = useRights().manages(realm);
  const parent = { to: path`/realms/${realm}/users`, title: 'Users' };
  const address = parent.to + path`/${id}`;
  return (
    <RecordPage<User> address={address} title="User" parent={parent}>
      {(user, etag) => {
        const part = { address, user, mayChange };
        const actions = (
          <>
            <Link class="button" to={withQuery(path`/realms/${realm}/audit`, { userId: id })}>
              History
            </Link>
            {mayChange && <Changes {...part} etag={etag} list={parent.to} />}
          </>
        );
        return (
          <Page title={user.username} parent={parent} badges={<Enabled is={user.enabled} />} actions={actions}>
            <Lockout {...part} />
            <Profile user={user} />
            <EffectiveRoles realm={realm} address={address} />
            <Sessions {...part} />
            <div class="pair">
              <Factors {...part} />
              <FederatedIdentities {...part} />
            </div>
          </Page>
        );
      }}
    </RecordPage>
  );
}
