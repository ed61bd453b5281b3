// The sources under an answer. Each opens its document at the passage.

import { button, dialog, h } from "./dom";
import type { Lab } from "./lab";
import type { Place, Sources } from "./protocol";
import { downloadFile } from "./transfer";

const NOT_FOUND = "The quoted words are not there as written. This is the line that was given.";

export function sources(lab: Lab, { cited, places }: Sources) {
  const buttons = places.map((place) => {
    const where = place.page ? `page ${place.page}` : `line ${place.line}`;
    const label = `${place.path.replace(/^documents\//, "")}, ${where}`;
    return Object.assign(
      button(label, () => open(lab, place)),
      { title: place.quote },
    );
  });
  return h("div", "chips", cited ? "Source:" : "Passages it found:", ...buttons);
}

async function open(lab: Lab, { path, page, line, quote }: Place) {
  const at = await lab.request("passage", { path, page: `${page ?? 0}`, line: `${line}`, quote });
  const mark = h("mark", {}, at.marked);
  dialog(
    at.page ? `${path}, page ${at.page}` : path,
    "passage",
    !at.found && h("p", "note warn", NOT_FOUND),
    h("pre", { tabIndex: 0 }, at.before, mark, at.after),
    path in lab.state.files && button("Download file", () => downloadFile(lab, path)),
  );
  mark.scrollIntoView({ block: "center" });
}
