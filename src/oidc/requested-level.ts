/** Which level of authentication a request asks for, and what the tokens then say. */
import { ACR } from '../link/access-token.js';
import type { Demand } from '../login/demand.js';
import type { Client } from '../realms/clients/clients.js';
import { levelsOf, meetsLevel, type NamedLevel, strongestFirst } from '../realms/credentials/acr-levels.js';
import type { Assurance } from '../realms/credentials/assurance.js';
import type { Realm } from '../realms/realm.js';
import { type RequestedClaims, readClaims } from './claims-parameter.js';
import { OAuthError } from './oauth-error.js';
import type { Parameters } from './parameters.js';

export interface RequestedLevel {
  /** The one that the login must meet. */
  demanded: NamedLevel;
  /** All that the app would take, the strongest first. */
  accepted: NamedLevel[];
  isEssential: boolean;
}

/** OpenID Connect Core Error Code `unmet_authentication_requirements` 1.0. */
function unmet(description: string): OAuthError {
  return new OAuthError('unmet_authentication_requirements', description);
}

/** `claims` comes before `acr_values`, and that before the client's default. An unknown name is passed over. */
export function readLevel(
  realm: Realm,
  client: Client,
  parameters: Parameters,
  { acrValues, isAcrEssential: isEssential }: RequestedClaims,
): RequestedLevel | undefined {
  const levels = levelsOf(realm, client);
  const known = (names: string[]): NamedLevel[] =>
    names.flatMap((name) => levels.filter((level) => level.name === name));

  const requested = (demanded: NamedLevel, names: string[]): RequestedLevel => {
    // An app that only suggests `1` hears of a second factor all the same.
    const better = !isEssential && names.includes(ACR.oneFactor) ? [ACR.twoFactors] : [];
    return { demanded, accepted: strongestFirst(known([...names, ...better])), isEssential };
  };

  // Any of these will do, so the weakest is asked for, as in Keycloak.
  const weakest = strongestFirst(known(acrValues)).at(-1);
  if (weakest) return requested(weakest, acrValues);
  if (isEssential) throw unmet('This realm has none of the levels that the essential acr claim names.');

  // These are in the order of preference.
  const listed = parameters.list('acr_values');
  const [first] = known(listed);
  if (first) return requested(first, listed);

  if (client.defaultAcr === undefined) return undefined;
  const [usual] = known([client.defaultAcr]);
  if (!usual) throw unmet("The client's defaultAcr is not one of its acrLevels.");
  return requested(usual, [usual.name]);
}

/** What the client's settings and its request ask of the login. */
export function demandOf({ stepUp }: Client, level: RequestedLevel | undefined, maxAge = Infinity): Demand {
  const oldest = Math.min(maxAge, stepUp?.maxAge ?? Infinity, level?.demanded.maxAge ?? Infinity);
  return {
    secondFactor: stepUp?.secondFactor || level?.demanded.secondFactor ? 'always' : undefined,
    maxAge: Number.isFinite(oldest) ? oldest : undefined,
  };
}

/** For a grant that cannot give the level's name, or ask for a recent login. So it takes no essential claim. */
export function plainDemandOf(realm: Realm, client: Client, parameters: Parameters): Demand {
  const level = readLevel(realm, client, parameters, readClaims(parameters));
  if (level?.isEssential) throw unmet('Only the code flow takes an essential acr claim. Use acr_values.');
  return demandOf(client, level);
}

/** The `acr` for a login that was held to the request's demand. Gives nothing if the usual one must do. */
export function grantedAcr(realm: Realm, level: RequestedLevel | undefined, assurance: Assurance): string | undefined {
  if (!level) return undefined;
  const { demanded, accepted, isEssential } = level;
  // The demanded level's age was judged before the pages, which take their time.
  const met = accepted.find((each) =>
    meetsLevel(assurance, each === demanded ? { secondFactor: each.secondFactor } : each, realm.store.now),
  );
  // The level may have been made stricter while the user signed in.
  if (!met && isEssential) throw unmet('The login does not meet the level that the essential acr claim names.');
  return met?.name;
}
