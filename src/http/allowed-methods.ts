import type { FastifyReply, FastifyRequest } from 'fastify';

const METHODS = ['GET', 'HEAD', 'POST', 'PUT', 'PATCH', 'DELETE'] as const;

export const NOT_FOUND = { statusCode: 404, code: 'not_found', message: 'There is nothing at this address.' };

/**
 * For a request that matched no route. Gives the error for it: 405 if its address takes other methods, which then
 * stand in `Allow` (RFC 9110, section 15.5.6), and otherwise 404.
 */
export function unroutedError({ server, url }: FastifyRequest, reply: FastifyReply): object {
  const allowed = METHODS.filter((method) => {
    const found = server.findRoute({ method, url });
    // Wildcard routes do not count, since they also match addresses at which there is nothing.
    return found && !('*' in found.params);
  }).join(', ');
  if (!allowed) return NOT_FOUND;
  reply.header('allow', allowed);
  return { statusCode: 405, code: 'method_not_allowed', message: `This address takes only ${allowed}.` };
}
