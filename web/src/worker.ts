// Runs the Python engine under Pyodide, and gives it the browser's network and storage.

import type { PyodideAPI } from "pyodide";
import { openStore, Taken } from "./store";

const ROOT = "/lab";
const FULL =
  "The browser's storage is full or closed, so the latest changes are not kept. " +
  "Download the agent now, then clear the chat or delete files.";
const ELSEWHERE = "This lab is now open in another tab. Reload to use it here.";

const here = (path: string) => new URL(path, location.href).href;
const report = (text: string, fatal = false) => postMessage({ type: "connection", text, fatal });

async function get(path: string) {
  const response = await fetch(here(path), { cache: "no-cache" });
  if (!response.ok) throw new Error(`${path}: HTTP ${response.status}`);
  return response;
}

/** One exchange, in steps on which Python can wait. `seconds` bounds each of them. */
function request(json: string, body?: Uint8Array<ArrayBuffer>) {
  const { url, method, headers, seconds, secret } = JSON.parse(json);
  const control = new AbortController();
  let reader: ReadableStreamDefaultReader<Uint8Array> | undefined;
  const timed = <T>(step: Promise<T>) => {
    const late = setTimeout(() => control.abort(new Error("timed out")), seconds * 1000);
    return step.finally(() => clearTimeout(late));
  };
  return {
    abort: () => control.abort(),
    read: async () => reader && (await timed(reader.read())).value,
    async head() {
      const response = await timed(
        fetch(url, {
          method,
          headers,
          body,
          signal: control.signal,
          credentials: "omit",
          referrerPolicy: "no-referrer",
          // A page cannot see where a redirect leads, so nothing secret may follow one.
          redirect: secret ? "error" : "follow",
        }),
      );
      reader = response.body?.getReader();
      const found = Object.fromEntries(response.headers);
      return JSON.stringify({ url: response.url, status: response.status, headers: found });
    },
  };
}

/** Each file, with a stamp that changes when it does. */
function* stamps(fs: PyodideAPI["FS"], folder: string): Generator<[string, string]> {
  for (const name of fs.readdir(folder).filter((each: string) => !/^\.\.?$/.test(each))) {
    const path = `${folder}/${name}`;
    const { mode, ino, size, mtime } = fs.stat(path);
    if (fs.isDir(mode)) yield* stamps(fs, path);
    else yield [path, `${ino} ${size} ${+mtime}`];
  }
}

// Pyodide's standard library is a zip of source, and zipimport compiles each module twice: once
// only to name its file. Sparing that takes about a third off the start.
const COMPILE_ONCE = `
import zipimport
compiled, compile_module = {}, zipimport._get_module_code
def once(importer, name):
    if name not in compiled:
        compiled[name] = compile_module(importer, name)
    return compiled[name]
zipimport._get_module_code = once
`;

async function loadPython(): Promise<PyodideAPI> {
  const [loader, module] = await Promise.all([
    import(here("pyodide/pyodide.js")),
    import(here("pyodide/pyodide.asm.js")),
  ]);
  return loader.loadPyodide({
    indexURL: here("pyodide/"),
    createPyodideModule: module.default,
    async fsInit(fs: PyodideAPI["FS"], { sitePackages }: { sitePackages: string }) {
      fs.mkdirTree(sitePackages);
      fs.writeFile(`${sitePackages}/sitecustomize.py`, COMPILE_ONCE);
    },
    env: { HOME: "/tmp", TYKE_HOME: "/tmp/tyke", PYTHONDONTWRITEBYTECODE: "1" },
  });
}

async function start() {
  const [python, code, site] = await Promise.all([
    loadPython(),
    get("tyke.zip").then((response) => response.arrayBuffer()),
    get("site.json").then((response) => response.text()),
  ]);
  const fs = python.FS;
  const store = await openStore(() => report(ELSEWHERE, true));
  fs.mkdirTree(ROOT);
  for (const [path, data] of store.files) {
    fs.mkdirTree(path.slice(0, path.lastIndexOf("/")));
    fs.writeFile(path, data);
    if (store.executables.includes(path)) fs.chmod(path, 0o755);
  }

  let stored = new Map(stamps(fs, ROOT));
  let failed = false;
  async function persist() {
    const now = new Map(stamps(fs, ROOT));
    const paths = [...new Set([...now.keys(), ...stored.keys()])];
    const changed = paths.filter((path) => now.get(path) !== stored.get(path));
    try {
      const changes = changed.map(
        (path) => [path, now.has(path) ? fs.readFile(path) : null] as const,
      );
      const executables = [...now.keys()].filter((path) => fs.stat(path).mode & 0o100);
      if (changes.length) await store.write(new Map(changes), executables);
      if (failed) report("");
      [stored, failed] = [now, false];
    } catch (error) {
      failed = true;
      report(error instanceof Taken ? ELSEWHERE : FULL, error instanceof Taken);
    }
  }

  // The page gets no event until what it reports is in storage, except within a streaming reply.
  let lastPersisted = 0;
  let queue = Promise.resolve();
  const post = (message: { type?: string; id?: number; answer?: object }) => {
    const skip = message.type === "delta" && Date.now() - lastPersisted < 1000;
    if (!skip) lastPersisted = Date.now();
    queue = queue.then(skip ? null : persist).then(() => postMessage(message));
  };
  const bridge = { origin, request, emit: (json: string) => post(JSON.parse(json)) };
  python.unpackArchive(code, "zip", { extractDir: "/code" });
  python.runPython("import sys; sys.path.insert(0, '/code')");
  const handle = python.pyimport("tyke.frontends.lab.browser").start(bridge, site);
  self.onmessage = ({ data: { id, name, args } }) => {
    try {
      post({ id, answer: JSON.parse(handle(name, JSON.stringify(args))) });
    } catch (error) {
      post({ id, answer: { error: lastLine(error) } });
    }
  };
}

const lastLine = (error: unknown) => String(error).trim().split("\n").at(-1);

start().catch((error) => {
  const newer = "This browser holds an agent of a newer tyke. Reload, or update the site.";
  report(
    error?.name === "VersionError" ? newer : `The lab did not start. ${lastLine(error)}`,
    true,
  );
});
