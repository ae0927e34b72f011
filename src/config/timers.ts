/**
 * How often a process does its periodic work. Each default is also the longest value allowed. The deadlines after which a
 * silent node or site counts as dead allow for that value, so nodes need not agree on these settings.
 */
import { z } from 'zod';
import { duration, formatDuration, SECOND } from './values.js';

export const MAX_SITE_HEARTBEAT = SECOND;
export const MAX_REPORT_INTERVAL = 5 * SECOND;
const MIN_INTERVAL = 100;

function interval(longest: number, description: string): z.ZodPrefault<ReturnType<typeof duration>> {
  const fallback = formatDuration(longest);
  return duration(MIN_INTERVAL, longest).prefault(fallback).meta({ default: fallback, description });
}

export const timersSchema = z.strictObject({
  siteHeartbeat: interval(
    MAX_SITE_HEARTBEAT,
    'How often a site sends a heartbeat and checks its links, from 100ms to 1s. Links recover sooner with a shorter one.',
  ),
  report: interval(MAX_REPORT_INTERVAL, 'How often a process reports to the overview, from 100ms to 5s.'),
});

export type Timers = z.output<typeof timersSchema>;
