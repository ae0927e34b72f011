/** The directory that holds every personal Microsoft account. */
export const PERSONAL_ACCOUNTS = '9188040d-6c67-4c5b-b112-36a304b66dad';

export const SHARED_TENANTS = ['common', 'organizations', 'consumers', PERSONAL_ACCOUNTS];

/** Whether it lets in the users of any directory, or personal accounts. */
export function isSharedEntra(provider: { tenant: string; allowedTenants?: string[] | undefined }): boolean {
  return provider.allowedTenants?.includes(PERSONAL_ACCOUNTS) ?? SHARED_TENANTS.includes(provider.tenant);
}
