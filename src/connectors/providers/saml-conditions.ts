/** Whether a message is from this provider, for this login, and for now (Profiles, section 4.1.4.3). */

import type { Element } from '@xmldom/xmldom';
import { MINUTE } from '../../config/values.js';
import { BadXml } from '../../xml/bounded.js';
import { BEARER, NS } from '../../xml/saml-names.js';
import { childrenNamed, onlyChild, plainText } from '../../xml/xml.js';

export const CLOCK_SKEW = 3 * MINUTE;
const INSTANT = /^(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d{1,12})?)(Z|[+-]\d\d:\d\d)?$/;

export interface Expected {
  /**
   * A request is answered only once, and in one browser. So an assertion that names it needs no further record against
   * replay.
   */
  requestId: string;
  callbackUrl: string;
  audience: string;
  now: number;
}

export function instantOf(element: Element | undefined, attribute: string): number | undefined {
  if (!element?.hasAttribute(attribute)) return undefined;
  const [, time, zone = 'Z'] = INSTANT.exec(element.getAttribute(attribute) ?? '') ?? [];
  const instant = time ? Date.parse(time + zone) : Number.NaN;
  if (Number.isNaN(instant)) throw new BadXml('bad_response', `${attribute} is not a time.`);
  return instant;
}

export function checkTime(element: Element | undefined, now: number, end = 'NotOnOrAfter'): void {
  if (now + CLOCK_SKEW < (instantOf(element, 'NotBefore') ?? 0)) {
    throw new BadXml('not_yet_valid', 'It is not valid yet. Check both clocks.');
  }
  if (now - CLOCK_SKEW >= (instantOf(element, end) ?? Number.POSITIVE_INFINITY)) {
    throw new BadXml('expired', 'It has expired. Check both clocks.');
  }
}

export function checkIssuer(element: Element, entityId: string): void {
  if (plainText(onlyChild(element, NS.assertion, 'Issuer'))?.trim() === entityId) return;
  throw new BadXml('wrong_issuer', `The Issuer is not ${entityId}.`);
}

export function checkDestination(message: Element, callbackUrl: string): void {
  if (message.getAttribute('Destination') === callbackUrl) return;
  throw new BadXml('wrong_destination', `The Destination is not ${callbackUrl}.`);
}

function checkRequestId(element: Element, isRequired: boolean, { requestId }: Expected): void {
  const answered = element.getAttribute('InResponseTo');
  if (!answered && isRequired) throw new BadXml('unsolicited', 'Nothing that is signed names a request.');
  if (answered && answered !== requestId) throw new BadXml('replayed', "It answers another login's request.");
}

export function checkEnvelope(response: Element, isSigned: boolean, entityId: string, expected: Expected): void {
  if (childrenNamed(response, NS.assertion, 'Issuer').length > 0) checkIssuer(response, entityId);
  if (isSigned || response.hasAttribute('Destination')) checkDestination(response, expected.callbackUrl);
  checkRequestId(response, isSigned, expected);
}

function checkConditions(conditions: Element | undefined, { audience, now }: Expected): void {
  checkTime(conditions, now);
  const restrictions = childrenNamed(conditions, NS.assertion, 'AudienceRestriction');
  const namesUs = (restriction: Element): boolean =>
    childrenNamed(restriction, NS.assertion, 'Audience').some((named) => plainText(named)?.trim() === audience);
  if (restrictions.length === 0 || !restrictions.every(namesUs)) {
    throw new BadXml('wrong_audience', `The Audience is not ${audience}.`);
  }
  // Core, section 2.5.1.1: a condition that is not understood is not met.
  if (
    conditions?.children.length !==
    restrictions.length + childrenNamed(conditions, NS.assertion, 'OneTimeUse').length
  ) {
    throw new BadXml('bad_response', 'The assertion has a condition other than AudienceRestriction and OneTimeUse.');
  }
}

function checkBearer(assertion: Element, isResponseSigned: boolean, expected: Expected): void {
  const data = childrenNamed(onlyChild(assertion, NS.assertion, 'Subject'), NS.assertion, 'SubjectConfirmation')
    .filter((confirmation) => confirmation.getAttribute('Method') === BEARER)
    .map((confirmation) => onlyChild(confirmation, NS.assertion, 'SubjectConfirmationData'))
    .find((candidate) => candidate?.getAttribute('Recipient') === expected.callbackUrl);
  if (!data) throw new BadXml('wrong_recipient', `No bearer confirmation has the Recipient ${expected.callbackUrl}.`);
  if (!data.hasAttribute('NotOnOrAfter')) throw new BadXml('bad_response', 'The bearer confirmation never expires.');
  checkTime(data, expected.now);
  checkRequestId(data, !isResponseSigned, expected);
}

export function checkAssertion(
  assertion: Element,
  isResponseSigned: boolean,
  entityId: string,
  expected: Expected,
): void {
  checkIssuer(assertion, entityId);
  checkConditions(onlyChild(assertion, NS.assertion, 'Conditions'), expected);
  checkBearer(assertion, isResponseSigned, expected);
  const [statement] = childrenNamed(assertion, NS.assertion, 'AuthnStatement');
  if (!statement) throw new BadXml('bad_response', 'The assertion has no AuthnStatement, so it tells of no login.');
  checkTime(statement, expected.now, 'SessionNotOnOrAfter');
}
