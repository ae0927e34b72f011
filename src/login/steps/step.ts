/** What a step of a login is made of. `steps.ts` lists the steps. */
import type { FastifyReply } from 'fastify';
import type { Progress } from '../../realms/kinds/sessions.js';
import type { User } from '../../realms/kinds/users.js';
import type { Realm } from '../../realms/realm.js';
import type { Transaction } from '../../store/transaction.js';
import type { Phrase } from '../../wording/en.js';
import type { Demand } from '../demand.js';
import type { Flow } from '../flow.js';
import type { LoginRefusal } from '../password-verifier.js';
import type { RequestContext } from '../request-context.js';

/** A login whose user is known, with or without a browser. */
export interface Login {
  realm: Realm;
  user: User;
  progress: Progress;
  demand: Demand;
}

/** A browser's stored login, which waits for a step. */
export interface Pending {
  id: string;
  flow: Flow;
  user: User;
  progress: Progress;
  /** Missing if none is due any more, as when the user has confirmed their address in another browser. */
  step: Step | undefined;
}

/**
 * Completes the step, and sends the browser on to the next. `take` gets the login as its transaction finds it, and
 * returns the new progress, or else a word for why the step failed. It never runs for a step that is no longer due.
 */
export type Advance = <Taken extends Progress | string>(
  take: (transaction: Transaction, current: Pending) => Promise<Taken>,
) => Promise<FastifyReply | NoInfer<Extract<Taken, string>>>;

export interface StepPage {
  show(context: RequestContext, pending: Pending, alert?: Phrase): FastifyReply | Promise<FastifyReply>;
  /** If it returns a phrase, the page is shown again with that phrase as its alert. */
  submit(context: RequestContext, pending: Pending, advance: Advance): Promise<FastifyReply | Phrase>;
}

export interface Step extends StepPage {
  /** It appears in the page's address and in the log. */
  name: string;
  /** @param later The steps that are due after this one. */
  isDue(login: Login, later: readonly Step[]): boolean;
  /**
   * Set if it does no harm when someone who finds an unlocked browser takes it. Any other step changes how the account
   * is reached, so it needs a recent login, and a trusted device does not stand in for the second factor.
   */
  isHarmless?: true;
  /** Set if it can be due while the user disputes changes to their account. Other steps wait until that is settled. */
  isPartOfDispute?: true;
  /** Why a login with no pages, such as a password grant, is refused while it is due. Default: `action_required`. */
  refusal?: LoginRefusal;
  /** Runs in the transaction that leaves a browser's login waiting at this step. */
  onReached?(
    context: RequestContext,
    transaction: Transaction,
    login: Pick<Pending, 'flow' | 'user'>,
  ): Promise<unknown>;
}
