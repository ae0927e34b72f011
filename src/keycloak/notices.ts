/** `action` blocks the move: something that worked in Keycloak does not until an operator acts. `info` changes. */
export type Level = 'action' | 'info' | 'kept';

/**
 * How a blocker is settled.
 *
 * - `realm`, `client`, `user`: by a change to that in Ballast. `settled/` has a rule for each, or the code does not compile.
 *   Disabling the client or the user settles it too.
 * - `checked`: each run looks at the export and at Ballast afresh before it raises the blocker.
 * - `accept`: by naming it in the realm's `keycloakAccepted`.
 */
export type Way = 'realm' | 'client' | 'user' | 'checked' | 'accept';

type Description =
  | readonly [level: 'action', message: string, advice: string, settledBy: readonly [Way, ...Way[]]]
  | readonly [level: 'info' | 'kept', message: string, advice: string];

const IN_FILE = 'in the config file';
const PATCH = 'PATCH /api/v1/realms/{realm}/users/{id}';

/** Everything that an import reports: its level, what happened, what to do, and how a blocker is settled. */
export const CATALOGUE = {
  realm_disabled: [
    'action',
    'The realm is disabled, since the export does not enable it.',
    `To open it, set the realm's "enabled: true" ${IN_FILE}.`,
    ['realm'],
  ],
  second_factor: [
    'action',
    'Users who cannot sign in, since none of their second factors carried over.',
    `Once you know who is asking: ${PATCH} {"secondFactors": [], "requiredActions": ["CONFIGURE_TOTP"]}.`,
    ['user'],
  ],
  login_flow: [
    'action',
    "Users who cannot sign in, since the realm's browser flow asks something of them that Ballast cannot.",
    `To let one in: ${PATCH} {"secondFactors": []}. The flow does not bind users or roles that you add later.`,
    ['user'],
  ],
  required_action: [
    'action',
    'Users who cannot sign in, since they must first do something that Ballast has no page for.',
    `To let one in: ${PATCH} {"requiredActions": []}.`,
    ['user'],
  ],
  action_needs_setting: [
    'action',
    'Users whose required action needs a setting that the realm lacks. Without it they cannot sign in.',
    `Add it ${IN_FILE}; a top-level "publicUrl" will do. Or ${PATCH} {"requiredActions": []}.`,
    ['user'],
  ],
  laxer_realm: [
    'action',
    'The export asks a second factor of users whom the realm in Ballast does not. An import changes no setting.',
    `Set the realm's "secondFactor" ${IN_FILE}.`,
    ['checked', 'accept'],
  ],
  passkey_host: [
    'action',
    'Passkeys work only if Ballast is served at the host that they were made for, or under their "rpId".',
    `Set the realm's own "publicUrl" to match, ${IN_FILE}. Until then, users who have no other factor cannot sign in.`,
    ['realm', 'accept'],
  ],
  passkey_clash: [
    'action',
    "The two WebAuthn policies differ in their relying party id, and Ballast has one. The other's passkeys do not work.",
    `Choose with the realm's "passkeys.rpId" ${IN_FILE}. Remove the factors of users who are left with none that works.`,
    ['realm'],
  ],
  mail_left_out: [
    'action',
    'The mail server was left out.',
    `Set the realm's "mail" ${IN_FILE}, or remove the cause and import again.`,
    ['realm', 'accept'],
  ],
  mail_plaintext: [
    'action',
    'Keycloak used this mail server without TLS. Ballast sends nothing unless STARTTLS succeeds, with a valid certificate.',
    `Set the realm's "mail" ${IN_FILE}, with "allowPlaintext: true" if the server has no TLS.`,
    ['realm'],
  ],
  needs_mail: [
    'action',
    'Sign-up needs a mail server in Ballast, and the realm has none.',
    `Set "mail" ${IN_FILE}, or the realm's "accounts: {registration: false}".`,
    ['checked'],
  ],
  self_service_off: [
    'action',
    'Self-service that is off, since Keycloak guarded it in a way that Ballast cannot.',
    `To allow it without that, turn it on under the realm's "accounts" ${IN_FILE}.`,
    ['realm'],
  ],
  no_password: [
    'action',
    'Users who have no password in Ballast.',
    `Set one: ${PATCH} {"password": "..."}.`,
    ['user', 'accept'],
  ],
  directory_user: [
    'action',
    "Users whose password a directory keeps. They sign in, under the same id, only through the realm's delegate.",
    `Give the realm a "delegate" ${IN_FILE}. For LDAP, its "attributes.id" must be Keycloak's UUID attribute.`,
    ['user'],
  ],
  user_left_out: ['action', 'Users who were left out.', 'Remove the cause, and import again.', ['checked', 'accept']],
  stricter_in_export: [
    'action',
    'Users who can sign in to Ballast, and whom the export would keep out or ask for a second factor.',
    `Unless you let them in on purpose: ${PATCH} {"enabled": false}.`,
    ['checked', 'accept'],
  ],
  no_users: [
    'action',
    'The export has no users.',
    'The admin console leaves them out. Run "kc.sh export --dir DIR", and import that folder.',
    ['checked', 'accept'],
  ],
  client_secret: [
    'action',
    'Clients that have no secret in Ballast, so they cannot authenticate.',
    `Set the client's "secret" ${IN_FILE}, or import again with the secret in the export, or its variable set.`,
    ['client'],
  ],
  client_held: [
    'action',
    'Clients that were disabled, since they need a protection that Ballast lacks.',
    `To run one without it, set its "enabled: true" ${IN_FILE}.`,
    ['client'],
  ],
  grant_withheld: [
    'action',
    'Clients that lost a grant, since Keycloak asked something for it that Ballast cannot.',
    `To allow it without that, list the client's "grants" ${IN_FILE}.`,
    ['client'],
  ],
  client_left_out: [
    'action',
    'Clients that were left out. Their roles are kept.',
    `Declare each as an OpenID Connect or SAML client ${IN_FILE}, or leave it on Keycloak.`,
    ['client', 'accept'],
  ],
  any_redirect: [
    'action',
    'Clients with the redirect address *, which now reaches only localhost and loopback addresses.',
    `List the real ones in the client's "redirectUris" or "postLogoutRedirectUris" ${IN_FILE}.`,
    ['client', 'accept'],
  ],
  plaintext_redirect: [
    'action',
    'Clients with an http:// address for codes or assertions, to which a login over HTTPS does not return.',
    `Move those apps to HTTPS, or set the client's "allowPlaintext: true" ${IN_FILE}.`,
    ['client', 'accept'],
  ],
  bad_redirect: [
    'action',
    'Redirect addresses that were left out. A * may stand only at the end, after a whole host.',
    `List the real ones in the client's "redirectUris" ${IN_FILE}.`,
    ['client', 'accept'],
  ],
  bad_logout_redirect: [
    'action',
    'Addresses for after a logout that were left out. A * may stand only at the end, after a whole host.',
    `List the real ones in the client's "postLogoutRedirectUris" ${IN_FILE}.`,
    ['client', 'accept'],
  ],
  directory_left_out: [
    'action',
    'User federations that were left out. Nobody signs in through them.',
    `Remove the cause and import again, or give the realm a "delegate" ${IN_FILE}. "ballast check --connect" tries it.`,
    ['realm', 'accept'],
  ],
  third_party_roles: [
    'action',
    "Clients that need consent and had all of a user's roles. A third party gets only the roles that are listed for it.",
    `Set "roleScope" on the client ${IN_FILE}, to [] if it needs none.`,
    ['client'],
  ],
  directory_mark: [
    'action',
    "Users who cannot sign in, since the realm's directory did not check their password in Keycloak.",
    `Once their entry is in it, under their LDAP_ID and with a password that only they know: ${PATCH} {"secondFactors": []}.`,
    ['user'],
  ],
  provider: [
    'action',
    "Identity providers that were left out. Nobody signs in through them. Their users' links are kept.",
    `Remove the cause and import again, or write each under the realm's "identityProviders" ${IN_FILE}, with the same alias.`,
    ['checked', 'accept'],
  ],
  provider_disabled: [
    'action',
    'Identity providers that were disabled, since Ballast cannot trust them on the terms that Keycloak did.',
    `Remove the cause and import again. To open one on Ballast's terms, write it under "identityProviders" ${IN_FILE}.`,
    ['checked', 'accept'],
  ],
  provider_user: [
    'action',
    'Users who cannot sign in, since they have no password and their identity providers are not enabled.',
    'Enable the provider as the report says of it. They then sign in under the same id.',
    ['user', 'accept'],
  ],
  link_left_out: [
    'action',
    'Users who lost a link to an identity provider.',
    'They sign in another way and link it again, or else get a new account through it.',
    ['user', 'accept'],
  ],
  source_mapper: [
    'action',
    'Mappers of a directory or an identity provider that do not work. Users keep what they have, whatever changes there.',
    `Write the realm's "delegate", or the provider with its "rules", ${IN_FILE}. "ballast export" shows what was imported.`,
    ['realm', 'accept'],
  ],
  certificate_left_out: [
    'action',
    'SAML apps must trust a new certificate, since the export has no key with a sound one.',
    "Give each SAML app and provider Ballast's metadata.",
    ['accept'],
  ],
  pkce: [
    'action',
    'Public clients that Keycloak did not require to send PKCE (S256). Ballast refuses their logins without it.',
    `If the app sends it, as keycloak-js does since version 24, set the client's "requirePkce: true" ${IN_FILE}. If not, set "allowWithoutPkce: true".`,
    ['client'],
  ],
  old_adapter: [
    'action',
    'Public clients of a Keycloak before version 25. keycloak-js before version 24 cannot sign in to Ballast, since it wants a nonce in every token.',
    'If the app has such a keycloak-js, upgrade it or pass it "useNonce: false" with PKCE. Then accept this.',
    ['client', 'accept'],
  ],
  client_feature: [
    'action',
    'Clients that use a feature which Ballast does not support. An app that relies on it stops working.',
    `Change the app, or leave it on Keycloak and set the client's "enabled: false" ${IN_FILE}.`,
    ['client', 'accept'],
  ],
  claim: [
    'action',
    'Clients that lost a mapper, so their tokens or assertions lack what it gave.',
    `If the app reads it, add it to the client's "claims" or "saml.attributes" ${IN_FILE}, from an attribute if need be.`,
    ['client', 'accept'],
  ],
  client_setting: [
    'action',
    'Clients with a setting that did not carry over.',
    `Set the key that is named, on the client ${IN_FILE}.`,
    ['client', 'accept'],
  ],
  client_exchange: [
    'action',
    "Clients that exchange tokens, with the audiences that they lose. Keycloak allowed those if a user's roles gave them.",
    `List all that the app asks for in the client's "exchange.audiences" ${IN_FILE}, beside its "grants" and "secret".`,
    ['client', 'accept'],
  ],
  user_field: [
    'action',
    'Fields of users that were left out, so apps do not get them.',
    `Set them with ${PATCH}.`,
    ['user', 'accept'],
  ],
  shared_email: [
    'action',
    "Users whose email address is also another user's name or address. Apps get no address for them, and they sign in by username.",
    `Give each an address of their own: ${PATCH} {"email": "..."}.`,
    ['user', 'accept'],
  ],
  service_account: [
    'action',
    'Clients that keep the service account they have in Ballast, so "sub" differs from Keycloak\'s.',
    `Update any app that knows the account by its id. Or delete the realm, and import it before the config file lists the client's "grants".`,
    ['client', 'accept'],
  ],
  unsupported: [
    'action',
    'Features of the realm that Ballast does not support. What relies on one stops working.',
    'Find out what uses each, and change that first.',
    ['accept'],
  ],
  unknown_key: [
    'action',
    'Keys in the export that Ballast does not know, so it cannot tell what depends on them.',
    'Find out what reads each. It is usually an extension of Keycloak, or a later version.',
    ['accept'],
  ],
  admin_api: [
    'action',
    "Users and service accounts who hold roles of realm-management. Their calls to Keycloak's admin API are refused.",
    `To serve that API, add this line to the realm ${IN_FILE}: keycloakAdminApi: true`,
    ['realm', 'user', 'accept'],
  ],
  password_grant: [
    'action',
    'Clients whose password grant refuses some users whom Keycloak let in.',
    `Move the app to a login in the browser, and list the client's "grants" ${IN_FILE} without "password".`,
    ['client', 'accept'],
  ],
  frontend_url: [
    'action',
    "Keycloak's frontend URL, which apps expect in the issuer.",
    `Set the realm's "publicUrl" to it ${IN_FILE}.`,
    ['realm', 'accept'],
  ],
  provider_change: [
    'action',
    'Identity providers that work on other terms than in Keycloak, so some of their users may not get in.',
    `Try a login, or write the provider under "identityProviders" ${IN_FILE}. "ballast export" shows what was imported.`,
    ['realm', 'accept'],
  ],
  directory_trust: [
    'action',
    "Directories that are reached over TLS. Keycloak's truststore is not in the export, so their certificate may be refused.",
    `"ballast check --connect" tries it. For a private authority, write the realm's "delegate" ${IN_FILE}, with "tls.ca".`,
    ['realm', 'accept'],
  ],
  unverified_email: [
    'action',
    'Users whose address is not verified, and so is not sent to SAML apps. An app that needs it does not let them in.',
    `For an address that you trust: ${PATCH} {"emailVerified": true}.`,
    ['user', 'accept'],
  ],
  default_factor: [
    'info',
    'Keycloak had new users set up a second factor. Ballast asks one of every user, and has those without one enrol.',
    `To ask it of fewer, set the realm's "secondFactor: {required: false}" ${IN_FILE}.`,
  ],
  sessions: [
    'info',
    "Keycloak's refresh tokens do not work, so everyone signs in again.",
    `To keep apps signed in, set the realm's "keycloak: {url, until}" ${IN_FILE}, and leave Keycloak running until then.`,
  ],
  directory_setting: [
    'info',
    'What changes for the users of a directory.',
    `To change a setting, write the realm's "delegate" ${IN_FILE}. "ballast export" shows what was imported.`,
  ],
  provider_setting: [
    'info',
    'What changes for the users of an identity provider.',
    `To change a setting, write the provider under "identityProviders" ${IN_FILE}. "ballast export" shows what was imported.`,
  ],
  costly_hash: [
    'info',
    'Users whose password hash is slow to check. Every refused login in the realm takes as long, so that its duration reveals nothing.',
    'To avoid that, remove these passwords from the export before the first import, and have the users reset them.',
  ],
  factor_left_out: [
    'info',
    'Second factors that were left out.',
    'A user who has another one signs in with that, and can add more on their account page.',
  ],
  factor_required: [
    'info',
    'Who needs a second factor. An authenticator app or a passkey will do, whichever Keycloak asked for.',
    `To change it, set the realm's "secondFactor" ${IN_FILE}.`,
  ],
  marks_lifted: [
    'info',
    'Users who lost marks in "secondFactors", since their factors or the realm\'s settings now stand for them.',
    'They sign in with the password that they have in Ballast, and a second factor.',
  ],
  client_rule: [
    'info',
    "Clients whose flow became a setting. It holds for all of the client's users and grants.",
    `To change it, set the client's "stepUp" or "allowedRoles" ${IN_FILE}.`,
  ],
  waits_for_mail: [
    'info',
    'Settings under "accounts" that cannot send their mail, since the realm has no mail server.',
    `Set "mail" ${IN_FILE}.`,
  ],
  mail_server: [
    'info',
    'The realm\'s mail goes through Keycloak\'s server, rather than a top-level "mail".',
    `To use another, set the realm's "mail" ${IN_FILE}.`,
  ],
  settings_added: [
    'info',
    'Settings that the realm lacked, and got from this import.',
    'What the config file states still goes over them.',
  ],
  user_disabled: [
    'info',
    'Users who stay disabled. As in Keycloak, a user needs "enabled": true.',
    `To enable one: ${PATCH} {"enabled": true}.`,
  ],
  client_disabled: ['info', 'Clients that stay disabled.', `To enable one, set its "enabled: true" ${IN_FILE}.`],
  built_in_client: [
    'info',
    "Keycloak's own clients are disabled, and their roles are kept.",
    `With keycloakAdminApi, admins can use admin-cli as it is. If other users get tokens through it, set that client's "enabled: true" ${IN_FILE}.`,
  ],
  editable_claim: [
    'info',
    'Clients with a claim whose value users could choose themselves in Keycloak. In Ballast they can edit no attribute.',
    'If the app grants anything by that claim, check the values that were imported.',
  ],
  saml_email: [
    'info',
    'SAML clients that are sent an email address. Ballast sends only a verified one.',
    `To have new users verify theirs, set the realm's "accounts.verifyEmail" ${IN_FILE}.`,
  ],
  roles_on_request: [
    'info',
    'Clients whose tokens carry no roles unless they ask for a scope that gives them, as in Keycloak.',
    'An app that needs roles adds that scope, usually "roles", to its request.',
  ],
  deleted_scope: [
    'info',
    'New clients that lack a client scope, since it was deleted in Ballast.',
    'If a client needs it, make the scope again, and add it to "scopes" or "defaultScopes".',
  ],
  unknown_scope: [
    'info',
    'Client scopes that the export uses and does not define. As in Keycloak, they give nothing.',
    'If tokens need their claims, define them under "clientScopes" before you import.',
  ],
  signing_key: [
    'info',
    'Signing keys that were not carried over. Ballast signs with its own where it needs one.',
    'Apps that fetch the published keys need nothing. Update any that has a key in its configuration.',
  ],
  old_tokens: [
    'info',
    'The export has a recent revocation ("notBefore"), so no access token or Ballast session from before the first import passes.',
    'Apps renew their tokens. With the realm\'s "keycloak" set, Keycloak decides which of its refresh tokens still work.',
  ],
  setting: [
    'info',
    "Settings that differ from Keycloak's.",
    `To change one, set the realm's "tokens", "sessions", "lockout", "accounts", "passkeys" or "publicUrl" ${IN_FILE}.`,
  ],
  realm_feature: ['info', 'Features of the realm that were left out.', 'Check that you can do without them.'],
  client_change: [
    'info',
    'Settings of clients that were left out. Their apps work without them.',
    'Check that you can do without them.',
  ],
  unused_key: [
    'info',
    'Keys in the export that Ballast does not know. Each is empty or off.',
    'Check that "off" is the default of whatever reads it.',
  ],
  dormant: [
    'info',
    'What would block the move, if its user, client or provider were enabled.',
    'Import again with --dry-run after you enable one.',
  ],
  accepted: [
    'info',
    'Blockers that you have accepted.',
    `To take one back, remove it from the realm's "keycloakAccepted" ${IN_FILE}.`,
  ],
  accepted_in_vain: [
    'info',
    'Lines under "keycloakAccepted" that match no blocker which can be accepted.',
    'Remove each, or copy it again from the report.',
  ],
  source_kept: ['kept', 'Directories and identity providers.', 'Try each with a real login before the switch.'],
  directory_user_kept: [
    'kept',
    'Users who sign in with their password in the directory, under the same id.',
    'Someone who first signs in to Keycloak after the export gets another id, so import again at the switch.',
  ],
  provider_user_kept: [
    'kept',
    'Users who are linked to an identity provider, under the same id.',
    'The provider needs no change while "publicUrl" is Keycloak\'s address.',
  ],
  certificate_kept: ['kept', 'Signing keys with their certificate.', 'SAML apps that have pinned it need no change.'],
  sessions_kept: [
    'kept',
    "Apps' sessions, whose refresh tokens are redeemed at Keycloak.",
    'Leave Keycloak running until then, with its hostname as it is.',
  ],
} as const satisfies Record<string, Description>;

export type NoticeCode = keyof typeof CATALOGUE;

/** The blockers that can be settled in this way. */
export type SettledBy<Wanted extends Way> = {
  [Code in NoticeCode]: (typeof CATALOGUE)[Code] extends readonly [string, string, string, readonly (infer Own)[]]
    ? Wanted extends Own
      ? Code
      : never
    : never;
}[NoticeCode];

export const NOTICE_CODES = Object.keys(CATALOGUE) as NoticeCode[];

export function isSettledBy<Wanted extends Way>(way: Wanted, code: NoticeCode): code is SettledBy<Wanted> {
  const [, , , ways]: Description = CATALOGUE[code];
  return ways?.includes(way) ?? false;
}

export interface Entry {
  code: NoticeCode;
  subject?: string | undefined;
  detail?: string | undefined;
  /** What settling it depends on, besides its subject: a key or a claim to state, or the client or provider that it belongs to. */
  needs?: string | undefined;
  /** What to write in the config file. It is shown after the detail. */
  line?: string | undefined;
}

/** Gathers what one step did not carry over as it was. It reaches the report through the `NoticeLog`. */
export class Notices {
  readonly entries: Entry[] = [];

  add(code: NoticeCode, subject?: string, detail?: string, more?: Pick<Entry, 'needs' | 'line'>): void {
    this.entries.push({ code, subject, detail, ...more });
  }
}

/** Keeps a blocker in the report, under a code that does not block. */
export function setAside(as: 'accepted' | 'dormant', { code, subject, detail }: Entry): Entry {
  return { code: as, subject: `${code}: ${subject}`, detail };
}
