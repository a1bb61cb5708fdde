// The box to try a ticket in: its prediction, and the words that decided it.

import { ask, element, find, highlighted, meter, percent, span } from "./page.js";

const PAUSE_MS = 150;
const box = find("#trial");

function drawVerdict(text, { label, runner_up: runnerUp, decision, top, reasons }) {
  if (label === null) {
    return [element("p", { className: "hint" }, "The model knows none of these words yet.")];
  }
  const terms = reasons
    .filter(({ kind }) => kind === "word" || kind === "phrase")
    .map(({ term, contribution }) => [term, contribution]);
  const side = (className, queue) =>
    queue && element("mark", { className }, "for ", element("bdi", {}, queue));
  return [
    element("p", { className: "text", dir: "auto" }, ...highlighted(text, terms)),
    element("div", { className: "line" },
      span(`badge ${decision}`, decision), element("bdi", { className: "queue" }, label),
      span("hint end key", side("for", label), side("against", runnerUp))),
    element("ol", { className: "odds" }, ...top.map((candidate) =>
      element("li", {},
        element("bdi", {}, candidate.label),
        meter(candidate.probability),
        span("number", percent(candidate.probability))))),
  ];
}

async function tryTicket() {
  const text = box.value.normalize();
  const nodes = !text.trim() ? [] : await ask("predict?explain=true", { text }).then(
    (answer) => drawVerdict(text, answer),
    (error) => [element("output", {}, error.message)]);
  // Answers can overtake one another.
  if (text === box.value.normalize()) find("#verdict").replaceChildren(...nodes);
}

let pause;
box.oninput = () => {
  clearTimeout(pause);
  pause = setTimeout(tryTicket, PAUSE_MS);
};
