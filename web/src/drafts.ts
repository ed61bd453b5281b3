// Keeps what is typed but not yet sent or saved. The engine stores it, so it outlasts the tab.

import type { Lab } from "./lab";

const DELAY_MS = 400;

export class Drafts {
  private values = new Map<string, string>();
  /** What the engine has yet to confirm. It is in sessionStorage too, in case of a reload. */
  private pending = new Map<string, string>();
  /** What this tab typed. The engine has one draft of each name, which another tab can replace. */
  private own = new Map<string, string>();
  /** What the engine last got from this tab, or gave it. A change goes on from that. */
  private sent = new Map<string, string>();
  private listeners: ((name: string) => void)[] = [];
  private loaded = false;
  private timer = 0;

  constructor(private lab: Lab) {
    lab.on((event) => {
      if (event.type === "draft") this.follow(event.name);
      if (event.type !== "state" || !event.drafts) return;
      if (!this.loaded) {
        [this.pending, this.own] = [this.restore("drafts"), this.restore("own drafts")];
        this.values = new Map([...Object.entries(event.drafts), ...this.own, ...this.pending]);
        this.sent = new Map(this.values);
        this.loaded = true;
      }
      this.flush();
      for (const name of this.names()) this.follow(name);
    });
  }

  /** For when another tab has gone on from a draft that this one holds. */
  onReplaced(listener: (name: string) => void) {
    this.listeners.push(listener);
  }

  get(name: string) {
    return this.values.get(name) ?? "";
  }

  names() {
    return [...this.values.keys()].filter((name) => this.get(name));
  }

  /** Empty text deletes the draft. */
  set(name: string, text: string) {
    if (text === this.get(name)) return;
    this.values.set(name, text);
    this.pending.set(name, text);
    if (text) this.own.set(name, text);
    else this.own.delete(name);
    this.backup();
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.flush(), text ? DELAY_MS : 0);
  }

  /** Drops what is not stored yet, so that none of it is written after a wipe. */
  forget() {
    clearTimeout(this.timer);
    for (const each of [this.values, this.pending, this.own, this.sent]) each.clear();
    this.backup();
  }

  async flush() {
    for (const [name, text] of [...this.pending]) {
      try {
        await this.lab.request("keep_draft", { name, text, was: this.sent.get(name) ?? "" });
      } catch {
        return; // the next connection tries again
      }
      this.sent.set(name, text);
      if (this.pending.get(name) === text) this.pending.delete(name);
      this.backup();
    }
  }

  private async follow(name: string) {
    const held = this.get(name);
    if (!held || this.pending.has(name)) return;
    const newest = this.lab.request("newest_draft", { name, text: held });
    const { text } = await newest.catch(() => ({ text: held }));
    if (text === held || this.get(name) !== held) return;
    this.values.set(name, text);
    this.sent.set(name, text);
    this.own.delete(name);
    this.backup();
    for (const listener of this.listeners) listener(name);
  }

  private backup() {
    this.stored("drafts", JSON.stringify([...this.pending]));
    this.stored("own drafts", JSON.stringify([...this.own]));
  }

  private restore(kind: string) {
    return new Map<string, string>(JSON.parse(this.stored(kind) || "[]"));
  }

  private stored(kind: string, value?: string) {
    const key = `${kind} ${location.pathname} ${this.lab.state.agent}`;
    try {
      if (value !== undefined) sessionStorage.setItem(key, value);
      return sessionStorage.getItem(key);
    } catch {
      return null; // storage is full or turned off
    }
  }
}
