import {
  createLocalJWKSet,
  decodeProtectedHeader,
  errors,
  type JWK,
  type JWTPayload,
  type JWTVerifyOptions,
  jwtVerify,
} from 'jose';
import { RemoteDocument } from '../../outbound/remote-document.js';
import type { Web } from '../../outbound/web.js';

type KeySet = ReturnType<typeof createLocalJWKSet>;

export interface Verified {
  claims: JWTPayload;
  /** The published keys that fit the token's `kid`. One of them signed it. */
  signers: JWK[];
}

/** In seconds. */
const CLOCK_TOLERANCE = 30;

function parseKeys(text: string): KeySet {
  try {
    return createLocalJWKSet(JSON.parse(text));
  } catch {
    throw new Error('the reply is not a JSON Web Key Set');
  }
}

/** Gives the claims, or why the token is refused. A key set never yields a key for `none` or an HMAC. */
async function verifyWith(keys: KeySet, token: string, options: JWTVerifyOptions): Promise<JWTPayload | Error> {
  try {
    return (await jwtVerify(token, keys, options)).payload;
  } catch (error) {
    if (!(error instanceof errors.JWKSMultipleMatchingKeys)) return error as Error;
    for await (const key of error) {
      const verified = await jwtVerify(token, key, options).catch(() => undefined);
      if (verified) return verified.payload;
    }
    return new errors.JWSSignatureVerificationFailed();
  }
}

function keysNamedBy(token: string, keys: KeySet): JWK[] {
  const { kid } = decodeProtectedHeader(token);
  return keys.jwks().keys.filter((key) => typeof kid !== 'string' || key.kid === kid);
}

/** The keys that an outside issuer publishes. They are fetched again when a token names an unknown key. */
export class IssuerKeys {
  #document: RemoteDocument<KeySet>;

  constructor(
    private readonly web: Web,
    readonly url: string,
  ) {
    this.#document = new RemoteDocument(web, url, parseKeys);
  }

  async load(): Promise<void> {
    await this.#document.get();
  }

  /**
   * Gives the claims, or why the token is refused. The caller checks the issuer.
   *
   * @param from Who sent the token. An unknown key from the `issuer` always causes a fetch. From `anyone` else it does
   * so only now and then, or strangers could cause a call with each request.
   */
  async verify(token: string, audience: string | string[], from: 'issuer' | 'anyone'): Promise<Verified | string> {
    const options = { audience, requiredClaims: ['iss', 'sub', 'exp', 'iat'], clockTolerance: CLOCK_TOLERANCE };
    let keys = await this.#document.get();
    let result = await verifyWith(keys, token, options);
    if (result instanceof errors.JWKSNoMatchingKey || result instanceof errors.JWSSignatureVerificationFailed) {
      keys = await (from === 'issuer' ? this.#reload() : this.#document.refresh());
      result = await verifyWith(keys, token, options);
    }
    if (!(result instanceof Error)) return { claims: result, signers: keysNamedBy(token, keys) };
    // Other messages may quote the token's header.
    const isAboutClaim = result instanceof errors.JWTClaimValidationFailed || result instanceof errors.JWTExpired;
    return isAboutClaim ? result.message : `its signature does not hold (${result.name})`;
  }

  async #reload(): Promise<KeySet> {
    const document = new RemoteDocument(this.web, this.url, parseKeys);
    const keys = await document.get();
    this.#document = document;
    return keys;
  }
}
