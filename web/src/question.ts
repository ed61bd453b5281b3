// The form for a question that the running turn has put to the person.

import { button, form, h, listing } from "./dom";
import type { Lab } from "./lab";
import type { Question } from "./protocol";
import { mayMask } from "./settings";

export function questionForm(lab: Lab, question: Question) {
  const { id, title, detail, kind, always, sensitive } = question;
  const wantsText = kind === "secret" || kind === "line";
  const field = h("input", {
    type: kind === "secret" ? "password" : "text",
    ariaLabel: wantsText ? title : "If no, why?",
    placeholder: wantsText ? "" : "If no, why?",
    autocomplete: "off",
    autofocus: wantsText,
  });
  // A reason goes to the model, so a secret that was typed and then withdrawn must not be one.
  const answer = (choice: string) => async () => {
    const text = wantsText && choice === "no" ? "" : field.value;
    if (kind === "secret" && !(await mayMask(lab, text))) return;
    await lab.request("answer", { id, choice, text });
  };
  return form(
    answer(wantsText ? "yes" : "no"),
    h("h3", { tabIndex: -1 }, wantsText || title.endsWith("?") ? title : `${title}?`),
    detail && (wantsText ? h("p", {}, detail) : listing(detail)),
    wantsText && field,
    button(wantsText ? "Keep it" : "Yes", answer("yes"), "go"),
    always && button("Always", answer("always")),
    button("No", answer("no")),
    !wantsText && !sensitive && field,
  );
}
