/** Every outside identity provider, whatever it speaks, ends in these few types. */
import type { Realm } from '../../realms/realm.js';

/** How a browser is sent to another site. */
export type Departure = { redirect: string } | { post: string; fields: Record<string, string> };

/** What the provider's answer must match. The broker keeps it for one browser, and uses it once. */
export type Memo = Record<string, string>;

export interface Invitation {
  realm: Realm;
  /** Where the answer must come: the realm's issuer, then `/broker/{alias}/endpoint`. */
  callbackUrl: string;
  /** Comes back as `state` or `RelayState`. It has at most 80 characters. */
  state: string;
  /** The user must sign in anew there. */
  isFresh: boolean;
  loginHint: string | undefined;
}

/** Who the provider says that the user is. */
export interface Asserted {
  /** Stable, and unique at this provider. */
  subject: string;
  /** A SAML provider's entity id. Any other is known by its settings. */
  entityId?: string | undefined;
  username?: string | undefined;
  email?: string | undefined;
  emailVerified: boolean;
  firstName?: string | undefined;
  lastName?: string | undefined;
  /** Claims or attributes by name, for the rules. A nested claim's name has dots. */
  claims: ReadonlyMap<string, string[]>;
  /** When the user last signed in there, if it says. */
  authenticatedAt?: number | undefined;
  /** Lets Ballast ask about the user again. */
  refreshToken?: string | undefined;
}

/** `reason` is for the log. It names the cause, and quotes nothing that was sent. */
export type Answer =
  | { outcome: 'accepted'; asserted: Asserted }
  /** The user turned back, or the provider would not let them in. */
  | { outcome: 'declined'; reason: string }
  /** The answer cannot be trusted. */
  | { outcome: 'invalid'; reason: string };

/** The provider has proved that a user signed out there. */
export interface SignedOut {
  outcome: 'signed-out';
  /** The notice's id, by which a repeat is recognised. */
  id: string;
  subject: string;
  /** Only sessions that began before this time are ended. */
  before: number;
  /** Tells the provider that it is done, if it has an address for that. */
  departure: Departure | undefined;
}

/** "Could not ask" is no answer: it is a thrown `CallFault`. */
export interface Provider {
  start(invitation: Invitation): Promise<{ departure: Departure; memo: Memo }>;
  /** @param parameters The callback's query, or its form. */
  finish(
    invitation: Pick<Invitation, 'realm' | 'callbackUrl' | 'state'>,
    parameters: URLSearchParams,
    memo: Memo,
  ): Promise<Answer>;
  /** Asks about a user again, while they are away. The caller checks that the answer is about the same user. */
  refresh?(realm: Realm, refreshToken: string): Promise<Answer>;
  /** What a SAML provider is told of Ballast, at `/broker/{alias}/endpoint/descriptor`. */
  descriptor?(invitation: Pick<Invitation, 'realm' | 'callbackUrl'>): Promise<string>;
  /** Reads a SAML LogoutRequest: a posted form, or a query as it was sent. */
  readLogout?(
    invitation: Pick<Invitation, 'realm' | 'callbackUrl'>,
    sent: URLSearchParams | string,
  ): Promise<SignedOut | Extract<Answer, { outcome: 'invalid' }>>;
  /** Checks that a JWT is its issuer's, unexpired and for one of these audiences. Only OpenID Connect has this. */
  verifyToken?(token: string, audience: string | string[]): Promise<Answer>;
  /**
   * Throws unless a login could work now, as far as that can be told without a user.
   *
   * @param realm Missing if only the file is at hand.
   */
  probe(realm?: Realm): Promise<void>;
}
