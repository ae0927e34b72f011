import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Attribute, Change, Client } from 'ldapts';
import type { KeyPair } from './certificates.js';
import { temporaryFolder } from './cleanup.js';
import { reservePort } from './ports.js';
import { findProgram, isListening, Program } from './processes.js';

export const SUFFIX = 'dc=acme,dc=test';
export const PEOPLE = `ou=people,${SUFFIX}`;
export const GROUPS = `ou=groups,${SUFFIX}`;
export const SERVICE = { bindDn: `cn=ballast,${SUFFIX}`, bindPassword: 'password-of-the-service' };
export const PASSWORD = 'pässword in the directory';

const ADMIN = { dn: `cn=admin,${SUFFIX}`, password: 'password-of-the-admin' };
/** The arc that RFC 5612 sets aside for examples. */
const ARC = '1.3.6.1.4.1.32473';
const TEXT = 'EQUALITY caseIgnoreMatch SYNTAX 1.3.6.1.4.1.1466.115.121.1.15';
/** Other vendors' attributes, by name alone. slapd gives them no meaning. */
const FOREIGN_ATTRIBUTES = {
  objectGUID: 'EQUALITY octetStringMatch SYNTAX 1.3.6.1.4.1.1466.115.121.1.40',
  objectCategory: TEXT,
  sAMAccountName: TEXT,
  userAccountControl: TEXT,
  accountExpires: TEXT,
  pwdLastSet: TEXT,
  nsAccountLock: TEXT,
};

type Values = Record<string, string | string[] | Buffer[]>;

/** Debian's OpenLDAP on loopback, in a temporary folder, with none of the system's configuration. */
export class Slapd {
  readonly url: string;
  readonly secureUrl: string;
  #program!: Program;

  private constructor(
    private readonly file: string,
    readonly port: number,
    private readonly securePort: number | undefined,
  ) {
    this.url = `ldap://127.0.0.1:${port}`;
    this.secureUrl = `ldaps://127.0.0.1:${securePort}`;
  }

  /** @param options.lines Go before the database's access rules. */
  static async start({ tls, lines = [] }: { tls?: KeyPair & { ca: string }; lines?: string[] } = {}): Promise<Slapd> {
    const folder = temporaryFolder();
    mkdirSync(join(folder, 'data'));
    const config = [
      ...['core', 'cosine', 'inetorgperson'].map((name) => `include /etc/ldap/schema/${name}.schema`),
      ...Object.entries(FOREIGN_ATTRIBUTES).map(
        ([name, rules], index) => `attributetype ( ${ARC}.1.${index} NAME '${name}' ${rules} )`,
      ),
      `objectclass ( ${ARC}.2.1 NAME 'user' AUXILIARY MAY ( ${Object.keys(FOREIGN_ATTRIBUTES).join(' $ ')} ) )`,
      'modulepath /usr/lib/ldap',
      'moduleload back_mdb',
      'moduleload ppolicy',
      // As Active Directory does, take a name with an empty password for an anonymous bind.
      'allow bind_anon_dn',
      ...(tls
        ? [`TLSCACertificateFile ${tls.ca}`, `TLSCertificateFile ${tls.cert}`, `TLSCertificateKeyFile ${tls.key}`]
        : []),
      'database mdb',
      `directory ${join(folder, 'data')}`,
      'dbnosync',
      `suffix ${SUFFIX}`,
      `rootdn ${ADMIN.dn}`,
      `rootpw ${ADMIN.password}`,
      ...lines,
      'access to attrs=userPassword by anonymous auth',
      'access to * by users read',
    ];
    const file = join(folder, 'slapd.conf');
    writeFileSync(file, `${config.join('\n')}\n`);
    const slapd = new Slapd(file, await reservePort(), tls && (await reservePort()));
    await slapd.run();
    await slapd.add(SUFFIX, { objectClass: ['dcObject', 'organization'], o: 'Acme' });
    for (const dn of [PEOPLE, GROUPS]) await slapd.add(dn, { objectClass: 'organizationalUnit' });
    await slapd.add(SERVICE.bindDn, { objectClass: 'person', sn: 'Service', userPassword: SERVICE.bindPassword });
    return slapd;
  }

  /** A line for each connection and request. */
  get log(): string {
    return this.#program.output;
  }

  async run(): Promise<void> {
    const urls = this.securePort ? `${this.url} ${this.secureUrl}` : this.url;
    this.#program = new Program(findProgram('slapd') as string, ['-f', this.file, '-h', urls, '-d', 'stats']);
    await this.#program.until('slapd listens', () => isListening(this.port));
  }

  stop(): Promise<void> {
    return this.#program.stop();
  }

  async asAdmin<Result>(work: (client: Client) => Promise<Result>): Promise<Result> {
    const client = new Client({ url: this.url });
    await client.bind(ADMIN.dn, ADMIN.password);
    return work(client).finally(() => client.unbind());
  }

  add(dn: string, values: Values): Promise<void> {
    return this.asAdmin((client) => client.add(dn, attributesOf(values)));
  }

  /** Gives the DN. */
  async addPerson(uid: string, values: Values = {}, dn = `uid=${uid},${PEOPLE}`): Promise<string> {
    const person = { objectClass: ['inetOrgPerson', 'user'], uid, cn: uid, sn: 'Tester', userPassword: PASSWORD };
    await this.add(dn, { ...person, ...values });
    return dn;
  }

  addGroup(name: string, member: string[]): Promise<void> {
    return this.add(`cn=${name},${GROUPS}`, { objectClass: 'groupOfNames', member });
  }

  change(dn: string, values: Values): Promise<void> {
    const changes = attributesOf(values).map((modification) => new Change({ operation: 'replace', modification }));
    return this.asAdmin((client) => client.modify(dn, changes));
  }

  rename(dn: string, rdn: string): Promise<void> {
    return this.asAdmin((client) => client.modifyDN(dn, rdn));
  }

  remove(dn: string): Promise<void> {
    return this.asAdmin((client) => client.del(dn));
  }

  async idOf(dn: string): Promise<string> {
    const found = await this.asAdmin((client) => client.search(dn, { scope: 'base', attributes: ['entryUUID'] }));
    return found.searchEntries[0]?.entryUUID as string;
  }
}

function attributesOf(values: Values): Attribute[] {
  return Object.entries(values).map(([type, value]) => new Attribute({ type, values: [value].flat() as string[] }));
}
