import type { RequestListener } from 'node:http';
import type { FastifyInstance } from 'fastify';
import type { Registry } from 'prom-client';
import type { Config } from '../config/schema.js';
import { SECOND } from '../config/values.js';
import { Connectors } from '../connectors/connectors.js';
import { closeOutdated } from '../connectors/outdated.js';
import { recheckJob } from '../connectors/recheck.js';
import { webhookJob } from '../connectors/webhooks.js';
import type { Secret } from '../crypto/secret.js';
import { BatteryReconciler } from '../feed/battery-reconciler.js';
import { Feed } from '../feed/feed.js';
import { ApiTraffic } from '../http/api-traffic.js';
import type { Listener } from '../http/listener.js';
import { withOperatorsLogin } from '../keycloak-admin/operators-login.js';
import { keycloakAdminRoutes } from '../keycloak-admin/routes.js';
import { addKeycloakAdminApi } from '../keycloak-admin/server.js';
import type { BatteryState, BatterySwitch } from '../link/battery.js';
import { createIdentityServer } from '../login/server.js';
import { mailJob } from '../mail/mail-job.js';
import { realmsLackingMail } from '../mail/needs-mail.js';
import { traceRequests } from '../management/api-tracing.js';
import { addLinkRoutes } from '../management/link-routes.js';
import { addLoginCounter } from '../management/login-counter.js';
import type { Route } from '../management/route.js';
import { type ApiParts, identityRoutes } from '../management/routes.js';
import { addShardGauges, closedRealmFaults, reachOf, shardFaults } from '../management/shard-health.js';
import { addSiteGauges, siteHealth } from '../management/site-health.js';
import { backchannelLogoutJob } from '../oidc/backchannel-logout.js';
import { deviceLogin } from '../oidc/device-pages.js';
import { openIdConnect } from '../oidc/protocol.js';
import type { Outbound } from '../outbound/outbound.js';
import type { Board } from '../overview/board.js';
import type { Health, Observed } from '../overview/health.js';
import { keepTallies, TALLY_PAUSE } from '../realms/audit/activity.js';
import { WEBHOOK_JOB } from '../realms/audit/events.js';
import { RECHECK_JOB, resumeRechecks } from '../realms/federation/recheck-schedule.js';
import { keyRotation } from '../realms/keys/signing-key-rotation.js';
import { EXPIRING_KINDS, INDEXED_KINDS } from '../realms/kinds/all.js';
import { answerMailRequest, MAIL_REQUEST_JOB } from '../realms/mailing/mail-requests.js';
import { MAIL_JOB } from '../realms/mailing/outbox.js';
import { CLEAR_DELETED_REALM_JOB, clearRestOfDeletedRealm } from '../realms/merging/deleted-realms.js';
import {
  dissolveGroup,
  EMPTY_SCIM_GROUP_JOB,
  forgetProvisioningIfDeleted,
} from '../realms/provisioning/scim-members.js';
import type { Realms } from '../realms/registry/realms.js';
import { TAKE_FROM_USERS_JOB } from '../realms/resources/user-holders.js';
import { FORGET_SESSIONS_JOB } from '../realms/revocations/epochs.js';
import { LOGOUT_JOBS } from '../realms/sessions/participants.js';
import { forgetEndedSessions } from '../realms/sessions/sessions.js';
import { Declarations } from '../realms/setup/api-declarations.js';
import { ADMIT_AWAITING_JOB, admitAwaiting } from '../realms/setup/awaited-groups.js';
import { FileReconciler } from '../realms/setup/file-reconciler.js';
import { takeFromUsers } from '../realms/setup/take-from-users.js';
import { samlLogoutJob } from '../saml/logout-notice.js';
import { saml } from '../saml/protocol.js';
import { addScim } from '../scim/protocol.js';
import type { Sites } from '../sites/sites.js';
import { settleMoves } from '../store/shards/unfinished-moves.js';
import { isUnavailable } from '../telemetry/errors.js';
import type { Log } from '../telemetry/log.js';
import type { Tracer } from '../telemetry/tracer.js';

export interface IdentityOptions {
  realms: Realms;
  sites: Sites;
  board: Board;
  outbound: Outbound;
  listener: Listener;
  management: FastifyInstance;
  metrics: Registry;
  tracer: Tracer | undefined;
  gatewaySecret: Secret | undefined;
  /** The console's origins, unless the file sets `consoleOrigins`. */
  ownOrigins: string[];
  /** Whether the file's realms are written to the database. */
  apply: boolean;
  log: Log;
}

/** Login, the management API and identity's end of the link. */
export class IdentityRole implements Observed {
  readonly #traffic: ApiTraffic;
  /** The paths of the public URLs. The identity server reads this very list on each request. */
  readonly #prefixes: string[] = [];
  readonly #declarations: Declarations;
  readonly #file: FileReconciler;
  readonly #connectors: Connectors;
  readonly #closedRealms: () => Promise<string[]>;
  #battery!: BatteryReconciler;
  #server!: FastifyInstance;
  #feed: Feed | undefined;

  constructor(private readonly options: IdentityOptions) {
    this.#declarations = new Declarations(options.realms, options.log);
    this.#file = new FileReconciler(options.realms, options.log);
    this.#connectors = new Connectors(options.outbound);
    this.#closedRealms = closedRealmFaults(options.realms.shards);
    this.#traffic = new ApiTraffic(options.metrics);
    this.observe(options.management);
    addShardGauges(options.metrics, options.realms.shards);
    addLoginCounter(options.metrics, options.realms.audit);
    addSiteGauges(options.metrics, options.sites);
  }

  async start(config: Config): Promise<void> {
    const { realms, board, listener, management, gatewaySecret, log } = this.options;
    const connectors = this.#connectors;
    await this.configure(config);
    await closeOutdated(connectors, realms, log);
    for (const shard of realms.shards.all)
      shard.startBackgroundWork(
        EXPIRING_KINDS,
        {
          [FORGET_SESSIONS_JOB]: async (name, userId) => {
            const realm = await realms.get(name);
            // Deleting a user raises their epoch at every site, so this job also follows each deletion.
            if (userId !== null) await forgetProvisioningIfDeleted(realm, userId as string);
            await forgetEndedSessions(realm, userId as string | null);
          },
          [MAIL_REQUEST_JOB]: async (realm, request) => {
            await answerMailRequest(await realms.get(realm), request);
            shard.wakeJobs({ type: MAIL_JOB, realm, destination: '' });
          },
          [MAIL_JOB]: mailJob(realms),
          [LOGOUT_JOBS.oidc]: backchannelLogoutJob({ realms, connectors }),
          [LOGOUT_JOBS.saml]: samlLogoutJob({ realms, connectors }),
          [WEBHOOK_JOB]: webhookJob(realms, connectors),
          [EMPTY_SCIM_GROUP_JOB]: (realm, id) => dissolveGroup(shard.realm(realm), id as string),
          [TAKE_FROM_USERS_JOB]: (realm, id) => takeFromUsers(shard.realm(realm), id as string),
          [ADMIT_AWAITING_JOB]: (realm, ids) => admitAwaiting(shard.realm(realm), ids as string[]),
          [CLEAR_DELETED_REALM_JOB]: (realm) => clearRestOfDeletedRealm(shard, realm),
          [RECHECK_JOB]: recheckJob(realms, connectors, log),
        },
        [keyRotation(realms.masterKey), () => settleMoves(realms.shards, shard)],
      );
    for (const shard of realms.shards.all) {
      shard.startIndexing(INDEXED_KINDS);
      shard.every(TALLY_PAUSE, keepTallies);
      shard.every(SECOND, resumeRechecks(realms.masterKey));
    }
    this.#battery = await BatteryReconciler.open(realms.shards, log);
    this.#feed = await Feed.open(realms, this.#battery, log);
    addLinkRoutes(management, { realms, connectors, board, battery: this.#battery, feed: this.#feed }, gatewaySecret);

    const options = { log, trustedProxies: config.trustedProxies, prefixes: this.#prefixes };
    const server = createIdentityServer(
      { realms, connectors },
      { oidc: openIdConnect(gatewaySecret), saml, device: deviceLogin },
      options,
    );
    this.observe(server);
    addScim(server, realms);
    addKeycloakAdminApi(server, this.keycloakRoutes, { realms, isPublic: true });
    await server.ready();
    this.#server = server;
    listener.serve(server.routing);
  }

  /** For a listener that serves the API. It then gives operators their tokens too. */
  withLogin(api: RequestListener): RequestListener {
    return withOperatorsLogin(api, this.#server.routing);
  }

  /** Counts and traces a server's requests. */
  observe(server: FastifyInstance): void {
    this.#traffic.measure(server);
    if (this.options.tracer) traceRequests(server, this.options.tracer);
  }

  get routes(): Route[] {
    return identityRoutes(this.#apiParts);
  }

  get keycloakRoutes(): Route[] {
    return keycloakAdminRoutes(this.#apiParts);
  }

  get #apiParts(): ApiParts {
    const { realms, sites } = this.options;
    return { realms, sites, declarations: this.#declarations };
  }

  async configure(config: Config): Promise<void> {
    this.options.sites.settings = config;
    this.options.realms.configure({
      mail: config.mail,
      consoleOrigins: config.consoleOrigins ?? this.options.ownOrigins,
    });
    this.#declarations.templates = config.templates;
    if (this.options.apply) await this.#file.apply(config);
    for (const { publicUrl } of [config, ...Object.values(config.realms)]) {
      const path = publicUrl === undefined ? '/' : new URL(publicUrl).pathname;
      if (path !== '/' && !this.#prefixes.includes(path)) this.#prefixes.push(path);
    }
    if (!config.mail) await this.#warnOfMissingMail();
  }

  async health(): Promise<Health> {
    const { shards } = this.options.realms;
    const [{ reached, unreached }, closed] = await Promise.all([reachOf(shards), this.#closedRealms()]);
    const fault =
      shards.all.length > 1
        ? `these shards are not answering: ${unreached.join(', ')}`
        : 'the database is not answering';
    const site = siteHealth(this.options.sites);
    const detail =
      [...(unreached.length > 0 ? [fault] : []), ...shardFaults(shards), ...closed, ...site.faults].join('; ') || 'ok';
    return { ready: reached.length > 0 && site.ready, detail, battery: await this.battery() };
  }

  async battery(): Promise<BatteryState> {
    const { current } = this.#battery;
    return { ...current, on: current.until > Date.now() };
  }

  async switchBattery(next: BatterySwitch): Promise<void> {
    this.#battery.offer(next);
  }

  close(): void {
    this.#file.close();
    this.#feed?.close();
    this.#connectors.close();
  }

  async #warnOfMissingMail(): Promise<void> {
    try {
      const realms = await realmsLackingMail(this.options.realms);
      if (realms.length === 0) return;
      this.options.log.warn({ realms }, 'accounts.registration and accounts.verifyEmail need a mail server; set mail');
    } catch (error) {
      // A warning is not worth failing a start or a reload for.
      if (!isUnavailable(error)) throw error;
    }
  }
}
