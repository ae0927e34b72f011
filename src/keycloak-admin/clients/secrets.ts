/** Which secret a client gets, and who may see it. */
import { randomBytes } from 'node:crypto';
import { type ClientSettings, MIN_SECRET_LENGTH } from '../../config/resources/client.js';
import { hasKeys } from '../../config/token-service.js';
import { hasPlaceholder, isMask } from '../../keycloak/read/placeholders.js';
import type { StoredClient } from '../../keycloak/show/client.js';
import { may } from '../../management/permissions.js';
import { secretDigest } from '../../realms/kinds/client-digests.js';
import { readableSecretOf } from '../../realms/resources/client-effects.js';
import type { Edits } from '../../realms/resources/open-resource.js';
import { requireAsStrongAs } from '../../realms/roles/escalation.js';
import { Failure } from '../../telemetry/errors.js';
import { type Editing, refusal } from '../translation.js';
import type { TranslatedClient } from './translation.js';

/** As Keycloak's, it has only letters and digits, so scripts need not quote it. */
export function newSecret(): string {
  return randomBytes(MIN_SECRET_LENGTH / 2).toString('hex');
}

export function secretEdits(secret: string): Edits<ClientSettings> {
  return { secret, readableSecret: secret };
}

/** For a client's representation, which simply lacks a secret that cannot be shown. */
export async function visibleSecret(
  { realm, caller, resources }: Editing,
  client: StoredClient,
): Promise<string | undefined> {
  const secret = readableSecretOf(realm.name, client);
  if (secret === undefined || !may(caller, 'clients:write', realm.name)) return undefined;
  try {
    await requireAsStrongAs(resources, client);
    return secret;
  } catch (error) {
    if (error instanceof Failure && error.kind === 'forbidden') return undefined;
    throw error;
  }
}

function takesSecret({ settings }: TranslatedClient): boolean {
  return settings.confidential === true && !hasKeys(settings);
}

function actsAlone(settings: ClientSettings | undefined): boolean {
  return settings?.grants?.includes('client_credentials') === true;
}

/**
 * A service account's secret is all that it takes to get its tokens, so it must be too long to guess. Any other client needs
 * a user's login besides, and may have a short one, as in the config file.
 */
function requireStrong(secret: string | undefined, { settings }: TranslatedClient): void {
  if (secret === undefined || secret.length >= MIN_SECRET_LENGTH || !actsAlone(settings)) return;
  const rule = `must be at least ${MIN_SECRET_LENGTH} characters long for a client with a service account`;
  throw refusal('secret', `${rule}. Leave it out, and Ballast chooses one`);
}

/** @param from Missing with `before`, for a new client. */
export async function secretChange(
  editing: Editing,
  before: StoredClient | undefined,
  [from, to]: [TranslatedClient | undefined, TranslatedClient],
  sent: string | undefined,
): Promise<Edits<ClientSettings>> {
  const realm = editing.realm.name;
  if (!takesSecret(to)) return from && takesSecret(from) ? { secret: null } : {};
  const [known, digest] = [before && readableSecretOf(realm, before), before?.settings.secretDigest];
  const gainsAccount = !actsAlone(before?.settings);
  if (!sent || isMask(sent)) {
    if (gainsAccount) requireStrong(known, to);
    return digest === undefined && !(from && takesSecret(from)) ? secretEdits(newSecret()) : {};
  }
  if (hasPlaceholder(sent)) throw refusal('secret', 'must not be a placeholder, since Ballast has no vault');
  // The answer tells whether this is the client's secret.
  if (before) await requireAsStrongAs(editing.resources, before);
  if (gainsAccount || secretDigest(realm, to.client.clientId, sent) !== digest) requireStrong(sent, to);
  return sent === known ? {} : secretEdits(sent);
}
