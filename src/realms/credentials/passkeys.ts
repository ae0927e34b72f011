/** WebAuthn. The library is loaded on first use, since it brings a certificate parser that most processes never need. */
import { isIP } from 'node:net';
import type {
  AuthenticationResponseJSON,
  PublicKeyCredentialCreationOptionsJSON,
  PublicKeyCredentialDescriptorJSON,
  PublicKeyCredentialRequestOptionsJSON,
  RegistrationResponseJSON,
} from '@simplewebauthn/server';
import { z } from 'zod';
import { HOUR, MINUTE } from '../../config/values.js';
import { Sealer } from '../../crypto/sealer.js';
import { derivedId, digest, randomToken } from '../../crypto/secret.js';
import type { Transaction } from '../../store/transaction.js';
import type { Method } from '../kinds/sessions.js';
import { factorKind, fullName, type User } from '../kinds/users.js';
import { spend } from '../limits/receipts.js';
import type { Realm } from '../realm.js';
import type { FactorOf, FactorRules, NewFactor } from './factors.js';

export const passkeyRules: FactorRules<'passkey'> = {
  type: 'passkey',
  name: 'account.passkey',
  max: 20,
  isAvailable: (realm) => relyingPartyId(realm) !== undefined,
  signsInAlone: ({ credential }) => credential.passwordless,
  details: ({ credential }) => ({ passwordless: credential.passwordless }),
};

/** A login page offers passkeys for as long as it stays open. */
const CHALLENGE_LIFE = 12 * HOUR;
const PROMPT_TIME = 5 * MINUTE;
const MAX_USER_HANDLE_BYTES = 64;
/** EdDSA, ES256 and RS256, as COSE numbers them. */
const ALGORITHMS = [-8, -7, -257];

/** Why a browser's answer was not accepted. It is for the log. */
export interface Rejection {
  rejected: string;
}

interface Challenge {
  id: string;
  expiresAt: number;
}

const answerSchema = z.looseObject({
  id: z.base64url().max(1400),
  response: z.looseObject({
    userHandle: z.string().nullish(),
    transports: z.array(z.string().max(32)).max(10).optional(),
  }),
});

/** A browser's answer names only the credential, so the factor's id derives from the credential's. */
export function passkeyId(credentialId: string): string {
  return derivedId('passkey', credentialId);
}

/** The host that passkeys are bound to, if the realm has any. Browsers accept no IP address, and no plain HTTP. */
export function relyingPartyId({ issuer, settings: { passkeys } }: Realm): string | undefined {
  const { hostname, protocol } = new URL(issuer);
  const isSecure = protocol === 'https:' || /(^|\.)localhost$/.test(hostname);
  const id = passkeys.rpId ?? hostname;
  const isOwn = `.${hostname}`.endsWith(`.${id}`) && !isIP(hostname.replace(/^\[|\]$/g, ''));
  return passkeys.enabled && isSecure && isOwn ? id : undefined;
}

function sealer(realm: Realm): Sealer<Challenge> {
  return new Sealer(realm.masterKey, 'passkey challenge');
}

/** Sealed, not stored, so showing a page writes nothing. It opens only for the same `binding`. */
function newChallenge(realm: Realm, binding: string): string {
  const challenge = { id: randomToken(16), expiresAt: realm.store.now + CHALLENGE_LIFE };
  return Buffer.from(sealer(realm).seal(`${realm.name} ${binding}`, challenge)).toString('base64url');
}

/** Runs the library's check of an answer, and spends its challenge if that passes. */
async function answered<Verified extends { verified: boolean }>(
  realm: Realm,
  transaction: Transaction,
  binding: string,
  verify: (expected: {
    expectedChallenge(text: string): boolean;
    expectedOrigin: string;
    expectedRPID: string;
  }) => Promise<Verified>,
): Promise<Verified | Rejection> {
  const expectedRPID = relyingPartyId(realm);
  if (expectedRPID === undefined) return { rejected: 'the realm has no passkeys' };
  let challenge: Challenge | undefined;
  const expectedChallenge = (text: string): boolean => {
    challenge = sealer(realm).open(`${realm.name} ${binding}`, Buffer.from(text, 'base64url').toString());
    return challenge !== undefined && challenge.expiresAt > transaction.now;
  };
  const result = await verify({ expectedChallenge, expectedOrigin: new URL(realm.issuer).origin, expectedRPID }).catch(
    // Quoted parts of the library's message come from the request, so they are kept out of the log.
    (error: Error): Rejection => ({ rejected: error.message.replace(/".*/s, '').slice(0, 200) }),
  );
  if ('rejected' in result) return result;
  if (!result.verified || !challenge) return { rejected: 'the signature is wrong' };
  return (await spend(transaction, challenge.id, challenge.expiresAt)) ? result : { rejected: 'it was sent before' };
}

function readAnswer(text: string): z.output<typeof answerSchema> | undefined {
  try {
    return answerSchema.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}

/** The user's id, as Keycloak has it, so that imported passkeys go on working. */
function userHandle(userId: string): string {
  return Buffer.byteLength(userId) > MAX_USER_HANDLE_BYTES ? digest(userId) : Buffer.from(userId).toString('base64url');
}

function descriptorOf({ credential }: FactorOf<'passkey'>): PublicKeyCredentialDescriptorJSON {
  const transports = credential.transports as PublicKeyCredentialDescriptorJSON['transports'];
  return { type: 'public-key', id: credential.credentialId, transports };
}

/** @param among Left out: any passkey that the browser holds, as the only factor. */
export function requestOptions(
  realm: Realm,
  binding: string,
  among?: FactorOf<'passkey'>[],
): PublicKeyCredentialRequestOptionsJSON {
  return {
    challenge: newChallenge(realm, binding),
    rpId: relyingPartyId(realm),
    allowCredentials: among?.map(descriptorOf),
    userVerification: among ? 'preferred' : 'required',
    timeout: PROMPT_TIME,
  };
}

export function creationOptions(
  realm: Realm,
  binding: string,
  user: User,
  { held, isOnlyFactor }: { held: FactorOf<'passkey'>[]; isOnlyFactor: boolean },
): PublicKeyCredentialCreationOptionsJSON {
  const need = isOnlyFactor ? 'required' : 'preferred';
  return {
    challenge: newChallenge(realm, binding),
    rp: { id: relyingPartyId(realm), name: realm.displayName },
    user: { id: userHandle(user.id), name: user.username, displayName: fullName(user) ?? user.username },
    pubKeyCredParams: ALGORITHMS.map((alg) => ({ type: 'public-key', alg })),
    excludeCredentials: held.map(descriptorOf),
    authenticatorSelection: { residentKey: need, requireResidentKey: isOnlyFactor, userVerification: need },
    attestation: 'none',
    timeout: PROMPT_TIME,
  };
}

/** A synced passkey is a key in software (RFC 8176). */
function methodOf(deviceType: 'singleDevice' | 'multiDevice'): Method {
  return deviceType === 'multiDevice' ? 'swk' : 'hwk';
}

/**
 * Removes the attestation. Ballast does not use it, and checking it could make the library fetch addresses that its
 * certificates name.
 */
async function withoutAttestation(answer: RegistrationResponseJSON): Promise<RegistrationResponseJSON> {
  const { decodeAttestationObject, isoBase64URL, isoCBOR } = await import('@simplewebauthn/server/helpers');
  const authData = decodeAttestationObject(isoBase64URL.toBuffer(answer.response.attestationObject)).get('authData');
  const bare = new Map(Object.entries({ fmt: 'none', attStmt: new Map(), authData }));
  const attestationObject = isoBase64URL.fromBuffer(isoCBOR.encode(bare));
  return { ...answer, response: { ...answer.response, attestationObject } };
}

export async function checkNewPasskey(
  realm: Realm,
  transaction: Transaction,
  binding: string,
  text: string,
): Promise<{ factor: NewFactor & { credential: { type: 'passkey' } }; method: Method } | Rejection> {
  const { verifyRegistrationResponse } = await import('@simplewebauthn/server');
  const answer = readAnswer(text);
  if (!answer) return { rejected: 'the answer is malformed' };
  const result = await answered(realm, transaction, binding, async (expected) =>
    verifyRegistrationResponse({
      ...expected,
      response: await withoutAttestation(answer as unknown as RegistrationResponseJSON),
      requireUserVerification: false,
      supportedAlgorithmIDs: ALGORITHMS,
    }),
  );
  if ('rejected' in result) return result;
  const { credential, userVerified, credentialDeviceType } = result.registrationInfo as NonNullable<
    typeof result.registrationInfo
  >;
  const passkey = {
    type: 'passkey',
    credentialId: credential.id,
    publicKey: Buffer.from(credential.publicKey).toString('base64url'),
    transports: answer.response.transports ?? [],
    // A key with no PIN is a second factor only. Otherwise whoever finds it could set a PIN and sign in with it alone.
    passwordless: userVerified,
  } as const;
  const factor = { id: passkeyId(credential.id), credential: passkey, counter: credential.counter };
  return { factor, method: methodOf(credentialDeviceType) };
}

/** @param holder Whose passkey it must be. Left out: anyone's, as the only factor. */
export async function checkPasskey(
  realm: Realm,
  transaction: Transaction,
  binding: string,
  text: string,
  holder?: User,
): Promise<{ userId: string; method: Method } | Rejection> {
  const { verifyAuthenticationResponse } = await import('@simplewebauthn/server');
  const answer = readAnswer(text);
  const factor = answer && (await transaction.get(factorKind, passkeyId(answer.id)));
  if (!answer || factor?.credential.type !== 'passkey') return { rejected: 'there is no such passkey' };
  const { credential, counter } = factor;
  const handle = answer.response.userHandle;
  if ((holder && !holder.factors.includes(factor.id)) || (handle && handle !== userHandle(factor.userId))) {
    return { rejected: "it is another user's" };
  }
  if (!holder && !credential.passwordless) return { rejected: 'it is a second factor only' };

  const result = await answered(realm, transaction, binding, (expected) =>
    verifyAuthenticationResponse({
      ...expected,
      response: answer as unknown as AuthenticationResponseJSON,
      credential: { id: credential.credentialId, publicKey: Buffer.from(credential.publicKey, 'base64url'), counter },
      requireUserVerification: !holder,
    }),
  );
  if ('rejected' in result) return result;
  const { newCounter, credentialDeviceType } = result.authenticationInfo;
  await transaction.patch(factorKind, factor.id, { counter: newCounter, lastUsedAt: transaction.now });
  return { userId: factor.userId, method: methodOf(credentialDeviceType) };
}
