/** What becomes of each key of a user, a credential, a role and a group. */
import { breaks, changes, DERIVED, harmless, OBSOLETE, type Table, textOf, translated } from './rules.js';

const HOLDER = translated('realmRoles clientRoles applicationRoles');

const ANY_CREDENTIAL: Table = {
  ...translated('id type userLabel createdDate priority'),
  ...harmless('federationLink', DERIVED),
  ...harmless('device', OBSOLETE),
};

/** Before version 8, a credential of any type had all of these in place of `secretData` and `credentialData`. */
const FLAT_CREDENTIAL: Table = {
  ...ANY_CREDENTIAL,
  ...translated('value temporary hashedSaltedValue salt hashIterations algorithm digits period'),
  ...harmless('counter', 'Only HOTP counts, and the report names each such factor.'),
  ...breaks('config', "a plugin's settings in a credential"),
};

const PASSWORD: Table = {
  ...FLAT_CREDENTIAL,
  ...translated('secretData', {
    ...translated('value salt'),
    ...breaks('additionalParameters', "a plugin's secret in a password hash"),
  }),
  ...translated('credentialData', {
    ...translated('algorithm hashIterations'),
    ...translated('additionalParameters', {
      ...translated('type version memory parallelism'),
      ...harmless('hashLength', DERIVED),
    }),
  }),
};

const OTP: Table = {
  ...FLAT_CREDENTIAL,
  ...translated('secretData', translated('value')),
  ...translated('credentialData', {
    ...translated('subType algorithm digits period secretEncoding'),
    ...harmless('counter', 'Only HOTP counts, and the report names each such factor.'),
  }),
};

const WEBAUTHN: Table = {
  ...ANY_CREDENTIAL,
  ...harmless('secretData', 'A passkey has no secret on the server.'),
  ...translated('credentialData', {
    ...translated('credentialId credentialPublicKey counter transports'),
    ...harmless('aaguid attestationStatement attestationStatementFormat', 'It mattered only at the enrolment.'),
  }),
};

const OTHER_CREDENTIAL: Table = {
  ...ANY_CREDENTIAL,
  ...harmless('*', 'The report names the credential as left out, unless it only records earlier passwords.'),
};

const CREDENTIALS = new Map([
  ['password', PASSWORD],
  ['otp', OTP],
  ['totp', OTP],
  ['webauthn', WEBAUTHN],
  ['webauthn-passwordless', WEBAUTHN],
]);

export const USER: Table = {
  ...HOLDER,
  ...translated(`
    id username enabled email emailVerified firstName lastName attributes createdTimestamp notBefore totp
    requiredActions federationLink serviceAccountClientId groups`),
  ...translated(
    'credentials',
    ({ type = 'password' }) => CREDENTIALS.get(textOf(type).toLowerCase()) ?? OTHER_CREDENTIAL,
  ),
  ...translated('federatedIdentities', translated('identityProvider userId userName')),
  ...changes('clientConsents', "users' consents, so apps ask again"),
  ...breaks('socialLinks', 'links to providers in the format of Keycloak 1'),
  ...breaks('verifiableCredentials issuedVerifiableCredentials', 'verifiable credentials'),
  ...harmless('self origin access disableableCredentialTypes userProfileMetadata', DERIVED),
};

export const ROLE: Table = {
  ...translated('id name description attributes'),
  ...translated('composites', translated('realm client application')),
  ...harmless('composite clientRole containerId', DERIVED),
  ...harmless('scopeParamRequired', OBSOLETE),
};

export const GROUP: Table = {
  ...HOLDER,
  ...translated('id name description attributes'),
  ...translated('subGroups', () => GROUP),
  ...harmless('path parentId subGroupCount access', DERIVED),
};
