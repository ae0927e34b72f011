import type { SamlProviderSettings } from '../../config/identity-provider.js';
import { type SamlPeer, samlPeerOf } from '../../config/saml-provider.js';
import { RemoteDocument } from '../../outbound/remote-document.js';
import type { Web } from '../../outbound/web.js';
import { waitForTurn } from '../../realms/limits/realm-turns.js';
import { REQUEST_LIMITS, RESPONSE_LIMITS, readPost, readRedirect } from '../../xml/bindings.js';
import { BadXml } from '../../xml/bounded.js';
import type { Answer, Invitation, Provider } from './provider.js';
import { decryptionKeys } from './saml-decryption.js';
import { writeDescriptor } from './saml-descriptor.js';
import { readLogout } from './saml-logout.js';
import { assertedBy } from './saml-profile.js';
import { writeRequest } from './saml-request.js';
import { readResponse } from './saml-response.js';
import type { PeerSource } from './saml-signature.js';

function peerSource(web: Web, settings: SamlProviderSettings): PeerSource {
  if (settings.metadataUrl) return new RemoteDocument(web, settings.metadataUrl, (xml) => samlPeerOf(settings, xml));
  let peer: SamlPeer | undefined;
  const get = async (): Promise<SamlPeer> => (peer ??= samlPeerOf(settings, settings.metadata));
  return { get, refresh: get };
}

function invalid(error: unknown): Extract<Answer, { outcome: 'invalid' }> {
  if (!(error instanceof BadXml)) throw error;
  return { outcome: 'invalid', reason: `${error.code}: ${error.message}` };
}

/** Ballast as a service provider, by SAML's Web Browser SSO profile. Anyone can make it read or sign XML, so realms take turns. */
export function samlProvider(web: Web, settings: SamlProviderSettings): Provider {
  const source = peerSource(web, settings);
  const ownId = ({ realm }: Pick<Invitation, 'realm'>): string => settings.ownEntityId ?? realm.issuer;
  return {
    async start(invitation) {
      await waitForTurn(invitation.realm.name);
      const peer = await source.get();
      const { departure, requestId } = await writeRequest(invitation, peer, ownId(invitation), settings.nameIdFormat);
      return { departure, memo: { requestId } };
    },

    async finish(invitation, parameters, { requestId = '' }): Promise<Answer> {
      const { realm, callbackUrl } = invitation;
      await waitForTurn(realm.name);
      try {
        const message = readPost(parameters, RESPONSE_LIMITS);
        const expected = { requestId, callbackUrl, audience: ownId(invitation), now: Date.now() };
        const read = await readResponse(message, source, realm, decryptionKeys(realm, settings), expected);
        if ('declined' in read) return { outcome: 'declined', reason: read.declined };
        return { outcome: 'accepted', asserted: assertedBy(read.assertion, settings.profile, expected.now) };
      } catch (error) {
        return invalid(error);
      }
    },

    async readLogout(place, sent) {
      await waitForTurn(place.realm.name);
      try {
        if (settings.profile.id !== undefined)
          throw new BadXml('no_subject', 'With profile.id, a NameID finds no user.');
        const message = typeof sent === 'string' ? readRedirect(sent, REQUEST_LIMITS) : readPost(sent, REQUEST_LIMITS);
        return await readLogout(message, source, place, ownId(place), decryptionKeys(place.realm, settings));
      } catch (error) {
        return invalid(error);
      }
    },

    // Does not read the provider's metadata, since a provider often has none until it has been given Ballast's.
    async descriptor(invitation) {
      await waitForTurn(invitation.realm.name);
      return writeDescriptor(invitation, ownId(invitation), settings);
    },

    async probe() {
      // Through a new source, since a cached copy would hide an outage.
      await peerSource(web, settings).get();
    },
  };
}
