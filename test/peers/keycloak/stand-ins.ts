/** Replaces every host that a realm names by a loopback port where nothing listens, so that no server can call it. */
import { reservePort } from '../../support/ports.js';

/** A URL up to the end of its port. Keycloak writes several in one text, with `##`, commas or spaces between them. */
const ORIGIN = /\b([a-z][a-z\d+.-]*):\/\/([^/\s#?,;'"]+)/gi;
const IP_ADDRESS = /(?<![\w.:])\d{1,3}(\.\d{1,3}){3}(?![\w.])/g;

/** The URIs of XML, SAML and well-known claims, which are names: nobody calls them, and apps compare them. */
const NAMESPACE_HOSTS = ['www.w3.org', 'schemas.xmlsoap.org', 'schemas.microsoft.com', 'docs.oasis-open.org'];
const NAME_FIELD = /^(clientId|client|name|type|claim\.name|attribute\.name|included\.\w+\.audience)$/;

/** A copy of the JSON value, with each text changed. The items of a list count as being in the list's field. */
export function mapTexts<T>(value: T, change: (text: string, field: string) => string, field = ''): T {
  if (typeof value === 'string') return change(value, field) as T;
  if (Array.isArray(value)) return value.map((item) => mapTexts(item, change, field)) as T;
  if (typeof value !== 'object' || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, mapTexts(item, change, key)])) as T;
}

function mapAuthorities<T>(value: T, change: (authority: string) => string): T {
  return mapTexts(value, (text, field) => {
    if (NAME_FIELD.test(field)) return text;
    return text.replace(IP_ADDRESS, '127.0.0.1').replace(ORIGIN, (origin, scheme: string, authority: string) => {
      if (NAMESPACE_HOSTS.includes(authority)) return origin;
      // `http://localhost:*` allows any path too.
      return `${scheme}://${change(authority)}${authority.endsWith('*') ? '/*' : ''}`;
    });
  });
}

/** `localhost:8080` is replaced as well: on the machine that runs the test, it may be someone's real server. */
export async function withStandIns<T>(value: T): Promise<T> {
  const standIns = new Map<string, string>();
  mapAuthorities(value, (authority) => {
    standIns.set(authority, '');
    return authority;
  });
  for (const authority of standIns.keys()) standIns.set(authority, `127.0.0.1:${await reservePort()}`);
  const mailPort = String(await reservePort());
  const replaced = JSON.stringify(mapAuthorities(value, (authority) => standIns.get(authority)));
  // Only the mail server is named without a URL.
  return JSON.parse(replaced, (field, item) =>
    field === 'smtpServer' && item?.host ? { ...item, host: '127.0.0.1', port: mailPort } : item,
  );
}
