// Drawing one level, and its legend.

import { BOX_HEIGHT } from "./camera.js";
import { html, metric, svg } from "./dom.js";

/**
 * @typedef {import("./model.js").Model} ModelToDraw
 * @typedef {{fill: (part: import("./model.js").Part) => string, key: [string, string][]}} Palette The key has colours and their meanings.
 */

const FAMILIES = ["convolution", "product", "normalization", "lookup", "reduction", "activation"];
const MARK_FILLS = { added: "var(--added)", removed: "var(--removed)", changed: "var(--altered)" };
const MARK_SIGNS = { added: "+", removed: "−", changed: "~" };

/** @param {number} share */
function heat(share) {
  // The root keeps small layers apart from empty ones.
  return `color-mix(in oklab, var(--hot) ${Math.round(100 * Math.sqrt(share))}%, var(--plain))`;
}

/** @param {string} colour @param {import("./model.js").Part[]} parts Those of the level. @returns {Palette} */
function palette(colour, parts) {
  if (colour === "flops" || colour === "parameters") {
    const most = Math.max(0, ...parts.map((part) => part[colour] ?? 0));
    const unit = colour === "flops" ? "FLOPs" : "parameters";
    /** @type {[string, string][]} */
    const key = (most > 0 ? [0, 0.25, 1] : [0]).map((share) => [
      heat(share),
      `${metric(Math.round(share * most))} ${unit}`,
    ]);
    if (parts.some((part) => part[colour] === null)) key.push(["var(--ground)", "not known"]);
    return { fill: (part) => (part[colour] === null ? "var(--ground)" : heat(part[colour] / (most || 1))), key };
  }
  if (colour === "change") {
    const fill = (/** @type {import("./model.js").Part} */ part) =>
      part.mark ? MARK_FILLS[part.mark] : "var(--plain)";
    return { fill, key: Object.entries(MARK_FILLS).map(([mark, fill]) => [fill, mark]) };
  }
  const present = FAMILIES.filter((family) => parts.some((part) => part.family === family));
  return {
    fill: (part) => `var(--${isPort(part) ? "port" : (part.family ?? "plain")})`,
    key: present.map((family) => [`var(--${family})`, family]),
  };
}

/** @param {import("./model.js").Part} part */
function isPort(part) {
  return ["input", "output", "state"].includes(part.kind);
}

/** @param {string} kind @param {string} sign @param {number} x */
function badge(kind, sign, x) {
  return svg("g", { class: `badge ${kind}` }, svg("circle", { cx: x, r: 9 }), svg("text", { x, y: 4 }, sign));
}

/** @param {import("./model.js").Box} box @param {import("./model.js").Part} part @param {Palette} colours */
function drawBox(box, part, colours) {
  const half = box.width / 2;
  const isInside = box.side === "inside";
  const rx = isInside && !isPort(part) ? 6 : BOX_HEIGHT / 2;
  const outline = (offset = 0) =>
    svg("rect", { x: offset - half, y: offset, width: box.width, height: BOX_HEIGHT, rx });
  const classes = isInside ? ["box", part.kind, part.mark ?? ""] : ["box", "outside"];
  const group = svg(
    "g",
    { class: classes.join(" "), transform: `translate(${box.x} ${box.y})`, "data-part": box.part },
    svg("title", {}, part.name),
    // One that can be opened looks like a stack.
    isInside && part.level ? outline(4) : null,
    outline(),
    svg("text", { class: "title", y: 17 }, box.title),
    svg("text", { class: "detail", y: 32 }, box.detail),
  );
  if (!isInside) return group;
  group.style.setProperty("--fill", colours.fill(part));
  if (part.has_loop)
    group.append(svg("path", { class: "repeat", d: `M${half + 4} 30c22 6 22-28 1-22`, "marker-end": "url(#tip)" }));
  if (part.mark) group.append(badge(part.mark, MARK_SIGNS[part.mark], -half));
  if (part.obstacles > 0) group.append(badge("obstacle", "!", half));
  return group;
}

/** @param {import("./model.js").Edge} edge */
function drawEdge(edge) {
  const classes = ["edge", edge.runs_upwards ? "upwards" : "", edge.is_removed ? "removed" : ""];
  const tip = edge.runs_upwards ? "marker-start" : "marker-end";
  return svg(
    "path",
    { class: classes.join(" "), d: edge.path, [tip]: "url(#tip)" },
    svg("title", {}, edge.types.join("\n")),
  );
}

/** On a patch of the ground, so that no edge runs through it. @param {import("./model.js").Label} label */
function drawLabel({ text, x, y, width }) {
  return svg(
    "g",
    { class: "label" },
    svg("rect", { x: x - width / 2, y: y - 9, width, height: 11 }),
    svg("text", { x, y }, text),
  );
}

export class Canvas {
  /** @param {ModelToDraw} model @param {HTMLElement} scene @param {HTMLElement} legend */
  constructor(model, scene, legend) {
    this.model = model;
    this.scene = scene;
    this.legend = legend;
    /** @type {Element[]} In the level's order. */
    this.boxes = [];
    /** @type {Element[]} */
    this.edges = [];
  }

  /** @param {import("./model.js").Level} level @param {string} colour */
  draw(level, colour) {
    const parts = level.boxes.filter((box) => box.side === "inside").map((box) => this.model.part(box.part));
    const colours = palette(colour, parts);
    this.edges = level.edges.map(drawEdge);
    this.boxes = level.boxes.map((box) => drawBox(box, this.model.part(box.part), colours));
    const labels = level.edges.flatMap(({ label }) => (label ? [drawLabel(label)] : []));
    this.scene.replaceChildren(...this.edges, ...labels, ...this.boxes);

    const key = [...colours.key];
    if (parts.some((part) => part.obstacles > 0)) key.push(["var(--bad)", "in the way of conversion"]);
    const entries = key.map(([fill, meaning]) => html("span", {}, html("i", { style: `--fill: ${fill}` }), meaning));
    if (level.omitted > 0) entries.push(html("span", {}, `${level.omitted} edges are not drawn`));
    this.legend.replaceChildren(...entries);
  }

  /** @param {import("./model.js").Level} level The one that is drawn. @param {number} position Of a box; -1 for none. */
  highlight(level, position) {
    for (const [own, box] of this.boxes.entries()) box.classList.toggle("selected", own === position);
    for (const [own, { from, to }] of level.edges.entries()) {
      this.edges[own].classList.toggle("touched", from === position || to === position);
    }
  }
}
