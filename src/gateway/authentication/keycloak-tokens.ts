import { setTimeout as pause } from 'node:timers/promises';
import { SECOND } from '../../config/values.js';
import type { LinkReplies, OwnFacts } from '../../link/contract.js';
import { Refusal } from '../request/refusal.js';
import type { ServedRealm } from '../state/known-realms.js';
import type { LinkClient } from '../state/link-client.js';
import type { Credential } from './credential.js';

/** Revocations come through the feed at once. Any other change, such as a new required action, takes this long. */
const ASK_AGAIN_AFTER = 10 * SECOND;
/** How long a request waits for a new verdict when it has an earlier one. */
const DEADLINE = SECOND;

type Verdict = LinkReplies['checkKeycloakToken'];

interface Check {
  at: number;
  /**
   * The realm's facts at the time of asking. Any change to its settings replaces this object, which voids the check.
   */
  facts: OwnFacts;
  verdict: Promise<Verdict>;
}

/**
 * Has identity judge each token from a realm's old Keycloak. A signature is not enough: Keycloak goes on issuing tokens
 * for a user long after the gateway has forgotten their revocation, and for users whom Ballast would not let in.
 */
export class KeycloakTokens {
  /** An entry goes when its token leaves the cache of verified ones. */
  readonly #checks = new WeakMap<Credential, Check>();

  constructor(private readonly link: LinkClient) {}

  /**
   * Gives the credential with `endsAt` set to when the realm stops accepting it, so that no stream outlasts that time.
   */
  async confirm(credential: Credential, realm: ServedRealm): Promise<Credential> {
    const known = this.#checks.get(credential);
    const isCurrent = known?.facts === realm.facts && Date.now() - known.at < ASK_AGAIN_AFTER;
    const verdict = await (isCurrent ? known : this.#ask(credential, realm, known)).verdict;
    const isOver = !verdict || (verdict.until ?? Infinity) <= Date.now();
    // A revocation may have come while identity was answering.
    if (isOver || realm.isRevoked(credential.claims)) throw new Refusal('revoked_token');
    return { ...credential, endsAt: verdict.until };
  }

  /** Requests that come together share one call. While identity does not answer, its earlier verdict stands. */
  #ask(credential: Credential, { name, facts }: ServedRealm, earlier: Check | undefined): Check {
    const asked = this.link.call('checkKeycloakToken', { realm: name, accessToken: credential.accessToken });
    const check = { at: Date.now(), facts, verdict: earlier ? orElse(asked, earlier.verdict) : asked };
    this.#checks.set(credential, check);
    asked.then(
      () => {
        check.verdict = asked;
      },
      () => earlier ?? this.#checks.delete(credential),
    );
    return check;
  }
}

function orElse(asked: Promise<Verdict>, earlier: Promise<Verdict>): Promise<Verdict> {
  return Promise.race([asked.catch(() => earlier), pause(DEADLINE, undefined, { ref: false }).then(() => earlier)]);
}
