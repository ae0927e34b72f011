/** What the account page's buttons do for a new address that waits to be confirmed. */
import type { FastifyReply } from 'fastify';
import { askForNewAddress } from '../../realms/mailing/mail-requests.js';
import { cancelNewAddress } from '../../realms/self-service/own-changes.js';
import type { SignedIn } from '../../realms/sessions/sessions.js';
import { accountUrl } from '../flow.js';
import type { RequestContext } from '../request-context.js';
import { askerOf } from '../request-pages.js';
import { outcomeUrl } from './outcome.js';

export async function resendNewAddress(context: RequestContext, { user }: SignedIn): Promise<FastifyReply> {
  const { realm, reply } = context;
  const { id, pendingEmail } = user;
  if (pendingEmail === undefined) return reply.redirect(outcomeUrl(realm, 'expired'), 303);
  const asker = await askerOf(context);
  const isTaken = await realm.store.transact((transaction) =>
    askForNewAddress(realm, transaction, id, pendingEmail, asker),
  );
  return reply.redirect(outcomeUrl(realm, isTaken ? 'resent' : 'throttled'), 303);
}

export async function dropNewAddress({ realm, reply }: RequestContext, { user }: SignedIn): Promise<FastifyReply> {
  if (user.pendingEmail === undefined) return reply.redirect(outcomeUrl(realm, 'expired'), 303);
  await realm.store.transact((transaction) => cancelNewAddress(transaction, user.id));
  return reply.redirect(accountUrl(realm, true), 303);
}
