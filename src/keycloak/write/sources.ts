/** The directory and the identity providers. They are written after the users, or a login could make a second account. */

import { delegateResource } from '../../config/resources/delegate.js';
import { providerResource } from '../../config/resources/identity-provider.js';
import { writeResource } from '../../realms/resources/write.js';
import { importSettings } from './settings.js';
import type { RealmResource, Writing } from './writing.js';

const STAYS_DELETED = 'deleted in Ballast, and stays so';

async function writeDirectory(writing: Writing, isFirst: boolean): Promise<void> {
  const {
    resources,
    plan: { directory },
    notices,
  } = writing;
  if (!directory) return;
  const { name, settings, faults, line } = directory;
  if (!isFirst && (await writing.resources.isNameDeleted(delegateResource.kind)))
    return notices.add('provider_setting', name, STAYS_DELETED);
  const { imported, declared } = (await resources.find(delegateResource))?.layers ?? {};
  const isUsable = settings !== undefined && faults.length === 0;
  if (declared) notices.add('source_kept', name, "the realm's own delegate takes its place");
  else if (imported ?? isUsable) notices.add('source_kept', name, 'directory');
  else notices.add('directory_left_out', name, faults.join('; '), { line });
  if (isUsable && !imported) await writeResource(resources, delegateResource, undefined, { by: 'import', settings });
}

async function writeProviders(writing: Writing, isFirst: boolean): Promise<void> {
  const { resources, plan, counterparts, notices } = writing;
  for (const { alias, settings, faults, line } of plan.providers) {
    if (!isFirst && (await writing.resources.isNameDeleted(providerResource.kind, alias))) {
      notices.add('provider_setting', alias, STAYS_DELETED);
      continue;
    }
    let provider = await resources.find(providerResource, alias);
    // Mending it in Keycloak and importing again opens one that an import disabled.
    if (settings && !provider?.layers.imported?.enabled) {
      provider = await writeResource(resources, providerResource, alias, {
        by: 'import',
        settings: counterparts.translate(providerResource, settings),
        uid: counterparts.freeUid(providerResource, alias),
      });
    }
    const { imported, declared } = provider?.layers ?? {};
    if (declared) notices.add('source_kept', alias, "the realm's own provider takes its place");
    else if (imported?.enabled) notices.add('source_kept', alias, imported.type);
    else if (faults.length === 0) notices.add('provider_setting', alias, 'disabled, as in Keycloak');
    else notices.add(imported ? 'provider_disabled' : 'provider', alias, faults.join('; '), { line });
  }
}

/** Adds those that the imported layer lacks, and gives the realm as it is then. */
export async function writeSources(writing: Writing, realm: RealmResource, isFirst: boolean): Promise<RealmResource> {
  await writeDirectory(writing, isFirst);
  await writeProviders(writing, isFirst);
  const [{ imported }, directoryIdPrefix] = [realm.layers, writing.plan.directory?.idPrefix];
  if (directoryIdPrefix === undefined || imported?.directoryIdPrefix !== undefined) return realm;
  return importSettings(writing, { ...imported, directoryIdPrefix });
}
