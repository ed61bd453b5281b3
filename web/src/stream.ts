// Reads the server's stream of events.

import type { LabEvent } from "./protocol";

const SIGNED_OUT = "You are signed out. Reload, or open the link that tyke lab printed.";
export const GONE = "The lab's server does not answer. Is tyke lab still running?";

export function openStream(listener: (event: LabEvent) => void) {
  const source = new EventSource("api/events");
  source.onmessage = (message) => listener(JSON.parse(message.data));
  source.onopen = () => listener({ type: "connection", text: "" });
  source.onerror = () => {
    const fatal = source.readyState === EventSource.CLOSED;
    listener({ type: "connection", text: fatal ? SIGNED_OUT : GONE, fatal });
  };
  return source;
}
