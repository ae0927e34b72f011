/** The apps that must be told when a session ends. Each is told by a job, so a dead app holds up no logout. */
import { MINUTE } from '../../config/values.js';
import { digest } from '../../crypto/secret.js';
import type { JobPolicy } from '../../store/jobs/job-type.js';
import type { Transaction } from '../../store/transaction.js';
import { type Session, sessionKind } from '../kinds/sessions.js';

export const LOGOUT_JOBS = { oidc: 'oidc-logout', saml: 'saml-logout' } as const;

/** An app is tried for about a day, at most five minutes apart. */
export const LOGOUT_POLICY: JobPolicy = {
  maxRunning: 400,
  maxRunningPerRealm: 100,
  maxRunningPerDestination: 25,
  maxAttempts: 300,
  maxBackOff: 5 * MINUTE,
};

export interface Participant {
  protocol: keyof typeof LOGOUT_JOBS;
  clientId: string;
  /** The session as the app knows it. */
  sid: string;
  /** The user as a SAML app knows them. */
  nameId?: { value: string; format: string } | undefined;
  /** Set if a browser should visit the app: it asks for that, or has no address that is meant for servers. */
  needsBrowser?: true | undefined;
  /** The site that let the app in, if there are several. */
  site?: string | undefined;
}

export type LogoutNotice = Participant & { userId: string };

export function participantsOf({ participants }: Session): Participant[] {
  return participants.map((text) => JSON.parse(text));
}

/** The apps that the browser should notify in frames. */
export function awaitingBrowser(session: Session): Participant[] {
  return participantsOf(session).filter(({ needsBrowser }) => needsBrowser);
}

/** Writes nothing for an app that is there already, so single sign-on stays a read. */
export async function joinSession(
  transaction: Transaction,
  sessionId: string,
  participant: Participant,
): Promise<void> {
  const text = JSON.stringify(participant);
  const session = await transaction.get(sessionKind, sessionId);
  if (session && !session.participants.includes(text)) {
    await transaction.patch(sessionKind, sessionId, { participants: { add: [text] } });
  }
}

/** For an app that is told in another way, or is itself the one that asks for the logout. */
export async function leaveSession(
  transaction: Transaction,
  session: Session,
  isLeaving: (participant: Participant) => boolean,
): Promise<void> {
  const remove = session.participants.filter((text) => isLeaving(JSON.parse(text)));
  if (remove.length > 0) await transaction.patch(sessionKind, session.id, { participants: { remove } });
}

export function tellParticipants(
  transaction: Transaction,
  session: Session,
  participants = participantsOf(session),
): void {
  for (const participant of participants) {
    const payload: LogoutNotice = { ...participant, userId: session.start.userId };
    const key = `${session.id}/${digest(JSON.stringify(participant)).slice(0, 16)}`;
    transaction.enqueue({ type: LOGOUT_JOBS[participant.protocol], key, destination: participant.clientId, payload });
  }
}
