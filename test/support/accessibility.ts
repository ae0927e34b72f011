import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import type { Page } from 'playwright-core';
import { expect } from 'vitest';

/** The minified build, since every page must parse it anew. */
const AXE = readFileSync(createRequire(import.meta.url).resolve('axe-core/axe.min.js'), 'utf8');

export async function addAxe(tab: Page): Promise<void> {
  if (!(await tab.evaluate(() => 'axe' in window))) await tab.evaluate(AXE);
}

/** WCAG asks that a page fit 320 pixels with no sideways scrolling. */
export const SCREENS = [
  { width: 320, height: 568 },
  { width: 1280, height: 800 },
];

/** Makes each page in the tab note what its security policy blocks. */
export async function watchPolicy(tab: Page): Promise<void> {
  await tab.addInitScript(() => {
    window.blocked = [];
    document.addEventListener('securitypolicyviolation', (event) => window.blocked.push(event.violatedDirective));
  });
}

/**
 * The page passes axe-core, fits a phone and keeps to its security policy, in light and in dark.
 * With `SCREENSHOTS` set to a folder, a picture of each is left there.
 */
export async function expectAccessible(tab: Page, name?: string): Promise<void> {
  await addAxe(tab);
  const backgrounds = new Set();
  for (const colorScheme of ['dark', 'light'] as const) {
    await tab.emulateMedia({ colorScheme });
    backgrounds.add(await tab.evaluate(() => getComputedStyle(document.body).backgroundColor));
    for (const screen of SCREENS) {
      await tab.setViewportSize(screen);
      if (process.env.SCREENSHOTS && name) {
        await tab.screenshot({
          path: join(process.env.SCREENSHOTS, `${name}-${colorScheme}-${screen.width}.png`),
          fullPage: true,
        });
      }
      expect(await tab.evaluate(() => document.documentElement.scrollWidth)).toBe(screen.width);
      // axe-core is slow. Colours do not depend on the width, so two runs see both schemes and both layouts.
      if ((colorScheme === 'dark') !== (screen === SCREENS[0])) continue;
      // Contrast that axe-core cannot work out is "incomplete", and would otherwise pass unchecked.
      const { violations, incomplete } = await tab.evaluate(() =>
        window.axe.run({ resultTypes: ['violations', 'incomplete'] }),
      );
      const faults = [...violations, ...incomplete].map(({ id, nodes }) => [id, nodes.map(({ html }) => html)]);
      expect(faults, `${name ?? 'the page'}, ${colorScheme}, ${screen.width} wide`).toEqual([]);
    }
  }
  expect(backgrounds.size).toBe(2);
  expect(await tab.evaluate(() => window.blocked)).toEqual([]);
}
