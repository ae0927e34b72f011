/** Sums over the steps of a chart. */
import { type NamedSeries, RECENT_STEPS, type Series, STEP, STEPS } from '../link/report.js';

const PARTS = ['requests', 'refused', 'errors'] as const;

export function stepAt(time: number): number {
  return Math.floor(time / STEP);
}

export function sum(numbers: number[]): number {
  return numbers.reduce((total, number) => total + number, 0);
}

export function inLastMinute(points: number[]): number {
  return sum(points.slice(-RECENT_STEPS));
}

export function emptySeries(): Series {
  const zeros = (): number[] => new Array(STEPS).fill(0);
  return { requests: zeros(), refused: zeros(), errors: zeros() };
}

/** The same points, in a chart that ends `steps` later. */
export function movedOn(points: number[], steps: number): number[] {
  return steps <= 0 ? points : points.map((_, index) => points[index + steps] ?? 0);
}

/** @param age How many steps earlier `source` ends. */
export function addSeries(target: Series, source: Series, age = 0): void {
  for (const part of PARTS) {
    const added = movedOn(source[part], age);
    target[part] = target[part].map((value, index) => value + (added[index] as number));
  }
}

/** The `limit` items with the highest weights. `weigh` gives a list of numbers, and each later one only breaks ties. */
export function heaviest<Item>(items: Iterable<Item>, limit: number, weigh: (item: Item) => number[]): Item[] {
  const compare = (first: number[], second: number[]): number => {
    const index = first.findIndex((weight, place) => weight !== second[place]);
    return index < 0 ? 0 : (second[index] as number) - (first[index] as number);
  };
  return Array.from(items, (item) => ({ item, weights: weigh(item) }))
    .sort((first, second) => compare(first.weights, second.weights))
    .slice(0, limit)
    .map(({ item }) => item);
}

export function worstSeries(all: Iterable<NamedSeries>, limit: number): NamedSeries[] {
  const used = [...all].filter(({ requests }) => requests.some((count) => count > 0));
  return heaviest(used, limit, ({ errors, requests }) => [inLastMinute(errors), sum(errors), sum(requests)]);
}
