// The review list. A card never moves by itself: a click that landed on the wrong ticket would
// teach the model a wrong label. A labelled card stays, so that a slip can be put right.

import { ask, element, find, percent, span, ticketsWith, wordsOf } from "./page.js";

const CARDS = 4;
const REACH = 1000;
const list = find("#review");
const cards = new Map();
const passed = new Set();
let openQueues = [];

function showLabel(card, label) {
  card.className = "done";
  card.querySelector("output").textContent = `✓ Labelled ${label}`;
  card.querySelector("select").value = "";
  for (const button of card.querySelectorAll("button")) {
    button.ariaPressed = button.value === label;
  }
}

async function teach(card, id, label) {
  try {
    const { results } = await ask("events", { id, label, actor: "dashboard" });
    const refusal = results.find(({ type }) => type === "rejected");
    if (refusal) throw new Error(refusal.reason);
    showLabel(card, label);
  } catch (error) {
    card.className = "failed";
    card.querySelector("output").textContent = `Not saved: ${error.message}`;
  }
}

function drawCard(ticket) {
  // One at a time, so that the last click is also the last to arrive.
  let saving = Promise.resolve();
  const choose = ({ currentTarget: { value } }) => {
    if (value) saving = saving.then(() => teach(card, ticket.id, value));
  };
  const choices = ticket.top.map(({ label, probability }) =>
    element("button", { type: "button", value: label, onclick: choose },
      element("bdi", {}, label), element("small", {}, percent(probability))));
  const other = element("select", { ariaLabel: "Another queue", onchange: choose },
    new Option("Other…", ""), ...openQueues.map((name) => new Option(name, name)));
  const fields = Object.entries(ticket.fields).map(([name, value]) => `${name}: ${value}`);
  const card = element("li", {},
    element("div", { className: "about" },
      span("hint", [ticket.id, ...fields].join(" · ")), element("output", {})),
    element("p", { className: "text", dir: "auto" }, wordsOf(ticket)),
    element("div", { className: "line" }, ...choices, other));
  return card;
}

async function topUp() {
  if (cards.size >= CARDS) return;
  const waiting = await ask(`review?limit=${Math.min(passed.size + CARDS, REACH)}`);
  for (const ticket of waiting) {
    if (cards.size < CARDS && !cards.has(ticket.id) && !passed.has(ticket.id)) {
      cards.set(ticket.id, list.appendChild(drawCard(ticket)));
    }
  }
  // At the end of the list, the tickets that were skipped come round again.
  if (!cards.size) passed.clear();
}

export async function refreshReview(queues) {
  openQueues = queues.filter(({ retired }) => !retired).map(({ name }) => name).sort();
  const shown = [...cards];
  const stored = await ticketsWith(shown.map(([id]) => id));
  for (const [id, card] of shown) {
    const label = stored.get(id)?.label;
    if (!stored.has(id)) {
      card.inert = true;
      card.querySelector(".text").textContent = "This ticket is no longer stored.";
      card.querySelector(".hint").textContent = id;
    } else if (label && !card.className) {
      showLabel(card, label);
    }
  }
  await topUp();
}

find("#next").onclick = () => {
  for (const id of cards.keys()) passed.add(id);
  cards.clear();
  list.replaceChildren();
  topUp();
};
