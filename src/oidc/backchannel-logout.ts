/** OpenID Connect Back-Channel Logout 1.0. */
import { randomUUID } from 'node:crypto';
import { MINUTE, SECOND } from '../config/values.js';
import { signJwt } from '../crypto/jwt.js';
import type { IdentityParts } from '../login/request-context.js';
import { LOGOUT_POLICY, type LogoutNotice } from '../realms/sessions/participants.js';
import { type JobType, PermanentError } from '../store/jobs/job-type.js';

const EVENT = 'http://schemas.openid.net/event/backchannel-logout';
/** Section 4 asks for two minutes at most. Each attempt signs a new token. */
const TOKEN_LIFE = 2 * MINUTE;

export function backchannelLogoutJob({ realms, connectors }: IdentityParts): JobType {
  return {
    ...LOGOUT_POLICY,
    async run({ realm: name, payload, signal }) {
      const { clientId, sid, userId } = payload as LogoutNotice;
      // Disabling a realm or a client does not end the app's own sessions, so the app is still told.
      const realm = await realms.find(name);
      const client = await realm?.clients.get(clientId);
      if (!realm || client?.backchannelLogoutUrl === undefined) return;
      const { now } = realm.store;
      const times = { iat: Math.floor(now / SECOND), exp: Math.floor((now + TOKEN_LIFE) / SECOND) };
      const claims = { iss: realm.issuer, aud: clientId, sub: userId, sid, jti: randomUUID(), typ: 'Logout' };
      const key = realm.keys.signer(realm.settings.tokens.algorithm, now);
      const token = await signJwt([claims, times, { events: { [EVENT]: {} } }], key, 'logout+jwt');
      const headers = { 'content-type': 'application/x-www-form-urlencoded' };
      const { status } = await connectors
        .appsOf(realm, client)
        .ask(client.backchannelLogoutUrl, { method: 'POST', headers, body: `logout_token=${token}` }, signal);
      // Section 2.8 uses 400 for a logout that failed and may work later. So only a redirect is not retried.
      if (status >= 300) throw new (status < 400 ? PermanentError : Error)(`the app ${clientId} answered ${status}`);
    },
  };
}
