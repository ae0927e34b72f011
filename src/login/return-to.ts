import type { ProtocolName } from './request-context.js';

/** Where a login ends: at an app's request, which its protocol then answers, or at an address that Ballast chose. */
export type ReturnTo = { protocol: ProtocolName; request: string } | { url: string };
