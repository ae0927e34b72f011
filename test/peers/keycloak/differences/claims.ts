import { isDeepStrictEqual } from 'node:util';
import type { Difference, Mismatch } from '../differences.js';

/** Stands for a claim that Ballast lacks, and whose mapper the import's report names. */
export const REPORTED = '{left out, and reported}';

/** A path is `KIND CLIENT USER GRANT.PART.CLAIM`, as token-comparison.ts writes it. */
const PATH = /^(?:file|export) (\S+) (?:\S+ )?(\w+)(?:\.(\w+)(?:\.(.+))?)?$/;

// A row that names a client is about the one setting that this client has in feature-realm.ts.

/** The grants that ask for each optional scope. */
const ASK_FOR_ALL = ['code', 'refresh', 'offline', 'narrowed', 'scoped'];
const OF_OPTIONAL_SCOPES = [
  'address',
  'phone_number',
  'phone_number_verified',
  'upn',
  'groups',
  'email',
  'email_verified',
  'books',
];
const OF_UNLISTED_SCOPES = ['realm_access', 'resource_access', 'allowed-origins', 'tenant'];

interface TokenMismatch extends Mismatch {
  client: string;
  grant: string;
  part?: string;
  claim?: string;
}

function where(isExplained: (mismatch: TokenMismatch) => boolean): Difference['explains'] {
  return (mismatch) => {
    const [, client, grant, part, claim] = PATH.exec(mismatch.path) ?? [];
    return client !== undefined && isExplained({ ...mismatch, client, grant, part, claim });
  };
}

const isOneOf = (value: unknown, ...values: unknown[]): boolean =>
  values.some((each) => isDeepStrictEqual(value, each));
const isForItself = (grant: string): boolean => isOneOf(grant, 'itself', 'scoped');
const wordsOf = (text: unknown): string[] => String(text).split(' ');

/** Whether the scopes are the same, but that Keycloak's has this one too. */
function lacksScope({ claim, keycloak, ballast }: TokenMismatch, name: string): boolean {
  const others = wordsOf(keycloak).filter((word) => word !== name);
  return claim === 'scope' && isDeepStrictEqual(others, wordsOf(ballast));
}

export const CLAIMS: Difference[] = [
  {
    topic: 'Tokens',
    subject: 'The claim `ballast`',
    keycloak: 'None',
    ballast: 'In access tokens',
    reason: 'The gateway reads from it whether the token has been revoked. Apps can ignore it.',
    explains: where(({ part, claim, keycloak }) => part === 'access' && claim === 'ballast' && keycloak === undefined),
  },
  {
    topic: 'Tokens',
    subject: '`sub`, `acr`, `amr`, `auth_time`, and `client_id` for a service account',
    keycloak:
      'Each needs a mapper. The password grant has no `auth_time`, and `amr` is empty until a flow is set up for it.',
    ballast: 'Always there, if they apply',
    reason: 'Ballast revokes tokens and asks for a second factor by these claims.',
    explains: where(({ client, part, claim, keycloak, ballast }) => {
      const usual = { acr: '1', amr: ['pwd'], auth_time: '{time}', client_id: client };
      if (claim === 'sub') return keycloak === undefined && isOneOf(part, 'access', 'introspection');
      return isOneOf(keycloak, undefined, []) && claim in usual && isOneOf(ballast, usual[claim]);
    }),
  },
  {
    topic: 'Tokens',
    subject: '`acr` after single sign-on',
    keycloak: '`0`',
    ballast: '`1`, or `2` with a second factor',
    reason: 'It says how strong the login was. `auth_time` says how old it is, and `max_age` asks for a new one.',
    explains: where(({ claim, keycloak, ballast }) => claim === 'acr' && keycloak === '0' && ballast === '1'),
  },
  {
    topic: 'Tokens',
    subject: '`aud` of an access token that is for no service',
    keycloak: 'None',
    ballast: "The client's id",
    reason: 'Some libraries skip the audience check for a token that has none, and would accept it anywhere.',
    explains: where(({ client, claim, keycloak, ballast }) => claim === 'aud' && !keycloak && ballast === client),
  },
  {
    topic: 'Tokens',
    subject: '`aud` of a lightweight access token',
    keycloak: 'Only in introspection',
    ballast: 'In the token too',
    reason: "Introspection shows the token's own audience.",
    explains: where(
      ({ client, part, claim, keycloak }) => client === 'light' && part === 'access' && claim === 'aud' && !keycloak,
    ),
  },
  {
    topic: 'Tokens',
    subject: '`realm_access`, `resource_access` and `scope` with nothing in them',
    keycloak: 'The first two are left out, and so is `scope` in introspection.',
    ballast: 'Present, and empty',
    reason: 'Code that reads `realm_access.roles` also works for a user who has no roles.',
    explains: where(
      ({ claim, keycloak, ballast }) =>
        keycloak === undefined &&
        isOneOf([claim, ballast], ['realm_access', { roles: [] }], ['resource_access', {}], ['scope', '']),
    ),
  },
  {
    topic: 'Tokens',
    subject: 'A claim with no value',
    keycloak:
      "Empty text for an empty name, `[null]` for a list of a missing name or address, and `[]` for a service account's `amr`",
    ballast: 'Left out',
    reason: 'OpenID Connect asks that a claim with no value be left out.',
    explains: where(
      ({ claim, keycloak, ballast }) =>
        ballast === undefined && (isOneOf(keycloak, '', [null]) || (claim === 'amr' && isOneOf(keycloak, []))),
    ),
  },
  {
    topic: 'Tokens',
    subject: 'The role `uma_protection`, in a file that does not list it',
    keycloak: 'It is added to the service account of a client with authorization services.',
    ballast: 'Not added',
    reason: "It opens only Keycloak's protection API, and Ballast has no authorization services.",
    explains: where(
      ({ keycloak, ballast }) => isOneOf(keycloak, { roles: ['uma_protection'] }) && ballast === undefined,
    ),
  },
  {
    topic: 'Tokens',
    subject: '`realm_access.roles` from a mapper with "Multivalued" off',
    keycloak: 'One of the roles, as text. Its own userinfo and introspection then refuse the token.',
    ballast: 'The list of all',
    reason: 'The gateway reads this claim as a list, as Keycloak does.',
    explains: where(({ client, claim, keycloak, ballast }) => {
      if (client !== 'one-role') return false;
      return claim === 'realm_access.roles' ? ballast.includes(keycloak) : keycloak === 'refused';
    }),
  },
  {
    topic: 'Tokens',
    subject: 'The roles that `realm-admin` includes, if the file does not list them or is from an older Keycloak',
    keycloak: 'It adds `manage-organizations`, `query-organizations` and `view-organizations`.',
    ballast: 'Not those three',
    reason: "They open only Keycloak's admin API, and Ballast has no organizations.",
    explains: where(
      ({ claim, keycloak, ballast }) =>
        claim === 'resource_access.realm-management.roles' &&
        isOneOf(
          ballast,
          keycloak?.filter((role) => !role.endsWith('-organizations')),
        ),
    ),
  },
  {
    topic: 'Tokens',
    subject: "A service account's `email`",
    keycloak: 'Given, if the account has one',
    ballast: 'Left out. The import reports the client, and a [mapper](claims.md#mappers) can set it.',
    reason: 'Apps tell people apart by their addresses, so only a person has one.',
    explains: where(({ grant, claim, ballast }) => isForItself(grant) && claim === 'email' && ballast === REPORTED),
  },
  {
    topic: 'Tokens',
    subject: '`not-before-policy` in the token response',
    keycloak: 'When an admin last revoked all tokens, or `0`',
    ballast: '`0`',
    reason: 'Ballast revokes without comparing clocks. The gateway and introspection know what is revoked.',
    explains: where(({ claim, keycloak, ballast }) => claim === 'not-before-policy' && keycloak > 0 && ballast === 0),
  },
  {
    topic: 'Tokens',
    subject: 'A refresh with an offline token that asks for fewer scopes',
    keycloak: "The access token is narrowed, but not the ID token or the response's `scope`.",
    ballast: 'All three are narrowed.',
    reason: 'Both servers do so for other refresh tokens. A refresh without `scope` gets everything.',
    explains: where(({ grant, part, claim, keycloak, ballast }) => {
      if (grant !== 'narrowed') return false;
      if (part === 'id') return ballast === undefined && OF_OPTIONAL_SCOPES.includes(claim);
      return (
        part === 'response' && claim === 'scope' && wordsOf(ballast).every((word) => wordsOf(keycloak).includes(word))
      );
    }),
  },
  {
    topic: 'Tokens',
    subject: 'Claims of [mappers that Ballast lacks](keycloak-clients.md#openid-connect-mappers)',
    keycloak: 'Given',
    ballast: "Left out. The import's report names each, with its client.",
    reason: 'Ballast runs no scripts, keeps few session notes, and has no organizations.',
    explains: where(({ claim, ballast }) => claim !== 'email' && ballast === REPORTED),
  },
  {
    topic: 'Tokens',
    subject: '`offline_access` for a user who lacks the role of that name',
    keycloak: 'Refused',
    ballast: 'Ordinary tokens, without that scope',
    reason: 'Ballast leaves out any scope that it cannot grant. `scope` in the response says what was granted.',
    explains: where(
      ({ grant, part, keycloak, ballast }) =>
        grant === 'offline' &&
        !part &&
        keycloak === 'refused' &&
        !wordsOf(ballast.response.scope).includes('offline_access'),
    ),
  },
  {
    topic: 'Tokens',
    subject: '`offline_access` for a client that gets no refresh tokens',
    keycloak: 'Named in `scope`',
    ballast: 'Not named',
    reason: 'Neither server gives that client an offline token.',
    explains: where((mismatch) => mismatch.client === 'no-refresh' && lacksScope(mismatch, 'offline_access')),
  },
  {
    topic: 'Tokens',
    subject: 'Client credentials with "Use refresh tokens for client credentials grant"',
    keycloak: 'A refresh token, and a session whose notes appear in userinfo',
    ballast: 'Neither. The import reports the client.',
    reason: 'RFC 6749 advises against it. The client can ask for a new token with the same credentials.',
    explains: where(
      ({ client, grant, part, claim, ballast }) =>
        client === 'typed' &&
        isForItself(grant) &&
        !ballast &&
        (part === 'userinfo'
          ? isOneOf(claim, 'client_id', 'clientHost', 'clientAddress')
          : isOneOf(claim, 'refresh_token', 'refresh_expires_in', 'session_state', 'sid')),
    ),
  },
  {
    topic: 'Tokens',
    subject: '"Use lower-case bearer type in token responses"',
    keycloak: '`bearer`',
    ballast: '`Bearer`. The import reports the client.',
    reason: 'RFC 6749 says that clients must accept either.',
    explains: where(({ keycloak, ballast }) => keycloak === 'bearer' && ballast === 'Bearer'),
  },
  {
    topic: 'Tokens',
    subject: 'Access tokens that last over 12 hours',
    keycloak: 'Allowed',
    ballast: 'They last 12 hours. The import reports it.',
    reason: 'Gateways remember each revocation for as long as a token can last.',
    explains: where(
      ({ claim, keycloak, ballast }) => isOneOf(claim, 'exp', 'expires_in') && keycloak > ballast && ballast === 43_200,
    ),
  },
  {
    topic: 'Tokens',
    subject: "A client's own session timeouts",
    keycloak: 'They hold for that client.',
    ballast: 'The shortest holds for the whole realm. The import reports it.',
    reason: 'A realm has one set of session lifetimes, and no client should get longer ones than it had.',
    explains: where(
      ({ client, claim, keycloak, ballast }) =>
        isOneOf(client, 'patient', 'mistyped') && claim === 'refresh_expires_in' && keycloak > ballast,
    ),
  },
  {
    topic: 'Tokens',
    subject: 'A signature algorithm for one client',
    keycloak: 'Its tokens are signed with it.',
    ballast: "They are signed with the realm's, which is RS256 or ES256. The import reports the client.",
    reason: 'A realm has one algorithm for the tokens of apps.',
    explains: where(
      ({ client, part, claim }) => client === 'other-algorithm' && part === 'idHeader' && isOneOf(claim, 'alg', 'kid'),
    ),
  },
  {
    topic: 'Userinfo',
    subject: 'Userinfo for a lightweight access token',
    keycloak: 'Refused, unless the client allows it',
    ballast: 'Answered',
    reason: 'The client holds the token and has the `openid` scope, and it gets the same claims in its ID token.',
    explains: where(
      ({ client, part, keycloak }) => client === 'light' && part === 'userinfo' && keycloak === 'refused',
    ),
  },
  {
    topic: 'Userinfo',
    subject: 'The password grant of a client that gets no refresh tokens',
    keycloak: 'Userinfo and introspection refuse the token.',
    ballast: 'Both accept it.',
    reason: 'Ballast keeps a session for each login, so that an admin can end it.',
    explains: where(
      ({ client, grant, part, keycloak }) =>
        client === 'no-refresh' &&
        isOneOf(grant, 'password', 'offline') &&
        isOneOf(part, 'userinfo', 'introspection') &&
        keycloak === 'refused',
    ),
  },
  {
    topic: 'Userinfo',
    subject: 'Claims of an optional scope with "Include in token scope" off',
    keycloak: 'In the tokens, but not in userinfo or introspection',
    ballast: 'There too',
    reason: 'Ballast remembers what was granted, where Keycloak goes by the `scope` claim.',
    explains: where(
      ({ grant, part, claim, keycloak }) =>
        ASK_FOR_ALL.includes(grant) &&
        isOneOf(part, 'userinfo', 'introspection') &&
        keycloak === undefined &&
        OF_UNLISTED_SCOPES.includes(claim),
    ),
  },
  {
    topic: 'Userinfo',
    subject: "A service account's `clientHost`, `clientAddress` and `clientId`",
    keycloak: 'Not in introspection',
    ballast: 'Introspection has them too.',
    reason: 'Introspection repeats the claims of the token.',
    explains: where(
      ({ grant, claim, keycloak }) =>
        isForItself(grant) && isOneOf(claim, 'clientHost', 'clientAddress', 'clientId') && keycloak === undefined,
    ),
  },
];
