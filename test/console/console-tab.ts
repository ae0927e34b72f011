import { join } from 'node:path';
import type { Locator, Page } from 'playwright-core';
import { expect } from 'vitest';
import { PASSWORD } from '../identity/acme.js';
import { addAxe, SCREENS, watchPolicy } from '../support/accessibility.js';
import { openTab } from '../support/chromium.js';
import { SECRETS } from '../support/command.js';

const [PHONE, DESKTOP] = SCREENS;

/** Runs in the page. Some reads show no placeholder, so the page alone does not tell that they are under way. */
function countRequests(): void {
  const { fetch } = window;
  window.unanswered = 0;
  window.fetch = (...request) => {
    window.unanswered++;
    return fetch(...request).finally(() => window.unanswered--);
  };
}

/** The console in a tab, used by the names that a screen reader would give. */
export class ConsoleTab {
  readonly exceptions: Error[] = [];

  private constructor(readonly page: Page) {
    page.on('pageerror', (error) => this.exceptions.push(error));
  }

  static async open(origin: string, path = '/'): Promise<ConsoleTab> {
    const tab = new ConsoleTab(await openTab({ viewport: DESKTOP }));
    await watchPolicy(tab.page);
    await tab.page.addInitScript(countRequests);
    await tab.page.goto(`${origin}/console${path}`);
    return tab;
  }

  get dialog(): Locator {
    return this.page.getByRole('dialog');
  }

  async signIn(username: string): Promise<this> {
    await this.press('Sign in');
    await this.page.getByLabel('Username').fill(username);
    await this.page.getByLabel('Password').fill(PASSWORD);
    await this.press('Sign in');
    await this.page.locator('#console > *').waitFor();
    return this;
  }

  async useAdminToken(token = SECRETS.BALLAST_ADMIN_TOKEN): Promise<this> {
    await this.page.locator('summary').waitFor();
    if (!(await this.page.getByLabel('Admin token').isVisible())) await this.page.locator('summary').click();
    await this.page.getByLabel('Admin token').fill(token);
    await this.press('Open the console');
    return this;
  }

  /** As the browser's Back button would, with no new load of the page. */
  async go(path: string): Promise<void> {
    await this.page.getByRole('button', { name: 'Sign out' }).waitFor();
    await this.page.evaluate((path) => {
      history.pushState(null, '', `/console${path}`);
      dispatchEvent(new PopStateEvent('popstate'));
    }, path);
    await this.settle();
  }

  /** Waits until the page shows all that it reads, and the outcome of any write. */
  async settle(): Promise<void> {
    await this.page.waitForFunction(
      () => window.unanswered === 0 && !document.querySelector('[aria-busy=true], [aria-disabled=true]'),
    );
  }

  press(name: string, within: Page | Locator = this.page): Promise<void> {
    return within.getByRole('button', { name, exact: true }).click();
  }

  async follow(name: string): Promise<void> {
    await this.page.getByRole('link', { name, exact: true }).first().click();
    await this.settle();
  }

  field(label: string): Locator {
    return this.dialog.getByLabel(label, { exact: true });
  }

  async submit(fields: Record<string, string>, button: string): Promise<void> {
    for (const [label, text] of Object.entries(fields)) await this.field(label).fill(text);
    await this.press(button, this.dialog);
    await this.settle();
  }

  /** Presses a button that asks first, and says yes. */
  async confirm(button: string): Promise<void> {
    await this.press(button);
    await this.press(button.replace(/:.*/, ''), this.dialog);
    await this.settle();
  }

  sees(text: string | RegExp): Promise<void> {
    return this.page.getByText(text).filter({ visible: true }).first().waitFor();
  }

  async buttons(): Promise<string[]> {
    await this.settle();
    return this.page.getByRole('main').getByRole('button').allInnerTexts();
  }

  /**
   * Passes axe-core on a dark phone and a light desktop, which covers both palettes and both layouts.
   * With `SCREENSHOTS` set to a folder, a picture of each is left there.
   */
  async expectAccessible(): Promise<void> {
    const { page } = this;
    await this.settle();
    await addAxe(page);
    for (const [colorScheme, screen] of [['dark', PHONE] as const, ['light', DESKTOP] as const]) {
      await Promise.all([page.emulateMedia({ colorScheme }), page.setViewportSize(screen)]);
      if (process.env.SCREENSHOTS) {
        const name = `${new URL(page.url()).pathname.replace(/\W+/g, '-').slice(1)}-${colorScheme}.png`;
        await page.screenshot({ path: join(process.env.SCREENSHOTS, name), fullPage: true });
      }
      const found = await page.evaluate(async () => {
        const { violations } = await window.axe.run({ resultTypes: ['violations'] });
        const faults = violations.map(({ id, nodes }) => [id, nodes.map(({ html }) => html)]);
        return { faults, width: document.documentElement.scrollWidth, blocked: window.blocked };
      });
      expect(found, `${page.url()}, ${colorScheme}`).toEqual({ faults: [], width: screen.width, blocked: [] });
    }
    expect(this.exceptions).toEqual([]);
  }
}
