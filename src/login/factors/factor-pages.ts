/** What the pages of a factor type are made of. `factors.ts` lists them. */

import type { FastifyReply } from 'fastify';
import type { ComponentChildren, VNode } from 'preact';
import type { Progress } from '../../realms/kinds/sessions.js';
import type { Factor } from '../../realms/kinds/users.js';
import type { Transaction } from '../../store/transaction.js';
import type { Phrase } from '../../wording/en.js';
import type { Translator } from '../../wording/translator.js';
import type { TextLink } from '../controls.js';
import type { LoginRefusal } from '../password-verifier.js';
import type { RequestContext } from '../request-context.js';
import type { ActionStep } from '../steps/action-step.js';
import type { Pending, StepPage } from '../steps/step.js';

/** The half of a factor type that users see. The other half is its `FactorRules`, in `realms/credentials/`. */
export interface FactorPages {
  challenge: Challenge;
  /** Missing for a backup, which users cannot choose as their second factor. */
  setup?: FactorSetup;
}

/** How the second-factor step asks for a factor of this type. */
export interface Challenge {
  intro: Phrase;
  /** The text of the link that leads here from another type's form. */
  link: Phrase;
  scripts?: string[];
  Form(props: ChallengeProps): VNode;
  /** Checks what the form sent against the user's factors, and returns the login's progress if it is right. */
  check(context: RequestContext, transaction: Transaction, pending: Pending): Promise<Progress | 'wrong'>;
  /** After a wrong answer: what the user reads, and the reason in the audit log. */
  ifWrong: { alert: Phrase; refusal: LoginRefusal };
}

export interface ChallengeProps {
  context: RequestContext;
  pending: Pending;
  translator: Translator;
  /** The user's factors, of all types. */
  factors: Factor[];
  action: string;
  isInvalid: boolean;
  /** Fields that the step adds to the form. */
  children: ComponentChildren;
}

/** How a user gets a factor of this type. */
export interface FactorSetup {
  page: SetupPage;
  /** How it is offered to a user who must choose a type. */
  choice: { title: Phrase; text: Phrase };
  /** The account page's button, and the step that the button starts. */
  button: { label: Phrase; step: ActionStep };
}

/** Several steps show the same setup page. A step that can also be completed in other ways passes links to those. */
export interface SetupPage extends StepPage {
  show(context: RequestContext, pending: Pending, alert?: Phrase, otherWays?: TextLink[]): Promise<FastifyReply>;
}
