import { createPublicKey, generateKeyPairSync, type KeyObject, randomBytes, sign, X509Certificate } from 'node:crypto';
import { chmodSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { AsnConvert, OctetString } from '@peculiar/asn1-schema';
import * as x509 from '@peculiar/asn1-x509';
import { selfSigned } from '../../src/crypto/certificate.js';
import { temporaryFolder } from './cleanup.js';

/** Paths of PEM files. */
export interface KeyPair {
  cert: string;
  key: string;
}

interface Holder {
  name: string;
  privateKey: KeyObject;
}

const DAY = 24 * 60 * 60 * 1000;
const COMMON_NAME = '2.5.4.3';
const ECDSA_WITH_SHA256 = new x509.AlgorithmIdentifier({ algorithm: '1.2.840.10045.4.3.2' });

function bytesOf(buffer: Buffer): ArrayBuffer {
  return new Uint8Array(buffer).buffer;
}

function nameOf({ name }: Holder): x509.Name {
  const value = new x509.AttributeValue({ utf8String: name });
  return new x509.Name([
    new x509.RelativeDistinguishedName([new x509.AttributeTypeAndValue({ type: COMMON_NAME, value })]),
  ]);
}

function extension(extnID: string, content: object): x509.Extension {
  return new x509.Extension({ extnID, extnValue: new OctetString(AsnConvert.serialize(content)) });
}

/** @param names As OpenSSL writes them, such as `DNS:localhost,IP:127.0.0.1`. */
function alternativeNames(names: string): x509.Extension {
  const entries = names.split(',').map((entry) => {
    const value = entry.slice(entry.indexOf(':') + 1);
    return new x509.GeneralName(entry.startsWith('IP:') ? { iPAddress: value } : { dNSName: value });
  });
  return extension(x509.id_ce_subjectAltName, new x509.SubjectAlternativeName(entries));
}

/** In PEM. It is an authority's if the subject signs it itself. */
function certify(subject: Holder, issuer: Holder, ...extensions: x509.Extension[]): string {
  const publicKey = createPublicKey(subject.privateKey).export({ type: 'spki', format: 'der' });
  const constraints = extension(x509.id_ce_basicConstraints, new x509.BasicConstraints({ cA: subject === issuer }));
  const tbsCertificate = new x509.TBSCertificate({
    version: x509.Version.v3,
    serialNumber: bytesOf(Buffer.concat([Buffer.from([1]), randomBytes(15)])),
    signature: ECDSA_WITH_SHA256,
    issuer: nameOf(issuer),
    validity: new x509.Validity({ notBefore: new Date(Date.now() - DAY), notAfter: new Date(Date.now() + 2 * DAY) }),
    subject: nameOf(subject),
    subjectPublicKeyInfo: AsnConvert.parse(publicKey, x509.SubjectPublicKeyInfo),
    extensions: new x509.Extensions([constraints, ...extensions]),
  });
  const signatureValue = bytesOf(sign('sha256', Buffer.from(AsnConvert.serialize(tbsCertificate)), issuer.privateKey));
  const certificate = new x509.Certificate({ tbsCertificate, signatureAlgorithm: ECDSA_WITH_SHA256, signatureValue });
  return new X509Certificate(Buffer.from(AsnConvert.serialize(certificate))).toString();
}

/** Servers that drop root must be able to read the files. */
function save({ name, privateKey }: Holder, certificate: string): KeyPair {
  const folder = temporaryFolder();
  const [cert, key] = [join(folder, `${name}.crt`), join(folder, `${name}.key`)];
  chmodSync(folder, 0o755);
  writeFileSync(cert, certificate);
  writeFileSync(key, privateKey.export({ type: 'pkcs8', format: 'pem' }));
  return { cert, key };
}

/** A new authority, and a way to have it sign certificates that serve for servers and clients alike. */
export function createAuthority(): { ca: string; issue(names?: string): KeyPair } {
  let count = 0;
  const newHolder = (): Holder => ({
    name: `certificate-${count++}`,
    privateKey: generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey,
  });
  const authority = newHolder();
  return {
    ca: save(authority, certify(authority, authority)).cert,
    issue(names = 'DNS:localhost,IP:127.0.0.1') {
      const holder = newHolder();
      return save(holder, certify(holder, authority, alternativeNames(names)));
    },
  };
}

/** An RSA key with a certificate of its own, as SAML's parties have. */
export function createSigner(): KeyPair {
  const holder = { name: 'signer', privateKey: generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey };
  return save(holder, selfSigned(holder.privateKey, holder.name));
}
