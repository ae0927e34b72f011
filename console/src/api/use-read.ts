import { useEffect, useState } from 'preact/hooks';
import { Problem, read, reloaders, type Versioned } from './client.js';

export interface Reading<Value> {
  /** The last good answer. It stays while the next is fetched, and if that fails. */
  found?: Versioned<Value> | undefined;
  problem?: Problem | undefined;
  /** Whether `found` is still that of an earlier address. */
  isStale: boolean;
  again(): void;
}

interface Outcome<Value> {
  address?: string;
  found?: Versioned<Value> | undefined;
  problem?: Problem;
}

/**
 * Reads an address now, and after every write.
 * @param every Also this many milliseconds after each answer, while the tab is in view.
 */
export function useRead<Value>(address: string | undefined, every?: number): Reading<Value> {
  const [outcome, setOutcome] = useState<Outcome<Value>>({});
  const [attempt, setAttempt] = useState(0);

  useEffect(() => {
    if (address === undefined) return undefined;
    let latest = new AbortController();
    let timer: number | undefined;
    const stop = (): void => {
      latest.abort();
      clearTimeout(timer);
    };
    const poll = (): void => {
      if (document.hidden) timer = window.setTimeout(poll, every);
      else void load();
    };
    const load = async (): Promise<void> => {
      stop();
      latest = new AbortController();
      const { signal } = latest;
      try {
        const found = await read<Value>(address, signal);
        if (!signal.aborted) setOutcome({ address, found });
      } catch (error) {
        if (signal.aborted) return;
        const problem = error instanceof Problem ? error : new Problem(0, 'The answer could not be read.');
        const isPassing = problem.status === 0 || problem.status >= 500;
        setOutcome((last) => ({
          address,
          problem,
          found: isPassing && last.address === address ? last.found : undefined,
        }));
      }
      if (every && !signal.aborted) timer = window.setTimeout(poll, every);
    };
    void load();
    reloaders.add(load);
    return () => {
      reloaders.delete(load);
      stop();
    };
  }, [address, every, attempt]);

  const isStale = outcome.address !== address;
  return {
    found: outcome.found,
    problem: isStale ? undefined : outcome.problem,
    isStale,
    again: () => setAttempt((count) => count + 1),
  };
}
