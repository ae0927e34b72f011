/** A button that changes something, and says how that went. */
import type { ComponentChildren, JSX } from 'preact';
import { useState } from 'preact/hooks';
import { messageOf, Problem, untilReloaded } from '../api/client.js';
import { DialogButtons, openDialog, presentDialog, showFailure } from './dialog.js';
import { Notice } from './parts.js';
import { toast } from './toast.js';

interface ActionProps {
  label: string;
  /** What it acts on, for screen readers, where a list has many buttons with one label. */
  subject?: string;
  /** Set on whatever destroys something or keeps somebody out. */
  ask?: { question: string; consequence: ComponentChildren };
  run(): Promise<unknown>;
  done: string;
}

function Confirmation({ label, ask, run, done }: ActionProps): JSX.Element {
  const [state, setState] = useState<'asking' | 'running' | 'outdated' | { failure: string }>('asking');
  async function confirm(): Promise<void> {
    if (state === 'running') return;
    setState('running');
    const dialog = presentDialog();
    try {
      await run();
      await dialog.close();
      toast(done);
    } catch (error) {
      if (!dialog.isOpen()) showFailure(`${dialog.title} That did not work`, messageOf(error));
      else setState(error instanceof Problem && error.status === 412 ? 'outdated' : { failure: messageOf(error) });
    }
  }
  // This dialog holds the old version, so its button could only fail again.
  if (state === 'outdated') {
    return (
      <>
        <Notice tone="bad">
          Someone has changed this meanwhile, so nothing was done. Close this to see it as it is now, and try again.
        </Notice>
        <DialogButtons close="Close" />
      </>
    );
  }
  return (
    <>
      <p>{ask?.consequence}</p>
      {typeof state === 'object' && <Notice tone="bad">{state.failure}</Notice>}
      <DialogButtons>
        <button type="button" class="danger" aria-disabled={state === 'running'} onClick={confirm}>
          {label}
        </button>
      </DialogButtons>
    </>
  );
}

export function Action(props: ActionProps): JSX.Element {
  const { label, subject, ask, run, done } = props;
  const [isRunning, setRunning] = useState(false);
  async function act(): Promise<void> {
    if (ask) return openDialog(ask.question, <Confirmation {...props} />);
    if (isRunning) return;
    setRunning(true);
    try {
      await run();
      await untilReloaded();
      toast(done);
    } catch (error) {
      showFailure('That did not work', messageOf(error));
    } finally {
      setRunning(false);
    }
  }
  // `disabled` would throw the keyboard's focus back to the top of the page.
  return (
    <button
      type="button"
      class={ask && 'risky'}
      aria-label={subject && `${label}: ${subject}`}
      aria-disabled={isRunning}
      onClick={act}
    >
      {label}
    </button>
  );
}

interface OpenerProps {
  label: string;
  /** The dialog's, if it is not the label. */
  title?: string;
  isPrimary?: boolean;
  children: ComponentChildren;
}

/** A button that shows its children in a dialog. */
export function Opener({ label, title, isPrimary, children }: OpenerProps): JSX.Element {
  return (
    <button
      type="button"
      class={isPrimary ? 'primary' : undefined}
      aria-label={title?.startsWith(label) ? title : undefined}
      onClick={() => openDialog(title ?? label, children)}
    >
      {label}
    </button>
  );
}
