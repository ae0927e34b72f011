import { createPrivateKey, X509Certificate } from 'node:crypto';
import { z } from 'zod';
import { BadXml } from '../xml/bounded.js';
import { type Endpoint, readIdpMetadata } from '../xml/metadata.js';
import { pem } from './outbound.js';
import { certificates, entityId } from './saml.js';
import { endpointUrl, trustedUrl } from './urls.js';
import { MIN_RSA_BITS, toggle } from './values.js';

/** Anyone can post a response to be decrypted. With a key of 16,384 bits, each would block the process for a second. */
const MAX_DECRYPTION_BITS = 4096;

export function isDecryptionKey(text: string): boolean {
  try {
    const { asymmetricKeyType, asymmetricKeyDetails: { modulusLength = 0 } = {} } = createPrivateKey(text);
    return asymmetricKeyType === 'rsa' && modulusLength >= MIN_RSA_BITS && modulusLength <= MAX_DECRYPTION_BITS;
  } catch {
    return false;
  }
}

/** The keys that only an outside provider of type `saml` has. */
export const samlProviderKeys = {
  metadataUrl: trustedUrl.optional().describe('Where to fetch its metadata, so that its certificates can roll over.'),
  metadata: z
    .string()
    .max(256 * 1024)
    .optional()
    .describe('Or a file of it.'),
  entityId: entityId.optional().describe("Its entity id. This and the next three go over the metadata's."),
  ssoUrl: endpointUrl.optional().describe('Its single sign-on service.'),
  binding: z.enum(['redirect', 'post']).optional().describe('How that is reached.'),
  certificates: certificates.optional().describe('PEM files of the certificates that sign its assertions.'),
  ownEntityId: entityId.optional().describe("Ballast's entity id there. Left out: the realm's issuer."),
  nameIdFormat: z.string().min(1).max(255).optional().describe('The URI of the NameID format to ask for.'),
  signRequests: toggle.optional().describe('Left out: as its metadata asks.'),
  decryptionKey: pem
    .refine(isDecryptionKey, `must be an unencrypted RSA private key of ${MIN_RSA_BITS} to ${MAX_DECRYPTION_BITS} bits`)
    .optional()
    .describe("A PEM file of a key that it encrypts for, in place of the realm's. An import brings Keycloak's."),
};

type Keys = z.output<z.ZodObject<typeof samlProviderKeys>>;

/** A provider, as its settings and its metadata describe it together. */
export interface SamlPeer {
  entityId: string;
  signOn: Endpoint;
  logout: Endpoint | undefined;
  /** Never empty. */
  certificates: X509Certificate[];
  wantsSignedRequests: boolean;
}

function isStrong({ publicKey }: X509Certificate): boolean {
  return publicKey.asymmetricKeyType === 'rsa' && (publicKey.asymmetricKeyDetails?.modulusLength ?? 0) >= MIN_RSA_BITS;
}

function incomplete(message: string): BadXml {
  return new BadXml('bad_metadata', message);
}

function signOnService({ ssoUrl, binding }: Keys, offered: Endpoint[]): Endpoint | undefined {
  const fitting = offered.filter(
    (service) => service.url === (ssoUrl ?? service.url) && service.binding === (binding ?? service.binding),
  );
  const found = fitting.find((service) => service.binding === 'redirect') ?? fitting[0];
  return found ?? (ssoUrl === undefined ? undefined : { url: ssoUrl, binding: binding ?? 'redirect' });
}

/** Throws `BadXml` if nobody could sign in with what is known. */
export function samlPeerOf(keys: Keys, metadataXml: string | undefined): SamlPeer {
  const metadata = metadataXml === undefined ? undefined : readIdpMetadata(metadataXml, keys.entityId);
  const entityId = keys.entityId ?? metadata?.entityId;
  if (entityId === undefined)
    throw incomplete('needs metadataUrl or metadata, or else entityId, ssoUrl and certificates');
  const signOn = signOnService(keys, metadata?.signOnServices ?? []);
  if (!signOn) throw incomplete(metadata ? 'has no sign-on service for this binding in its metadata' : 'needs ssoUrl');
  const pems = keys.certificates ?? metadata?.signingCertificates ?? [];
  const certificates = pems.map((text) => new X509Certificate(text)).filter(isStrong);
  if (certificates.length === 0) {
    throw incomplete(`needs a signing certificate with an RSA key of at least ${MIN_RSA_BITS} bits`);
  }
  const wantsSignedRequests = keys.signRequests ?? metadata?.wantsSignedRequests ?? false;
  const logout = metadata?.logoutServices.find(({ binding }) => binding !== 'soap');
  return { entityId, signOn, logout, certificates, wantsSignedRequests };
}

export function checkSamlProvider(keys: Keys, context: z.RefinementCtx): void {
  if (context.issues.length > 0) return;
  const fault = (path: PropertyKey[], message: string): void => context.addIssue({ code: 'custom', path, message });
  if (keys.certificates?.length === 0) fault(['certificates'], 'must list a certificate');
  for (const [index, text] of (keys.certificates ?? []).entries()) {
    if (isStrong(new X509Certificate(text))) continue;
    fault(['certificates', index], `must have an RSA key of at least ${MIN_RSA_BITS} bits`);
  }
  if (keys.metadataUrl !== undefined && keys.metadata !== undefined)
    fault([], 'takes metadataUrl or metadata, not both');
  if (context.issues.length > 0 || keys.metadataUrl !== undefined) return;
  try {
    samlPeerOf(keys, keys.metadata);
  } catch (error) {
    if (!(error instanceof BadXml)) throw error;
    fault(keys.metadata === undefined ? [] : ['metadata'], error.message);
  }
}
