import { z } from 'zod';
import { DAY, duration, formatDuration } from './values.js';

export const DEFAULT_RETENTION = 90 * DAY;

export const auditSchema = z.strictObject({
  retention: duration(DAY)
    .prefault(formatDuration(DEFAULT_RETENTION))
    .describe('How long events are kept. A change holds for later events.'),
});
