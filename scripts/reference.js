// Writes the JSON Schema, and the tables of the reference page, from the schema in src/config/.
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'vite';

const PAGE = 'docs/configuration.md';

// Vite lets Node load the TypeScript sources. It opens no port.
const vite = await createServer({ configFile: false, server: { middlewareMode: true, ws: false, watch: null } });
const { editorSchema } = await vite.ssrLoadModule('/src/config/json-schema.ts');
const { referencePage } = await vite.ssrLoadModule('/src/config/reference.ts');
const { configSchema } = await vite.ssrLoadModule('/src/config/schema.ts');
await vite.close();

writeFileSync('ballast.schema.json', editorSchema(configSchema));
writeFileSync(PAGE, referencePage(readFileSync(PAGE, 'utf8'), configSchema));
