/** The real Keycloak, in production mode on PostgreSQL, on loopback. */
import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { temporaryFolder } from '../../support/cleanup.js';
import type { Urls } from '../../support/command.js';
import { bearer, type Reply, send } from '../../support/http.js';
import { reservePort } from '../../support/ports.js';
import { Program } from '../../support/processes.js';
import { installed } from './installed.js';

export const ADMIN = { username: 'admin', password: 'admin-password-for-tests' };

/** A test's server ends before Java's optimizing compiler has paid for itself. A benchmark's must have it. */
const QUICK_START = process.env.VITEST ? '-XX:TieredStopAtLevel=1' : '';

/** A running Keycloak, as its admin sees it. */
export class Keycloak {
  #token = { value: '', renewAt: 0 };

  constructor(readonly url: string) {}

  /** Its address in the shape of Ballast's, so that one `App` or browser serves for both. */
  get urls(): Urls {
    return { identity: this.url, gateway: this.url, management: this.url };
  }

  /** A call to the admin API, under `/admin`. Text is sent as XML, and any other content as JSON. */
  async admin(method: string, path: string, content?: unknown): Promise<Reply> {
    const headers = bearer(await this.#adminToken());
    const sending =
      typeof content === 'string'
        ? { body: content, headers: { ...headers, 'content-type': 'application/xml' } }
        : { json: content, headers };
    const reply = await send(`${this.url}/admin${path}`, { method, ...sending });
    if (reply.status >= 400) throw new Error(`Keycloak answered ${method} ${path} with ${reply.status}: ${reply.text}`);
    return reply;
  }

  /** Makes the realm from its export, in place of any of that name. */
  async loadRealm(representation: { realm: string }): Promise<void> {
    const path = `/realms/${encodeURIComponent(representation.realm)}`;
    if ((await send(this.url + path)).status !== 404) await this.admin('DELETE', path);
    await this.admin('POST', '/realms', representation);
    // The right to manage a realm is a role, which a token from before the realm lacks.
    this.#token.renewAt = 0;
  }

  async #adminToken(): Promise<string> {
    if (performance.now() >= this.#token.renewAt) {
      const form = { grant_type: 'password', client_id: 'admin-cli', ...ADMIN };
      const reply = await send(`${this.url}/realms/master/protocol/openid-connect/token`, { form });
      if (reply.status !== 200) throw new Error(`Keycloak refused its admin: ${reply.text}`);
      this.#token = { value: reply.json.access_token, renewAt: performance.now() + reply.json.expires_in * 500 };
    }
    return this.#token.value;
  }
}

/** A Keycloak of the caller's own, which it can stop, start again and export. */
export class KeycloakServer extends Keycloak {
  readonly #env: NodeJS.ProcessEnv;

  private constructor(url: string, database: string, variables: NodeJS.ProcessEnv) {
    super(url);
    // Java looks names up in this file alone, so no realm can make it reach a host by name.
    const hosts = join(temporaryFolder(), 'hosts');
    writeFileSync(hosts, '127.0.0.1 localhost\n');
    const { username, host, pathname } = new URL(database);
    this.#env = {
      PATH: process.env.PATH,
      JAVA_HOME: installed('java', 'lib/jvm'),
      JAVA_OPTS_APPEND: `-Djdk.net.hosts.file=${hosts} ${QUICK_START}`,
      KC_DB_URL: `jdbc:postgresql://${host}${pathname}`,
      KC_DB_USERNAME: username,
      // The default cache looks for other members of a cluster.
      KC_CACHE: 'local',
      KC_HTTP_ENABLED: 'true',
      KC_HTTP_HOST: '127.0.0.1',
      KC_HTTP_PORT: new URL(url).port,
      KC_HOSTNAME: url,
      KC_BOOTSTRAP_ADMIN_USERNAME: ADMIN.username,
      KC_BOOTSTRAP_ADMIN_PASSWORD: ADMIN.password,
      ...variables,
    };
  }

  /**
   * @param database A PostgreSQL URL.
   * @param variables Keycloak's settings, such as `KC_HOSTNAME`.
   */
  static async create(database: string, variables: NodeJS.ProcessEnv = {}): Promise<KeycloakServer> {
    return new KeycloakServer(`http://127.0.0.1:${await reservePort()}`, database, variables);
  }

  /** Runs `kc.sh start`, and waits until it serves. */
  async start(): Promise<Program> {
    const program = new Program(installed('keycloak', 'bin/kc.sh'), ['start', '--optimized'], { env: this.#env });
    const serves = async (): Promise<boolean> =>
      (await send(`${this.url}/realms/master`).catch(() => undefined))?.status === 200;
    await program.until('Keycloak serves', serves, 300);
    return program;
  }

  /** Runs `kc.sh export`, and gives the folder. */
  async export(...args: string[]): Promise<string> {
    const folder = temporaryFolder();
    const all = ['export', '--optimized', '--dir', folder, ...args];
    await promisify(execFile)(installed('keycloak', 'bin/kc.sh'), all, { env: this.#env });
    return folder;
  }
}
