import type { JSX } from 'preact';
import { useRead } from '../api/use-read.js';
import { Notice, Page } from './parts.js';
import { Link } from './router.js';
import { Loaded } from './states.js';

interface RecordPageProps<Item> {
  address: string;
  /** Until the record is there, or if it is not. */
  title: string;
  parent: { to: string; title: string };
  children(item: Item, etag: string | undefined): JSX.Element;
}

/** The page of one record. Its children are that page, once the record has been read. */
export function RecordPage<Item>({ address, title, parent, children }: RecordPageProps<Item>): JSX.Element {
  const reading = useRead<Item>(address);
  const content = <Loaded from={reading}>{children}</Loaded>;
  if (reading.found) return content;
  return (
    <Page title={title} parent={parent}>
      {reading.problem?.status === 404 ? (
        <Notice tone="warn">
          <p>
            <strong>{reading.problem.message}</strong> It may have been renamed or deleted.
          </p>
          <Link class="button" to={parent.to}>
            Back to {parent.title}
          </Link>
        </Notice>
      ) : (
        content
      )}
    </Page>
  );
}
