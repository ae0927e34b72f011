import { createPrivateKey, createPublicKey, generateKeyPair, type KeyObject } from 'node:crypto';
import { promisify } from 'node:util';
import { calculateJwkThumbprint } from 'jose';
import { ALGORITHMS, type Algorithm } from '../../config/realm.js';
import { certificateMembers, selfSigned } from '../../crypto/certificate.js';
import type { SigningKey } from '../../crypto/jwt.js';
import type { MasterKey } from '../../crypto/master-key.js';
import type { Sealer } from '../../crypto/sealer.js';
import type { PublishedKey } from '../../link/access-token.js';
import { FairQueue } from '../../queues/fair-queue.js';
import type { RealmStore } from '../../store/realm-store.js';
import { changeTo } from '../../store/records/fields.js';
import type { Transaction } from '../../store/transaction.js';
import { Failure } from '../../telemetry/errors.js';
import { resourceKind, TERMS } from '../kinds/resources.js';
import { type KeyRecord, keyKind } from '../kinds/signing-keys.js';
import { storedSealer } from '../kinds/stored-seals.js';
import { hashingThreads } from '../limits/hash-queue.js';
import type { PlainSettings } from '../resources/realm-settings.js';

/** Only Ballast reads the tokens in the gateway's cookies, so they use the algorithm that is cheap to sign. */
export const GATEWAY_ALGORITHM: Algorithm = 'ES256';

/** `awaited` lists the sites that it waits for before it signs. */
export type KeyInfo = PublishedKey & { signsFrom: number; awaited: string[] };

export async function algorithmsInUse(
  store: RealmStore,
  { tokens }: Pick<PlainSettings, 'tokens'>,
): Promise<Algorithm[]> {
  const inUse = new Set([tokens.algorithm, GATEWAY_ALGORITHM]);
  for (const algorithm of ALGORITHMS) {
    if ((await store.find(resourceKind, { term: TERMS.signingWith(algorithm), limit: 1 })).length > 0)
      inUse.add(algorithm);
  }
  return [...inUse];
}

function keySealer(masterKey: MasterKey): Sealer<string> {
  return storedSealer(masterKey, 'signing key');
}

/** An RSA key holds one of libuv's threads for up to a second, and logins need those to hash and to sign. */
const generation = new FairQueue({
  concurrency: hashingThreads(),
  concurrencyPerRealm: 1,
  maxWaitingPerRealm: 100,
  maxWaiting: 10_000,
  refusal: () => new Failure('unavailable', 'busy', 'Too many keys are waiting to be made.'),
});

export async function generateKey(realm: string, algorithm: Algorithm): Promise<SigningKey> {
  const { privateKey, publicKey } = await generation.run(realm, () =>
    algorithm === 'RS256'
      ? promisify(generateKeyPair)('rsa', { modulusLength: 2048 })
      : promisify(generateKeyPair)('ec', { namedCurve: 'P-256' }),
  );
  return { kid: await calculateJwkThumbprint(publicKey), algorithm, privateKey };
}

/**
 * The key is published at once. It signs from `signsFrom`, once every site has it, until a later one does.
 *
 * @param certificate In PEM, for a key that SAML apps know by one already.
 */
export async function addKey(
  transaction: Transaction,
  masterKey: MasterKey,
  { kid, algorithm, privateKey }: SigningKey,
  signsFrom: number,
  certificate?: string,
): Promise<void> {
  const pem = privateKey.export({ type: 'pkcs8', format: 'pem' }).toString();
  const sealedPrivateKey = keySealer(masterKey).seal(`${transaction.realm}/${kid}`, pem);
  const jwk = createPublicKey(privateKey).export({ format: 'jwk' });
  const awaited = changeTo(transaction.peers, []);
  const pair = { algorithm, jwk, sealedPrivateKey, signsFrom, ...(certificate && { certificate }) };
  await transaction.patch(keyKind, kid, { pair, awaited });
}

function newestFirst(records: KeyRecord[]): KeyRecord[] {
  return records.toSorted((a, b) => b.pair.signsFrom - a.pair.signsFrom);
}

/** The algorithms whose newest key has not been withdrawn. An older key does not count, because it will retire. */
export function algorithmsWithKey(records: KeyRecord[]): Algorithm[] {
  return ALGORITHMS.filter((algorithm) => {
    const newest = newestFirst(records).find((key) => key.pair.algorithm === algorithm);
    return newest !== undefined && !newest.withdrawn;
  });
}

/**
 * For each key, the sites that must have it before it signs. A key that replaces a withdrawn one waits for none, since
 * the old key has leaked.
 */
function awaitedSites(oldestFirst: KeyRecord[], peers: readonly string[]): Map<string, string[]> {
  const sites = new Map<string, string[]>();
  const isLeaked = new Map<Algorithm, boolean>();
  for (const { id, pair, withdrawn, awaited } of oldestFirst) {
    const left = isLeaked.get(pair.algorithm) ? [] : awaited.filter((site) => peers.includes(site));
    // A key that still waits has replaced none, so withdrawing it leaves the one before it signing.
    if (left.length === 0) isLeaked.set(pair.algorithm, withdrawn);
    sites.set(id, left);
  }
  return sites;
}

/** What a ring holds of one key besides its `KeyInfo`. The optional parts are worked out when first asked for. */
interface HeldKey {
  /** Sealed, until it is first used. */
  privateKey: string | KeyObject;
  certificate?: string | undefined;
  publicJwk?: object;
}

/** A realm's keys. Which one signs, and which are retired, follows from the time, and from which sites have them. */
export class KeyRing {
  /** Newest first, retired ones included. */
  readonly keys: KeyInfo[] = [];
  readonly #held = new Map<string, HeldKey>();
  readonly #realm: string;
  readonly #masterKey: MasterKey;

  /** @param retention How long a key stays published after its successor starts to sign. */
  constructor(realm: string, masterKey: MasterKey, records: KeyRecord[], retention: number, peers: readonly string[]) {
    this.#realm = realm;
    this.#masterKey = masterKey;
    const successorStart = new Map<Algorithm, number>();
    const sorted = newestFirst(records);
    const awaitedBy = awaitedSites(sorted.toReversed(), peers);
    for (const { id, pair, withdrawn, arrivedAt } of sorted) {
      const { algorithm, jwk, signsFrom } = pair;
      const awaited = awaitedBy.get(id) ?? [];
      const replacedAt = successorStart.get(algorithm);
      if (awaited.length === 0) successorStart.set(algorithm, Math.max(signsFrom, arrivedAt));
      if (withdrawn) continue;
      this.keys.push({ kid: id, algorithm, jwk, signsFrom, awaited, retiresAt: replacedAt && replacedAt + retention });
      this.#held.set(id, { privateKey: pair.sealedPrivateKey, certificate: pair.certificate });
    }
  }

  published(now: number): KeyInfo[] {
    return this.keys.filter(({ retiresAt }) => retiresAt === undefined || retiresAt > now);
  }

  /** An algorithm's only key signs even on a node whose clock is behind the one that made it. */
  current(algorithm: Algorithm, now: number): KeyInfo | undefined {
    const candidates = this.published(now).filter((key) => key.algorithm === algorithm);
    return candidates.find((key) => key.signsFrom <= now && key.awaited.length === 0) ?? candidates.at(-1);
  }

  signer(algorithm: Algorithm, now: number): SigningKey {
    return this.#open(this.current(algorithm, now)?.kid ?? '', algorithm);
  }

  /** An RS256 key's certificate in PEM: the same bytes at every node and site. */
  certificateOf(kid: string): string {
    const held = this.#get(kid, 'RS256');
    held.certificate ??= selfSigned(this.#open(kid, 'RS256').privateKey, this.#realm);
    return held.certificate;
  }

  /** A key as the realm's JWKS lists it. Some libraries read an RSA key only from its certificate. */
  publicJwk({ kid, algorithm, jwk }: KeyInfo): object {
    const held = this.#get(kid, algorithm);
    held.publicJwk ??= {
      kid,
      alg: algorithm,
      use: 'sig',
      ...jwk,
      ...(algorithm === 'RS256' && certificateMembers(this.certificateOf(kid))),
    };
    return held.publicJwk;
  }

  samlSigner(now: number): SigningKey & { certificate: string } {
    const key = this.signer('RS256', now);
    return { ...key, certificate: this.certificateOf(key.kid) };
  }

  /** Every published RS256 key. The one that signs is first, for apps that read only one. */
  samlKeys(now: number): (SigningKey & { certificate: string })[] {
    const current = this.current('RS256', now);
    const others = this.published(now).filter((key) => key.algorithm === 'RS256' && key !== current);
    return (current ? [current, ...others] : []).map(({ kid }) => ({
      ...this.#open(kid, 'RS256'),
      certificate: this.certificateOf(kid),
    }));
  }

  #get(kid: string, algorithm: Algorithm): HeldKey {
    const held = this.#held.get(kid);
    if (!held) throw new Error(`realm ${this.#realm} has no ${algorithm} key`);
    return held;
  }

  #open(kid: string, algorithm: Algorithm): SigningKey {
    const held = this.#get(kid, algorithm);
    if (typeof held.privateKey === 'string') {
      const pem = keySealer(this.#masterKey).open(`${this.#realm}/${kid}`, held.privateKey);
      if (pem === undefined) throw new Error(`realm ${this.#realm} has no ${algorithm} key that the master key opens`);
      held.privateKey = createPrivateKey(pem);
    }
    return { kid, algorithm, privateKey: held.privateKey };
  }
}
