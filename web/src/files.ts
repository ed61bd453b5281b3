// The file tree and the editor's pane. A path that starts with a slash is tyke's own, and read-only.

import { button, byId, chosen, confirmed, dialog, diff, fill, form, h, toast } from "./dom";
import type { Drafts } from "./drafts";
import { Editor } from "./editor";
import type { Lab } from "./lab";
import type { Conflict } from "./protocol";
import { downloadFile } from "./transfer";

const FIRST = ["AGENT.md", "USER.md", "IDENTITY.md", "MISSION.md", "GOALS.md", "MEMORY.md"];
const rank = (path: string) => FIRST.indexOf(path) + 1 || (path.includes("/") ? 99 : 98);
const isHeader = (path: string) => path === "AGENT.md";
const EDIT = "edit:"; // before a path, in the name of its draft
const OPEN_FILE = "open";

/** `base` is the text from which the edit began. */
type Edit = { text: string; base: string };

export class Files {
  private editor = new Editor(byId("code"), () => this.onTyped());
  private path = "";
  private base = "";
  private readOnly = false;
  private stamps?: Record<string, string>;
  private unfolded = new Map([
    ["/system", false],
    ["/code/skills", false],
  ]);
  private unseen = new Set<string>(); // changed, and not opened since
  private savedHere = new Map<string, string>();
  private queue: Promise<unknown> = Promise.resolve();

  constructor(
    private lab: Lab,
    private drafts: Drafts,
    private showPane: () => void,
  ) {
    lab.on((event) => event.type === "state" && this.update(event.files));
    byId("save").onclick = () => this.save(this.path);
    byId("copy").onclick = () => this.save(this.path).then(() => downloadFile(lab, this.path));
    drafts.onReplaced((name) => (name === EDIT + this.path ? this.open(this.path) : this.draw()));
    byId("new").onclick = () => this.create();
    byId("delete").onclick = () => this.remove(this.path);
    addEventListener("beforeunload", (event) => this.unsaved.length && event.preventDefault());
    addEventListener("keydown", (event) => {
      if (event.key !== "s" || !(event.ctrlKey || event.metaKey)) return;
      event.preventDefault();
      this.save(this.path);
    });
  }

  get unsaved() {
    const edits = this.drafts.names().filter((name) => name.startsWith(EDIT));
    return edits.map((name) => name.slice(EDIT.length));
  }

  show(path: string) {
    this.showPane();
    return this.open(path);
  }

  async saveAll() {
    await Promise.all(this.unsaved.map((path) => this.save(path)));
    if (this.unsaved.length) throw new Error(`${this.unsaved.join(", ")} could not be saved.`);
  }

  async remove(path: string) {
    let text = "Undo, in the chat, brings back what was saved.";
    if (this.lab.state.busy) text = "While the agent is at work, this cannot be undone.";
    if (!(await confirmed(`Delete ${path}?`, text, "Delete"))) return;
    this.setEdit(path);
    await this.lab.request("delete", { path });
    if (path === this.path && !(path in this.lab.state.files)) await this.open(this.first());
  }

  /** After the agent has been replaced, no draft or undo history of the old one may stay. */
  reset() {
    for (const path of this.unsaved) this.setEdit(path);
    this.unseen.clear();
    this.savedHere.clear();
    return this.open(this.first());
  }

  private edit(path: string): Edit | null {
    return JSON.parse(this.drafts.get(EDIT + path) || "null");
  }

  private setEdit(path: string, edit?: Edit | null) {
    this.drafts.set(EDIT + path, edit ? JSON.stringify(edit) : "");
  }

  private first() {
    return Object.keys(this.lab.state.files).sort((a, b) => rank(a) - rank(b))[0] ?? "AGENT.md";
  }

  private update(stamps: Record<string, string>) {
    const before = this.stamps;
    this.stamps = stamps;
    if (JSON.stringify(before) === JSON.stringify(stamps)) return;
    const changed = Object.keys(stamps).filter((path) => before && before[path] !== stamps[path]);
    for (const path of changed) this.unseen.add(path);
    const path = this.path || this.drafts.get(OPEN_FILE);
    const editing = this.edit(path) || document.activeElement === byId("code");
    // Follow the agent as it writes, unless the person is editing.
    if (changed[0] && this.lab.state.busy && !editing) this.open(changed[0]);
    else if (!(path in stamps || path[0] === "/" || this.edit(path))) this.open(this.first());
    else if (!before) this.open(path);
    else if (changed.includes(path)) this.reload(path);
    this.draw();
  }

  /** One at a time, so that no answer lands in another file's buffer. */
  private enqueue(job: () => Promise<void>) {
    this.queue = this.queue
      .then(job)
      .catch((error) => toast(error.message))
      .then(() => this.draw());
    return this.queue;
  }

  private open(path: string) {
    return this.enqueue(async () => {
      const own = !path.startsWith("/");
      const file = await this.lab.request(own ? "read" : "source", { path: path.slice(+!own) });
      const edit = this.edit(path);
      [this.path, this.base, this.readOnly] = [path, edit?.base ?? file.text, !file.editable];
      this.editor.open(path, edit?.text ?? file.text, this.readOnly);
      this.drafts.set(OPEN_FILE, path);
      await this.drawPicture(path, file.picture);
    });
  }

  /** An SVG has its text below it. In an `img`, it can run no script and load nothing. */
  private async drawPicture(path: string, type?: string) {
    const isSvg = /\.svg$/i.test(path) && path in this.lab.state.files;
    const file = (type || isSvg) && (await this.lab.request("read_bytes", { path }));
    const src = file && `data:${type ?? "image/svg+xml"};base64,${file.data}`;
    fill(byId("picture"), src && h("img", { src, alt: path })).hidden = !src;
    byId("code").hidden = !!type;
  }

  private reload(path: string) {
    return this.enqueue(async () => {
      const { text, picture } = await this.lab.request("read", { path });
      if (path === this.path) await this.drawPicture(path, picture);
      if (path !== this.path || text === this.base) return;
      if (this.edit(path))
        return toast(`${path} has changed meanwhile. Saving keeps both changes.`);
      if (this.savedHere.get(path) === this.base && !this.lab.state.busy) {
        toast(`${path} has changed since you saved it. Ctrl-Z in the editor brings yours back.`);
      }
      this.editor.text = this.base = text;
    });
  }

  private onTyped() {
    const { path, base, editor } = this;
    this.setEdit(path, editor.text === base ? null : { text: editor.text, base });
    if (editor.text === base) this.reload(path);
    this.draw();
  }

  private save(path: string) {
    return this.enqueue(async () => {
      const edit = this.edit(path);
      if (!edit) return;
      let saved = await this.lab.request("save", { path, ...edit });
      while (saved.doubt !== undefined) {
        const text = await this.settle(path, edit, saved);
        if (text === undefined) return;
        saved = await this.lab.request("save", { path, text, base: saved.theirs });
      }
      const { text } = saved;
      if (text !== edit.text) toast(`${path} had changed meanwhile. Both changes are kept.`);
      this.savedHere.set(path, text);
      if (path !== this.path) this.setEdit(path);
      else if (this.editor.text === edit.text) {
        this.editor.text = this.base = text;
        this.setEdit(path);
      } else {
        this.base = edit.text; // the person has typed on
        this.onTyped();
      }
    });
  }

  /** The text that the person wants saved. After Cancel there is none, and their edit stays. */
  private async settle(path: string, edit: Edit, conflict: Conflict) {
    const texts: Record<string, string> = {
      "Keep both": conflict.text,
      "Keep only mine": edit.text,
    };
    const verb = await chosen(
      `${path} has changed meanwhile`,
      { "Keep both": "go", "Keep only mine": "danger" },
      h("p", {}, conflict.doubt),
      diff(conflict.diff, false),
    );
    return texts[verb];
  }

  private create() {
    const note = "Every Markdown file at the top of the folder joins the prompt.";
    this.askName("New file", note, "", "Create", async (path) => {
      await this.lab.request("save", { path, text: "", base: "" });
      this.show(path);
    });
  }

  private rename(path: string) {
    const note = "A name with a slash, such as notes/old.md, moves it into a folder.";
    this.askName(`Rename ${path}`, note, path, "Rename", async (to) => {
      if (to === path) return;
      await this.lab.request("rename", { path, to });
      this.setEdit(to, this.edit(path));
      this.setEdit(path);
      this.path = to;
      this.open(to);
    });
  }

  private askName(
    title: string,
    note: string,
    value: string,
    verb: string,
    use: (path: string) => Promise<void>,
  ) {
    const name = h("input", { value, placeholder: "STYLE.md", required: true, autofocus: true });
    const extension = value.match(/\.\w+$/)?.[0] ?? ".md";
    const submit = async () => {
      await use(name.value.trim().replace(/^[^.]+$/, `$&${extension}`));
      box.close();
    };
    const fields = form(submit, h("label", {}, "Name", name), h("button", "go", verb));
    const { box } = dialog(title, "small", h("p", {}, note), fields);
    name.select();
  }

  private draw() {
    const { path, readOnly } = this;
    const edited = this.unsaved.includes(path);
    this.unseen.delete(path);
    if (path) byId("path").textContent = path.replace(/^\//, "");
    byId("saved").textContent = readOnly ? "Read-only" : edited ? "Not saved" : "Saved";
    byId("save").hidden = readOnly;
    byId("save").disabled = !edited;
    byId("copy").hidden = !(path in this.lab.state.files);
    byId("delete").hidden = path.startsWith("/") || isHeader(path);

    const { files, readonly_files } = this.lab.state;
    const own = [...new Set([...Object.keys(files), ...this.unsaved])];
    const tree = byId("tree");
    const focused = tree.querySelector<HTMLElement>(":focus")?.title;
    fill(
      tree,
      h("h3", {}, this.lab.agentName("Your agent")),
      ...this.branch(own.sort((a, b) => rank(a) - rank(b))),
      h("h3", {}, "Under the hood"),
      ...this.branch(readonly_files, "/"),
    );
    if (focused) tree.querySelector<HTMLElement>(`[title="${CSS.escape(focused)}"]`)?.focus();
  }

  private branch(names: string[], prefix = ""): HTMLElement[] {
    return [...new Set(names.map((name) => name.replace(/\/.*/, "/")))].map((name) => {
      const path = prefix + name.replace("/", "");
      if (!name.endsWith("/")) return this.leaf(name, path);
      const inside = names.filter((n) => n.startsWith(name)).map((n) => n.slice(name.length));
      const folder: HTMLDetailsElement = h(
        "details",
        { open: this.unfolded.get(path) ?? true },
        h("summary", { title: path, onclick: () => this.unfolded.set(path, !folder.open) }, name),
        ...this.branch(inside, `${path}/`),
      );
      return folder;
    });
  }

  private leaf(name: string, path: string) {
    const mark = this.drafts.get(EDIT + path) ? "draft" : this.unseen.has(path) ? "unseen" : "";
    const open = button(name, () => this.show(path), mark);
    Object.assign(open, { title: path, ariaCurrent: String(path === this.path) });
    const renamable = path === this.path && !path.startsWith("/") && !isHeader(path);
    const rename = button("Rename", () => this.rename(path), "rename");
    return h("div", "leaf", open, renamable && Object.assign(rename, { title: `Rename ${path}` }));
  }
}
