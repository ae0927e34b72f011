import { serve } from '../support/http.js';

/** A service that answers with the headers in the query and the request's in the body. It confirms copies for any caller. */
export function serveAsAsked(): Promise<string> {
  return serve(({ url = '', headers }, response) => {
    const answer = Object.fromEntries(new URL(url, 'http://service').searchParams);
    const { 'if-none-match': tag, 'if-modified-since': date } = headers;
    const isCurrent = answer.etag && tag ? tag === answer.etag : date !== undefined && date === answer['last-modified'];
    if (isCurrent) delete answer['content-type'];
    response.writeHead(isCurrent ? 304 : 200, answer).end(JSON.stringify(headers));
  });
}
