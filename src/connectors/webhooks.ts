/** Delivers audit events as Standard Webhooks 1.0 describes. */

import { createHmac } from 'node:crypto';
import { signingKeyOf, type Webhook } from '../config/audit.js';
import { HOUR, SECOND } from '../config/values.js';
import type { HttpRequest } from '../outbound/http-target.js';
import { type Delivery, type ShownEvent, showEvent } from '../realms/audit/events.js';
import { eventKind } from '../realms/kinds/audit.js';
import type { Realms } from '../realms/registry/realms.js';
import { type JobPolicy, type JobType, PermanentError } from '../store/jobs/job-type.js';
import { type Connectors, webhookIn } from './connectors.js';

/** A delivery is tried for about 19 hours, which is less than any event is kept. */
const POLICY: JobPolicy = {
  maxRunning: 500,
  maxRunningPerRealm: 50,
  maxRunningPerDestination: 10,
  maxAttempts: 30,
  maxBackOff: HOUR,
};
const GONE = 410;

/** Each attempt has the same id, for the receiver to drop repeats, and a time of its own. */
function signedRequest({ secret }: Webhook, event: ShownEvent, now: number): HttpRequest {
  const body = JSON.stringify({ type: event.type, timestamp: event.at, data: event });
  const sentAt = String(Math.floor(now / SECOND));
  const signature = createHmac('sha256', signingKeyOf(secret)).update(`${event.id}.${sentAt}.${body}`).digest('base64');
  const headers = {
    'content-type': 'application/json',
    'webhook-id': event.id,
    'webhook-timestamp': sentAt,
    'webhook-signature': `v1,${signature}`,
  };
  return { method: 'POST', headers, body };
}

export function webhookJob(realms: Realms, connectors: Connectors): JobType {
  return {
    ...POLICY,
    async run({ realm: realmName, payload, signal }) {
      const { webhook: name, eventId } = payload as Delivery;
      let realm = await realms.find(realmName);
      if (realm && !webhookIn(realm, name)) {
        // The webhook may be so new that this node has not loaded it yet.
        await realm.store.catchUp();
        realm = await realms.find(realmName);
      }
      const webhook = realm && webhookIn(realm, name);
      if (!realm || !webhook) return;
      const record = await realm.store.get(eventKind, eventId);
      if (!record) throw new PermanentError('the event is past its retention');
      const request = signedRequest(webhook, showEvent(realm.name, record), realm.store.now);
      const { status } = await connectors.receiverOf(realm, name, webhook).ask(webhook.url, request, signal);
      if (status >= 300) throw new (status === GONE ? PermanentError : Error)(`the webhook ${name} answered ${status}`);
    },
  };
}
