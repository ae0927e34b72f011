/** An import keeps each client's scopes with that client. The file declares a scope once, for the whole realm. */
import { isDeepStrictEqual } from 'node:util';
import type { ClientScope } from '../../config/claims.js';
import { type DeclaredScope, scopeName } from '../../config/claims.js';
import type { Client } from '../clients/clients.js';
import { offeredScopes } from '../clients/offered-scopes.js';
import { clientScope, OFFLINE_ACCESS, OWN_MAPPERS, STANDARD_SCOPES } from '../clients/standard-scopes.js';
import { isName } from './clients.js';
import type { Exporting } from './exporting.js';

type Lists = Pick<Client, 'scopes' | 'defaultScopes' | 'standardScopes'>;

function isImported({ baseScopes, standardScopes }: Client): boolean {
  return baseScopes !== undefined && standardScopes !== false;
}

function declarationOf(scope: ClientScope): DeclaredScope {
  const { description, listed, roles, audience, idAudience, claims, mappers, tokenRoles } = scope;
  const byName = mappers?.toSorted(
    (first, second) => Number(first.name > second.name) - Number(first.name < second.name),
  );
  const all = {
    description,
    listed: listed && undefined,
    roles,
    audience,
    idAudience,
    includes: claims,
    claims: byName,
    tokenRoles,
  };
  const isStated = (value: unknown): boolean => (Array.isArray(value) ? value.length > 0 : value !== undefined);
  return Object.fromEntries(Object.entries(all).filter(([, value]) => isStated(value)));
}

/** What a name means if the realm does not declare it. */
function usualMeaning(name: string): DeclaredScope {
  return declarationOf(STANDARD_SCOPES.find((scope) => scope.name === name) ?? clientScope(name));
}

/** Whether the first gives nothing that the second does not. */
function isWithin({ includes = [], ...rest }: DeclaredScope, wanted: DeclaredScope): boolean {
  const isOpenToSame = wanted.roles === undefined && wanted.listed === undefined;
  return isOpenToSame && Object.keys(rest).length === 0 && includes.every((group) => wanted.includes?.includes(group));
}

export class ExportedScopes {
  readonly #meanings = new Map<string, DeclaredScope>();
  readonly #lists = new Map<Client, Lists>();
  readonly #exporting: Exporting;

  /** A name keeps the meaning that it has for the clients that were not imported. */
  constructor(exporting: Exporting, clients: Client[]) {
    this.#exporting = exporting;
    for (const client of clients.filter((each) => !isImported(each))) {
      for (const scope of offeredScopes(client)) this.#meanings.set(scope.name, declarationOf(scope));
    }
    for (const [name, scope] of exporting.realm.clientScopes.entries()) this.#meanings.set(name, scope);
    // Where two clients mean different things by a name, one that is in use keeps it.
    for (const client of clients.filter(({ enabled }) => enabled)) this.listsOf(client);
  }

  get declared(): Record<string, DeclaredScope> {
    const own = Object.fromEntries(this.#exporting.realm.clientScopes.entries());
    const isNeeded = ([name, scope]: [string, DeclaredScope]): boolean =>
      Object.hasOwn(own, name) || !isDeepStrictEqual(scope, usualMeaning(name));
    return Object.fromEntries([...this.#meanings].filter(isNeeded));
  }

  listsOf(client: Client): Lists {
    if (!isImported(client)) return { scopes: client.scopes };
    const known = this.#lists.get(client);
    if (known) return known;
    const lists = { standardScopes: false, defaultScopes: [] as string[], scopes: [] as string[] };
    // The first is Ballast's own `openid`.
    for (const scope of offeredScopes(client).slice(1)) {
      lists[scope.always ? 'defaultScopes' : 'scopes'].push(...this.#namesFor(client, scope));
    }
    this.#lists.set(client, lists);
    return lists;
  }

  #namesFor(client: Client, scope: ClientScope): string[] {
    const { realm, roles } = this.#exporting;
    const note = (text: string): void => (client.enabled ? this.#exporting.note(text) : undefined);
    const { name } = scope;
    if (realm.clientScopes.has(name)) return [name];
    const wanted = declarationOf({
      ...scope,
      roles: scope.roles.filter((id) => roles.has(id)),
      audience: scope.audience.filter(isName),
      idAudience: scope.idAudience?.filter(isName),
      tokenRoles: scope.tokenRoles?.filter(({ insteadOf }) => insteadOf === undefined || roles.has(insteadOf)),
    });
    if (isDeepStrictEqual(wanted, { listed: false })) return [];
    if (scope.roles.length > 0 && !wanted.roles) {
      note(`Client ${client.id} lacks the scope ${name}: the file cannot write its roles.`);
      return [];
    }
    const isWritable = name !== 'openid' && scopeName.safeParse(name).success;
    if (isWritable && this.#take(name, wanted)) return [name];

    const other = isWritable ? (this.#meanings.get(name) as DeclaredScope) : undefined;
    // Whatever this scope says, a realm that has a role of its name keeps offline tokens for the holders.
    const isSameOffline = name === OFFLINE_ACCESS && isDeepStrictEqual(wanted.roles, [name]);
    const kept = other && isWithin(other, isSameOffline ? {} : wanted) ? [name] : [];
    if (!scope.always) {
      const loss = kept.length > 0 ? 'gets less from' : 'lacks';
      if (!isSameOffline) note(`Client ${client.id} ${loss} the scope ${name}: that name means something else here.`);
      return kept;
    }
    if (scope.listed && kept.length === 0)
      note(`Client ${client.id} has the scope ${name} under another name, unlisted.`);
    return [...kept, this.#rename(name === OWN_MAPPERS ? `${client.id}-mappers` : name, { ...wanted, listed: false })];
  }

  /** Tells whether the name has this meaning now. */
  #take(name: string, wanted: DeclaredScope): boolean {
    if (!this.#meanings.has(name)) this.#meanings.set(name, wanted);
    return isDeepStrictEqual(this.#meanings.get(name), wanted);
  }

  #rename(from: string, wanted: DeclaredScope): string {
    const stem = from.replace(/[^\w.:-]+/g, '-').slice(0, 240);
    let name = stem;
    for (let count = 2; name === 'openid' || !this.#take(name, wanted); count++) name = `${stem}-${count}`;
    return name;
  }
}
