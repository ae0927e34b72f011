/** For `node --import`. It breaks the merge: of two concurrent values the later replaces the other, with no trace. */
import { register } from 'node:module';
import { isMainThread } from 'node:worker_threads';

const BROKEN = `
  joinRegisters = (ours, theirs) => {
    const [[one], [other]] = [ours.values, theirs.values];
    return one.at > other.at || (one.at === other.at && one.writer <= other.writer) ? ours : theirs;
  };`;

if (isMainThread) register(import.meta.url);

export async function load(url, context, next) {
  const loaded = await next(url, context);
  // The bundler chooses the file that the function ends up in.
  const source = String(loaded.source);
  return source.includes('\nfunction joinRegisters(') ? { ...loaded, source: `${source}\n${BROKEN}` } : loaded;
}
