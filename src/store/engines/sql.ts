/** A statement in pieces: `texts` and `values` alternate. Values only ever reach the database as parameters. */
export class Sql<Row = unknown> {
  /** The type of the rows that it gives. */
  declare readonly row: Row;

  constructor(
    readonly texts: readonly string[],
    readonly values: readonly unknown[],
  ) {}

  /** @param placeholder How the engine writes the nth parameter, counted from 1. */
  compile(
    placeholder: (position: number) => string,
    parameters: unknown[] = [],
  ): { text: string; parameters: unknown[] } {
    let text = this.texts[0] as string;
    for (const [index, value] of this.values.entries()) {
      text += value instanceof Sql ? value.compile(placeholder, parameters).text : placeholder(parameters.push(value));
      text += this.texts[index + 1];
    }
    return { text, parameters };
  }
}

export function sql<Row = unknown>(texts: TemplateStringsArray, ...values: unknown[]): Sql<Row> {
  return new Sql(texts, values);
}

/** The name of a table, column or index. Only plain names are allowed, so quoting is all they need. */
export function name(identifier: string): Sql {
  if (!/^[a-z_]+$/.test(identifier)) throw new Error(`not a plain SQL name: ${identifier}`);
  return new Sql([`"${identifier}"`], []);
}

export function list(items: readonly unknown[], separator: ', ' | ' AND ' | ' OR ' | ' UNION ALL ' = ', '): Sql {
  return new Sql([...items.map((_, index) => (index === 0 ? '' : separator)), ''], items);
}

/**
 * A value that the planner does not get to see. PostgreSQL takes a realm that is newer than its statistics for empty,
 * and may then look for one record by reading all of that realm in another index. So it assumes an average realm.
 */
export function opaque(value: string): Sql {
  return sql`(SELECT ${value})`;
}
