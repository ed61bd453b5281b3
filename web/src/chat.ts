// The chat's pane: the transcript, what is streaming, the open question and the composer.

import { button, byId, confirmed, fill, h, markdown } from "./dom";
import type { Drafts } from "./drafts";
import type { Lab } from "./lab";
import type { ChatEvent, LabEvent, Progress, State } from "./protocol";
import { questionForm } from "./question";
import { Transcript, thinking } from "./transcript";
import { duration, progressText, SILENT_SECONDS, silenceAdvice } from "./waiting";

const DRAFT = "message";
const CHOICES: Record<string, string> = { yes: "Yes", no: "No", skip: "Skip" };
const secondsSince = (time: number) => Math.floor((Date.now() - time) / 1000);

export class Chat {
  private transcript: Transcript;
  private input = byId<HTMLTextAreaElement>("words");
  private streamed = { text: "", thinking: "" };
  private progress?: Progress;
  private questionId?: string;
  private nameClash = "";
  private turnStart = 0;
  private lastOutput = 0;
  private frame = 0;
  private following = true;

  constructor(
    private lab: Lab,
    private drafts: Drafts,
    openSettings: () => void,
  ) {
    this.transcript = new Transcript(lab, openSettings);
    lab.on((event) => this.onEvent(event));
    drafts.onReplaced((name) => {
      if (name === DRAFT) this.input.value = drafts.get(DRAFT);
    });
    const [composer, scroll] = [byId<HTMLFormElement>("composer"), byId("scroll")];
    this.input.oninput = () => lab.state && drafts.set(DRAFT, this.input.value);
    this.input.onkeydown = (event) => {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      byId("send").click();
    };
    composer.onsubmit = (event) => {
      event.preventDefault();
      this.send();
    };
    let was = { top: 0, size: "" };
    scroll.onscroll = () => {
      const atEnd = scroll.scrollHeight - scroll.scrollTop - scroll.clientHeight < 40;
      // Turning a phone moves the text too, but only the person scrolling up ends the following.
      const size = `${scroll.clientWidth} ${scroll.clientHeight}`;
      const scrolledUp = scroll.scrollTop < was.top && size === was.size;
      this.following = atEnd || (this.following && !scrolledUp);
      was = { top: scroll.scrollTop, size };
    };
    new ResizeObserver(() => this.follow()).observe(scroll);
    byId("stop").onclick = () => lab.request("stop");
    byId("clear").onclick = () => this.clear();
    setInterval(() => lab.state?.busy && this.drawWaiting(), 1000);
  }

  type(text: string) {
    this.input.value = text;
    this.drafts.set(DRAFT, text);
    this.input.focus();
  }

  /** Puts `text` in the composer, after whatever is typed there. */
  append(text: string) {
    this.type(this.input.value.trim() ? `${this.input.value}\n${text}` : text);
  }

  private async send() {
    const text = this.input.value;
    if (!text.trim() || this.lab.state.busy) return;
    this.type("");
    this.following = true;
    await this.lab.request("send", { text }).catch((error) => {
      this.append(text);
      throw error;
    });
  }

  private async clear() {
    const text = "This deletes the conversation, and its Undo buttons. The agent's files stay.";
    if (!(await confirmed("Clear the chat?", text, "Clear"))) return;
    await this.lab.stop();
    await this.lab.request("clear");
  }

  private onEvent(event: LabEvent) {
    if (event.type === "locked" || event.type === "connection" || event.type === "draft") return;
    if (event.type === "state") this.update(event);
    else if (event.type === "chat") {
      this.transcript.clear();
      for (const each of [{ type: "reset" } as const, ...event.events]) this.add(each);
    } else {
      this.add(event);
      if (event.type !== "notice" && event.type !== "reset") this.lastOutput = Date.now();
      // The turn failed before it began, so the words go back where they were typed.
      if (event.type === "outcome" && event.unsent && !this.input.value) this.type(event.unsent);
    }
    this.frame ||= requestAnimationFrame(() => this.drawLive());
  }

  private add(event: ChatEvent) {
    this.transcript.add(event);
    if (event.type === "notice" || event.type === "changes") return;
    if (event.type === "delta") this.streamed[event.thinking ? "thinking" : "text"] += event.text;
    else this.streamed = { text: "", thinking: "" };
    const running = event.type === "progress" && event.done < (event.total ?? Infinity);
    this.progress = running ? event : undefined;
  }

  private update(state: State) {
    this.turnStart = Date.now() - state.elapsed * 1000;
    this.lastOutput = Date.now() - state.silent * 1000;
    if (state.drafts) this.input.value ||= this.drafts.get(DRAFT);
    byId("model").textContent = byId("model").title = state.model;
    byId("send").hidden = byId("send").disabled = state.busy;
    byId("stop").hidden = !state.busy;
    this.transcript.updateSpeaker();
    if (state.name_clash && state.name_clash !== this.nameClash && !state.drafts) {
      this.transcript.add({ type: "notice", text: state.name_clash, level: "warn" });
    }
    this.nameClash = state.name_clash;
    if (state.question?.id !== this.questionId) this.drawQuestion(state);
    this.drawAttached(state);
  }

  private drawAttached({ attached }: State) {
    const chips = attached.map((path) => {
      const name = path.replace(/.*\//, "");
      const detach = button(`${name} ✕`, () => this.lab.request("detach", { path }));
      return Object.assign(detach, { ariaLabel: `Leave ${name} out of the message` });
    });
    fill(byId("attached"), chips.length > 0 && "With your next message:", ...chips);
  }

  private drawJourney({ journey, step, busy }: State) {
    const stage = journey.find((each) => each.id === step);
    this.input.placeholder = stage ? stage.question : `Talk to ${this.lab.agentName()}`;
    const box = byId<HTMLElement>("choices");
    box.hidden = !stage || busy;
    if (!stage || busy) return;
    // After an undo, or a file written by hand, the chat ends with another step's question.
    const asked = this.transcript.isEmpty || this.transcript.lastReply.includes(stage.question);
    const number = `Step ${journey.indexOf(stage) + 1} of ${journey.length}`;
    const label = `${number}: ${asked && !stage.skill ? stage.title : stage.question}`;
    if (box.firstChild?.textContent === label) return;
    const choices = stage.choices.map((choice) => {
      const choose = () => this.lab.request("journey", { step, choice });
      return button(CHOICES[choice] ?? choice, choose, choice === "yes" ? "go" : "");
    });
    fill(box, h("span", {}, label), ...choices);
  }

  private drawQuestion({ question }: State) {
    this.questionId = question?.id;
    const box = byId("question");
    const hadFocus = box.contains(document.activeElement);
    // While a secret is wanted, its hidden field is the only one to paste it in.
    this.input.hidden = !!question?.sensitive;
    fill(box, question && questionForm(this.lab, question));
    if (hadFocus) this.input.focus();
    this.following ||= !!question;
    // Never a button, and never in mid-sentence: a key meant for something else must not approve.
    const idle = !this.input.value && document.activeElement !== byId("code");
    if (idle || question?.sensitive)
      box
        .querySelector<HTMLElement>("[autofocus], h3:not(:has(~ [autofocus]))")
        ?.focus({ preventScroll: true });
  }

  private drawLive() {
    this.frame = 0;
    const { transcript, streamed } = this;
    const { unsent, greeting } = this.lab.state;
    fill(
      byId("live"),
      transcript.isEmpty && greeting && h("p", "greeting", greeting),
      unsent && transcript.bubble("person", h("p", {}, unsent)),
      streamed.thinking && Object.assign(thinking(streamed.thinking), { open: true }),
      streamed.text && transcript.bubble("agent", markdown(streamed.text)),
      h("div", { id: "waiting" }),
    );
    this.drawJourney(this.lab.state);
    this.drawWaiting();
  }

  private drawWaiting() {
    const [state, progress] = [this.lab.state, this.progress];
    const [tool, seconds] = [this.transcript.runningTool, secondsSince(this.lastOutput)];
    const silent = !tool && seconds >= SILENT_SECONDS;
    const waiting = state.busy && !state.question && (silent || !this.streamed.text);
    const activity = tool ? `Running ${tool}…` : `${this.transcript.speaker} is thinking…`;
    const time = ` ${duration(secondsSince(this.turnStart))}`;
    const { done: value, total: max } = progress ?? {};
    fill(
      byId("waiting"),
      waiting && h("p", "note", progress ? `${progressText(progress)} ·` : activity, time),
      waiting && progress && h("progress", max ? { max, value } : {}),
      waiting && silent && h("p", "note warn", silenceAdvice(state, seconds)),
    );
    this.follow();
  }

  private follow() {
    if (this.following) byId("scroll").scrollTop = byId("scroll").scrollHeight;
  }
}
