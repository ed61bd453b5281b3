// The chat's history: messages, tool calls, notices, and a card for each turn that changed files.

import { button, byId, type Child, diff, fill, h, listing, markdown } from "./dom";
import type { Lab } from "./lab";
import type { Call, Changes, ChatEvent, Part, Result } from "./protocol";
import { sources } from "./sources";
import { downloadFile } from "./transfer";

const STATUSES: Record<string, string> = { ok: "done", denied: "refused", error: "failed" };
const MAX_NAMES = 6;

export class Transcript {
  private log = byId<HTMLElement>("log");
  private calls = new Map<string, HTMLElement>();
  private cards = new Map<string, HTMLElement>();
  /** The names of the calls that have no result yet, by id. */
  private unfinished = new Map<string, string>();

  constructor(
    private lab: Lab,
    private openSettings: () => void,
  ) {}

  get isEmpty() {
    return !this.log.childElementCount;
  }

  get speaker() {
    return this.lab.agentName("Agent");
  }

  get lastReply() {
    return [...this.log.querySelectorAll(".agent")].at(-1)?.textContent ?? "";
  }

  get runningTool() {
    return [...this.unfinished.values()][0];
  }

  clear() {
    this.log.replaceChildren();
    for (const each of [this.calls, this.cards, this.unfinished]) each.clear();
  }

  updateSpeaker() {
    for (const label of this.log.querySelectorAll(".agent > b")) label.textContent = this.speaker;
  }

  bubble(who: "agent" | "person", ...children: Child[]) {
    return h("article", who, h("b", {}, who === "agent" ? this.speaker : "You"), ...children);
  }

  add(event: ChatEvent) {
    const { log } = this;
    if (event.type === "notice") log.append(h("p", `note ${event.level}`, event.text));
    if (event.type === "greeting") log.append(this.bubble("agent", h("p", {}, event.text)));
    if (event.type === "partial") log.append(this.bubble("agent", markdown(event.text)));
    if (event.type === "changes") this.changes(event);
    if (event.type === "sources") log.append(sources(this.lab, event));
    if (event.type === "message") {
      for (const part of event.parts) log.append(this.part(part, event) ?? "");
    }
    if (event.type !== "outcome") return;
    this.unfinished.clear();
    if (event.unsent) log.append(this.bubble("person", h("p", {}, event.unsent)));
    if (event.status === "interrupted") log.append(h("p", "note", "Stopped."));
    else if (event.status !== "done") {
      const settings = event.fault && button("Open Settings", this.openSettings);
      log.append(h("p", "note error", event.error, settings));
    }
  }

  private part(part: Part, { role, author }: { role: string; author: string }) {
    if (part.type === "call") return this.call(part);
    if (part.type === "result") return this.result(part);
    if (part.type === "image") return picture(part, "An attached picture");
    if (part.opaque?.attached)
      return h("p", "note attachment", `With ${part.opaque.attached.name}`);
    if (part.type === "context" || !part.text?.trim()) return null;
    if (part.type === "thinking") return thinking(part.text);
    if (role !== "user") {
      const open = this.log.querySelector(":scope > .agent:last-child");
      if (!open) return this.bubble("agent", markdown(part.text));
      open.append(markdown(part.text)); // a reply in several parts is one bubble
      return null;
    }
    return author ? h("p", "note", part.text) : this.bubble("person", h("p", {}, part.text));
  }

  private call({ id, name, args }: Call) {
    const first = String(Object.values(args).find((value) => typeof value === "string") ?? "");
    const summary = h("summary", {}, h("b", {}, name), h("span", {}, first), h("i", {}, "…"));
    const card = h("details", "call", summary, listing(JSON.stringify(args, null, 2)));
    this.calls.set(id, card);
    this.unfinished.set(id, name);
    return card;
  }

  private result({ call_id, status, text, display, pictures = [] }: Result) {
    const card = this.calls.get(call_id);
    this.unfinished.delete(call_id);
    card?.classList.add(`is-${status}`);
    card?.querySelector("i")?.replaceChildren(STATUSES[status] ?? status);
    card?.append(listing(text), display && listing(display));
    for (const each of pictures) card?.after(picture(each, text.split("\n")[0]));
    return null;
  }

  /** A later event with the same id redraws the card where it is. */
  private changes({ id, paths, made = [], undone, note }: Changes) {
    const card = this.cards.get(id) ?? this.log.appendChild(h("div"));
    this.cards.set(id, card);
    const more = paths.length > MAX_NAMES ? ` and ${paths.length - MAX_NAMES} more` : "";
    const label = h("b", {}, undone ? "Undone: " : "Changed: ");
    const summary = h("summary", {}, label, paths.slice(0, MAX_NAMES).join(", ") + more);
    const details = h("details", {}, summary);
    details.ontoggle = async () => {
      if (details.open) fill(details, summary, diff((await this.lab.request("diff", { id })).text));
    };
    const toggle = button(undone ? "Redo" : "Undo", () =>
      this.lab.request(undone ? "redo" : "undo", { id }),
    );
    const download = (path: string) =>
      button(`Download ${path}`, () => downloadFile(this.lab, path));
    const focused = card.contains(document.activeElement);
    card.className = undone ? "changes undone" : "changes";
    fill(card, details, toggle, note && h("p", "note warn", note));
    if (!undone && made.length) card.append(h("div", "chips", ...made.map(download)));
    if (focused) toggle.focus();
  }
}

const picture = ({ media_type, data }: { media_type: string; data: string }, alt?: string) =>
  h("img", { className: "picture", alt, src: `data:${media_type};base64,${data}` });

export const thinking = (text: string) =>
  h("details", "call", h("summary", {}, h("b", {}, "Thinking")), h("pre", {}, text));
