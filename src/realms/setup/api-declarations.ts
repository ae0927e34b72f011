import type { RealmDeclaration, Template } from '../../config/declaration.js';
import { type Templates, templateOf, withTemplate } from '../../config/template.js';
import type { MasterKey } from '../../crypto/master-key.js';
import { randomToken } from '../../crypto/secret.js';
import { Failure } from '../../telemetry/errors.js';
import type { Log } from '../../telemetry/log.js';
import { secretDigest } from '../kinds/client-digests.js';
import type { Realms } from '../registry/realms.js';
import { declare, type Wanted } from './declare.js';

/** Keyed, because a template may hold secrets. The first is the one to store. */
export function templateFingerprints(masterKey: MasterKey, template: Template | undefined): [string, ...string[]] {
  return masterKey.macs('template', JSON.stringify(template ?? null)) as [string, ...string[]];
}

export function wantedByApi(masterKey: MasterKey, name: string, own: RealmDeclaration, templates: Templates): Wanted {
  const template = templateOf(own, templates);
  const [fingerprint] = templateFingerprints(masterKey, template);
  return {
    name,
    declaration: withTemplate(own, template),
    put: { own, template },
    source: { by: 'api', declaration: randomToken(12), template: fingerprint },
  };
}

/** What is kept has no client's secret. */
function withDigests(realm: string, declaration: RealmDeclaration): RealmDeclaration {
  const clients = Object.entries(declaration.clients).map(([id, { secret, ...client }]) => [
    id,
    secret === undefined ? client : { secretDigest: secretDigest(realm, id, secret), ...client },
  ]);
  return { ...declaration, clients: Object.fromEntries(clients) };
}

/** Realms as the API declares them. The file comes first: a realm that it manages is refused. */
export class Declarations {
  templates: Templates = {};

  constructor(
    private readonly realms: Realms,
    private readonly log: Log,
  ) {}

  /** Tells whether the realm is new. */
  async put(name: string, own: RealmDeclaration, asked: Pick<Wanted, 'actor' | 'check'> = {}): Promise<boolean> {
    let isNew = false;
    const check: Wanted['check'] = (transaction, before) => {
      isNew = before === undefined;
      if (before?.source?.by !== 'file') return asked.check?.(transaction, before);
      throw new Failure(
        'conflict',
        'managed_by_file',
        'The config file declares this realm, so change it there. PATCH can disable it.',
      );
    };
    const wanted = wantedByApi(this.realms.masterKey, name, withDigests(name, own), this.templates);
    const { notes } = await declare(this.realms, { ...wanted, actor: asked.actor, check });
    for (const { message, username } of notes) this.log.warn({ realm: name, username }, message);
    return isNew;
  }
}
