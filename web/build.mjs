// Builds the page into the Python package. With --check, fails if the one there is out of date.

import fs from "node:fs";
import path from "node:path";
import { build } from "esbuild";

const outdir = "../src/tyke/frontends/lab/page";
const { outputFiles, metafile } = await build({
  entryPoints: {
    lab: "src/main.ts",
    events: "src/events.ts",
    worker: "src/worker.ts",
    style: "src/style.css",
  },
  loader: { ".woff2": "file" },
  assetNames: "poster",
  format: "esm",
  target: "es2022",
  legalComments: "none",
  bundle: true,
  minify: true,
  metafile: true,
  write: false,
  outdir,
});

const read = (folder) =>
  fs.readdirSync(folder).map((name) => [name, fs.readFileSync(path.join(folder, name))]);

const inputs = Object.values(metafile.outputs).flatMap((output) => Object.keys(output.inputs));
const packages = new Set(
  inputs.flatMap((file) => file.match(/^node_modules\/(@.+?\/)?[^/]+/)?.[0]),
);
const licenses = [...packages]
  .filter(Boolean)
  .sort()
  .map((folder) => {
    const file = fs.readdirSync(folder).find((name) => /^licen[cs]e/i.test(name));
    return `${folder.replace("node_modules/", "# ")}\n\n${fs.readFileSync(`${folder}/${file}`)}`;
  });
licenses.push("# pyodide (in an exported site)\n\nMPL-2.0: https://github.com/pyodide/pyodide\n");

const page = new Map([
  ...outputFiles.map((file) => [path.basename(file.path), Buffer.from(file.contents)]),
  ...read("static"),
  ["licenses.txt", Buffer.from(licenses.join("\n").replaceAll("\r", ""))],
]);

if (process.argv.includes("--check")) {
  const built = new Map(read(outdir));
  const names = new Set([...page.keys(), ...built.keys()]);
  const stale = [...names].filter(
    (name) => !page.get(name)?.equals(built.get(name) ?? Buffer.of()),
  );
  if (stale.length) {
    console.error(`The built page differs from its source in ${stale.join(", ")}: npm run build`);
    process.exit(1);
  }
} else {
  fs.rmSync(outdir, { recursive: true, force: true });
  fs.mkdirSync(outdir, { recursive: true });
  for (const [name, data] of page) fs.writeFileSync(path.join(outdir, name), data);
}
