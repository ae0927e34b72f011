/**
 * A realm can be deleted and declared again, while another site still writes to the deleted one. So each deletion
 * begins an era, and every record belongs to the era in which it was made.
 *
 * An era is a range of lives, which are the generation numbers that the store gives an id (`Transaction.lifeOf`). In a
 * merge a later life replaces an earlier one whole. So a client or a user of the deleted realm never mixes with the one
 * that has its id in the next.
 */

/** Far more than any one id is deleted and made again. */
const LIVES_PER_ERA = 1_000_000_000;

export function firstLifeOfEra(life: number): number {
  return life - (life % LIVES_PER_ERA);
}

export function firstLifeOfNextEra(life: number): number {
  return firstLifeOfEra(life) + LIVES_PER_ERA;
}
