import { writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { temporaryFolder } from '../../support/cleanup.js';
import type { Reply } from '../../support/http.js';
import { findProgram, isListening, Program } from '../../support/processes.js';

/** `moved`: the realm is Ballast's. `draining`: logins that began on Keycloak's pages still end there. */
type List = 'moved' | 'draining';

/** Debian's HAProxy at the public address, with the rules that docs/keycloak.md gives. */
export class PublicProxy {
  readonly #folder = temporaryFolder();

  static async start(url: string, servers: { keycloak: string; ballast: string }): Promise<PublicProxy> {
    const proxy = new PublicProxy();
    const { port } = new URL(url);
    const config = `global
  maxconn 200
  nbthread 1
  stats socket ${proxy.#path('admin.sock')} level admin
defaults
  mode http
  option forwardfor
  timeout connect 60s
  timeout client 10m
  timeout server 10m
frontend login
  bind 127.0.0.1:${port}
  http-request set-header x-forwarded-host %[req.hdr(host)]
  http-request set-header x-forwarded-proto http
  http-response set-header x-server %b
  acl moved         path,field(3,/) -m str -f ${proxy.#path('moved')}
  acl draining      path,field(3,/) -m str -f ${proxy.#path('draining')}
  acl keycloak_page url_param(tab_id) -m found
  use_backend keycloak if draining keycloak_page
  use_backend ballast if moved
  default_backend keycloak
${Object.entries(servers)
  .map(([name, address]) => `backend ${name}\n  server ${name} ${new URL(address).host}\n`)
  .join('')}`;
    for (const [name, content] of Object.entries({ config, moved: '', draining: '' })) {
      writeFileSync(proxy.#path(name), content);
    }
    const haproxy = new Program(findProgram('haproxy') as string, ['-db', '-f', proxy.#path('config')]);
    await haproxy.until('HAProxy listens', () => isListening(Number(port)));
    return proxy;
  }

  add(list: List, realm: string): Promise<void> {
    return this.#command(`add acl ${this.#path(list)} ${realm}`);
  }

  remove(list: List, realm: string): Promise<void> {
    return this.#command(`del acl ${this.#path(list)} ${realm}`);
  }

  /** It holds from the next request on, also on connections that are open. */
  async #command(line: string): Promise<void> {
    const socket = connect(this.#path('admin.sock'));
    socket.write(`${line}\n`);
    const fault = (await text(socket)).trim();
    if (fault) throw new Error(`HAProxy answered "${line}" with: ${fault}`);
  }

  #path(name: string): string {
    return join(this.#folder, name);
  }
}

export function serverOf({ headers }: Reply): string {
  return String(headers['x-server']);
}
