/** `action` blocks the move: something that worked in Keycloak does not until an operator acts. `info` changes. */
export type Level = 'action' | 'info' | 'kept';

const IN_FILE = 'in the config file';
const PATCH = 'PATCH /api/v1/realms/{realm}/users/{id}';

/** Everything that an import reports: its level, what happened, and what to do. */
export const CATALOGUE = {
  realm_disabled: [
    'action',
    'The realm is disabled, since the export does not enable it.',
    `To open it, set the realm's "enabled: true" ${IN_FILE}.`,
  ],
  second_factor: [
    'action',
    'Users who cannot sign in, since none of their second factors carried over.',
    `Once you know who is asking: ${PATCH} {"secondFactors": [], "requiredActions": ["CONFIGURE_TOTP"]}.`,
  ],
  login_flow: [
    'action',
    "Users who cannot sign in, since the realm's browser flow asks something of them that Ballast cannot.",
    `To let one in: ${PATCH} {"secondFactors": []}. The flow does not bind users or roles that you add later.`,
  ],
  required_action: [
    'action',
    'Users who cannot sign in, since they must first do something that Ballast has no page for.',
    `To let one in: ${PATCH} {"requiredActions": []}.`,
  ],
  action_needs_setting: [
    'action',
    'Users whose required action needs a setting that the realm lacks. Without it they cannot sign in.',
    `Add it ${IN_FILE}; a top-level "publicUrl" will do. Or ${PATCH} {"requiredActions": []}.`,
  ],
  laxer_realm: [
    'action',
    'The export asks a second factor of users whom the realm in Ballast does not. An import changes no setting.',
    `Set the realm's "secondFactor" ${IN_FILE}.`,
  ],
  default_factor: [
    'info',
    'Keycloak had new users set up a second factor. Ballast asks one of every user, and has those without one enrol.',
    `To ask it of fewer, set the realm's "secondFactor: {required: false}" ${IN_FILE}.`,
  ],
  passkey_host: [
    'action',
    'Passkeys work only if Ballast is served at the host that they were made for, or under their "rpId".',
    'Set "publicUrl" to match. Until then, users who have no other factor cannot sign in.',
  ],
  passkey_clash: [
    'action',
    "The two WebAuthn policies differ in their relying party id, and Ballast has one. The other's passkeys do not work.",
    `Choose with the realm's "passkeys.rpId" ${IN_FILE}. Remove the factors of users who are left with none that works.`,
  ],
  mail_left_out: [
    'action',
    'The mail server was left out.',
    `Set the realm's "mail" ${IN_FILE}, or remove the cause and import again.`,
  ],
  mail_plaintext: [
    'action',
    'Keycloak used this mail server without TLS. Ballast sends nothing unless STARTTLS succeeds, with a valid certificate.',
    `Set the realm's "mail" ${IN_FILE}, with "allowPlaintext: true" if the server has no TLS.`,
  ],
  needs_mail: [
    'action',
    'Settings under "accounts" that need a mail server, which the realm lacks.',
    `Set "mail" ${IN_FILE}, or turn them off there.`,
  ],
  self_service_off: [
    'action',
    'Self-service that is off, since Keycloak guarded it in a way that Ballast cannot.',
    `To allow it without that, turn it on under the realm's "accounts" ${IN_FILE}.`,
  ],
  no_password: ['action', 'Users who have no password in Ballast.', `Set one: ${PATCH} {"password": "..."}.`],
  directory_user: [
    'action',
    "Users whose password a directory keeps. They sign in, under the same id, only through the realm's delegate.",
    `Give the realm a "delegate" ${IN_FILE}. For LDAP, its "attributes.id" must be Keycloak's UUID attribute.`,
  ],
  user_left_out: ['action', 'Users who were left out.', 'Remove the cause, and import again.'],
  stricter_in_export: [
    'action',
    'Users who can sign in to Ballast, and whom the export would keep out or ask for a second factor.',
    `Unless you let them in on purpose: ${PATCH} {"enabled": false}.`,
  ],
  no_users: [
    'action',
    'The export has no users.',
    'The admin console leaves them out. Run "kc.sh export --dir DIR", and import that folder.',
  ],
  client_secret: [
    'action',
    'Clients that have no secret in Ballast, so they cannot authenticate.',
    `Set the client's "secret" ${IN_FILE}, or import again with the secret in the export, or its variable set.`,
  ],
  client_held: [
    'action',
    'Clients that were disabled, since they need a protection that Ballast lacks.',
    `To run one without it, set its "enabled: true" ${IN_FILE}.`,
  ],
  grant_withheld: [
    'action',
    'Clients that lost a grant, since Keycloak asked something for it that Ballast cannot.',
    `To allow it without that, list the client's "grants" ${IN_FILE}.`,
  ],
  client_left_out: [
    'action',
    'Clients that were left out. Their roles are kept.',
    `Declare each as an OpenID Connect or SAML client ${IN_FILE}, or leave it on Keycloak.`,
  ],
  any_redirect: [
    'action',
    'Clients with the redirect address *, which now reaches only localhost and loopback addresses.',
    `List the real ones in the client's "redirectUris" or "postLogoutRedirectUris" ${IN_FILE}.`,
  ],
  plaintext_redirect: [
    'action',
    'Clients with an http:// address for codes or assertions, to which a login over HTTPS does not return.',
    `Move those apps to HTTPS, or set the client's "allowPlaintext: true" ${IN_FILE}.`,
  ],
  bad_redirect: [
    'action',
    'Redirect addresses that were left out. A * may stand only at the end, after a whole host.',
    `List the real ones in the client's "redirectUris" ${IN_FILE}.`,
  ],
  bad_logout_redirect: [
    'action',
    'Addresses for after a logout that were left out. A * may stand only at the end, after a whole host.',
    `List the real ones in the client's "postLogoutRedirectUris" ${IN_FILE}.`,
  ],
  directory_left_out: [
    'action',
    'User federations that were left out. Nobody signs in through them.',
    `Remove the cause and import again, or give the realm a "delegate" ${IN_FILE}. "ballast check --connect" tries it.`,
  ],
  third_party_roles: [
    'action',
    "Clients that need consent and had all of a user's roles. A third party gets only the roles that are listed for it.",
    `Set "roleScope" on the client ${IN_FILE}, to [] if it needs none.`,
  ],
  directory_mark: [
    'action',
    "Users who cannot sign in, since the realm's directory did not check their password in Keycloak.",
    `Once their entry is in it, under their LDAP_ID and with a password that only they know: ${PATCH} {"secondFactors": []}.`,
  ],
  provider: [
    'action',
    "Identity providers that were left out. Nobody signs in through them. Their users' links are kept.",
    `Remove the cause and import again, or write each under the realm's "identityProviders" ${IN_FILE}, with the same alias.`,
  ],
  provider_disabled: [
    'action',
    'Identity providers that were disabled, since Ballast cannot trust them on the terms that Keycloak did.',
    `Remove the cause and import again. To open one on Ballast's terms, write it under "identityProviders" ${IN_FILE}.`,
  ],
  provider_user: [
    'action',
    'Users who cannot sign in, since they have no password and their identity providers are not enabled.',
    'Enable the provider as the report says of it. They then sign in under the same id.',
  ],
  link_left_out: [
    'action',
    'Users who lost a link to an identity provider.',
    'They sign in another way and link it again, or else get a new account through it.',
  ],
  source_mapper: [
    'action',
    'Mappers of a directory or an identity provider that do not work. Users keep what they have, whatever changes there.',
    `Write the realm's "delegate", or the provider with its "rules", ${IN_FILE}. "ballast export" shows what was imported.`,
  ],
  certificate_left_out: [
    'action',
    "Keys whose certificate is damaged or is another key's. Ballast makes a new one.",
    "Give each SAML app and provider Ballast's metadata.",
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
    "Keycloak's own clients are disabled, and their roles are kept. Those roles give no access to Ballast.",
    `If a script gets its tokens through admin-cli, set that client's "enabled: true" ${IN_FILE}.`,
  ],
  pkce: [
    'info',
    'Public clients that must now send PKCE (S256), which Keycloak did not require of them.',
    'Check that each does. keycloak-js does by default since version 24.',
  ],
  client_feature: [
    'info',
    'Features of clients that were left out. Nothing is granted through them.',
    'Check that each app works without them.',
  ],
  claim: [
    'action',
    'Clients that lost a mapper, so their tokens or assertions lack what it gave.',
    `If the app reads it, add it to the client's "claims" or "saml.attributes" ${IN_FILE}, from an attribute if need be.`,
  ],
  editable_claim: [
    'info',
    'Clients with a claim whose value users could choose themselves in Keycloak. In Ballast they can edit no attribute.',
    'If the app grants anything by that claim, check the values that were imported.',
  ],
  client_setting: [
    'action',
    'Clients with a setting that did not carry over.',
    `Set the key that is named, on the client ${IN_FILE}.`,
  ],
  saml_email: [
    'action',
    'SAML clients that are sent an email address. Ballast sends only a verified one, so other users may not get in.',
    `For an address that you trust: ${PATCH} {"emailVerified": true}.`,
  ],
  client_exchange: [
    'info',
    'Clients that may exchange tokens, and for which audiences. Those that only roles gave in Keycloak are not among them.',
    `To allow more, set the client's "exchange.audiences", "grants" and "secret" ${IN_FILE}.`,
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
  user_field: ['info', 'Fields of users that were left out.', `Set them with ${PATCH}.`],
  shared_email: [
    'info',
    "Users whose email address is also another user's name or address.",
    'They sign in with their username, and apps get no address for them. Give each an address of their own.',
  ],
  service_account: [
    'info',
    'Clients that keep the service account they have in Ballast, so "sub" differs from Keycloak\'s.',
    'Update any app that knows the account by its id.',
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
} as const satisfies Record<string, readonly [Level, string, string]>;

export type NoticeCode = keyof typeof CATALOGUE;

export interface Entry {
  code: NoticeCode;
  subject?: string | undefined;
  detail?: string | undefined;
}

/** Gathers what one step did not carry over as it was. It reaches the report through the `NoticeLog`. */
export class Notices {
  readonly entries: Entry[] = [];

  add(code: NoticeCode, subject?: string, detail?: string): void {
    this.entries.push({ code, subject, detail });
  }
}
