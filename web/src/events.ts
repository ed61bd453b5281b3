// A shared worker that holds one stream for all tabs. A browser opens only six connections to a
// server, so with a stream each, six tabs would leave none for a request.

import { openStream } from "./stream";

const tabs = new Set<MessagePort>();
let stream: EventSource | undefined;

addEventListener("connect", (event) => {
  for (const port of (event as MessageEvent).ports) {
    port.onmessage = ({ data: listening }) => {
      if (!listening) return tabs.delete(port);
      tabs.add(port);
      // A new stream starts with the state and the chat, and follows the browser's latest cookie.
      stream?.close();
      stream = openStream((each) => {
        for (const tab of tabs) tab.postMessage(each);
      });
    };
  }
});
