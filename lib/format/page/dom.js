// Small helpers for elements and canvases. Names reach the page through textContent alone.

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {string} tag
 * @param {string} text
 * @param {Record<string, string>} styles
 */
export function element(tag, text = "", styles = {}) {
  const created = document.createElement(tag);
  created.textContent = text;
  for (const [name, value] of Object.entries(styles)) created.style.setProperty(name, value);
  return created;
}

/**
 * @param {HTMLElement} parent
 * @param {string} tag
 * @param {string} className
 * @param {string} text
 */
export function appendElement(parent, tag, className = "", text = "") {
  const child = parent.appendChild(element(tag, text));
  if (className) child.className = className;
  return child;
}

/**
 * Unlike navigator.clipboard, this also works on a page that is served without TLS.
 * @param {string} text
 */
export function copyText(text) {
  /** @param {ClipboardEvent} event */
  const fill = (event) => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", fill);
  document.execCommand("copy");
  document.removeEventListener("copy", fill);
}

/** @param {string} name A custom property of the style sheet, without its dashes. */
export function themeValue(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

/**
 * @param {number} value
 * @param {number} low
 * @param {number} high
 */
export function clamp(value, low, high) {
  return Math.max(low, Math.min(value, high));
}

/**
 * @param {MouseEvent} event
 * @param {string[]} lines
 */
export function showTooltip(event, lines) {
  const tooltip = byId("tooltip");
  tooltip.replaceChildren(...lines.filter(Boolean).map((line) => element("div", line.slice(0, 2000))));
  tooltip.hidden = false;
  const below = event.clientY + 18;
  const top = below + tooltip.offsetHeight < innerHeight ? below : event.clientY - tooltip.offsetHeight - 10;
  tooltip.style.left = `${clamp(event.clientX + 12, 8, innerWidth - tooltip.offsetWidth - 8)}px`;
  tooltip.style.top = `${Math.max(top, 0)}px`;
}

export function hideTooltip() {
  byId("tooltip").hidden = true;
}

/** A scrolling area of any height, of which only the visible part is drawn. */
export class Sheet {
  /**
   * @param {HTMLElement} scroller
   * @param {() => void} draw
   */
  constructor(scroller, draw) {
    this.scroller = scroller;
    this.canvas = /** @type {HTMLCanvasElement} */ (scroller.querySelector("canvas"));
    this.draw = draw;
    this.scheduled = false;
    scroller.addEventListener("scroll", () => this.redraw());
    new ResizeObserver(() => this.redraw()).observe(scroller);
  }

  get width() {
    return this.scroller.clientWidth;
  }

  get top() {
    return this.scroller.scrollTop;
  }

  get bottom() {
    return this.top + this.scroller.clientHeight;
  }

  redraw() {
    if (this.scheduled) return;
    this.scheduled = true;
    requestAnimationFrame(() => {
      this.scheduled = false;
      if (this.width) this.draw();
    });
  }

  /** @param {number} height */
  setHeight(height) {
    /** @type {HTMLElement} */ (this.canvas.parentElement).style.height = `${height}px`;
  }

  /** Returns a cleared context whose coordinates are the sheet's. */
  begin() {
    const { canvas, width } = this;
    const height = this.scroller.clientHeight;
    canvas.width = Math.round(width * devicePixelRatio);
    canvas.height = Math.round(height * devicePixelRatio);
    canvas.style.width = `${width}px`;
    canvas.style.height = `${height}px`;
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    context.scale(devicePixelRatio, devicePixelRatio);
    context.translate(0, -Math.round(this.top));
    context.font = `12px ${themeValue("sans")}`;
    context.textBaseline = "middle";
    return context;
  }

  /** @param {MouseEvent} event */
  pointOf(event) {
    const bounds = this.scroller.getBoundingClientRect();
    return { x: event.clientX - bounds.left, y: event.clientY - bounds.top + this.top };
  }

  /**
   * @param {number} top
   * @param {number} height
   */
  reveal(top, height) {
    this.scroller.scrollTop = clamp(this.top, top + height - this.scroller.clientHeight, top);
  }
}
