/** Keycloak's levels of authentication. A number's meaning is in the browser flow, and `acr.loa.map` gives it names. */
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import type { StepUp } from '../../config/accounts.js';
import { type AcrLevel, type AcrLevels, acrName, MAX_ACR_LEVELS } from '../../config/acr-levels.js';
import type { ClientSettings } from '../../config/resources/client.js';
import { DAY, SECOND } from '../../config/values.js';
import type { ExportedClient, ExportedRealm } from '../read/export-schema.js';
import { embedded } from '../read/export-values.js';
import { Flow, isOneFactor } from './flows.js';
import type { Translation } from './translation.js';

const MIN_STEP_UP_AGE = 30 * SECOND;
const MAX_AGE = 3650 * DAY;
const namesSchema = embedded(z.record(z.string(), z.coerce.number().int()));

/** What Keycloak's numbers mean where the flow does not say. */
const USUAL: AcrLevel[] = [{ secondFactor: false }, { secondFactor: false }, { secondFactor: true }];

interface Level {
  name: string;
  /** Keycloak's. */
  number: number;
  /** Missing if Ballast cannot honour it. */
  meaning: AcrLevel | undefined;
}

/** Ballast has two steps, the password and one second factor. So it can honour a flow's first two levels. */
function numberedLevels(realm: ExportedRealm, reference: string): Level[] {
  const { levels } = new Flow(realm, reference);
  if (!levels) return [1, 2].map((number) => ({ name: String(number), number, meaning: undefined }));
  return levels.map(({ level: number, maxAge }, index) => {
    const demands = index < 2 ? new Flow(realm, reference, number).demands() : undefined;
    const isHonoured = demands && (demands.length === 0 || isOneFactor(demands));
    const secondFactor = index > 0 || demands?.length !== 0;
    const meaning = isHonoured ? { secondFactor, maxAge: Math.min(maxAge * SECOND, MAX_AGE) } : undefined;
    return { name: String(number), number, meaning };
  });
}

/** Those that the flow or a name defines, the highest first. A client's flow and names replace the realm's. */
function levelsOf(realm: ExportedRealm, client?: ExportedClient): Level[] {
  const reference = client?.authenticationFlowBindingOverrides.browser ?? (realm.browserFlow || 'browser');
  const numbered = numberedLevels(realm, reference);
  const names = [client, realm]
    .map((owner) => Object.entries(namesSchema.safeParse(owner?.attributes['acr.loa.map']).data ?? {}))
    .find((entries) => entries.length > 0);
  const named = (names ?? []).map(([name, number]) => {
    const ofFlow = numbered.find((level) => level.number === number);
    return { name, number, meaning: ofFlow ? ofFlow.meaning : USUAL[number] };
  });
  return [...named, ...numbered]
    .sort((first, second) => second.number - first.number)
    .map((level, index) => (index < MAX_ACR_LEVELS && fitsSetting(level) ? level : { ...level, meaning: undefined }));
}

function fitsSetting({ name, meaning }: Level): boolean {
  return acrName.safeParse(name).success && (name !== '2' || meaning?.secondFactor === true);
}

function settingOf(levels: Level[]): AcrLevels {
  return Object.fromEntries(levels.flatMap(({ name, meaning }) => (meaning ? [[name, meaning]] : [])));
}

function leftOut(levels: Level[]): string[] {
  return levels.filter(({ meaning }) => !meaning).map(({ name }) => `the level of authentication ${name}`);
}

export function planRealmLevels({ realm, notices }: Translation): AcrLevels | undefined {
  const levels = levelsOf(realm);
  for (const level of leftOut(levels)) notices.add('unsupported', level);
  return levels.some(({ meaning }) => meaning) ? settingOf(levels) : undefined;
}

type ClientLevels = Pick<ClientSettings, 'acrLevels' | 'defaultAcr' | 'stepUp'> & {
  /** The protections that Ballast cannot give the client. */
  lacking: string[];
};

/** @param stepUp What the client's own flow asks of every login. */
export function planClientLevels(
  { realm, notices }: Translation,
  client: ExportedClient,
  stepUp: StepUp | undefined,
): ClientLevels {
  const levels = levelsOf(realm, client);
  const isOwn = !isDeepStrictEqual(levels, levelsOf(realm));
  for (const level of isOwn ? leftOut(levels) : []) notices.add('client_feature', client.clientId, level);

  const lowestOf = (attribute: string): Level | undefined =>
    client.attributes[attribute]
      ?.split('##')
      .map((name) => levels.find((level) => level.name === name) ?? undefinedLevel(name))
      .sort((first, second) => first.number - second.number)[0];
  const [minimum, usual] = [lowestOf('minimum.acr.value'), lowestOf('default.acr.values')];
  const asked = usual && usual.number >= (minimum?.number ?? 0) ? usual : minimum;
  const stricter = atLeast(stepUp, minimum?.meaning);
  if (stricter && !stepUp) notices.add('client_rule', client.clientId, 'stepUp');
  return {
    acrLevels: isOwn ? settingOf(levels) : undefined,
    defaultAcr: asked?.meaning && asked.name,
    stepUp: stricter,
    lacking: [
      ...(minimum && !minimum.meaning ? ['a minimum level of authentication'] : []),
      ...(usual && !usual.meaning ? ['a default level of authentication'] : []),
    ],
  };
}

/** Of the names that nothing defines, Ballast knows `1` and `2`. */
function undefinedLevel(name: string): Level {
  const number = ['1', '2'].includes(name) ? Number(name) : Infinity;
  return { name, number, meaning: USUAL[number] };
}

function atLeast(stepUp: StepUp | undefined, minimum: AcrLevel | undefined): StepUp | undefined {
  if (!minimum?.secondFactor && minimum?.maxAge === undefined) return stepUp;
  const secondFactor = minimum.secondFactor || stepUp?.secondFactor === true;
  return { secondFactor, ...(minimum.maxAge !== undefined && { maxAge: Math.max(minimum.maxAge, MIN_STEP_UP_AGE) }) };
}
