// The samples over time, where a range can be selected.

class Strip {
  /** @type {?TimeRange} */
  range = null;
  /** @type {Float64Array} */
  histogram = new Float64Array();
  /** @type {?number} The bucket where a drag began. */
  #anchor = null;

  /** @param {HTMLCanvasElement} canvas @param {() => void} changed */
  constructor(canvas, changed) {
    this.canvas = canvas;
    this.changed = changed;
    canvas.addEventListener("pointerdown", (event) => {
      if (event.button) return;
      canvas.setPointerCapture(event.pointerId);
      this.#anchor = this.#bucketAt(event);
      this.#select(null);
    });
    canvas.addEventListener("pointermove", (event) => {
      if (this.#anchor === null) return;
      const bucket = this.#bucketAt(event);
      this.#select([Math.min(this.#anchor, bucket), Math.max(this.#anchor, bucket)]);
    });
    canvas.addEventListener("lostpointercapture", () => { this.#anchor = null; });
    canvas.addEventListener("keydown", (event) => this.#press(event));
  }

  /** @param {?TimeRange} range */
  #select(range) {
    if (String(range) === String(this.range)) return;
    this.range = range;
    this.changed();
  }

  /** @param {number} bucket @returns {number} */
  #clamp(bucket) {
    return Math.max(0, Math.min(this.histogram.length - 1, bucket));
  }

  /** @param {PointerEvent} event @returns {number} */
  #bucketAt({ clientX }) {
    const { left, width } = this.canvas.getBoundingClientRect();
    return this.#clamp(Math.floor((clientX - left) / width * this.histogram.length));
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!direction || event.altKey) return;
    event.stopPropagation();
    const stride = Math.ceil(this.histogram.length / 32);
    if (!this.range) return this.#select([0, stride - 1]);
    const [first, last] = this.range;
    const end = Math.max(event.shiftKey ? first : last - first, this.#clamp(last + direction * stride));
    this.#select([event.shiftKey ? first : first + end - last, end]);
  }

  draw() {
    const context = beginDrawing(this.canvas);
    const { clientWidth, clientHeight } = this.canvas;
    const step = clientWidth / this.histogram.length;
    const peak = Math.max(...this.histogram);
    const [first, last] = this.range ?? [0, Infinity];
    context.fillStyle = color("accent");
    this.histogram.forEach((value, bucket) => {
      const height = value && Math.max(1, value / peak * (clientHeight - 3));
      context.globalAlpha = bucket >= first && bucket <= last ? 0.75 : 0.2;
      context.fillRect(bucket * step, clientHeight - height, step > 3 ? step - 1 : step, height);
    });
    if (!this.range) return;
    context.globalAlpha = 1;
    context.strokeStyle = color("text");
    context.strokeRect(first * step, 0.5, (last + 1 - first) * step, clientHeight - 1);
  }
}
