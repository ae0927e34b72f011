import { until } from './processes.js';

/** A browser's tab that is driven by scripts alone, which every browser's protocol can run, whatever cache the page is from. */
export class RemoteTab {
  /** @param evaluate Gives an expression's value. It may reject while the tab is between pages. */
  constructor(readonly evaluate: (expression: string) => Promise<unknown>) {}

  /** Runs a script that leaves the page, and gives the heading of the next page that has one. */
  async leaveBy(script: string): Promise<string> {
    // A page that the back/forward cache restores keeps its variables, so each departure has a mark of its own.
    const mark = JSON.stringify(crypto.randomUUID());
    await this.evaluate(`window.left = ${mark}; setTimeout(() => { ${script} }); null`);
    const heading = `window.left !== ${mark} && document.readyState === 'complete' && document.querySelector('h1')?.innerText`;
    return (await until('the next page', () => this.evaluate(heading).catch(() => false))) as string;
  }

  /** By a link, since `location` may replace the page in the history. */
  open(url: string): Promise<string> {
    return this.leaveBy(`Object.assign(document.createElement('a'), { href: ${JSON.stringify(url)} }).click()`);
  }

  signIn(username: string, password: string): Promise<string> {
    return this.leaveBy(`
      const { elements } = document.querySelector('[name=password]').form;
      [elements.username.value, elements.password.value] = ${JSON.stringify([username, password])};
      elements.password.form.submit();`);
  }
}
