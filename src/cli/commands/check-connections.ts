import type { RealmDeclaration } from '../../config/declaration.js';
import { type MailSettings, smtpAddress } from '../../config/mail.js';
import type { Config } from '../../config/schema.js';
import { templateOf, withTemplate } from '../../config/template.js';
import { type Finding, findingOf, tryDelegate, tryLegacy, tryProvider } from '../../connectors/trials.js';
import { guardOf } from '../../outbound/address-guard.js';
import type { CallFault } from '../../outbound/call-fault.js';

export interface EndpointReport extends Finding {
  /** `*` for the top-level mail server. */
  realm: string;
}

export async function checkConnections({ realms, templates, mail }: Config): Promise<EndpointReport[]> {
  const { probe } = await import('../../mail/smtp.js');
  // A template's server is tried once, however many realms share it.
  const probes = new Map<MailSettings, Promise<CallFault | undefined>>();
  async function tryMail(settings: MailSettings): Promise<Finding[]> {
    if (!probes.has(settings)) probes.set(settings, probe(settings));
    return [findingOf(smtpAddress(settings).name, await probes.get(settings))];
  }
  async function tryAll(realm: string, declared: Partial<RealmDeclaration>): Promise<EndpointReport[]> {
    const { delegate, legacy, mail, identityProviders = {} } = declared;
    const findings = await Promise.all([
      delegate ? tryDelegate(realm, delegate, guardOf(delegate, { name: realm, settings: declared })) : [],
      legacy ? tryLegacy(realm, legacy) : [],
      ...Object.entries(identityProviders).map(([alias, own]) =>
        own.enabled ? tryProvider(realm, alias, own, guardOf(own, { name: realm, settings: declared })) : [],
      ),
      mail ? tryMail(mail) : [],
    ]);
    return findings.flat().map((finding) => ({ realm, ...finding }));
  }
  const ofRealms = Object.entries(realms).map(([name, own]) =>
    tryAll(name, withTemplate(own, templateOf(own, templates))),
  );
  return (await Promise.all([tryAll('*', { mail }), ...ofRealms])).flat();
}

export function formatEndpoint({ realm, endpoint, ok, stage, message }: EndpointReport): string {
  return ok ? `ok      ${realm}  ${endpoint}` : `FAILED  ${realm}  ${endpoint}  ${stage}: ${message}`;
}
