import { figure, printTable } from '../report.js';

/** Figures closer than this are within the noise of a run. */
const TIE = 1.05;

export interface Comparison {
  name: string;
  /** Ballast's, then Keycloak's. */
  values: number[];
  better: 'more' | 'less';
}

function cellsOf({ name, values: [ballast = 0, keycloak = 0], better }: Comparison): string[] {
  const [high, low] = [Math.max(ballast, keycloak), Math.min(ballast, keycloak)];
  const winner = (better === 'more' ? high : low) === ballast ? 'Ballast' : '**Keycloak**';
  const shown = (value: number): string => figure(value, value < 100 && !Number.isInteger(value) ? 1 : 0);
  return [name, shown(ballast), shown(keycloak), figure(ballast / keycloak, 2), high > low * TIE ? winner : 'neither'];
}

/** @param title Tells the table from others on the page. */
export function printComparisons(title: string, comparisons: Comparison[]): void {
  printTable([title, 'Ballast', 'Keycloak', 'Ballast ÷ Keycloak', 'Ahead'], comparisons.map(cellsOf));
}
