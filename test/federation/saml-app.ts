import { execFileSync } from 'node:child_process';
import { randomUUID, sign } from 'node:crypto';
import { chmodSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { deflateRawSync, inflateRawSync } from 'node:zlib';
import { DOMParser } from '@xmldom/xmldom';
import { createSigner } from '../support/certificates.js';
import { temporaryFolder } from '../support/cleanup.js';
import type { Reply } from '../support/http.js';
import { hiddenFields } from '../support/plain-browser.js';

export const SAML = 'urn:oasis:names:tc:SAML:2.0';
const RSA_SHA256 = 'http://www.w3.org/2001/04/xmldsig-more#rsa-sha256';
const DSIG = 'http://www.w3.org/2000/09/xmldsig#';
const EXCLUSIVE = 'http://www.w3.org/2001/10/xml-exc-c14n#';

/** A file that Apache's user can read too. */
export function fileOf(content: string): string {
  const folder = temporaryFolder();
  chmodSync(folder, 0o755);
  const file = join(folder, 'file');
  writeFileSync(file, content, { mode: 0o644 });
  return file;
}

export function rsaPair() {
  const { cert, key } = createSigner();
  return { cert, key, base64: readFileSync(cert, 'utf8').replace(/-----.*-----|\s/g, '') };
}

export type Pair = ReturnType<typeof rsaPair>;

/** Its keys have no `use`. */
export function metadataOf(entityId: string, pairs: Pair[], acsUrl: string, logout: Record<string, string> = {}) {
  const keys = pairs.map(
    ({ base64 }) =>
      `<KeyDescriptor><KeyInfo xmlns="${DSIG}"><X509Data><X509Certificate>${base64}</X509Certificate></X509Data></KeyInfo></KeyDescriptor>`,
  );
  const services = Object.entries(logout).map(
    ([binding, url]) => `<SingleLogoutService Binding="${SAML}:bindings:${binding}" Location="${url}"/>`,
  );
  return `<?xml version="1.0"?><!-- For tests. -->
    <EntityDescriptor xmlns="${SAML}:metadata" entityID="${entityId}">
      <SPSSODescriptor AuthnRequestsSigned="true" protocolSupportEnumeration="${SAML}:protocol">${keys.join('')}${services.join('')}
        <AssertionConsumerService Binding="${SAML}:bindings:HTTP-POST" Location="${acsUrl}" index="0"/>
      </SPSSODescriptor>
    </EntityDescriptor>`;
}

export function xmlsec1(command: string, options: string[], xml: string): string {
  const names = [
    'protocol:Response',
    'protocol:AuthnRequest',
    'protocol:LogoutRequest',
    'protocol:LogoutResponse',
    'assertion:Assertion',
  ];
  const ids = names.flatMap((name) => ['--id-attr:ID', `${SAML}:${name}`]);
  return execFileSync('xmlsec1', [command, ...ids, ...options, fileOf(xml)], { stdio: 'pipe', encoding: 'utf8' });
}

export function certificatesIn(descriptor: string): string[] {
  const pem = (text: string) =>
    `-----BEGIN CERTIFICATE-----\n${text.replace(/.{64}(?!$)/g, '$&\n')}\n-----END CERTIFICATE-----\n`;
  return valuesIn(descriptor, 'X509Certificate').map(pem);
}

/** Throws unless that element's own signature is by this certificate's key, whatever key the message carries. */
export function verifyWithXmlsec(xml: string, element: string, certificate: string): void {
  const signature = `//*[local-name()='${element}']/*[local-name()='Signature']`;
  const key = ['--enabled-key-data', 'rsa', '--pubkey-cert-pem', fileOf(certificate)];
  xmlsec1('--verify', [...key, '--node-xpath', signature], xml);
}

export function signWithXmlsec(xml: string, { key }: Pair, algorithm = RSA_SHA256): string {
  const template = `<Signature xmlns="${DSIG}"><SignedInfo><CanonicalizationMethod Algorithm="${EXCLUSIVE}"/>
    <SignatureMethod Algorithm="${algorithm}"/><Reference URI="#${/ ID="([^"]*)"/.exec(xml)[1]}"><Transforms>
    <Transform Algorithm="${DSIG}enveloped-signature"/><Transform Algorithm="${EXCLUSIVE}"/></Transforms>
    <DigestMethod Algorithm="http://www.w3.org/2001/04/xmlenc#sha256"/><DigestValue/></Reference></SignedInfo>
    <SignatureValue/></Signature>`;
  return xmlsec1('--sign', ['--privkey-pem', key], xml.replace('</saml:Issuer>', `$&${template}`)).replace(
    /^<\?.*\n/,
    '',
  );
}

/** A request to `attributes.Destination`. */
export function requestXml(name: string, issuer: string, attributes: Record<string, string | undefined>, content = '') {
  const all = {
    ID: `_${randomUUID()}`,
    Version: '2.0',
    IssueInstant: new Date(Date.now()).toISOString(),
    ...attributes,
  };
  const text = Object.entries(all).map(([key, value]) => (value === undefined ? '' : ` ${key}="${value}"`));
  return `<samlp:${name} xmlns:samlp="${SAML}:protocol" xmlns:saml="${SAML}:assertion"${text.join('')}><saml:Issuer>${issuer}</saml:Issuer>${content}</samlp:${name}>`;
}

export function redirectQuery(
  xml: string | Buffer,
  pair?: Pair,
  fields = {},
  field = 'SAMLRequest',
  algorithm = RSA_SHA256,
): string {
  const query = new URLSearchParams({ [field]: deflateRawSync(xml).toString('base64'), ...fields });
  if (!pair) return String(query);
  query.set('SigAlg', algorithm);
  query.set(
    'Signature',
    sign(algorithm.split('#rsa-')[1], Buffer.from(String(query)), readFileSync(pair.key)).toString('base64'),
  );
  return String(query);
}

export function xmlInUrl(url: string): string {
  const query = new URL(url).searchParams;
  return inflateRawSync(Buffer.from(query.get('SAMLRequest') ?? query.get('SAMLResponse'), 'base64')).toString();
}

/** The message that a reply sends the browser on with. */
export function xmlIn(reply: Reply): string {
  if (reply.headers.location) return xmlInUrl(reply.headers.location);
  const { SAMLRequest, SAMLResponse = SAMLRequest } = hiddenFields(reply);
  if (!SAMLResponse) throw new Error(`no message in the ${reply.status}: ${reply.text.slice(-500)}`);
  return Buffer.from(SAMLResponse, 'base64').toString();
}

function elementsIn(xml: string, name: string) {
  return [...new DOMParser().parseFromString(xml, 'text/xml').getElementsByTagNameNS('*', name)];
}

export function valuesIn(xml: string, name: string, attribute?: string): string[] {
  return elementsIn(xml, name).map((element) => (attribute ? element.getAttribute(attribute) : element.textContent));
}

export function attributesIn(xml: string) {
  return elementsIn(xml, 'Attribute').map((element) => [
    element.getAttribute('Name'),
    ...[...element.children].map((value) => value.textContent),
  ]);
}

export function statusIn(xml: string): string {
  return valuesIn(xml, 'StatusCode', 'Value').at(-1).split(':').at(-1);
}

export function framesIn({ text }: Reply): string[] {
  return [...text.matchAll(/<iframe[^>]* src="([^"]*)"/g)].map(([, url]) => url);
}
