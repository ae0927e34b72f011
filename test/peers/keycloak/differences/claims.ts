import type { Difference } from '../differences.js';

export const CLAIMS: Difference[] = [];
