/** One dialog at a time, over whichever page opened it. The browser traps the focus, and gives it back. */
import type { ComponentChildren, JSX } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { untilReloaded } from '../api/client.js';
import { Cell, useCell } from './cell.js';
import { Notice } from './parts.js';
import { dismissToast } from './toast.js';

interface Opened {
  title: string;
  content: ComponentChildren;
}

const opened = new Cell<(Opened & { key: number }) | undefined>(undefined);
const waiting: Opened[] = [];
let openings = 0;

export function openDialog(title: string, content: ComponentChildren): void {
  // An earlier "Saved." must not be taken for the answer to this one.
  dismissToast();
  openings += 1;
  opened.value = { title, content, key: openings };
}

/** For news that comes when it comes. It must not take the place of a half-filled form, or of a secret. */
export function queueDialog(title: string, content: ComponentChildren): void {
  if (opened.value) waiting.push({ title, content });
  else openDialog(title, content);
}

export function closeDialog(): void {
  const next = waiting.shift();
  if (next) openDialog(next.title, next.content);
  else opened.value = undefined;
}

export function closeAllDialogs(): void {
  waiting.length = 0;
  closeDialog();
}

/** For a failure that has no dialog of its own to appear in. */
export function showFailure(title: string, message: string): void {
  queueDialog(
    title,
    <>
      <Notice tone="bad">{message}</Notice>
      <DialogButtons close="Close" />
    </>,
  );
}

/** For work that takes a while. By its end the dialog that is open now may be closed, or have given way to another. */
export function presentDialog(): { title: string; isOpen(): boolean; close(): Promise<void> } {
  const own = opened.value;
  const isOpen = (): boolean => opened.value === own;
  return {
    title: own?.title ?? '',
    isOpen,
    async close() {
      // A waiting dialog may hold a secret that is shown only once, so no slow read may delay it.
      if (waiting.length === 0) await untilReloaded();
      if (isOpen()) closeDialog();
    },
  };
}

export function DialogHost(): JSX.Element {
  const current = useCell(opened);
  const element = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    element.current?.close();
    if (current) element.current?.showModal();
  }, [current]);
  return (
    <dialog
      ref={element}
      aria-labelledby="dialog-title"
      onClose={({ currentTarget }) => currentTarget.open || closeDialog()}
    >
      {current && (
        <div class="dialog" key={current.key}>
          <h2 id="dialog-title">{current.title}</h2>
          {current.content}
        </div>
      )}
    </dialog>
  );
}

export function DialogButtons({
  close = 'Cancel',
  children,
}: {
  close?: string;
  children?: ComponentChildren;
}): JSX.Element {
  return (
    <div class="dialog-buttons">
      <button type="button" onClick={closeDialog}>
        {close}
      </button>
      {children}
    </div>
  );
}
