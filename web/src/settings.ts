// The Settings panel: the model, its keys, the agent's secrets and its skills.

import { button, confirmed, dialog, fill, form, h, toast } from "./dom";
import type { Files } from "./files";
import type { Lab } from "./lab";
import type { Setting } from "./protocol";

const LABELS: Record<string, string> = {
  model: "Model",
  hosts: "Local hosts that skills may reach",
};
const ADVICE = {
  local: "With Model empty, tyke uses your usual one: Ollama's or the embedded one, with no key.",
  workshop: "With Model empty, tyke uses the host's. Or name a cloud's, and give your own key.",
  hosted:
    "Your key stays in this browser, and goes to the model's address alone. " +
    `For your own Ollama, start it with OLLAMA_ORIGINS=${origin}`,
};
const isKey = (name: string) => name.endsWith("_KEY");

/** A secret is masked in the stored chat for good, which would spoil it if it is a common word. */
export async function mayMask(lab: Lab, text: string) {
  const count = text && (await lab.request("mentions", { text })).count;
  const warning =
    `That text stands in the chat (in ${count} of its entries). As a secret, it is replaced there ` +
    "for good, and the agent no longer sees it in your messages or files.";
  return !count || confirmed("Hide it in the chat?", warning, "Hide it and save");
}

/** One setting. Its input is never rebuilt, so nothing typed in it is lost. */
class Field {
  input: HTMLInputElement;
  row: HTMLElement;
  private remove: HTMLElement;

  constructor(name: string, onRemove: () => unknown) {
    const type = isKey(name) ? "password" : "text";
    this.input = h("input", { name, type, autocomplete: "off", spellcheck: false });
    if (name === "model") this.input.setAttribute("list", "models");
    this.remove = button("Remove", onRemove);
    this.row = h("div", "row", h("label", {}, LABELS[name] ?? name, this.input), this.remove);
  }

  get edited() {
    return this.input.value !== this.input.defaultValue;
  }

  /** A stored key shows only as its last characters, in the placeholder. */
  update({ name, value, inherited }: Setting) {
    const edited = this.edited;
    this.input.defaultValue = isKey(name) ? "" : value;
    if (!edited) this.input.value = this.input.defaultValue;
    this.input.placeholder = value || inherited;
    this.remove.hidden = !(isKey(name) && value);
  }
}

export async function settings(lab: Lab, files: Files) {
  const first = await lab.request("settings");
  const fields = new Map(
    first.fields.map(({ name }) => [name, new Field(name, () => remove(name, "choose"))]),
  );
  const secretName = h("input", { placeholder: "NTFY_TOPIC", autocomplete: "off" });
  const secretValue = h("input", { type: "password", autocomplete: "off" });
  const [secrets, skills] = [h("div"), h("div")];

  /** Both buttons save all that is typed, or none of it. */
  async function save() {
    if (!secretName.value !== !secretValue.value)
      return toast("A secret needs a name and a value.");
    const edited = [...fields.values()].filter((field) => field.edited).map(({ input }) => input);
    for (const { value } of [...edited.filter(({ name }) => isKey(name)), secretValue]) {
      if (!(await mayMask(lab, value))) return;
    }
    const values = String(new URLSearchParams(edited.map(({ name, value }) => [name, value])));
    const secret = { secret_name: secretName.value, secret_value: secretValue.value };
    await lab.request("save_settings", { values, ...secret }).catch((error) => {
      throw new Error(`Nothing was changed. ${error.message}`);
    });
    for (const input of [...edited, secretName, secretValue]) input.value = input.defaultValue;
    const { problem } = await draw();
    if (problem) fields.get("model")?.input.focus();
    toast(problem || "Saved. It counts from the next message.");
  }

  async function remove(name: string, request: "choose" | "drop_secret") {
    if (!(await confirmed(`Delete ${name}?`, "You would have to type it again.", "Delete"))) return;
    await lab.request(request, request === "choose" ? { name, value: "" } : { name });
    await draw();
  }

  async function close() {
    const typed =
      secretName.value || secretValue.value || [...fields.values()].some((f) => f.edited);
    const text = "What you have typed here is not saved.";
    if (!typed || (await confirmed("Close Settings?", text, "Discard"))) box.close();
    return !box.open;
  }

  async function draw() {
    const [now, all] = await Promise.all([lab.request("settings"), lab.request("abilities")]);
    for (const setting of now.fields) fields.get(setting.name)?.update(setting);
    const secretRows = now.secrets.map(({ name, value, hosts, own }) =>
      h(
        "div",
        "row secret",
        h(
          "div",
          {},
          h("b", {}, name),
          ` ${value}`,
          hosts.length > 0 && `, for ${hosts.join(", ")}`,
        ),
        own ? button("Delete", () => remove(name, "drop_secret")) : "Shared by all your agents",
      ),
    );
    const skillRows = all.skills
      .filter((skill) => skill.installed)
      .map(({ id, description, custom }) =>
        h(
          "div",
          "row skill",
          h("div", {}, h("b", {}, id), ` ${description}`),
          custom && h("i", {}, "custom"),
          button("View", async () => (await close()) && files.show(`skills/${id}.md`)),
          button("Delete", () => files.remove(`skills/${id}.md`).then(draw)),
        ),
      );
    const none = h("p", "note", `None yet. Ask ${lab.agentName()} to learn one.`);
    fill(secrets, ...secretRows);
    fill(skills, ...skillRows, !skillRows.length && none);
    return now;
  }

  await draw();
  const rows = [...fields.values()].map((field) => field.row);
  const usual = 1 + [...fields.keys()].filter(isKey).length;
  const more = rows.splice(usual);
  const hosted = lab.state.mode === "hosted";
  const open = first.fields
    .slice(usual)
    .some(({ value, inherited }) => value || (hosted && inherited));
  const { box } = dialog(
    "Settings",
    "settings",
    h("p", {}, ADVICE[lab.state.mode]),
    form(
      save,
      h("datalist", { id: "models" }, ...first.models.map((value) => h("option", { value }))),
      ...rows,
      more.length > 0 && h("details", { open }, h("summary", {}, "Addresses"), ...more),
      h("button", "go", "Save settings"),
    ),
    h("h3", {}, "Secrets"),
    h("p", "note", "Skills use them by name. The model never sees them."),
    secrets,
    form(
      save,
      h("label", {}, "Secret's name", secretName),
      h("label", {}, "Secret's value", secretValue),
      h("button", {}, "Add"),
    ),
    h("h3", {}, "Skills"),
    skills,
  );
  box.oncancel = (event) => {
    event.preventDefault();
    close();
  };
}
