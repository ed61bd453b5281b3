// Says what a running turn is waiting for, for how long, and what to do if that goes on.

import type { Progress, State } from "./protocol";

export const SILENT_SECONDS = 20;

const megabytes = (bytes: number) => Math.round(bytes / 1e6).toLocaleString();

export function duration(seconds: number) {
  return seconds < 60 ? `${seconds} s` : `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
}

export function progressText({ label, done, total, unit }: Progress) {
  if (total && unit && unit !== "bytes") return `${label}: ${done} of ${total} ${unit}`;
  return total ? `${label}: ${megabytes(done)} of ${megabytes(total)} MB` : label;
}

export function silenceAdvice({ address, mode }: State, seconds: number) {
  const otherwise = "or press Stop and choose another model in Settings.";
  if (!address) {
    return `The model runs on the lab's own machine, where it can take minutes. Wait, ${otherwise}`;
  }
  const check = mode === "workshop" ? "Tell the workshop's host" : "Check that it is running";
  return (
    `The model at ${address} has sent nothing for ${duration(seconds)}. ` +
    `It may be loading, or reading a long prompt. ${check}, ${otherwise}`
  );
}
