// Fetches one side's tiles, a few at a time, and remembers the latest ones.

const AT_ONCE = 3; // a browser opens six connections, and there are two sides
const KEPT_PIXELS = 40e6;

export class Tiles {
  #ready = new Map();
  #loading = new Set();
  #wanted = [];
  #pixels = 0;
  #failed = false;

  // `fetchTile(query)` gives { image, notes }. `listener` has loaded(notes) and failed(error).
  constructor(fetchTile, listener) {
    Object.assign(this, { fetchTile, listener });
  }

  // The sharpest version of a tile that has arrived, preferring the wanted one.
  best({ row, column, shrink }) {
    const shrinks = [shrink, 1, 2, 4, 8, 16, 32];
    return shrinks.map((one) => this.#ready.get(keyOf({ row, column, shrink: one }))).find(Boolean);
  }

  // Asks for these tiles in this order, and returns the share of them that is no longer awaited.
  want(places) {
    this.#wanted = places;
    this.#fetchMore();
    const missing = places.filter((place) => !this.#ready.has(keyOf(place)));
    return this.#failed || !missing.length ? 1 : 1 - missing.length / places.length;
  }

  close() {
    this.#wanted = [];
    this.listener = null;
    this.#forget(0);
  }

  #fetchMore() {
    for (const place of this.#wanted) {
      if (this.#failed || this.#loading.size >= AT_ONCE) return;
      const key = keyOf(place);
      if (!this.#ready.has(key) && !this.#loading.has(key)) this.#fetch(key, place);
    }
  }

  async #fetch(key, place) {
    this.#loading.add(key);
    try {
      const { image, notes } = await this.fetchTile({ ...place, ...boxAround(this.#wanted) });
      this.#ready.set(key, image);
      this.#pixels += image.width * image.height;
      this.#forget(this.listener ? KEPT_PIXELS : 0);
      this.listener?.loaded(notes);
    } catch (error) {
      if (!this.#failed) this.listener?.failed(error);
      this.#failed = true;
    }
    this.#loading.delete(key);
    this.#fetchMore();
  }

  #forget(limit) {
    const wanted = new Set(this.#wanted.map(keyOf));
    for (const [key, image] of this.#ready) {
      if (this.#pixels <= limit) return;
      if (wanted.has(key)) continue;
      this.#pixels -= image.width * image.height;
      this.#ready.delete(key);
      image.close();
    }
  }
}

const keyOf = ({ row, column, shrink }) => `${row} ${column} ${shrink}`;

// The server computes the wanted tiles together, which is quicker than one by one.
function boxAround(places) {
  const [rows, columns] = [places.map(({ row }) => row), places.map(({ column }) => column)];
  const [top, left] = [Math.min(...rows), Math.min(...columns)];
  return { top, left, bottom: Math.max(...rows) + 1, right: Math.max(...columns) + 1 };
}
