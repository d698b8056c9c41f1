// Which level is shown and which part is selected: the clicks and keys that change that, and the link that keeps it.

import { Camera } from "./camera.js";
import { Canvas } from "./canvas.js";
import { byId, html, link } from "./dom.js";
import { Model, ROOT } from "./model.js";
import { Panel } from "./panel.js";
import { Search } from "./search.js";

const ZOOM_STEP = 1.25;
const PAN_PIXELS = 120;
/** Browsers limit how often a page may change its address. */
const LINK_DELAY_MS = 200;
/** @type {Record<string, [number, number] | undefined>} To the right, and down. */
const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

class Viewer {
  /** @param {Model} model */
  constructor(model) {
    this.model = model;
    /** The part whose level is shown. */
    this.opened = ROOT;
    /** @type {number | null} */
    this.selected = null;
    this.linkTimer = 0;
    this.surface = byId("canvas");
    this.colour = /** @type {HTMLSelectElement} */ (byId("colour"));
    if (!model.part(ROOT).mark) this.colour.querySelector("[value=change]")?.remove();
    this.camera = new Camera(this.surface, byId("scene"), () => this.keepLinkSoon());
    this.canvas = new Canvas(model, byId("scene"), byId("legend"));
    this.panel = new Panel(model, byId("panel"), (id) => this.reveal(id));
    this.search = new Search(model, /** @type {HTMLInputElement} */ (byId("search")), byId("found"), (id) =>
      this.reveal(id),
    );
    this.listen();
    this.followLink();
  }

  listen() {
    this.surface.addEventListener("click", (event) => this.click(event));
    this.colour.addEventListener("change", () => this.draw());
    byId("up").addEventListener("click", () => this.goUp());
    byId("zoom-in").addEventListener("click", () => this.camera.zoomBy(ZOOM_STEP));
    byId("zoom-out").addEventListener("click", () => this.camera.zoomBy(1 / ZOOM_STEP));
    byId("fit").addEventListener("click", () => this.camera.fit(this.level));
    byId("viewer").addEventListener("keydown", (event) => this.press(event));
    addEventListener("popstate", () => this.followLink());
  }

  get level() {
    return this.model.level(this.opened);
  }

  /** The position of the box that stands for the selected part; -1 if none does. */
  get selectedPosition() {
    const lineage = this.selected === null ? [] : this.model.lineage(this.selected);
    const position = this.level.boxes.findIndex((box) => box.side === "inside" && lineage.includes(box.part));
    return position >= 0 ? position : this.level.boxes.findIndex((box) => box.part === this.selected);
  }

  draw() {
    this.canvas.draw(this.level, this.colour.value);
    const trail = this.model.lineage(this.opened).reverse();
    const steps = trail.flatMap((id) => [html("span", {}, "›"), link(this.model.label(id), () => this.open(id))]);
    byId("trail").replaceChildren(...steps.slice(1));
    /** @type {HTMLButtonElement} */ (byId("up")).disabled = this.opened === ROOT;
    this.select(this.selected);
  }

  /** @param {number | null} id */
  select(id) {
    this.selected = id;
    this.canvas.highlight(this.level, this.selectedPosition);
    this.panel.show(id ?? this.opened);
    this.keepLinkSoon();
  }

  /** Shows a part's level, as a step in the browser's history. @param {number} id @param {number | null} selected */
  open(id, selected = null) {
    const isNew = id !== this.opened;
    if (isNew) {
      this.keepLink();
      history.pushState(null, "");
      this.opened = id;
      this.camera.start(this.level);
    }
    this.selected = selected;
    this.draw();
    if (this.selectedPosition >= 0) this.camera.reveal(this.level.boxes[this.selectedPosition]);
    this.surface.focus({ preventScroll: true });
  }

  /** Selects a part in the level that has its box. @param {number} id */
  reveal(id) {
    const host = this.model.host(id);
    this.open(this.model.part(host).parent ?? ROOT, id);
  }

  goUp() {
    if (this.opened === ROOT) this.select(null);
    else this.reveal(this.opened);
  }

  /** What a click or Enter does to a box. @param {import("./model.js").Box} box */
  activate({ part, side }) {
    if (side !== "inside") this.reveal(part);
    else if (this.model.part(part).level) this.open(part);
    else this.select(part);
  }

  /** @param {MouseEvent} event */
  click(event) {
    if (this.camera.wasDragged) return;
    const position = this.canvas.boxes.findIndex((box) => box.contains(/** @type {Node} */ (event.target)));
    if (position >= 0) this.activate(this.level.boxes[position]);
    else this.select(null);
  }

  /** Selects the nearest box in a direction, along an edge if there is one. @param {[number, number]} direction */
  step([right, down]) {
    const { boxes, edges } = this.level;
    const position = this.selectedPosition;
    const from = boxes[position];
    let next = boxes.find((box) => box.side === "inside");
    if (from) {
      const liesAhead = (/** @type {import("./model.js").Box} */ box) =>
        down === 0 ? box.y === from.y && (box.x - from.x) * right > 0 : (box.y - from.y) * down > 0;
      const joined = edges.flatMap((edge) =>
        edge.from === position ? [boxes[edge.to]] : edge.to === position ? [boxes[edge.from]] : [],
      );
      const candidates = [joined.filter(liesAhead), boxes.filter(liesAhead)].find((found) => found.length > 0) ?? [];
      next = candidates.sort((a, b) => (a.y - b.y) * down || Math.abs(a.x - from.x) - Math.abs(b.x - from.x))[0];
    }
    if (!next) return;
    this.select(next.part);
    this.camera.reveal(next);
  }

  /** The next node that a comparison has marked or, without a comparison, that is in the way of conversion. */
  revealNextMarked() {
    const isComparison = Boolean(this.model.part(ROOT).mark);
    const isMarked = (/** @type {import("./model.js").Part} */ part) =>
      isComparison ? part.mark && !part.level : part.node?.obstacle;
    const marked = [...this.model.contents(ROOT)].filter((id) => isMarked(this.model.part(id)));
    if (marked.length > 0) this.reveal(marked[(marked.indexOf(this.selected ?? ROOT) + 1) % marked.length]);
  }

  nextColour() {
    this.colour.selectedIndex = (this.colour.selectedIndex + 1) % this.colour.length;
    this.draw();
  }

  /** What a key does; nothing if it is the browser's. @param {KeyboardEvent} event @returns {(() => void) | undefined} */
  action({ key, shiftKey, target }) {
    if (target === this.search.input) return key === "Escape" ? () => this.surface.focus() : undefined;
    if (target === this.colour) return undefined;
    const direction = DIRECTIONS[key];
    if (direction && shiftKey) return () => this.camera.pan(direction[0] * PAN_PIXELS, direction[1] * PAN_PIXELS);
    if (direction) return () => this.step(direction);
    const box = this.level.boxes[this.selectedPosition];
    return {
      enter: target === this.surface && box ? () => this.activate(box) : undefined,
      escape: () => this.goUp(),
      backspace: () => this.goUp(),
      "/": () => this.search.input.select(),
      "+": () => this.camera.zoomBy(ZOOM_STEP),
      "=": () => this.camera.zoomBy(ZOOM_STEP),
      "-": () => this.camera.zoomBy(1 / ZOOM_STEP),
      f: () => this.camera.fit(this.level),
      c: () => this.nextColour(),
      n: () => this.revealNextMarked(),
    }[key.toLowerCase()];
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const action = event.ctrlKey || event.metaKey || event.altKey ? undefined : this.action(event);
    if (!action) return;
    event.preventDefault();
    action();
  }

  keepLinkSoon() {
    clearTimeout(this.linkTimer);
    this.linkTimer = setTimeout(() => this.keepLink(), LINK_DELAY_MS);
  }

  keepLink() {
    clearTimeout(this.linkTimer);
    const { x, y, zoom } = this.camera.viewpoint;
    const selection = this.selected === null ? "" : `&select=${this.selected}`;
    const view = `${Math.round(x)},${Math.round(y)},${zoom.toFixed(3)}`;
    history.replaceState(null, "", `#open=${this.opened}${selection}&colour=${this.colour.value}&view=${view}`);
  }

  /** What the link lacks, or has wrong, gets its default. */
  followLink() {
    const fields = new URLSearchParams(location.hash.slice(1));
    const [opened, selected] = ["open", "select"].map((name) => Number(fields.get(name) ?? NaN));
    this.opened = this.model.has(opened) && this.model.part(opened).level ? opened : ROOT;
    this.selected = this.model.has(selected) ? selected : null;
    this.colour.value = fields.get("colour") ?? "";
    this.colour.value ||= this.model.part(ROOT).mark ? "change" : "kind";
    this.draw();
    const [x, y, zoom] = (fields.get("view") ?? "").split(",").map(Number);
    if ([x, y, zoom].every(Number.isFinite)) return this.camera.moveTo({ x, y, zoom });
    this.camera.start(this.level);
    const first =
      this.level.boxes[this.selectedPosition] ?? this.level.boxes.find((box) => this.model.part(box.part).mark);
    if (first) this.camera.reveal(first);
  }
}

const viewer = new Viewer(await Model.unpack(byId("structure").textContent ?? ""));
// In a longer page, the keys scroll until the graph is clicked.
if (document.documentElement.scrollHeight <= innerHeight) viewer.surface.focus();
byId("viewer").dataset.ready = "true";
