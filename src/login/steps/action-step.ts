/** A required action is a step that an admin can require of a user, or that the user can choose on the account page. */
import type { Progress } from '../../realms/kinds/sessions.js';
import { type User, userKind } from '../../realms/kinds/users.js';
import type { Realm } from '../../realms/realm.js';
import { type Action, obstacleToAction } from '../../realms/users/actions.js';
import type { Transaction } from '../../store/transaction.js';
import type { Login, Step } from './step.js';

interface ActionDefinition<Name extends Action> extends Omit<Step, 'isDue'> {
  name: Name;
  /** The address under the account page's at which a user starts it. */
  accountPath?: string;
  /** Whether it makes sense for this user. If not, it is skipped even when it is required. Default: always. */
  appliesTo?(user: User): boolean;
  /** Whether the realm lets this user choose it. Default: always. */
  isOffered?(realm: Realm, user: User): boolean;
  /** Default: if the user's `requiredActions` name it. */
  isRequired?(login: Login): boolean;
}

export interface ActionStep<Name extends Action = Action> extends Step {
  name: Name;
  accountPath?: string;
  /** Whether the user gets no session before they have taken it. */
  mustTake(login: Login): boolean;
  /** Whether the user may take it of their own accord. */
  mayChoose(realm: Realm, user: User): boolean;
}

export function actionStep<Name extends Action>({
  appliesTo = () => true,
  isOffered = () => true,
  isRequired = ({ user }) => user.requiredActions.includes(step.name),
  ...step
}: ActionDefinition<Name>): ActionStep<Name> {
  const mustTake = (login: Login): boolean => appliesTo(login.user) && isRequired(login);
  const mayChoose = (realm: Realm, user: User): boolean =>
    appliesTo(user) && isOffered(realm, user) && obstacleToAction(realm, step.name) === undefined;
  const isChosen = ({ realm, user, progress }: Login): boolean =>
    progress.todo.includes(step.name) && mayChoose(realm, user);
  return { ...step, mustTake, mayChoose, isDue: (login) => mustTake(login) || isChosen(login) };
}

/** A directory keeps its own users' names, addresses and passwords, so Ballast offers to change only a local user's. */
export function isLocalUser(user: User): boolean {
  return !user.delegated;
}

/** Strikes actions off both the login's list and the user's. */
export async function finished(transaction: Transaction, progress: Progress, ...actions: Action[]): Promise<Progress> {
  const { id, requiredActions } = (await transaction.get(userKind, progress.userId)) as User;
  const remove = actions.filter((action) => requiredActions.includes(action));
  if (remove.length > 0) await transaction.patch(userKind, id, { requiredActions: { remove } });
  return { ...progress, todo: progress.todo.filter((action) => !actions.includes(action as Action)) };
}
