/** The schemas of fields that many JSON replies have. */
import { z } from 'zod';

export const time = z.iso.datetime();
export const texts = z.array(z.string());
export const optionalText = z.string().nullable();
