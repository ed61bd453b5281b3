// Assembles the page, and handles its top bar.

import { Chat } from "./chat";
import { button, byId, chosen, confirmed, dialog, fill, form, h, toast } from "./dom";
import { Drafts } from "./drafts";
import { Files } from "./files";
import { journey } from "./journey";
import { Lab } from "./lab";
import type { State } from "./protocol";
import { settings } from "./settings";
import { acceptDrops, addDocuments, download, onPicked, upload } from "./transfer";
import { server, worker } from "./transports";
import { xray } from "./xray";

const MODES = {
  local: [
    "Local · any API",
    "The agent runs on this machine, so its skills reach any API, and it can run commands.",
    "In a hosted lab it would run in the browser, and reach only APIs that allow that.",
  ],
  workshop: [
    "Workshop · shared server",
    "Your agent lives on the host's machine, in a folder of its own. Its skills reach any public API.",
    "It runs no commands and no Python. The host can read your files, chat and keys.",
  ],
  hosted: [
    "Hosted · browser only",
    "Your agent runs in this browser, and its files, chat and keys stay here. The site sees none.",
    "Skills reach only APIs that allow browser calls: ntfy, Discord and Slack webhooks, Telegram, " +
      "GitHub, Open-Meteo. Notion, Resend and Linear do not, and there are no commands or Python.",
    "For those, download the agent, unzip it, and run: tyke lab ./FOLDER",
  ],
} as const;

const lab = new Lab(document.documentElement.dataset.engine === "worker" ? worker() : server());
const drafts = new Drafts(lab);
const files = new Files(lab, drafts, () => showPane("editor"));
const chat = new Chat(lab, drafts, () => settings(lab, files));

/** A narrow screen has room for one. */
function showPane(pane: string) {
  document.body.dataset.pane = pane;
  for (const tab of byId("panes").querySelectorAll("button")) {
    tab.ariaCurrent = String(tab.value === pane);
    tab.onclick = () => showPane(tab.value);
  }
}

function explainMode() {
  const [badge, ...lines] = MODES[lab.state.mode];
  const { folder } = lab.state;
  const where = folder && h("p", {}, "Its files are in ", h("code", {}, folder));
  dialog(badge, "small", ...lines.map((line) => h("p", {}, line)), where);
}

function showRecoveryCode() {
  dialog(
    "Your recovery code",
    "small",
    h("p", "lead code", lab.state.recovery_code),
    h("p", {}, "Write it down. With the workshop's password, it opens your agent on any device."),
    h("p", {}, h("a", { href: "?recover" }, "Open another agent by its code")),
  );
}

async function restart() {
  const text = `This wipes ${lab.agentName()}: its files, chat, secrets, keys and skills, for good.`;
  if (!(await confirmed("Start again?", text, "Wipe everything"))) return;
  await lab.stop();
  drafts.forget();
  await lab.request("restart");
  await files.reset();
  chat.type("");
}

async function signOut() {
  const text =
    "To open your agent again, you need the workshop's password and this recovery code. " +
    "Write it down first.";
  const code = h("p", "lead code", lab.state.recovery_code);
  if (!(await chosen("Sign out?", { "Sign out": "go" }, h("p", {}, text), code))) return;
  await drafts.flush();
  await lab.request("sign_out");
  drafts.forget();
  location.replace("./");
}

function unlock() {
  const password = h("input", { type: "password", required: true, autofocus: true });
  const enter = () =>
    lab.request("unlock", { password: password.value }).then(() => box.close("in"));
  const label = h("label", {}, "The workshop's password", password);
  const { box } = dialog(
    "Raise an agent",
    "small locked",
    form(enter, label, h("button", "go", "Enter")),
  );
  box.addEventListener("close", () => box.returnValue || unlock());
}

function update(state: State) {
  if (!document.body.dataset.ready) {
    for (const each of document.querySelectorAll<HTMLButtonElement>(
      "header button, #new, #add, #clear",
    )) {
      each.disabled = false;
    }
    document.body.dataset.ready = "yes";
    byId("words").focus();
    if (state.mode === "hosted" && !state.model) toast("First choose a model, in Settings.");
    if (state.recovery_code) toast(`Your recovery code is ${state.recovery_code}. Write it down.`);
  }
  document.title = state.name ? `${state.name} · tyke lab` : "tyke lab";
  byId("name").textContent = lab.agentName("No name yet");
  byId("mode").textContent = MODES[state.mode][0];
  byId("restart").hidden = byId("upload").hidden = !state.wipeable;
  byId("recovery").hidden = byId("leave").hidden = !state.recovery_code;
  const done = state.journey.filter((stage) => stage.status !== "open").length;
  byId("journey").ariaLabel = `Journey: ${done} of ${state.journey.length} steps`;
  fill(byId("pips"), ...state.journey.map((stage) => h("i", stage.status)));
}

let connection = { text: "", fatal: false };
lab.on((event) => {
  if (event.type === "locked") unlock();
  if (event.type === "state") update(event);
  if (event.type === "connection") connection = { fatal: false, ...event };
  if (event.type !== "state" && event.type !== "connection") return;
  const reload = connection.fatal && button("Reload", () => location.reload());
  fill(byId("problem"), connection.text || lab.state?.problem, reload);
  document.body.classList.toggle("disconnected", connection.fatal);
  // On a shared computer, the next person must not find this agent in a forgotten tab.
  const shut = connection.fatal && lab.state?.mode === "workshop";
  document.body.classList.toggle("signed-out", shut);
  if (shut) for (const box of document.querySelectorAll("dialog")) box.close();
});

const actions = {
  mode: explainMode,
  journey: () =>
    journey(lab, (words) => {
      showPane("chat");
      chat.append(words);
    }),
  xray: () => xray(lab),
  settings: () => settings(lab, files),
  upload: () => byId("zip").click(),
  download: () => download(lab, files),
  recovery: showRecoveryCode,
  add: () => byId("documents").click(),
  restart,
  leave: signOut,
};
for (const [id, action] of Object.entries(actions)) byId(id).onclick = action;
onPicked("zip", ([zip]) => zip && upload(lab, files, zip));
onPicked("documents", (picked) => addDocuments(lab, picked));
acceptDrops(lab);
// A double click counts once. Its second half would hit whatever took the button's place: Stop
// after Send, Redo after Undo, or the Yes of a question that nobody has read.
addEventListener(
  "click",
  (event) => {
    if (event.detail < 2 || !(event.target as Element).closest("button")) return;
    event.preventDefault();
    event.stopPropagation();
  },
  true,
);
// On a small screen the buttons are in a menu, which any other click closes.
addEventListener("click", ({ target }) => {
  const menu = byId("menu");
  menu.ariaExpanded = String(target === menu && menu.ariaExpanded !== "true");
});
// Whatever the engine refuses ends up here, unless a caller has more to do.
addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  toast(event.reason?.message ?? String(event.reason));
});
showPane("chat");
lab.connect();
