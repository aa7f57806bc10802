// Writes src/schema.ts from openapi.json, which a test keeps equal to what the server serves.

import { readFile, writeFile } from "node:fs/promises";
import { compile } from "json-schema-to-typescript";

const text: string = await readFile(new URL("openapi.json", import.meta.url), "utf8");

const codes = new Set<string>();
const document = JSON.parse(text.replaceAll("#/components/schemas/", "#/$defs/"), (name, value) => {
  if (name === "code") for (const code of value.enum ?? []) codes.add(code);
  return value;
});

const types: string = await compile(
  { type: "string", enum: [...codes].sort(), $defs: document.components.schemas },
  "ProblemCode",
  { additionalProperties: false, unreachableDefinitions: true, bannerComment: "// Made by generate.ts." },
);
await writeFile(new URL("src/schema.ts", import.meta.url), types);
