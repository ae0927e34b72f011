// Writes the JSON Schema and the reference page's tables from src/config/, and the table of differences from Keycloak.
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'vite';

function rewrite(page, change) {
  writeFileSync(page, change(readFileSync(page, 'utf8')));
}

// Vite lets Node load the TypeScript sources. It opens no port.
const vite = await createServer({
  configFile: false,
  optimizeDeps: { noDiscovery: true },
  server: { middlewareMode: true, ws: false, watch: null },
});
const { editorSchema } = await vite.ssrLoadModule('/src/config/json-schema.ts');
const { referencePage } = await vite.ssrLoadModule('/src/config/reference.ts');
const { configSchema } = await vite.ssrLoadModule('/src/config/schema.ts');
const { withDifferences } = await vite.ssrLoadModule('/test/peers/keycloak/differences.ts');
await vite.close();

writeFileSync('ballast.schema.json', editorSchema(configSchema));
rewrite('docs/configuration.md', (text) => referencePage(text, configSchema));
rewrite('docs/keycloak-compatibility.md', withDifferences);
