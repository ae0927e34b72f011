import type { Difference } from '../differences.js';
import { anyOf, at } from './matching.js';

const URN = 'urn:oasis:names:tc:SAML:2.0';
const DSIG = 'http://www.w3.org/2000/09/xmldsig#';
const DSIG_MORE = 'http://www.w3.org/2001/04/xmldsig-more#';
const XMLENC = 'http://www.w3.org/2001/04/xmlenc#';
const XMLENC11 = 'http://www.w3.org/2009/xmlenc11#';
const KEY = '.EncryptedData.KeyInfo.EncryptedKey';

/** Stands for an element, whatever is in it. */
function present(value: unknown): boolean {
  return typeof value === 'object';
}

function isLogin(answer: unknown): boolean {
  return (answer as { Response?: { Assertion?: object } })?.Response?.Assertion !== undefined;
}

const ROWS: Omit<Difference, 'topic'>[] = [
  {
    subject: 'Bindings in the metadata',
    keycloak: 'Also Artifact, and SOAP for logins (ECP)',
    ballast: 'Redirect and POST, and SOAP for logouts',
    reason: 'Ballast has neither. The import reports each client that uses one.',
    explains: anyOf(
      ...['ArtifactResolutionService(SOAP)', 'SingleSignOnService(SOAP)', 'Service(HTTP-Artifact)'].map((service) =>
        at(service, present, undefined),
      ),
    ),
  },
  {
    subject: 'An assertion for a client without "Force POST binding"',
    keycloak: 'Goes by redirect, if the request did',
    ballast: 'Is posted',
    reason:
      "SAML's browser profile forbids the redirect, which leaves the assertion in logs and in the browser's history.",
    explains: anyOf(
      at('login to redirected.binding', 'redirect', 'post'),
      at('login to redirected.isSigned', true, undefined),
      at('login to redirected.Response.Signature', undefined, present),
    ),
  },
  {
    subject: 'A client that has nothing signed',
    keycloak: 'Gets an unsigned response',
    ballast: 'Signs the response',
    reason: 'Anyone can forge an unsigned response. An app that checks no signature ignores it.',
    explains: anyOf(
      at('login to nothing-signed.Response.Signature', undefined, present),
      at('a client with no settings.Response.Signature', undefined, present),
    ),
  },
  {
    subject: "A client's signature algorithm",
    keycloak: 'As it is set',
    ballast: 'RSA-SHA256',
    reason: 'A signature names its algorithm, and XML Signature 1.1 requires this one. The import reports any other.',
    explains: anyOf(
      at('.SignatureMethod.Algorithm', `${DSIG_MORE}rsa-sha512`, `${DSIG_MORE}rsa-sha256`),
      at('.Reference.DigestMethod.Algorithm', `${XMLENC}sha512`, `${XMLENC}sha256`),
    ),
  },
  {
    subject: "How an encrypted assertion's key is wrapped",
    keycloak: 'As it is set; by default `rsa-oaep` with SHA-256',
    ballast: "`rsa-oaep-mgf1p`, with the app's certificate beside it",
    reason: 'XML Encryption requires every app to support this one. The cipher is the same.',
    explains: anyOf(
      at(`${KEY}.EncryptionMethod.Algorithm`, `${XMLENC11}rsa-oaep`, `${XMLENC}rsa-oaep-mgf1p`),
      at(`${KEY}.EncryptionMethod.DigestMethod.Algorithm`, `${XMLENC}sha256`, `${DSIG}sha1`),
      at(`${KEY}.EncryptionMethod.DigestMethod`, undefined, { Algorithm: `${DSIG}sha1` }),
      at(`${KEY}.EncryptionMethod.MGF`, { Algorithm: `${XMLENC11}mgf1sha256` }, undefined),
      at(`${KEY}.KeyInfo`, undefined, present),
    ),
  },
  {
    subject: "An assertion's `Conditions`",
    keycloak: 'From now, for a minute',
    ballast: 'From a minute ago, for five more',
    reason: "An app's clock may be wrong. A client's own assertion lifespan carries over.",
    explains: anyOf(at('.Conditions.NotBefore', 0, -1), at('.Conditions.NotOnOrAfter', 1, 5)),
  },
  {
    subject: 'The condition `OneTimeUse`',
    keycloak: 'Sent if the client has it on',
    ballast: 'Never sent',
    reason: "SAML's browser profile has an app accept each assertion only once anyway. The import reports the setting.",
    explains: at('.Conditions.OneTimeUse', {}, undefined),
  },
  {
    subject: '`SessionNotOnOrAfter`',
    keycloak: "The session's longest life: 10 hours by default",
    ballast: 'Its idle time: 30 minutes in such a realm',
    reason:
      'Once the session has idled out, no logout or revocation could reach the app. An app that keeps to this time asks for a login sooner; raise `sessions.idle` if that is too soon.',
    explains: at('.AuthnStatement.SessionNotOnOrAfter', 600, (minutes: number) => minutes > 0 && minutes <= 30),
  },
  {
    subject: '`AuthnContextClassRef` after a password',
    keycloak: '`unspecified`',
    ballast: '`PasswordProtectedTransport`',
    reason: 'It says how the user signed in, and is the class that many SAML libraries ask for by default.',
    explains: at(
      '.AuthnContextClassRef.text',
      `${URN}:ac:classes:unspecified`,
      `${URN}:ac:classes:PasswordProtectedTransport`,
    ),
  },
  {
    subject: 'A client without "Include AuthnStatement"',
    keycloak: 'Gets none',
    ballast: 'Gets one',
    reason: "SAML's browser profile requires it, and a logout needs its `SessionIndex`.",
    explains: anyOf(
      at('login to no-statement.Response.Assertion.AuthnStatement', undefined, present),
      at('a client with no settings.Response.Assertion.AuthnStatement', undefined, present),
    ),
  },
  {
    subject: 'An email address that is not verified',
    keycloak: 'Is sent',
    ballast: 'Is left out. If it would be the NameID, the status is `InvalidNameIDPolicy`.',
    reason:
      "SAML cannot mark an address as unverified, so a user could enter a colleague's and get their account in the app. The import reports each client that is sent addresses.",
    explains: anyOf(
      ({ path, keycloak, ballast }) =>
        /^(login of bob|visit of an unverified user)\b.*\.Attribute\([^)]*\)$/.test(path) &&
        /"text":"[^"]+@[^"]+"/.test(JSON.stringify(keycloak)) &&
        ballast === undefined,
      at('bob to email.Response.Assertion', present, undefined),
      at('bob to email.Response.Status.StatusCode.Value', `${URN}:status:Success`, `${URN}:status:Responder`),
      at('bob to email.Response.Status.StatusCode.StatusCode', undefined, {
        Value: `${URN}:status:InvalidNameIDPolicy`,
      }),
    ),
  },
  {
    subject: 'A response that refuses a login',
    keycloak: 'Has status codes',
    ballast: 'Has a `StatusMessage` too',
    reason: 'The app can show or log the cause.',
    explains: at('.Response.Status.StatusMessage', undefined, present),
  },
  {
    subject: 'A request for an unknown NameID format',
    keycloak: 'An error page',
    ballast: "The client's own format",
    reason: 'Ballast ignores any format that the client may not ask for.',
    explains: at('refusal of an unknown format', 'page 400', isLogin),
  },
  {
    subject: 'A redirect that is signed with SHA-1',
    keycloak: 'Accepted',
    ballast: 'An error page',
    reason: 'SHA-1 collisions can be made. Have the app sign with SHA-256.',
    explains: at('login with SHA-1 in a redirect', isLogin, 'page 400'),
  },
  {
    subject: 'A request that is over 10 minutes old',
    keycloak: 'Accepted',
    ballast: 'An error page',
    reason:
      'A copy of a signed request should not work for ever. For a fixed link, give the client an `idpInitiatedName`.',
    explains: at('login with an old time', isLogin, 'page 400'),
  },
  {
    subject: 'A request with an XML comment',
    keycloak: 'Accepted',
    ballast: 'An error page',
    reason: 'A signature does not cover comments, and one inside a name can change how that name is read.',
    explains: at('login with a comment', isLogin, 'page 400'),
  },
  {
    subject: 'An unsigned `LogoutRequest`',
    keycloak: 'Ends the session, if the client need not sign',
    ballast: 'Asks the user first',
    reason: 'Any site can send a browser there with one.',
    explains: anyOf(
      at('logout from plain, unsigned.answer', present, 'page 200'),
      at('logout from plain, unsigned.isSignedIn', false, true),
    ),
  },
  {
    subject: 'How a logout reaches the other apps',
    keycloak: 'The browser visits each in turn, or the server calls it',
    ballast: 'The server calls each, and the browser opens in a frame each that has no SOAP',
    reason:
      "One app that is down would stop Keycloak's chain. An app on another site that finds its session only by its cookie [may not be reached](saml.md#logout).",
    explains: ({ path, keycloak, ballast }) =>
      /^(call|notice) to [\w-]+\.frames$/.test(path) && keycloak === 0 && ballast === 1,
  },
  {
    subject: 'A `LogoutRequest` to an app',
    keycloak: 'Never expires',
    ballast: 'Has `NotOnOrAfter`, five minutes on',
    reason: 'A copy should not work for ever. Each retry is a new request.',
    explains: at('.LogoutRequest.NotOnOrAfter', undefined, 5),
  },
  {
    subject: 'SOAP messages',
    keycloak: 'Have an empty `Header`, and a response has a `Destination`',
    ballast: 'Have neither',
    reason: 'Both are optional. A response returns on the connection that asked, and not to an address.',
    explains: anyOf(
      at('.Envelope.Header', {}, undefined),
      at('.Envelope.Body.LogoutResponse.Destination', (url: unknown) => typeof url === 'string', undefined),
    ),
  },
];

export const SAML: Difference[] = ROWS.map((row) => ({ topic: 'SAML', ...row }));
