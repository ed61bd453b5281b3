// What passes between the page and the engine (src/tyke/frontends/lab/engine.py).

export interface Transport {
  /** Resolves to the engine's answer, which may be `{error}`. */
  request(name: string, args: Record<string, string>): Promise<object>;
  /** Each connection begins with a `state` and a `chat`. */
  listen(listener: (event: LabEvent) => void): void;
}

export type Call = { type: "call"; id: string; name: string; args: Record<string, unknown> };
export type Result = {
  type: "result";
  call_id: string;
  text: string;
  status: string;
  display: string;
  pictures?: { media_type: string; data: string }[];
};
export type Words = {
  type: "text" | "thinking" | "context";
  text: string;
  opaque?: { attached?: { name: string } };
};
export type Picture = { type: "image"; media_type: string; data: string };
export type Part = Words | Picture | Call | Result;
export type Place = { path: string; line: number; page: number | null; quote: string };
/** What an answer `cited`, or else what its searches found. */
export type Sources = { type: "sources"; cited: boolean; places: Place[] };
export type Setting = { name: string; value: string; inherited: string };
export type Progress = {
  type: "progress";
  label: string;
  done: number;
  total?: number;
  unit?: string;
};
/** What one turn or button did to the files. `note` says what an undo or redo left alone. */
export type Changes = {
  type: "changes";
  id: string;
  paths: string[];
  /** Those of them that are offered for download. */
  made?: string[];
  undone: boolean;
  note: string;
};

export interface Question {
  id: string;
  title: string;
  detail: string;
  kind: string;
  always: boolean;
  /** It is about a secret, so no field may be offered whose text would reach the model. */
  sensitive: boolean;
}

export interface Stage {
  id: string;
  title: string;
  question: string;
  file: string;
  skill: string;
  choices: string[];
  status: "open" | "done" | "skipped";
  /** Whether its file or skill is there now. */
  exists: boolean;
}

export interface State {
  type: "state";
  /** Its id. */
  agent: string;
  mode: "local" | "workshop" | "hosted";
  name: string;
  greeting: string;
  problem: string;
  folder: string;
  handle: string;
  model: string;
  wipeable: boolean;
  recovery_code: string;
  max_bytes: number;
  /** The id of the journey's stage whose question is open, if any. */
  step: string;
  name_clash: string;
  journey: Stage[];
  files: Record<string, string>;
  readonly_files: string[];
  /** Only in the first state of a connection. */
  drafts?: Record<string, string>;
  busy: boolean;
  /** Seconds since the turn began, and since it last gave any output. */
  elapsed: number;
  silent: number;
  /** Of the model's server. Empty for the embedded model. */
  address: string;
  unsent: string;
  /** The documents that go with the next message. */
  attached: string[];
  question: Question | null;
}

export type ChatEvent =
  | { type: "greeting" | "partial"; text: string }
  | Changes
  | Sources
  | { type: "message"; role: string; author: string; parts: Part[] }
  | { type: "delta"; text: string; thinking: boolean }
  | { type: "reset" }
  | { type: "notice"; text: string; level: string }
  | Progress
  | { type: "outcome"; status: string; error: string; fault: string; unsent: string };

export type LabEvent =
  | State
  | ChatEvent
  | { type: "chat"; events: ChatEvent[] }
  | { type: "locked" }
  | { type: "draft"; name: string }
  /** From the transport itself. Empty text means that it is over. */
  | { type: "connection"; text: string; fatal?: boolean };

export interface Step {
  turn: number;
  step: number;
  model: string;
  parts: { source: string; text: string; tokens: number; change?: string; diff?: string }[];
  /** Whether there is an earlier turn's prompt to compare with. */
  compared: boolean;
  history: number;
  counted?: number;
  body: unknown;
}

export interface Skill {
  id: string;
  name: string;
  description: string;
  installed: boolean;
  custom: boolean;
  proxy?: boolean;
}

/** `text` has both changes, and `diff` leads to it from `theirs`, which is in the file. */
export type Conflict = { text: string; doubt: string; theirs: string; diff: string };

/** The requests that have an answer. The others only succeed or fail. */
export interface Answers {
  read: { text: string; editable: boolean; picture?: string };
  read_bytes: { data: string };
  passage: { page: number; before: string; marked: string; after: string; found: boolean };
  newest_draft: { text: string };
  mentions: { count: number };
  source: { text: string; editable?: false; picture?: undefined };
  diff: { text: string };
  add_document: { path: string; warning: string };
  /** With a `doubt`, nothing was written. */
  save: { text: string; doubt?: undefined } | Conflict;
  download: { name: string; data: string; masked: string[] };
  xray: { steps: Step[] };
  abilities: { skills: Skill[] };
  settings: {
    fields: Setting[];
    problem: string;
    models: string[];
    secrets: { name: string; value: string; hosts: string[]; own: boolean }[];
  };
}
