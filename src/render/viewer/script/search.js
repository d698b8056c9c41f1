// Finding a part by its name, its op or a weight that it takes.

import { count, html } from "./dom.js";
import { ROOT } from "./model.js";

const MOST_RESULTS = 50;

export class Search {
  /**
   * @param {import("./model.js").Model} model
   * @param {HTMLInputElement} input
   * @param {HTMLElement} list
   * @param {(id: number) => void} reveal
   */
  constructor(model, input, list, reveal) {
    this.model = model;
    this.input = input;
    this.list = list;
    this.reveal = reveal;
    /** @type {{id: number, text: string}[] | null} Made at the first search. */
    this.index = null;
    /** @type {number[]} */
    this.results = [];
    this.current = 0;
    input.addEventListener("input", () => this.update());
    input.addEventListener("focus", () => this.update());
    input.addEventListener("blur", () => (list.hidden = true));
    input.addEventListener("keydown", (event) => this.press(event));
    // A press would take the focus, and hide the list before its click.
    list.addEventListener("mousedown", (event) => event.preventDefault());
  }

  /** @param {number} id */
  searchedText(id) {
    const { label, name, description, node } = this.model.part(id);
    const weights = (node?.operands ?? []).map((operand) =>
      "weight" in operand ? this.model.data.weights[operand.weight].name : "",
    );
    return [label, name, description, node?.name, node?.op, ...weights].join("\n").toLowerCase();
  }

  /** The parts that have every word. Those that are called just so come first, and those without a box last. @param {string} query */
  find(query) {
    this.index ??= [...this.model.contents(ROOT)].slice(1).map((id) => ({ id, text: this.searchedText(id) }));
    const words = query.split(/\s+/);
    /** @type {number[][]} */
    const [exact, near, others] = [[], [], []];
    for (const { id } of this.index.filter(({ text }) => words.every((word) => text.includes(word)))) {
      const { label, name, node } = this.model.part(id);
      const own = [label, name, node?.name, node?.op].map((text) => text?.toLowerCase());
      (own.includes(query) ? exact : own[0]?.includes(words[words.length - 1]) ? near : others).push(id);
    }
    return exact.concat(near, others);
  }

  update() {
    const query = this.input.value.trim().toLowerCase();
    const found = query ? this.find(query) : [];
    this.results = found.slice(0, MOST_RESULTS);
    const rows = this.results.map((id) => {
      const { name, description, node } = this.model.part(id);
      const row = html("li", { role: "option" }, html("code", {}, node?.name ?? name), html("small", {}, description));
      row.addEventListener("click", () => this.reveal(id));
      return row;
    });
    const rest = found.length === 0 ? "nothing is found" : `${count(found.length - rows.length)} more`;
    this.list.replaceChildren(
      ...rows,
      ...(found.length > 0 && found.length === rows.length ? [] : [html("li", {}, rest)]),
    );
    this.list.hidden = !query;
    this.point(0);
  }

  /** @param {number} position */
  point(position) {
    this.current = Math.max(0, Math.min(position, this.results.length - 1));
    for (const own of this.results.keys()) {
      this.list.children[own].setAttribute("aria-selected", String(own === this.current));
    }
    this.list.children[this.current]?.scrollIntoView({ block: "nearest" });
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    if (event.key === "ArrowDown" || event.key === "ArrowUp") {
      event.preventDefault();
      this.point(this.current + (event.key === "ArrowDown" ? 1 : -1));
    } else if (event.key === "Enter" && this.results.length > 0) {
      this.reveal(this.results[this.current]);
    }
  }
}
