import type { Difference } from '../differences.js';

export const PROTOCOL: Difference[] = [];
