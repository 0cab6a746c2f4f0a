// Fails unless a JSON file fits a schema.
// usage: json_schema.mjs NODE_MODULES SCHEMA FILE
import fs from "node:fs";

const [modules, ...paths] = process.argv.slice(2);
const { default: Ajv } = await import(`${modules}/ajv/dist/ajv.js`);
const [schema, document] = paths.map((path) => JSON.parse(fs.readFileSync(path, "utf8")));
const fits = new Ajv().compile(schema);
if (!fits(document)) throw new Error(JSON.stringify(fits.errors));
