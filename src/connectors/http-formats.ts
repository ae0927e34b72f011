import type { HttpDelegate } from '../config/delegate.js';
import type { HttpReply, HttpRequest } from '../outbound/http-target.js';
import { escapeText, isWritable, onlyChild, parseXml, plainText } from '../xml/xml.js';
import { badReply, parseJsonObject, REJECTED, toIdentity, type Verdict } from './connector.js';

export interface Question {
  username: string;
  password: string;
  realm: string;
  sourceIp: string;
}

/** Only the format's own words for yes and no are an answer. Everything else throws. */
type Check = (question: Question, ask: (request: HttpRequest) => Promise<HttpReply>) => Promise<Verdict>;

interface Format {
  check: Check;
  /** Whether the format can send this name and password unchanged. If not, they are rejected without a call. */
  canCarry(username: string, password: string): boolean;
}

const SOAP = 'http://schemas.xmlsoap.org/soap/envelope/';
const SALESFORCE = 'urn:authentication.soap.sforce.com';
const MAX_SOAP_LENGTH = 16 * 1024;

function accepted(username: string, profile: object = {}): Verdict {
  return { outcome: 'accepted', identity: toIdentity({ ...profile, username }) };
}

function bodyOf({ status, text }: HttpReply): string {
  if (status !== 200) throw badReply(`the status is ${status}, not 200`);
  return text;
}

const json: Check = async (question, ask) => {
  const headers = { 'content-type': 'application/json', accept: 'application/json' };
  const reply = parseJsonObject(bodyOf(await ask({ method: 'POST', headers, body: JSON.stringify(question) })));
  if (typeof reply.authenticated !== 'boolean') throw badReply('the reply has no "authenticated" of true or false');
  return reply.authenticated ? accepted(question.username, reply) : REJECTED;
};

const basic: Check = async ({ username, password }, ask) => {
  const authorization = `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}`;
  const { status, headers } = await ask({ method: 'GET', headers: { authorization } });
  if (status === 401) return REJECTED;
  if (status !== 200 && status !== 204) throw badReply(`the status is ${status}, not 200, 204 or 401`);
  if (status === 200 && /html/i.test(String(headers['content-type']))) {
    throw badReply('the reply is an HTML page, which may be from a proxy');
  }
  // A 200 proves nothing if everyone gets one. That can start at any moment, so it is checked each time.
  const control = await ask({ method: 'GET', headers: {} });
  if (control.status < 400 || control.status >= 500) {
    throw badReply(`a request with no credentials gets ${control.status}, not 401`);
  }
  return accepted(username);
};

const salesforceSoap: Check = async ({ username, password, sourceIp }, ask) => {
  const fields = Object.entries({ username, password, sourceIp }).map(
    ([name, text]) => `<${name}>${escapeText(text)}</${name}>`,
  );
  const request = `<Authenticate xmlns="${SALESFORCE}">${fields.join('')}</Authenticate>`;
  const reply = await ask({
    method: 'POST',
    headers: { 'content-type': 'text/xml; charset=utf-8', soapaction: '""' },
    body: `<?xml version="1.0" encoding="UTF-8"?><soapenv:Envelope xmlns:soapenv="${SOAP}"><soapenv:Body>${request}</soapenv:Body></soapenv:Envelope>`,
  });

  const xml = bodyOf(reply).trim();
  if (xml.length > MAX_SOAP_LENGTH) throw badReply(`the reply is longer than ${MAX_SOAP_LENGTH} characters`);
  const root = parseXml(xml);
  const body = root?.namespaceURI === SOAP && root.localName === 'Envelope' ? onlyChild(root, SOAP, 'Body') : undefined;
  const result = onlyChild(body, SALESFORCE, 'AuthenticateResult', 'AuthenticateResponse');
  const answer = plainText(onlyChild(result, SALESFORCE, 'Authenticated'))?.trim();
  if (answer === 'true' || answer === '1') return accepted(username);
  if (answer === 'false' || answer === '0') return REJECTED;
  throw badReply('the reply is not a SOAP 1.1 AuthenticateResult with one boolean Authenticated');
};

export const FORMATS: Record<HttpDelegate['format'], Format> = {
  json: { check: json, canCarry: () => true },
  // The server splits at the first colon, so it would check a different name.
  basic: { check: basic, canCarry: (username) => !username.includes(':') },
  'salesforce-soap': {
    check: salesforceSoap,
    canCarry: (username, password) => isWritable(username) && isWritable(password),
  },
};
