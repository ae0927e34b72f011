import { createPublicKey } from 'node:crypto';
import { chmodSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { startOauth2Proxy } from '../../test/peers/support/oauth2-proxy.js';
import { startApache } from '../../test/support/apache.js';
import { temporaryFolder } from '../../test/support/cleanup.js';
import { reservePort } from '../../test/support/ports.js';
import { requireProgram, startModule, startServer } from '../servers.js';

/** What every gateway is given: one upstream, and the realm whose tokens pass. */
export interface Setting {
  upstream: string;
  issuer: string;
  jwk: { kid: string; kty: string };
}

export interface Peer {
  url: string;
  pids: number[];
}

/** Servers that drop root must still read their files. */
function writeReadable(name: string, text: string): string {
  const folder = temporaryFolder();
  chmodSync(folder, 0o755);
  writeFileSync(join(folder, name), text);
  return join(folder, name);
}

function publicKeyFile({ jwk }: Setting): string {
  const pem = createPublicKey({ key: jwk, format: 'jwk' }).export({ type: 'spki', format: 'pem' });
  return writeReadable('key.pem', pem.toString());
}

async function onFreePort(start: (port: number) => Promise<number>): Promise<Peer> {
  const port = await reservePort();
  return { url: `http://127.0.0.1:${port}`, pids: [await start(port)] };
}

function nginx(upstreams: string, server: string): Promise<Peer> {
  return onFreePort((port) => {
    const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((use) => `${use}_temp_path ${use};`);
    const file = writeReadable(
      'nginx.conf',
      `daemon off; worker_processes 1; pid nginx.pid; events { worker_connections 4096; }
       http {
         ${temporary.join(' ')} access_log off; keepalive_requests 100000000; keepalive_timeout 600s;
         proxy_http_version 1.1; ${upstreams}
         server { listen 127.0.0.1:${port}; ${server} }
       }`,
    );
    return startServer(requireProgram('nginx'), ['-p', join(file, '..'), '-c', file, '-e', 'stderr'], port);
  });
}

function nginxUpstream(name: string, url: string): string {
  return `upstream ${name} { server ${new URL(url).host}; keepalive 64; keepalive_requests 100000000; }`;
}

export function startUpstream(): Promise<Peer> {
  return nginx('', `default_type application/json; return 200 '{"orders":[]}';`);
}

export function startPlainNginx({ upstream }: Setting): Promise<Peer> {
  return nginx(nginxUpstream('app', upstream), 'location / { proxy_pass http://app; proxy_set_header Connection ""; }');
}

/** Its cost is that of both processes. */
export async function startAuthRequest(setting: Setting): Promise<Peer> {
  const verifier = await onFreePort((port) =>
    startModule(new URL('./caching-verifier.js', import.meta.url), { ...setting, port }),
  );
  const { url, pids } = await nginx(
    nginxUpstream('app', setting.upstream) + nginxUpstream('verifier', verifier.url),
    `location = /verify {
       internal; proxy_pass http://verifier; proxy_pass_request_body off;
       proxy_set_header Connection ""; proxy_set_header Content-Length "";
     }
     location / {
       auth_request /verify; auth_request_set $user $upstream_http_x_user_id; proxy_pass http://app;
       proxy_set_header Connection ""; proxy_set_header Authorization ""; proxy_set_header X-User-Id $user;
     }`,
  );
  return { url, pids: [...pids, ...verifier.pids] };
}

export function startHaproxy(setting: Setting): Promise<Peer> {
  return onFreePort((port) => {
    const file = writeReadable(
      'haproxy.cfg',
      `global
         nbthread 1
         maxconn 1000
       defaults
         mode http
         timeout connect 5s
         timeout client 60s
         timeout server 60s
         http-reuse always
       listen gateway
         bind 127.0.0.1:${port}
         http-request set-var(txn.token) http_auth_bearer
         http-request set-var(txn.now) date
         http-request deny status 401 unless { var(txn.token),jwt_verify(RS256,"${publicKeyFile(setting)}") -m int 1 }
         http-request deny status 401 unless { var(txn.token),jwt_payload_query('$.iss') -m str ${setting.issuer} }
         http-request deny status 401 unless { var(txn.token),jwt_payload_query('$.exp','int'),sub(txn.now) -m int gt 0 }
         http-request set-header X-User-Id %[var(txn.token),jwt_payload_query('$.sub')]
         http-request del-header Authorization
         server app ${new URL(setting.upstream).host}\n`,
    );
    return startServer(requireProgram('haproxy'), ['-db', '-f', file], port);
  });
}

export function startModAuthOpenidc(setting: Setting): Promise<Peer> {
  requireProgram('apache2', 'apache2 libapache2-mod-auth-openidc');
  const lines = [
    ...['ServerLimit 1', 'StartServers 1', 'ThreadsPerChild 64', 'MaxRequestWorkers 64', 'MaxKeepAliveRequests 0'],
    'OIDCCryptoPassphrase benchmark-only',
    `OIDCOAuthVerifyCertFiles ${setting.jwk.kid}#${publicKeyFile(setting)}`,
    'OIDCPassClaimsAs none',
    '<Location />',
    'AuthType oauth20',
    `Require claim iss:${setting.issuer}`,
    'OIDCAuthNHeader X-User-Id',
    `ProxyPass ${setting.upstream}/`,
    '</Location>',
  ];
  return onFreePort(async (port) => (await startApache(port, lines)).child.pid as number);
}

/** It checks the token's signature and audience at each request, and logs nothing. */
export function startBearerOauth2Proxy({ issuer, upstream }: Setting): Promise<Peer> {
  const flags = {
    provider: 'oidc',
    'oidc-issuer-url': issuer,
    'client-id': 'shop',
    'client-secret': 'unused',
    upstream,
    'skip-jwt-bearer-tokens': true,
    'api-route': '^/',
    'request-logging': false,
    'auth-logging': false,
  };
  return onFreePort(async (port) => (await startOauth2Proxy(port, flags, { GOMAXPROCS: '1' })).child.pid as number);
}

export function startFastify(setting: Setting): Promise<Peer> {
  return onFreePort((port) => startModule(new URL('./fastify-peer.js', import.meta.url), { ...setting, port }));
}
