// What the panel says of one part.

import { count, html, link, metric, svg } from "./dom.js";
import { ROOT } from "./model.js";

/** Of each list, until more are asked for. */
const FIRST_ITEMS = 12;
const MORE_ITEMS = 200;
const KEYS = [
  ["↑ ↓ ← →", "select"],
  ["Enter", "open"],
  ["Esc", "go up"],
  ["/", "search"],
  ["N", "next change or obstacle"],
  ["C", "next colouring"],
  ["+ − F", "zoom, fit"],
  ["Shift + arrows", "pan"],
];

/**
 * A list under a heading; nothing if it is empty.
 * @template T
 * @param {string} heading
 * @param {T[]} items
 * @param {(item: T) => import("./dom.js").Child[]} describe
 */
function section(heading, items, describe) {
  if (items.length === 0) return null;
  const list = html("ul");
  const show = (/** @type {number} */ start, /** @type {number} */ end) => {
    list.append(...items.slice(start, end).map((item) => html("li", {}, ...describe(item))));
    if (end >= items.length) return;
    const more = html("li");
    const showMore = () => {
      more.remove();
      show(end, end + MORE_ITEMS);
    };
    more.append(link(`${count(items.length - end)} more`, showMore));
    list.append(more);
  };
  show(0, FIRST_ITEMS);
  return html("section", { "data-section": heading }, html("h3", {}, heading), list);
}

/** @param {import("./dom.js").Child} left @param {import("./dom.js").Child} right */
function pair(left, right) {
  return html("div", { class: "pair" }, html("span", {}, left), html("span", {}, right));
}

/** @param {string} text */
function code(text) {
  return html("code", {}, text);
}

/** @param {import("./model.js").Figure} value */
function figure(value) {
  return typeof value === "number" ? String(Number(value.toPrecision(4))) : (value ?? "none");
}

/** @param {import("./model.js").Weight} weight */
function weightType({ type }) {
  return `${type.dtype}[${type.shape.join(", ")}]`;
}

/** @param {number[]} counts */
function histogram(counts) {
  const most = Math.max(...counts);
  const bar = (/** @type {number} */ own, /** @type {number} */ bin) => {
    // A bin with one outlier in it must not look empty.
    const height = own === 0 ? 0 : Math.max(0.03, own / most);
    return svg("rect", { x: bin + 0.08, y: 1 - height, width: 0.84, height }, svg("title", {}, count(own)));
  };
  return svg(
    "svg",
    { class: "histogram", viewBox: `0 0 ${counts.length} 1`, preserveAspectRatio: "none" },
    ...counts.map(bar),
  );
}

/** @param {import("./model.js").Weight} weight */
function describeWeight(weight) {
  const heading = pair(code(weight.name), code(weightType(weight)));
  if (!weight.stats) return [heading];
  const { min, max, mean, std, zeros, nans, infinities, histogram: counts } = weight.stats;
  const unsound =
    nans + infinities > 0
      ? html("p", { class: "obstacle" }, `${count(nans)} NaN, ${count(infinities)} infinite`)
      : null;
  return [
    heading,
    counts && min !== max ? histogram(counts) : null,
    html("small", {}, pair(`min ${figure(min)}`, `max ${figure(max)}`)),
    html("small", {}, `mean ${figure(mean)} · std ${figure(std)} · ${count(zeros)} zeros`),
    unsound,
  ];
}

export class Panel {
  /** @param {import("./model.js").Model} model @param {HTMLElement} element @param {(id: number) => void} reveal */
  constructor(model, element, reveal) {
    this.model = model;
    this.element = element;
    this.reveal = reveal;
  }

  /** @param {number} id */
  show(id) {
    const part = this.model.part(id);
    const within = part.obstacles > 0 || part.mark ? [...this.model.contents(id)] : [];
    const children = [
      ...this.heading(id),
      this.cost(part),
      this.changes(id, within),
      this.obstacles(id, within),
      ...(part.level ? this.surroundings(part.level) : this.operandsAndUsers(id)),
      id === ROOT ? null : section("weights", this.model.weightsOf(id), describeWeight),
      section("attributes", Object.entries(part.node?.attributes ?? {}), ([name, value]) => [pair(name, code(value))]),
      section("folded into this", part.folded ?? [], (helper) => [
        pair(this.linkTo(helper), this.model.part(helper).description),
      ]),
      id === ROOT ? section("notes", this.model.data.notes, (note) => [note]) : null,
      id === ROOT ? section("keys", KEYS, ([keys, meaning]) => [pair(html("kbd", {}, keys), meaning)]) : null,
    ];
    this.element.replaceChildren(...children.filter((child) => child !== null));
    this.element.scrollTop = 0;
  }

  /** @param {number} id */
  linkTo(id) {
    return link(this.model.label(id), () => this.reveal(id));
  }

  /** A node's own label may say little, so that of its layer goes before it. @param {number} id */
  linkFromAfar(id) {
    const labels = this.model.lineage(this.model.host(id)).slice(0, -1).slice(0, 3).reverse();
    return link(labels.map((own) => this.model.label(own)).join("/") || this.model.label(id), () => this.reveal(id));
  }

  /** @param {number} id */
  heading(id) {
    const { description, name, node, mark } = this.model.part(id);
    const title = html("h2", {}, this.model.label(id));
    if (id === ROOT) return [title, html("p", {}, this.model.data.signature)];
    const host = this.model.host(id);
    const kinds = new Set([mark, description, node?.op.endsWith(description) ? undefined : node?.op]);
    return [
      title,
      html("p", {}, [...kinds].filter(Boolean).join(" · ")),
      html("p", {}, html("small", {}, code(node?.name ?? name))),
      node?.function ? html("p", {}, html("small", {}, "in ", code(node.function))) : null,
      host === id ? null : html("p", {}, "It has no box of its own, and serves ", this.linkTo(host), "."),
    ];
  }

  /** @param {number} id @param {number[]} within */
  changes(id, within) {
    const lines = within.flatMap((own) => {
      const { changes, mark, parent } = this.model.part(own);
      // What came or went whole is named once.
      const isWhole =
        own !== id && mark && mark !== "changed" && parent !== null && this.model.part(parent).mark !== mark;
      return [...(isWhole ? [mark] : []), ...(changes ?? [])].map((text) => ({ own, text }));
    });
    return section("changes", lines, ({ own, text }) => [
      own === id ? null : html("div", {}, this.linkFromAfar(own)),
      text,
    ]);
  }

  /** @param {number} id @param {number[]} within */
  obstacles(id, within) {
    const blocking = within.filter((own) => this.model.part(own).node?.obstacle);
    return section("in the way of conversion", blocking, (own) => {
      const { op, obstacle } = this.model.part(own).node ?? {};
      return [own === id ? null : this.linkFromAfar(own), html("div", { class: "obstacle" }, `${op}: ${obstacle}`)];
    });
  }

  /** @param {import("./model.js").Part} part */
  cost(part) {
    const whole = this.model.part(ROOT);
    const share = (/** @type {number} */ own, /** @type {number | null} */ all) =>
      part !== whole && own > 0 && all ? ` (${((100 * own) / all).toFixed(1)}%)` : "";
    const rows = [
      ["parameters", count(part.parameters) + share(part.parameters, whole.parameters)],
      ["FLOPs", part.flops === null ? "not known" : metric(part.flops) + share(part.flops, whole.flops)],
    ];
    return section("cost", rows, ([name, value]) => [pair(name, value)]);
  }

  /** What enters and leaves a level. @param {import("./model.js").Level} level */
  surroundings({ boxes, edges }) {
    /** @param {string} heading @param {string} side @param {string} kind @param {"from" | "to"} end */
    const list = (heading, side, kind, end) => {
      const ends = [...boxes.entries()].filter(
        ([, box]) => box.side === side || (box.side === "inside" && this.model.part(box.part).kind === kind),
      );
      return section(heading, ends, ([position, box]) => {
        const types = new Set(edges.filter((edge) => edge[end] === position).flatMap((edge) => edge.types));
        return [pair(this.linkTo(box.part), code([...types].join(", ")))];
      });
    };
    return [list("inputs", "before", "input", "from"), list("outputs", "after", "output", "to")];
  }

  /** @param {number} id */
  operandsAndUsers(id) {
    const { operands = [], outputs = [] } = this.model.part(id).node ?? {};
    const users = this.model.usersOf(id);
    const describeOperand = (/** @type {import("./model.js").Operand} */ operand) => {
      if ("literal" in operand) return [pair("constant", code(operand.literal))];
      if ("weight" in operand) {
        const weight = this.model.data.weights[operand.weight];
        return [pair(code(weight.name), code(weightType(weight)))];
      }
      const type = this.model.part(operand.part).node?.outputs[operand.port] ?? "";
      const isFolded = this.model.host(operand.part) !== operand.part;
      return [pair(isFolded ? this.linkTo(operand.part) : this.linkFromAfar(operand.part), code(type))];
    };
    const describeOutput = (/** @type {[number, string]} */ [port, type]) => {
      const takers = [...(users.get(port) ?? [])];
      const links = takers.slice(0, FIRST_ITEMS).map((user) => html("div", {}, "→ ", this.linkFromAfar(user)));
      return [
        code(type || "not known"),
        ...links,
        takers.length > FIRST_ITEMS ? `and ${takers.length - FIRST_ITEMS} more` : null,
      ];
    };
    return [section("inputs", operands, describeOperand), section("outputs", [...outputs.entries()], describeOutput)];
  }
}
