import type { FastifyInstance, FastifyRequest } from 'fastify';
import { tokenMigrationEnd } from '../config/token-migration.js';
import { type Secret, sameSecret } from '../crypto/secret.js';
import type { BatteryReconciler } from '../feed/battery-reconciler.js';
import type { Feed } from '../feed/feed.js';
import { bearerToken } from '../http/bearer.js';
import { LINK_REQUESTS, type LinkReplies, type LinkRequest, linkToken } from '../link/contract.js';
import { isStillVouchedFor, signInByLegacy } from '../login/legacy-login.js';
import type { IdentityParts } from '../login/request-context.js';
import type { Board } from '../overview/board.js';
import { GATEWAY_CLIENT } from '../realms/clients/clients.js';
import { userKind } from '../realms/kinds/users.js';
import { spendEverywhere } from '../realms/limits/receipts.js';
import { announceRevocation } from '../realms/revocations/revocations.js';
import { redeemCode } from '../realms/sessions/codes.js';
import { refreshGrant } from '../realms/sessions/grants.js';
import { readRefreshToken } from '../realms/sessions/refresh-token.js';
import { findLiveSession, logOut } from '../realms/sessions/sessions.js';
import { StashedForms } from '../realms/sessions/stashed-forms.js';
import { keepUntoldApps } from '../realms/sessions/untold-apps.js';
import { checkAccessToken } from '../realms/tokens/presented-tokens.js';
import { isTooLarge } from '../realms/tokens/token-size.js';
import { issuePass, issueTokens } from '../realms/tokens/tokens.js';
import { accountOf } from '../realms/users/account.js';
import { requireArrived } from '../sites/require-arrived.js';
import { parse } from './input.js';
import { requireBearer } from './server.js';
import { reachOf } from './shard-health.js';

/** A parked form of 1 MB grows with each of its two encodings. */
const MAX_BODY_BYTES = 3 * 1024 * 1024;

export type LinkParts = IdentityParts & { feed: Feed; battery: BatteryReconciler; board: Board };

type Calls = { [Call in keyof LinkReplies]: (request: LinkRequest<Call>) => Promise<LinkReplies[Call]> };

function callsOf({ realms, connectors, battery, board }: LinkParts): Calls {
  const stashedForms = new StashedForms();
  return {
    async redeem(request) {
      const realm = await realms.getEnabled(request.realm);
      const access = await redeemCode(realm, GATEWAY_CLIENT, request);
      return 'denied' in access ? null : issuePass(realm, access);
    },

    async renew(request) {
      const realm = await realms.getEnabled(request.realm);
      const token = readRefreshToken(realm, request.refreshToken);
      const access = token && (await refreshGrant(realm, GATEWAY_CLIENT, token));
      if (!access || 'denied' in access || !(await isStillVouchedFor({ realm, connectors }, access))) return null;
      return issuePass(realm, access);
    },

    async renewForApp(request) {
      const realm = await realms.getEnabled(request.realm);
      const token = readRefreshToken(realm, request.refreshToken);
      const client = token && (await realm.clients.get(request.clientId));
      // A confidential client's refresh token is worth nothing without its secret, and must stay so.
      if (
        !token ||
        token.grantId !== request.grantId ||
        !client?.grants.includes('refresh_token') ||
        client.confidential
      )
        return null;
      const access = await refreshGrant(realm, client, token);
      if ('denied' in access) return null;
      try {
        const tokens = await issueTokens(realm, access);
        return { accessToken: tokens.access_token, refreshToken: tokens.refresh_token as string };
      } catch (error) {
        // A gateway would take an error for an outage. The app hears the remedy when it asks the token endpoint.
        if (isTooLarge(error)) return null;
        throw error;
      }
    },

    async checkKeycloakToken(request) {
      await (await realms.get(request.realm)).store.catchUp();
      const realm = await realms.getEnabled(request.realm);
      const live = await checkAccessToken(realm, request.accessToken);
      return live ? { until: realm.settings.keycloak && tokenMigrationEnd(realm.settings) } : null;
    },

    async legacy({ realm: name, value, ...caller }) {
      const realm = await realms.getEnabled(name);
      const access = await signInByLegacy({ realm, connectors }, value, caller);
      return access ? issuePass(realm, access) : null;
    },

    async logout(request) {
      // A disabled realm keeps its sessions, so signing out must still end one.
      const realm = await realms.get(request.realm);
      const token = readRefreshToken(realm, request.refreshToken);
      if (!token) return false;
      return realm.store.transact(async (transaction) => {
        const live = await findLiveSession(realm, transaction, token.sessionId);
        const needsBrowser = await keepUntoldApps(realm, transaction, token.sessionId);
        await logOut(transaction, token.sessionId, token.endsAt);
        return live !== undefined && !needsBrowser;
      });
    },

    async account(request) {
      // A gateway keeps an account until it hears of a change, perhaps from a node that is ahead of this one.
      await (await realms.get(request.realm)).store.catchUp();
      const realm = await realms.getEnabled(request.realm);
      const user = await realm.store.get(userKind, request.userId);
      if (!user) await requireArrived(realm.store, userKind, request.userId);
      return user?.enabled ? accountOf(realm, user) : null;
    },

    park: async ({ realm, address, sealed }) => stashedForms.park(await realms.getEnabled(realm), address, sealed),
    collect: async ({ realm, id }) => stashedForms.collect(await realms.getEnabled(realm), id),

    async spend({ realm: name, id, until, home }) {
      const realm = await realms.getEnabled(name);
      return realm.store.transact((transaction) => spendEverywhere(realm, transaction, { id, until, home }));
    },

    async revoke({ realm, id }) {
      const { store } = await realms.get(realm);
      await store.transact((transaction) => announceRevocation(transaction, { subject: 'token', id }));
      return null;
    },

    shards: () => reachOf(realms.shards),
    report: (delivery) => board.receive(delivery),

    async battery({ current, episode }) {
      battery.offer(current);
      if (episode) await battery.recordEpisode(episode);
      return battery.current;
    },
  };
}

/** Identity's end of the link. */
export function addLinkRoutes(server: FastifyInstance, parts: LinkParts, secret: Secret | undefined): void {
  const calls = callsOf(parts);
  async function answer<Call extends keyof Calls>(call: Call, body: unknown): Promise<string> {
    return JSON.stringify(await calls[call](parse(LINK_REQUESTS[call], body) as LinkRequest<Call>));
  }

  const token = secret && linkToken(secret);
  const isFromGateway = ({ headers }: FastifyRequest): boolean =>
    token !== undefined && sameSecret(bearerToken(headers.authorization) ?? '', token);

  server.register(
    async (link) => {
      link.addHook('onRequest', requireBearer(token, 'BALLAST_GATEWAY_SECRET'));
      for (const call of Object.keys(calls) as (keyof Calls)[]) {
        link.post(`/${call}`, { bodyLimit: MAX_BODY_BYTES, config: { isFromGateway } }, async ({ body }, reply) =>
          reply.type('application/json').send(await answer(call, body)),
        );
      }
      link.post('/feed', async ({ body }, reply) => {
        const request = parse(LINK_REQUESTS.feed, body);
        const { all, main } = parts.realms.shards;
        if (!all.some(({ isServing }) => isServing)) main.requireServing();
        parts.feed.serve(reply.hijack().raw, request);
      });
    },
    { prefix: '/link' },
  );
}
