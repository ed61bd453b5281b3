// Makes elements. Text stays text everywhere but in `markdown`, which is sanitised.

import DOMPurify from "dompurify";
import { Marked } from "marked";

export type Child = Node | string | false | null | undefined;
type Tags = HTMLElementTagNameMap;

export const byId = <T = HTMLButtonElement>(id: string) => document.getElementById(id) as T;

export function h<Tag extends keyof Tags>(
  tag: Tag,
  props: string | Partial<Tags[Tag]> = {},
  ...children: Child[]
): Tags[Tag] {
  const given = typeof props === "string" ? { className: props } : props;
  return fill(Object.assign(document.createElement(tag), given), ...children);
}

export function fill<T extends Element>(parent: T, ...children: Child[]) {
  parent.replaceChildren(...children.filter((child): child is Node | string => !!child));
  return parent;
}

export const button = (label: string, onclick: () => unknown, className = "") =>
  h("button", { type: "button", className, onclick }, label);

export function form(submit: () => unknown, ...children: Child[]) {
  const onsubmit = (event: Event) => {
    event.preventDefault();
    submit();
  };
  return h("form", { onsubmit }, ...children);
}

export function toast(text: string) {
  const note = h("p", { className: "toast", role: "alert" }, text);
  document.querySelector(".toast")?.remove();
  // A dialog covers the rest of the page.
  ([...document.querySelectorAll("dialog[open]")].at(-1) ?? document.body).append(note);
  setTimeout(() => note.remove(), 4000 + 40 * text.length);
}

export function dialog(title: string, className: string, ...children: Child[]) {
  const body = h("div", "body", ...children);
  const box = h("dialog", { className, ariaLabel: title, onclose: () => box.remove() });
  // As Escape does, so that a dialog can object.
  const cancel = () => box.dispatchEvent(new Event("cancel", { cancelable: true })) && box.close();
  const close = button("Close", cancel);
  document.body.append(fill(box, h("div", "bar", h("h2", {}, title), close), body));
  box.showModal();
  return { box, body };
}

/** Resolves to the verb that was pressed, or to "" for Cancel. `verbs` gives each its style. */
export function chosen(title: string, verbs: Record<string, string>, ...children: Child[]) {
  return new Promise<string>((resolve) => {
    const buttons = Object.entries(verbs).map(([verb, style]) =>
      button(verb, () => box.close(verb), style),
    );
    buttons.push(button("Cancel", () => box.close()));
    const { box } = dialog(title, "small", ...children, h("div", "buttons", ...buttons));
    box.addEventListener("close", () => resolve(box.returnValue));
  });
}

export const confirmed = async (title: string, text: string, verb: string, style = "danger") =>
  !!(await chosen(title, { [verb]: style }, h("p", {}, text)));

/** Shows what a direction mark or a control character would hide from a person who approves. */
const escapeControls = (text: string) =>
  text.replace(
    /[^\P{Cc}\n\t\r]|\p{Bidi_Control}/gu,
    (mark) => `‹${mark.charCodeAt(0).toString(16)}›`,
  );

/** Plain text, or a unified diff in colour. */
export const listing = (text: string) =>
  text.startsWith("--- ") ? diff(text, false) : h("pre", {}, escapeControls(text).trimEnd());

/** A unified diff, of any number of files. */
export function diff(text: string, withNames = true) {
  const lines = escapeControls(text).trimEnd().split("\n");
  const kinds: Record<string, string> = { "+": "plus", "-": "minus", "@": "gap", "\\": "gap" };
  const isHeader = (at: number) =>
    lines[at]?.startsWith("--- ") && lines[at + 1]?.startsWith("+++ ");
  const rows = lines.map((line, at) => {
    if (isHeader(at - 1)) return null;
    if (!isHeader(at)) return h("div", kinds[line[0] ?? ""] ?? "", line);
    const name = (line === "--- /dev/null" ? lines[at + 1] : line)?.slice("--- a/".length);
    return (withNames || at > 0) && h("div", "file", name);
  });
  return h("pre", "diff", ...rows);
}

const escaped = (text: string) => text.replace(/[&<>"]/g, (mark) => `&#${mark.charCodeAt(0)};`);
const marked = new Marked({
  breaks: true,
  // With no HTML token, tags are ordinary text, and get escaped as such.
  tokenizer: { html: () => undefined, tag: () => undefined },
  renderer: {
    // Loading an image would tell its host whatever the model put in the address.
    image: ({ href, text }) => `<a href="${escaped(href)}">[image: ${escaped(text)}]</a>`,
    checkbox: ({ checked }) => (checked ? "☑ " : "☐ "),
  },
});
const ALLOWED_TAGS =
  "a p br hr em strong del code pre blockquote ul ol li h1 h2 h3 h4 h5 h6 table thead tbody tr th td";

export function markdown(text: string) {
  const clean = DOMPurify.sanitize(marked.parse(text, { async: false }), {
    ALLOWED_TAGS: ALLOWED_TAGS.split(" "),
    ALLOWED_ATTR: ["href", "start"],
    ADD_URI_SAFE_ATTR: ["start"],
    ALLOWED_URI_REGEXP: /^(https?|mailto):/i,
    RETURN_DOM_FRAGMENT: true,
  });
  for (const link of clean?.querySelectorAll("a") ?? []) {
    Object.assign(link, { target: "_blank", rel: "noopener noreferrer", title: link.href });
  }
  return h("div", "prose", clean);
}
