import { type Entry, EqualityFilter } from 'ldapts';
import type { Layout } from '../config/ldap.js';
import type { Identity } from '../realms/federation/identity.js';
import { badReply, toIdentity } from './connector.js';

/** Active Directory's id, and the one attribute that is read as bytes. */
export const GUID = 'objectGUID';
/** Each vendor's marks of a closed account. A server ignores the names that it does not know. */
const STATUS_ATTRIBUTES = [
  'userAccountControl',
  'msDS-UserAccountDisabled',
  'accountExpires',
  'pwdAccountLockedTime',
  'nsAccountLock',
];
/** When the password was last set. Active Directory's is a FILETIME. OpenLDAP's, 389's and FreeIPA's are generalized times. */
const PASSWORD_FILETIME = 'pwdLastSet';
const PASSWORD_TIMES = ['pwdChangedTime', 'pwdUpdateTime', 'krbLastPwdChange'];
const GENERALIZED_TIME = /^(\d{4})(\d\d)(\d\d)(\d\d)(\d\d)(\d\d)(\.\d+)?Z$/;
/** Earlier than any time, since OpenLDAP records none until the first change. */
const NO_PASSWORD_TIME = -1;
const ACCOUNTDISABLE = 0x2;
/** OpenLDAP's lock by an administrator. Any other time is a wait after wrong passwords, which anyone can cause. */
const LOCKED_FOR_GOOD = '000001010000Z';
const FILETIME_EPOCH = Date.UTC(1601, 0, 1);
const FILETIME_TICKS_PER_MS = 10_000;

function fromFiletime(ticks: number): number {
  return FILETIME_EPOCH + ticks / FILETIME_TICKS_PER_MS;
}

function isGuid(attribute: string): boolean {
  return attribute.toLowerCase() === GUID.toLowerCase();
}

/** Windows stores a GUID's first three fields little-endian. Swapping them converts either way. */
function swapGuid(bytes: Buffer): Buffer {
  const swapped = Buffer.from(bytes);
  for (const [start, end] of [
    [0, 4],
    [4, 6],
    [6, 8],
  ])
    swapped.subarray(start, end).reverse();
  return swapped;
}

function formatGuid(bytes: Buffer): string {
  return swapGuid(bytes)
    .toString('hex')
    .replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
}

/** An attribute's values as text, whatever the case of its name. Other binary values are left out. */
export function valuesOf(entry: Entry, attribute: string): string[] {
  const key = Object.keys(entry).find((name) => name.toLowerCase() === attribute.toLowerCase());
  const values = key === undefined ? [] : [entry[key] ?? []].flat();
  if (!isGuid(attribute)) return values.filter((value) => typeof value === 'string');
  return values
    .map((value) => Buffer.from(value))
    .filter((bytes) => bytes.length === 16)
    .map(formatGuid);
}

export function idFilter({ fields }: Layout, id: string): EqualityFilter {
  const value = isGuid(fields.id) ? swapGuid(Buffer.from(id.replaceAll('-', ''), 'hex')) : id;
  return new EqualityFilter({ attribute: fields.id, value });
}

export function attributesToRead({ fields, further }: Layout): string[] {
  return [
    ...new Set([
      ...Object.values(fields),
      ...Object.values(further),
      ...STATUS_ATTRIBUTES,
      PASSWORD_FILETIME,
      ...PASSWORD_TIMES,
    ]),
  ];
}

/** What the directory gives a user: paths of groups, and ids of roles. */
export type Memberships = Pick<Identity, 'groups' | 'roles'>;

export const NO_MEMBERSHIPS: Memberships = { groups: [], roles: [] };

/** A user's entry in the directory. */
export class Person {
  constructor(
    private readonly entry: Entry,
    private readonly layout: Layout,
  ) {}

  get dn(): string {
    return this.entry.dn;
  }

  get id(): string | undefined {
    const [id, second] = valuesOf(this.entry, this.layout.fields.id);
    return id && second === undefined ? id : undefined;
  }

  get username(): string | undefined {
    return this.#first(this.layout.fields.username);
  }

  /**
   * When the password was last set. It is 0 while Active Directory demands a new password, as it does after most
   * resets.
   */
  get passwordChangedAt(): number {
    const ticks = Number(this.#first(PASSWORD_FILETIME));
    if (Number.isFinite(ticks)) return ticks === 0 ? 0 : Math.floor(fromFiletime(ticks));
    const times = PASSWORD_TIMES.map((attribute) => this.#first(attribute) ?? '')
      .filter((text) => GENERALIZED_TIME.test(text))
      .map((text) => Date.parse(text.replace(GENERALIZED_TIME, '$1-$2-$3T$4:$5:$6$7Z')));
    return Math.max(NO_PASSWORD_TIME, ...times.filter(Number.isFinite));
  }

  /**
   * Every user in Active Directory has `accountExpires`, but a global catalog does not hold it, and the service account
   * may be denied it. Only a bind then tells whether the account is open.
   */
  get hidesExpiry(): boolean {
    const isWindowsAccount = (this.#first('userAccountControl') ?? this.#first('sAMAccountName')) !== undefined;
    return isWindowsAccount && this.#first('accountExpires') === undefined;
  }

  isDisabled(now: number): boolean {
    // 0 means never. So does the greatest value, which lies 29,000 years ahead.
    const expires = Number(this.#first('accountExpires') ?? 0);
    return (
      (Number(this.#first('userAccountControl')) & ACCOUNTDISABLE) !== 0 ||
      (expires > 0 && fromFiletime(expires) <= now) ||
      this.#first('pwdAccountLockedTime') === LOCKED_FOR_GOOD ||
      ['nsAccountLock', 'msDS-UserAccountDisabled'].some((flag) => this.#first(flag)?.toLowerCase() === 'true')
    );
  }

  /** Throws if the entry cannot make an account. */
  identity({ groups, roles }: Memberships = NO_MEMBERSHIPS): Identity {
    const { fields, further } = this.layout;
    for (const field of ['id', 'username'] as const) {
      if (this[field] !== undefined) continue;
      throw badReply(`the user's entry has no single ${fields[field]} that Ballast can read; see attributes.${field}`);
    }
    const identity = toIdentity({
      id: this.id,
      username: this.username,
      email: this.#first(fields.email),
      firstName: this.#first(fields.firstName),
      lastName: this.#first(fields.lastName),
      groups: [...new Set(groups)].sort(),
      roles: [...new Set(roles)].sort(),
      attributes: Object.fromEntries(Object.entries(further).map(([name, from]) => [name, valuesOf(this.entry, from)])),
    });
    return { ...identity, spelling: this.username };
  }

  #first(attribute: string): string | undefined {
    return valuesOf(this.entry, attribute)[0];
  }
}
