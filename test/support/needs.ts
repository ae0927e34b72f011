import { existsSync } from 'node:fs';
import { describe, test } from 'vitest';
import { findProgram } from './processes.js';

/** Each outside part, as the Debian package that has it and a check that it is there. */
const PARTS = {
  postgresql: () => findProgram('initdb'),
  chromium: () => findProgram('chromium'),
  'firefox-esr': () => findProgram('firefox-esr'),
  'util-linux': () => findProgram('prlimit'),
  slapd: () => findProgram('slapd'),
  'nginx-light': () => findProgram('nginx'),
  caddy: () => findProgram('caddy'),
  'redis-server': () => findProgram('redis-server'),
  haproxy: () => findProgram('haproxy'),
  prometheus: () => findProgram('prometheus') && findProgram('promtool'),
  pgbouncer: () => findProgram('pgbouncer'),
  xmlsec1: () => findProgram('xmlsec1'),
  'php-cli': () => findProgram('php'),
  'php-xml': () => existsSync('/usr/share/doc/php-xml'),
  'php-mbstring': () => existsSync('/usr/share/doc/php-mbstring'),
  simplesamlphp: () => existsSync('/usr/share/simplesamlphp/www'),
  'libapache2-mod-auth-mellon': () => existsSync('/usr/lib/apache2/modules/mod_auth_mellon.so'),
  apache2: () => findProgram('apache2'),
  'libapache2-mod-auth-openidc': () => existsSync('/usr/lib/apache2/modules/mod_auth_openidc.so'),
};

/** A suite that needs outside parts. Without them it is skipped, with the install line; in CI it fails. */
export function describeWith(parts: (keyof typeof PARTS)[], name: string, suite: () => void): void {
  const missing = parts.filter((part) => !PARTS[part]());
  if (missing.length === 0) {
    describe(name, suite);
    return;
  }
  const message = `${name}: skipped; it needs "apt-get install ${missing.join(' ')}"`;
  test(name, (context) => {
    if (process.env.CI === 'true') throw new Error(message);
    process.stderr.write(`${message}\n`);
    context.skip(message);
  });
}
