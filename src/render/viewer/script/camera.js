// Panning and zooming.

/** @typedef {{x: number, y: number, zoom: number}} Viewpoint The point of the level at the canvas's centre. */

const LEAST_ZOOM = 0.02;
const MOST_ZOOM = 4;
/** A level opens whole if its text is then still readable, and else at its start. */
const READABLE_ZOOM = 0.72;
const LARGEST_FIT = 1.15;
/** A pointer that moves less than this has clicked. */
const DRAG_PIXELS = 4;
export const BOX_HEIGHT = 40;

export class Camera {
  /** @param {HTMLElement} canvas @param {HTMLElement} scene @param {() => void} onMove */
  constructor(canvas, scene, onMove) {
    this.canvas = canvas;
    this.scene = scene;
    this.onMove = onMove;
    /** @type {Viewpoint} */
    this.viewpoint = { x: 0, y: 0, zoom: 1 };
    /** Whether the pointer's last press was a drag. */
    this.wasDragged = false;
    canvas.addEventListener("pointerdown", (event) => this.startDrag(event));
    canvas.addEventListener("wheel", (event) => this.turnWheel(event), { passive: false });
    new ResizeObserver(() => this.apply()).observe(canvas);
  }

  apply() {
    const { x, y, zoom } = this.viewpoint;
    const { width, height } = this.canvas.getBoundingClientRect();
    this.scene.setAttribute("transform", `translate(${width / 2 - x * zoom} ${height / 2 - y * zoom}) scale(${zoom})`);
  }

  /** @param {Viewpoint} viewpoint */
  moveTo({ x, y, zoom }) {
    this.viewpoint = { x, y, zoom: Math.min(MOST_ZOOM, Math.max(LEAST_ZOOM, zoom)) };
    this.apply();
    this.onMove();
  }

  /** By pixels of the screen. @param {number} right @param {number} down */
  pan(right, down) {
    const { x, y, zoom } = this.viewpoint;
    this.moveTo({ x: x + right / zoom, y: y + down / zoom, zoom });
  }

  /** Keeps the point still that is so many pixels from the centre. @param {number} factor */
  zoomBy(factor, right = 0, down = 0) {
    const { x, y, zoom } = this.viewpoint;
    const next = Math.min(MOST_ZOOM, Math.max(LEAST_ZOOM, zoom * factor));
    const shift = 1 / zoom - 1 / next;
    this.moveTo({ x: x + right * shift, y: y + down * shift, zoom: next });
  }

  /** @param {import("./model.js").Level} level */
  fit(level) {
    const { width, height } = this.canvas.getBoundingClientRect();
    const zoom = Math.min(width / level.width, height / level.height, LARGEST_FIT);
    this.moveTo({ x: level.width / 2, y: level.height / 2, zoom });
  }

  /** @param {import("./model.js").Level} level */
  start(level) {
    this.fit(level);
    if (this.viewpoint.zoom >= READABLE_ZOOM) return;
    const { width, height } = this.canvas.getBoundingClientRect();
    const zoom = Math.max(READABLE_ZOOM, Math.min(0.9, width / level.width));
    const highest = level.boxes.reduce((best, box) => (box.y < best.y ? box : best));
    const x = level.width * zoom <= width + 1 ? level.width / 2 : highest.x;
    this.moveTo({ x, y: Math.min(level.height, height / zoom) / 2, zoom });
  }

  /** Brings a box to the centre, unless it can be seen. @param {import("./model.js").Box} box */
  reveal(box) {
    const { x, y, zoom } = this.viewpoint;
    const { width, height } = this.canvas.getBoundingClientRect();
    const middle = box.y + BOX_HEIGHT / 2;
    const fitsAcross = (Math.abs(box.x - x) + box.width / 2) * zoom < width / 2;
    const fitsDown = (Math.abs(middle - y) + 1.5 * BOX_HEIGHT) * zoom < height / 2;
    if (!fitsAcross || !fitsDown) this.moveTo({ x: fitsAcross ? x : box.x, y: fitsDown ? y : middle, zoom });
  }

  /** @param {PointerEvent} press */
  startDrag(press) {
    if (press.button !== 0) return;
    this.wasDragged = false;
    let last = press;
    const dragging = new AbortController();
    const { signal } = dragging;
    const follow = (/** @type {PointerEvent} */ event) => {
      this.wasDragged ||= Math.hypot(event.clientX - press.clientX, event.clientY - press.clientY) > DRAG_PIXELS;
      if (!this.wasDragged || event.pointerId !== press.pointerId) return;
      this.pan(last.clientX - event.clientX, last.clientY - event.clientY);
      last = event;
    };
    addEventListener("pointermove", follow, { signal });
    for (const end of ["pointerup", "pointercancel"]) addEventListener(end, () => dragging.abort(), { signal });
  }

  /** A pinch arrives as a wheel with Ctrl. @param {WheelEvent} event */
  turnWheel(event) {
    // In a longer page, the wheel scrolls past the graph until that is clicked.
    if (document.activeElement !== this.canvas && document.documentElement.scrollHeight > innerHeight) return;
    event.preventDefault();
    const pixels = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 20;
    if (!event.ctrlKey && !event.metaKey) return this.pan(event.deltaX * pixels, event.deltaY * pixels);
    const { left, top, width, height } = this.canvas.getBoundingClientRect();
    const turned = Math.max(-25, Math.min(25, event.deltaY * pixels));
    this.zoomBy(Math.exp(-turned / 100), event.clientX - left - width / 2, event.clientY - top - height / 2);
  }
}
