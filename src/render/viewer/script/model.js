// The model's structure, as `data.rs` writes it, and the questions that the page asks of it.

/**
 * @typedef {{part: number, port: number} | {weight: number} | {literal: string}} Operand
 * @typedef {object} NodeFacts
 * @property {string} name
 * @property {string} op
 * @property {string} [function]
 * @property {Record<string, string>} attributes
 * @property {Operand[]} operands
 * @property {string[]} outputs The type of each; empty where it is not known.
 * @property {string} [obstacle]
 *
 * @typedef {object} Box
 * @property {number} part
 * @property {"before" | "inside" | "after"} side
 * @property {string} title
 * @property {string} detail
 * @property {number} x Of the middle of its upper side.
 * @property {number} y
 * @property {number} width
 *
 * @typedef {object} Edge
 * @property {number} from A position among the level's boxes.
 * @property {number} to
 * @property {string[]} types
 * @property {string} path
 * @property {boolean} runs_upwards
 * @property {boolean} is_removed
 * @property {Label} [label]
 *
 * @typedef {{text: string, x: number, y: number, width: number}} Label
 * @typedef {{width: number, height: number, boxes: Box[], edges: Edge[], omitted: number}} Level
 *
 * @typedef {object} Part
 * @property {string} kind
 * @property {string} label
 * @property {string} name
 * @property {string} description
 * @property {string | null} family
 * @property {number | null} parent What it is inside, or is folded into.
 * @property {number[]} [folded]
 * @property {number} parameters
 * @property {number | null} flops
 * @property {number} obstacles
 * @property {boolean} has_loop
 * @property {"added" | "removed" | "changed"} [mark]
 * @property {string[]} [changes]
 * @property {NodeFacts} [node]
 * @property {Level} [level] If it can be opened.
 *
 * @typedef {number | string | null} Figure A string if it is not finite.
 * @typedef {{min: Figure, max: Figure, mean: Figure, std: Figure}} Moments
 * @typedef {Moments & {zeros: number, nans: number, infinities: number, histogram?: number[]}} Stats
 * @typedef {{name: string, key: string, type: {dtype: string, shape: number[]}, elements: number, stats: Stats | null}} Weight
 *
 * @typedef {{title: string, signature: string | null, notes: string[], parts: (Part | null)[], weights: Weight[]}} Data
 */

export const ROOT = 0;

export class Model {
  /** @param {Data} data */
  constructor(data) {
    this.data = data;
  }

  /** @param {string} packed JSON, as gzip, as base64. */
  static async unpack(packed) {
    const text = atob(packed);
    const bytes = new Uint8Array(text.length).map((_, at) => text.charCodeAt(at));
    const json = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
    return new Model(await new Response(json).json());
  }

  /** @param {number} id */
  has(id) {
    return Boolean(this.data.parts[id]);
  }

  /** @param {number} id */
  part(id) {
    const part = this.data.parts[id];
    if (!part) throw new Error(`there is no part ${id}`);
    return part;
  }

  /** @param {number} id */
  level(id) {
    const { level } = this.part(id);
    if (!level) throw new Error(`the part ${id} cannot be opened`);
    return level;
  }

  /** @param {number} id */
  label(id) {
    return id === ROOT ? this.data.title : this.part(id).label;
  }

  /** The part, its parent, and so on up to the root. @param {number} id */
  lineage(id) {
    const found = [id];
    for (let { parent } = this.part(id); parent !== null; { parent } = this.part(parent)) found.push(parent);
    return found;
  }

  /** The part whose box stands for this one: itself, or the one that it is folded into. @param {number} id */
  host(id) {
    const { parent } = this.part(id);
    return parent !== null && this.part(parent).folded?.includes(id) ? parent : id;
  }

  /** The part and all that is in it or folded into it, in order. @param {number} id */
  *contents(id) {
    const pending = [id];
    for (let next = pending.pop(); next !== undefined; next = pending.pop()) {
      yield next;
      const { level, folded } = this.part(next);
      const inside = (level?.boxes ?? []).filter((box) => box.side === "inside").map((box) => box.part);
      for (const inner of inside.concat(folded ?? []).reverse()) pending.push(inner);
    }
  }

  /** The weights that a part, or one in it, takes. @param {number} id */
  weightsOf(id) {
    const operands = [...this.contents(id)].flatMap((inner) => this.part(inner).node?.operands ?? []);
    const positions = new Set(operands.flatMap((operand) => ("weight" in operand ? [operand.weight] : [])));
    return [...positions].map((position) => this.data.weights[position]);
  }

  /** The nodes that take each output of this one. @param {number} id */
  usersOf(id) {
    /** @type {Map<number, Set<number>>} */
    const users = new Map();
    this.data.parts.forEach((part, user) => {
      for (const operand of part?.node?.operands ?? []) {
        if ("part" in operand && operand.part === id)
          users.set(operand.port, (users.get(operand.port) ?? new Set()).add(user));
      }
    });
    return users;
  }
}
