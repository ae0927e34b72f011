import { createPublicKey, hash, type KeyObject, sign, X509Certificate } from 'node:crypto';

const TAGS = { integer: 0x02, bits: 0x03, text: 0x0c, utcTime: 0x17, time: 0x18, sequence: 0x30, set: 0x31 };
const SHA256_WITH_RSA = Buffer.from('300d06092a864886f70d01010b0500', 'hex');
const COMMON_NAME = Buffer.from('0603550403', 'hex');

function der(tag: keyof typeof TAGS, ...parts: Buffer[]): Buffer {
  const content = Buffer.concat(parts);
  const size = content.length;
  const length = size < 0x80 ? [size] : size < 0x100 ? [0x81, size] : [0x82, size >> 8, size & 0xff];
  return Buffer.concat([Buffer.from([TAGS[tag], ...length]), content]);
}

/**
 * A self-signed certificate (RFC 5280) in PEM, which only carries an RSA key and never expires. Apps pin its
 * fingerprint, so its bytes must follow from the arguments alone, and not from the time or a library's version.
 */
export function selfSigned(privateKey: KeyObject, commonName: string): string {
  const publicKey = createPublicKey(privateKey).export({ type: 'spki', format: 'der' });
  const serial = der('integer', Buffer.from([1]), hash('sha256', publicKey, 'buffer').subarray(0, 15));
  const text = der('text', Buffer.from([...commonName].slice(0, 64).join('')));
  const name = der('sequence', der('set', der('sequence', COMMON_NAME, text)));
  const validity = der(
    'sequence',
    der('utcTime', Buffer.from('200101000000Z')),
    der('time', Buffer.from('99991231235959Z')),
  );
  const body = der('sequence', serial, SHA256_WITH_RSA, name, validity, name, publicKey);
  const signature = der('bits', Buffer.from([0]), sign('sha256', body, privateKey));
  return new X509Certificate(der('sequence', body, SHA256_WITH_RSA, signature)).toString();
}

/** A certificate as the members of a JWK (RFC 7517, sections 4.7 to 4.9). */
export function certificateMembers(pem: string): object {
  const { raw } = new X509Certificate(pem);
  return {
    x5c: [raw.toString('base64')],
    x5t: hash('sha1', raw, 'base64url'),
    'x5t#S256': hash('sha256', raw, 'base64url'),
  };
}
