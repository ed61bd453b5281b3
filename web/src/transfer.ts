// Moves files between the person's device and the agent: Download, Upload and dropped documents.

import { byId, confirmed, h, toast } from "./dom";
import type { Files } from "./files";
import type { Lab } from "./lab";

export async function download(lab: Lab, files: Files) {
  if (files.unsaved.length) {
    const text = `The zip holds only what is saved, and you have edited ${files.unsaved.join(", ")}.`;
    if (!(await confirmed("Save your edits first?", text, "Save and download", "go"))) return;
    await files.saveAll();
  }
  const { name, data, masked } = await lab.request("download");
  const text =
    `A key or secret stands in ${masked.join(", ")}. In the zip, [secret …] replaces it. ` +
    "Your own files stay as they are. If it is an ordinary word, change the secret in Settings.";
  if (masked.length && !(await confirmed("Download with secrets masked?", text, "Download", "go")))
    return;
  saveAs(name, data);
}

export async function downloadFile(lab: Lab, path: string) {
  saveAs(path.replace(/.*\//, ""), (await lab.request("read_bytes", { path })).data);
}

function saveAs(name: string, data: string) {
  const bytes = Uint8Array.from(atob(data), (char) => char.charCodeAt(0));
  const href = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export async function upload(lab: Lab, files: Files, file: File) {
  const data = await base64(lab, file);
  const risk = " An agent can bring programs with it, so take only one that you trust.";
  const text = `This replaces the files of ${lab.agentName()}, and clears the chat. /undo brings the files back.`;
  const title = `Upload ${file.name}?`;
  if (!(await confirmed(title, text + (lab.state.mode === "local" ? risk : ""), "Replace"))) return;
  await lab.stop();
  await lab.request("upload", { data });
  await files.reset();
}

/** One that fails does not stop the others. */
export async function addDocuments(lab: Lab, documents: File[]) {
  const lines = [];
  for (const file of documents) {
    try {
      const data = await base64(lab, file);
      const { path, warning } = await lab.request("add_document", { name: file.name, data });
      lines.push(`Added ${path}. ${warning}`);
    } catch (error) {
      lines.push(`${file.name} was not added: ${(error as Error).message}`);
    }
  }
  if (lines.length) toast(lines.join("\n"));
}

export function acceptDrops(lab: Lab) {
  const onDrag = (event: DragEvent) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    // Otherwise the browser would leave the page for the file, or the editor would paste it.
    event.preventDefault();
    event.stopPropagation();
    document.body.classList.toggle("dropping", event.type === "dragover");
    if (event.type === "drop") addDocuments(lab, [...event.dataTransfer.files]);
  };
  for (const type of ["dragover", "dragleave", "drop"] as const)
    addEventListener(type, onDrag, true);
}

/** Calls `take` with what is picked in a hidden file input. */
export function onPicked(id: string, take: (files: File[]) => unknown) {
  const input = byId<HTMLInputElement>(id);
  input.onchange = () => {
    const picked = [...(input.files ?? [])];
    input.value = ""; // so that the same file can be picked again
    take(picked);
  };
}

function base64(lab: Lab, file: File) {
  return new Promise<string>((resolve, reject) => {
    const limit = lab.state.max_bytes;
    if (file.size > limit) return reject(new Error(`The lab takes up to ${limit / 1e6} MB.`));
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result).split(",")[1] ?? "");
    reader.onerror = () =>
      reject(new Error("It cannot be read. If it is a folder, drop its files."));
    reader.readAsDataURL(file);
  });
}
