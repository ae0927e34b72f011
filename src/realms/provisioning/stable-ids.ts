/** Compares a directory's `externalId` with the ids that its identity provider gives a user. */
import type { ScimProfile } from '../kinds/scim.js';

/** The forms of id that never pass to someone else: a GUID, Okta's, and Google's. */
const STABLE_FORMS = [/^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i, /^00u[\da-z]+$/i, /^\d{21}$/];

/**
 * Whether the ids prove that their holder is not the profile's user. An id of another form proves nothing: unless it is mapped otherwise,
 * Entra sends a nickname as `externalId`.
 */
export function areOthersIds({ externalId, userName }: ScimProfile, ids: readonly (string | undefined)[]): boolean {
  const form = STABLE_FORMS.find((candidate) => candidate.test(externalId ?? ''));
  // A directory may send the provider's id as `userName` instead.
  const alike = ids.filter((id) => form?.test(id ?? '') && id !== userName);
  // A GUID is the same in either letter case.
  const fold = (id = ''): string => (form === STABLE_FORMS[0] ? id.toLowerCase() : id);
  return alike.length > 0 && !alike.some((id) => fold(id) === fold(externalId));
}
