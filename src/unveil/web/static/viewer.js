// Draws the comparison and moves it. At 100%, one pixel of the photo is one pixel of the screen.

const MAX_ZOOM = 16;
const MAX_SHRINK = 32;
const MAP_SIDE = 150;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

function onDrag(element, move) {
  element.addEventListener("pointerdown", (event) => {
    element.setPointerCapture(event.pointerId);
    let last = event;
    element.onpointermove = (now) => {
      move(now, now.clientX - last.clientX, now.clientY - last.clientY);
      last = now;
    };
    element.onlostpointercapture = () => (element.onpointermove = null);
    move(event, 0, 0);
  });
}

export class Viewer {
  photo = null;
  strength = 1;
  #split = 0.5;
  #scheduled = false;

  // `drawn(zoom, share)` hears of each drawing, with the share of the visible tiles that have arrived.
  constructor({ canvas, map, divider }, tileSide, drawn) {
    Object.assign(this, { canvas, map, divider, tileSide, drawn });
    new ResizeObserver(() => this.#resize()).observe(canvas);
    this.#resize();
    this.#listenToCanvas();
    onDrag(map, ({ offsetX, offsetY }) => {
      const { width, height } = this.photo;
      this.view.x = (offsetX / map.clientWidth) * width;
      this.view.y = (offsetY / map.clientHeight) * height;
      this.redraw();
    });
    onDrag(divider, (_, dx) => this.#moveDivider(dx / canvas.clientWidth));
    divider.addEventListener("keydown", ({ key }) => this.#moveDivider((ARROWS[key]?.[0] ?? 0) / 50));
    this.#moveDivider(0);
  }

  // Each photo keeps its own view. It starts at 100%, where noise can be judged.
  get view() {
    const { photo } = this;
    return (photo.view ??= { x: photo.width / 2, y: photo.height / 2, zoom: 1 });
  }

  get fitZoom() {
    const { width, height } = this.photo;
    return Math.min(this.canvas.width / width, this.canvas.height / height);
  }

  // `before` and `after` are the photo's Tiles.
  show(photo, before, after) {
    this.before?.close();
    this.after?.close();
    Object.assign(this, { photo, before, after });
    this.redraw();
  }

  // The point at (dx, dy) from the canvas's centre stays where it is.
  zoomTo(zoom, dx = 0, dy = 0) {
    const view = this.view;
    const next = clamp(zoom, Math.min(this.fitZoom, 1), MAX_ZOOM);
    view.x += dx / view.zoom - dx / next;
    view.y += dy / view.zoom - dy / next;
    view.zoom = next;
    this.redraw();
  }

  step(direction) {
    const level = Math.log2(this.view.zoom);
    this.zoomTo(2 ** (direction > 0 ? Math.floor(level) + 1 : Math.ceil(level) - 1));
  }

  redraw() {
    if (this.#scheduled) return;
    this.#scheduled = true;
    requestAnimationFrame(() => {
      this.#scheduled = false;
      if (this.photo) this.#draw();
    });
  }

  #listenToCanvas() {
    const { canvas } = this;
    const fromCentre = ({ offsetX, offsetY }) => [
      offsetX * devicePixelRatio - canvas.width / 2,
      offsetY * devicePixelRatio - canvas.height / 2,
    ];
    onDrag(canvas, (_, dx, dy) => this.#pan(-dx, -dy));
    canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      this.zoomTo(this.view.zoom * 2 ** (-event.deltaY / (event.deltaMode ? 10 : 300)), ...fromCentre(event));
    });
    canvas.addEventListener("dblclick", (event) => {
      this.zoomTo(this.view.zoom === 1 ? this.fitZoom : 1, ...fromCentre(event));
    });
    canvas.addEventListener("keydown", ({ key, ctrlKey, metaKey }) => {
      if (ctrlKey || metaKey) return;
      if (key in ARROWS) this.#pan(...ARROWS[key].map((sign) => sign * 80));
      else if (["+", "=", "-"].includes(key)) this.step(key === "-" ? -1 : 1);
      else if (key === "0" || key === "1") this.zoomTo(key === "0" ? this.fitZoom : 1);
    });
  }

  #pan(dx, dy) {
    this.view.x += (dx * devicePixelRatio) / this.view.zoom;
    this.view.y += (dy * devicePixelRatio) / this.view.zoom;
    this.redraw();
  }

  #moveDivider(change) {
    this.#split = clamp(this.#split + change, 0, 1);
    this.divider.style.left = `${this.#split * 100}%`;
    this.divider.ariaValueNow = Math.round(this.#split * 100);
    this.redraw();
  }

  #resize() {
    this.canvas.width = Math.round(this.canvas.clientWidth * devicePixelRatio);
    this.canvas.height = Math.round(this.canvas.clientHeight * devicePixelRatio);
    this.redraw();
  }

  // The part of the photo that the canvas covers, once the view is kept within the photo.
  #window() {
    const { view, canvas } = this;
    const [width, height] = [canvas.width / view.zoom, canvas.height / view.zoom];
    const within = (centre, seen, side) => (seen >= side ? side / 2 : clamp(centre, seen / 2, side - seen / 2));
    view.x = within(view.x, width, this.photo.width);
    view.y = within(view.y, height, this.photo.height);
    return { left: view.x - width / 2, top: view.y - height / 2, width, height };
  }

  // The tiles in a window, from its centre outwards.
  #places({ left, top, width, height }) {
    const { view, tileSide } = this;
    const { photo } = this;
    const shrink = clamp(2 ** Math.floor(-Math.log2(view.zoom)), 1, MAX_SHRINK);
    const range = (start, length, side) => {
      const first = Math.floor(Math.max(start, 0) / tileSide);
      const count = Math.ceil(Math.min(start + length, side) / tileSide) - first;
      return Array.from({ length: count }, (_, index) => first + index);
    };
    const distance = ({ row, column }) =>
      Math.hypot((column + 0.5) * tileSide - view.x, (row + 0.5) * tileSide - view.y);
    return range(top, height, photo.height)
      .flatMap((row) => range(left, width, photo.width).map((column) => ({ row, column, shrink })))
      .sort((one, other) => distance(one) - distance(other));
  }

  #draw() {
    const { canvas, photo, before, after, tileSide, view } = this;
    const seen = this.#window();
    const places = this.#places(seen);
    const context = canvas.getContext("2d", { colorSpace: "display-p3" });
    // Edges fall on whole screen pixels, or tiles would show seams.
    const [originX, originY] = [seen.left, seen.top].map((start) => Math.round(-start * view.zoom));
    const paint = (image, x, y, width, height) => {
      const edges = [x, y, Math.min(x + width, photo.width), Math.min(y + height, photo.height)];
      const [left, top, right, bottom] = edges.map((edge) => Math.round(edge * view.zoom));
      context.drawImage(image, originX + left, originY + top, right - left, bottom - top);
    };
    const paintTiles = (tiles) => {
      for (const place of places) {
        const tile = tiles.best(place);
        if (tile) paint(tile, place.column * tileSide, place.row * tileSide, tileSide, tileSide);
      }
    };

    context.clearRect(0, 0, canvas.width, canvas.height);
    context.save();
    paint(photo.overview, 0, 0, photo.width, photo.height);
    context.imageSmoothingEnabled = view.zoom < 2;
    paintTiles(before);
    context.beginPath();
    context.rect(Math.round(this.#split * canvas.width), 0, canvas.width, canvas.height);
    context.clip();
    context.globalAlpha = this.strength;
    paintTiles(after);
    context.restore();
    this.#drawMap(seen);
    this.drawn(view.zoom, this.#fetch(places, seen.left + this.#split * seen.width));
  }

  // Returns the share of the visible tiles that have arrived. Results left of `divide` are hidden, so they come last.
  #fetch(places, divide) {
    const share = this.after.want(places.filter(({ column }) => (column + 1) * this.tileSide > divide));
    const visible = Math.min(share, this.before.want(places));
    if (visible === 1) this.after.want(places);
    return visible;
  }

  #drawMap(seen) {
    const { map, photo } = this;
    const scale = MAP_SIDE / Math.max(photo.width, photo.height);
    map.hidden = this.view.zoom <= this.fitZoom;
    map.width = Math.ceil(photo.width * scale);
    map.height = Math.ceil(photo.height * scale);
    const context = map.getContext("2d");
    context.imageSmoothingQuality = "high";
    context.drawImage(photo.overview, 0, 0, map.width, map.height);
    context.strokeStyle = "#f2b84b";
    context.lineWidth = 2;
    context.strokeRect(...[seen.left, seen.top, seen.width, seen.height].map((value) => value * scale));
  }
}
