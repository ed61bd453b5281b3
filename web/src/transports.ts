// The two ways to reach the engine: a server, or a worker in this browser.

import type { LabEvent, Transport } from "./protocol";
import { GONE, openStream } from "./stream";

const OTHER_AGENT = "This tab shows another agent than the one that is open now. Reload the page.";
const NO_JSPI =
  "This browser cannot run the hosted lab: it lacks WebAssembly JSPI. " +
  "Use Chrome or Edge 137 or later, or run tyke lab on your own machine.";

export function server(): Transport {
  let agent = ""; // that this page shows, and that each request names
  let stale = false;
  let tell: (event: LabEvent) => void;
  const emit = (event: LabEvent) => {
    if (stale) return;
    if (event.type === "state") agent ||= event.agent;
    stale = event.type === "state" && event.agent !== agent;
    tell(stale ? { type: "connection", text: OTHER_AGENT, fatal: true } : event);
  };
  return {
    async request(name, args) {
      const headers = { "Content-Type": "application/json", "Tyke-Agent": agent };
      const sent = fetch(`api/${name}`, { method: "POST", headers, body: JSON.stringify(args) });
      const response = await sent.catch(() => null);
      if (response?.ok) return response.json();
      const error = (await response?.text()) ?? GONE;
      if (response?.status === 401 || response?.status === 409)
        emit({ type: "connection", text: error, fatal: true });
      return { error };
    },
    listen(listener) {
      tell = listener;
      if (!("SharedWorker" in globalThis)) return openStream(emit);
      const shared = new SharedWorker("events.js");
      shared.onerror = () => openStream(emit);
      shared.port.onmessage = ({ data }) => emit(data);
      shared.port.postMessage(true);
      addEventListener("pagehide", () => shared.port.postMessage(false));
      addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
    },
  };
}

export function worker(): Transport {
  const waiting = new Map<number, (answer: object) => void>();
  let engine: Worker | undefined;
  let count = 0;
  return {
    request: (name, args) =>
      new Promise((resolve) => {
        if (!engine) return resolve({ error: "The lab is not running in this tab." });
        waiting.set(++count, resolve);
        engine.postMessage({ id: count, name, args });
      }),
    listen(listener) {
      const emit = (event: LabEvent) => {
        if (event.type === "connection" && event.fatal) {
          engine?.terminate();
          engine = undefined;
          for (const resolve of waiting.values()) resolve({ error: event.text });
        }
        listener(event);
      };
      if (!("Suspending" in (globalThis.WebAssembly ?? {}))) {
        return emit({ type: "connection", text: NO_JSPI, fatal: true });
      }
      engine = new Worker("worker.js", { type: "module" });
      engine.onerror = () =>
        emit({ type: "connection", text: "The lab did not load.", fatal: true });
      engine.onmessage = ({ data }) => {
        if (!("answer" in data)) return emit(data);
        waiting.get(data.id)?.(data.answer);
        waiting.delete(data.id);
      };
    },
  };
}
