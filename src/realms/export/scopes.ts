/** After an import, one name can mean different scopes to different clients. The file declares a scope once, for them all. */
import { isDeepStrictEqual } from 'node:util';
import type { ClientScope } from '../../config/claims.js';
import { type DeclaredScope, scopeName } from '../../config/claims.js';
import { isFileKey } from '../../config/values.js';
import type { Client } from '../clients/clients.js';
import { offeredScopes } from '../clients/offered-scopes.js';
import { toDeclaration } from '../clients/realm-scopes.js';
import { clientScope, OFFLINE_ACCESS, OWN_MAPPERS, STANDARD_SCOPES } from '../clients/standard-scopes.js';
import { isName } from './clients.js';
import type { Exporting } from './exporting.js';

type Lists = Pick<Client, 'scopes' | 'defaultScopes' | 'standardScopes'>;

function isImported({ baseScopes, standardScopes }: Client): boolean {
  return baseScopes !== undefined && standardScopes !== false;
}

/** Whether the client gets the realm's imported scope under this name. */
function getsImported({ importedScopes = {} }: Client, name: string): boolean {
  return Object.hasOwn(importedScopes, name);
}

function declarationOf(scope: ClientScope): DeclaredScope {
  const mappers = scope.mappers?.toSorted(
    (first, second) => Number(first.name > second.name) - Number(first.name < second.name),
  );
  return toDeclaration({ ...scope, mappers });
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
  /** The scopes that the file or the API states. */
  readonly #stated: Map<string, DeclaredScope>;
  readonly #exporting: Exporting;

  /** A name keeps the meaning that it has for the clients that were not imported. */
  constructor(exporting: Exporting, clients: Client[]) {
    this.#exporting = exporting;
    const stated = exporting.realm.clientScopes.entries().filter(([, { isStated }]) => isStated);
    this.#stated = new Map(stated.map(([name, { definition }]) => [name, definition]));
    for (const client of clients.filter((each) => !isImported(each))) {
      for (const scope of offeredScopes(client)) {
        if (!getsImported(client, scope.name)) this.#meanings.set(scope.name, declarationOf(scope));
      }
    }
    for (const [name, scope] of this.#stated) this.#meanings.set(name, scope);
    // Where two clients mean different things by a name, one that is in use keeps it.
    for (const client of clients.filter(({ enabled }) => enabled)) this.listsOf(client);
  }

  get declared(): Record<string, DeclaredScope> {
    const isNeeded = ([name, scope]: [string, DeclaredScope]): boolean =>
      this.#stated.has(name) || !isDeepStrictEqual(scope, usualMeaning(name));
    return Object.fromEntries([...this.#meanings].filter(isNeeded));
  }

  listsOf(client: Client): Lists {
    const lists = this.#lists.get(client) ?? (isImported(client) ? this.#allLists(client) : this.#ownLists(client));
    this.#lists.set(client, lists);
    return lists;
  }

  /** The client's lists as they are, but for the names of imported scopes. */
  #ownLists(client: Client): Lists {
    const imported = offeredScopes(client).filter(({ name }) => getsImported(client, name));
    const names = new Map(imported.map((scope) => [scope.name, this.#namesFor(client, scope)]));
    const inFile = (name: string): string[] => names.get(name) ?? [name];
    return { scopes: client.scopes.flatMap(inFile), defaultScopes: client.defaultScopes?.flatMap(inFile) };
  }

  /** Lists that name every scope of an imported client. */
  #allLists(client: Client): Lists {
    const lists = { standardScopes: false, defaultScopes: [] as string[], scopes: [] as string[] };
    // The first is Ballast's own `openid`.
    for (const scope of offeredScopes(client).slice(1)) {
      lists[scope.always ? 'defaultScopes' : 'scopes'].push(...this.#namesFor(client, scope));
    }
    return lists;
  }

  #namesFor(client: Client, scope: ClientScope): string[] {
    const { roles } = this.#exporting;
    const note = (text: string): void => (client.enabled ? this.#exporting.note(text) : undefined);
    const { name } = scope;
    if (this.#stated.has(name)) return [name];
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
    const isWritable = name !== 'openid' && scopeName.safeParse(name).success && isFileKey(name);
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
    for (let count = 2; name === 'openid' || !isFileKey(name) || !this.#take(name, wanted); count++)
      name = `${stem}-${count}`;
    return name;
  }
}
