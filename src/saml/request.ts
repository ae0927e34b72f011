/** What is checked of every request from an app, before anything in it is believed. */
import type { Element } from '@xmldom/xmldom';
import { MINUTE } from '../config/values.js';
import { addToLog } from '../http/api-server.js';
import type { RequestContext } from '../login/request-context.js';
import type { Realm } from '../realms/realm.js';
import { Failure } from '../telemetry/errors.js';
import { BadXml } from '../xml/bounded.js';
import { NS } from '../xml/saml-names.js';
import { onlyChild, plainText } from '../xml/xml.js';
import { type App, clientByEntityId, loadApp } from './apps.js';
import { endpointOf } from './messages.js';
import type { Message } from './soap.js';

/** How far a request's time may be from Ballast's, either way. It covers the journey and a wrong clock. */
export const REQUEST_WINDOW = 10 * MINUTE;

export interface AppRequest {
  app: App;
  /** If it is signed, only what the signature covers. */
  root: Element;
  id: string;
  isSigned: boolean;
}

export function invalid(code: string, message: string): Failure {
  return new Failure('invalid', code, message);
}

export function isKind({ root }: Message, name: 'AuthnRequest' | 'LogoutRequest' | 'LogoutResponse'): boolean {
  return root.namespaceURI === NS.protocol && root.localName === name;
}

export function attributeOf(element: Element | undefined, name: string): string | undefined {
  return element?.getAttribute(name)?.trim() || undefined;
}

export function textOf(parent: Element | undefined, name: 'Issuer' | 'NameID'): string | undefined {
  return plainText(onlyChild(parent, NS.assertion, name))?.trim() || undefined;
}

function authenticate(app: App, message: Message): Omit<AppRequest, 'id'> {
  if (message.isSigned && app.certificates.length > 0)
    return { app, root: message.verify(app.certificates), isSigned: true };
  if (app.mustSign) throw invalid('unsigned', 'The request is not signed, and this app must sign its requests.');
  return { app, root: message.root, isSigned: false };
}

async function fromApp(context: RequestContext, message: Message): Promise<Omit<AppRequest, 'id'>> {
  const client = await clientByEntityId(context.realm, textOf(message.root, 'Issuer') ?? '');
  addToLog(context.request, { clientId: client.id });
  try {
    return authenticate(await loadApp(context, client), message);
  } catch (error) {
    const mayBeNewKey = error instanceof BadXml && error.code === 'bad_signature' && client.saml.metadataUrl;
    if (!mayBeNewKey) throw error;
    return authenticate(await loadApp(context, client, 'refresh'), message);
  }
}

/** A signed request that came through a browser must say whom it is for (Bindings, sections 3.4.5.2 and 3.5.5.2). */
function requireDestination(realm: Realm, root: Element, isRequired: boolean): void {
  const destination = attributeOf(root, 'Destination');
  if (destination === undefined && !isRequired) return;
  const url = URL.parse(destination ?? '');
  if (!url || url.origin + url.pathname !== new URL(endpointOf(realm)).href) {
    throw invalid('misaddressed', `The request's Destination must be ${endpointOf(realm)}.`);
  }
}

/** SAML's times are in UTC, whether they say so or not. */
function timeOf(text: string): number {
  return Date.parse(/T[\d:.]+$/.test(text) ? `${text}Z` : text);
}

function requireFresh({ store: { now } }: Realm, root: Element): void {
  const end = attributeOf(root, 'NotOnOrAfter');
  const isRecent = Math.abs(now - timeOf(attributeOf(root, 'IssueInstant') ?? '')) <= REQUEST_WINDOW;
  if (!isRecent || !(end === undefined || now < timeOf(end) + MINUTE)) {
    throw invalid('expired', "The request has expired, or the app's clock is wrong. Start again from the app.");
  }
}

export async function checkRequest(
  context: RequestContext,
  message: Message,
  via: 'browser' | 'soap',
): Promise<AppRequest> {
  const { app, root, isSigned } = await fromApp(context, message);
  const id = attributeOf(root, 'ID');
  if (attributeOf(root, 'Version') !== '2.0' || id === undefined || id.length > 256) {
    throw invalid('bad_request', 'The request needs the Version 2.0, and an ID of up to 256 characters.');
  }
  requireDestination(context.realm, root, isSigned && via === 'browser');
  requireFresh(context.realm, root);
  return { app, root, id, isSigned };
}
