import type { InputHTMLAttributes, VNode } from 'preact';
import type { Phrase } from '../../wording/en.js';
import { Field } from '../controls.js';
import type { ChallengeProps } from './factor-pages.js';

type CodeField = InputHTMLAttributes & { name: string };

/** The challenge of a factor whose code the user types. */
export function CodeForm(props: ChallengeProps & { field: CodeField; label: Phrase }): VNode {
  const { translator, action, field, label, isInvalid, children } = props;
  return (
    <form method="post" action={action}>
      <Field {...field} label={translator.say(label)} autofocus isInvalid={isInvalid} />
      {children}
      <button type="submit">{translator.say('factor.submit')}</button>
    </form>
  );
}
