import { X509Certificate } from 'node:crypto';
import { z } from 'zod';
import { readSpMetadata, type SpMetadata } from '../xml/metadata.js';
import { inheritance } from './claims.js';
import { certificate } from './outbound.js';
import { endpointUrl, trustedUrl } from './urls.js';
import { DAY, duration, label, name, SECOND, toggle } from './values.js';

export const NAME_ID_FORMATS = ['persistent', 'transient', 'email', 'username'] as const;
export type NameIdFormat = (typeof NAME_ID_FORMATS)[number];
export const CIPHERS = ['aes256-gcm', 'aes128-gcm', 'aes256-cbc', 'aes128-cbc'] as const;
export const MAX_ASSERTION_TTL = DAY;
export const entityId = z.string().trim().min(1).max(1024);
export const certificates = z.array(certificate).max(10);

const attribute = z
  .strictObject({
    name: z.string().min(1).max(1024).describe("The attribute's name in the assertion."),
    friendlyName: label.optional().describe('Its `FriendlyName`.'),
    nameFormat: z.enum(['basic', 'uri', 'unspecified']).default('basic').describe('Its `NameFormat`.'),
    from: z
      .enum(['id', 'username', 'email', 'firstName', 'lastName', 'name', 'roles', 'roleNames', 'groups', 'groupNames'])
      .optional()
      .describe(
        "A field of the user. `groups` are full paths. `roles` writes another client's as `client:role`, `roleNames` does not.",
      ),
    attribute: name.optional().describe("Or one of the user's attributes."),
    inherit: inheritance,
    value: label.optional().describe('Or a constant.'),
    repeated: toggle.default(false).describe('Sends one attribute for each value, not one with all of them.'),
  })
  .refine(
    ({ from, attribute, value }) => [from, attribute, value].filter((source) => source !== undefined).length === 1,
    'needs exactly one of from, attribute and value',
  );

const samlClient = z.strictObject({
  entityId: entityId.optional().describe("Left out: the one in `metadata`, or else the client's id."),
  metadata: z
    .string()
    .max(256 * 1024)
    .optional()
    .describe('A file of its metadata.'),
  metadataUrl: trustedUrl.optional().describe('Or where to fetch that, so that its certificates can roll over.'),
  acsUrls: z
    .array(endpointUrl)
    .max(20)
    .optional()
    .describe('Where assertions may be sent, besides `redirectUris`. The first is the default.'),
  logoutUrl: endpointUrl.optional().describe('Its single logout service.'),
  logoutBinding: z.enum(['redirect', 'post', 'soap']).optional().describe('How that is reached. Left out: `redirect`.'),
  certificates: certificates.optional().describe('PEM files of the certificates that sign its requests.'),
  requireSignedRequests: toggle
    .optional()
    .describe('Left out: true with `certificates`, or else as its metadata says.'),
  encrypt: toggle.default(false).describe('Encrypts assertions.'),
  encryptionCertificate: certificate.optional().describe('A PEM file of the certificate to encrypt them for.'),
  cipher: z
    .enum(CIPHERS)
    .optional()
    .describe('Left out: the first of these that its metadata lists, or else `aes256-gcm`.'),
  sign: z.enum(['both', 'response', 'assertion']).default('both').describe('What Ballast signs.'),
  keyName: toggle.optional().describe("Puts the key's id in each signature, as `KeyName`. Left out: false."),
  assertionTtl: duration(SECOND, MAX_ASSERTION_TTL).optional().describe('How long an assertion is good. Left out: 5m.'),
  nameId: z
    .enum(NAME_ID_FORMATS)
    .optional()
    .describe('The format of the NameID. Left out: as its metadata says, or else `persistent`.'),
  otherNameIds: z
    .array(z.enum(NAME_ID_FORMATS))
    .max(4)
    .optional()
    .describe('Formats that a request may ask for in its place.'),
  attributes: z.array(attribute).max(200).optional().describe('Left out: username, email, names and roles.'),
  idpInitiatedName: name.optional().describe('Allows a login at `protocol/saml/clients/` and this name.'),
  relayState: label.optional().describe('Sent with such a login, unless its address has one.'),
});

export type SamlClient = z.output<typeof samlClient>;

/** A key in an app's metadata is no promise to sign, since most apps list one for logouts or for encryption. */
export function mustSignRequests({ requireSignedRequests, certificates }: SamlClient, metadata?: SpMetadata): boolean {
  return requireSignedRequests ?? (Boolean(certificates?.length) || metadata?.signsRequests === true);
}

/** What a client gets that lists no `attributes`. */
export const USUAL_ATTRIBUTES = (['username', 'email', 'firstName', 'lastName', 'roles'] as const).map(
  (from): z.output<typeof attribute> => ({ name: from, from, nameFormat: 'basic', repeated: false }),
);

export function isRsa(pem: string): boolean {
  return new X509Certificate(pem).publicKey.asymmetricKeyType === 'rsa';
}

function checkSamlClient(saml: SamlClient, context: z.RefinementCtx): void {
  if (context.issues.length > 0) return;
  const refuse = (key: keyof SamlClient, message: string): void =>
    context.addIssue({ code: 'custom', path: [key], message });
  let metadata: SpMetadata | undefined;
  try {
    metadata = saml.metadata === undefined ? undefined : readSpMetadata(saml.metadata, saml.entityId);
  } catch (error) {
    refuse('metadata', (error as Error).message);
    return;
  }
  if (metadata && saml.metadataUrl) refuse('metadataUrl', 'cannot stand beside metadata');
  if (saml.logoutBinding && !saml.logoutUrl) refuse('logoutBinding', 'needs logoutUrl');
  if (saml.relayState && !saml.idpInitiatedName) refuse('relayState', 'needs idpInitiatedName');
  if (saml.metadataUrl) return;
  const signing = saml.certificates ?? metadata?.signingCertificates ?? [];
  if (mustSignRequests(saml, metadata) && !signing.some(isRsa)) {
    refuse('certificates', 'needs an RSA certificate, here or in the metadata, unless requireSignedRequests is false');
  }
  const encrypting = saml.encryptionCertificate ? [saml.encryptionCertificate] : metadata?.encryptionCertificates;
  if (saml.encrypt && !encrypting?.some(isRsa))
    refuse('encrypt', 'needs an RSA encryptionCertificate, here or in the metadata');
}

/** Makes a client a SAML service provider. What is stated here goes over what its metadata says. */
export const samlClientSchema = samlClient
  .superRefine(checkSamlClient)
  .overwrite((saml) => ((saml.metadata ?? saml.metadataUrl) ? saml : { ...saml, nameId: saml.nameId ?? 'persistent' }));

/** Never taken from `metadataUrl`, whose owner could then get assertions that are good for another app. */
export function entityIdOf(clientId: string, saml: SamlClient): string {
  return saml.entityId ?? (saml.metadata === undefined ? clientId : readSpMetadata(saml.metadata).entityId);
}

export function hasReadableMetadata({ entityId, metadata }: SamlClient): boolean {
  try {
    return entityId !== undefined || metadata === undefined || readSpMetadata(metadata) !== undefined;
  } catch {
    return false;
  }
}
