// The controls. Whatever comes from a file is set as text, never as markup.

import * as api from "./api.js";
import { Tiles } from "./tiles.js";
import { Viewer } from "./viewer.js";

const TASKS = { denoise: "Denoise", restore: "Under-display camera" };

const $ = (id) => document.getElementById(id);
const newRow = (template) => $(template).content.firstElementChild.cloneNode(true);

const photos = [];
const activities = new Map();
const told = new Set();
let current = null;

function tell(text, kind = "note") {
  if ([...$("messages").children].some((row) => row.firstChild.textContent === text)) return;
  const row = newRow("message-row");
  row.className = kind;
  row.querySelector("span").textContent = text;
  row.querySelector("button").onclick = () => row.remove();
  $("messages").prepend(row);
}

function tellNotes(photo, notes) {
  for (const note of notes) {
    if (!told.has(photo.key + note)) tell(`${photo.name}: ${note}`);
    told.add(photo.key + note);
  }
}

// Shows the oldest activity that is under way. One with no text has ended.
function setActivity(name, text, share) {
  if (text) activities.set(name, { text, share });
  else activities.delete(name);
  const [shown] = activities.values();
  const [label, bar] = $("activity").children;
  $("activity").hidden = !shown;
  label.textContent = shown?.text ?? "";
  if (shown?.share) bar.value = shown.share;
  else bar.removeAttribute("value");
}

const { models, tile, maxUpload } = await api.setup();
const viewer = new Viewer({ canvas: $("view"), map: $("map"), divider: $("divider") }, tile, (zoom, share) => {
  $("zoom").value = `${Math.round(zoom * 100)}%`;
  $("view").ariaBusy = share < 1;
  setActivity("preview", share < 1 && "Preparing the view", share);
});

function settings() {
  const model = $("model").value;
  return { model, grain: models[model].task === "denoise" ? $("grain").value / 100 : 0 };
}

function show(photo) {
  current = photo;
  document.body.classList.toggle("empty", !photo);
  $("download").disabled = !photo || activities.has("export");
  for (const one of photos) one.row.ariaCurrent = one === photo;
  $("view").ariaBusy = true;
  setActivity("preview");
  const listener = {
    loaded(notes) {
      tellNotes(photo, notes);
      viewer.redraw();
    },
    failed(error) {
      tell(error.message, "error");
      viewer.redraw();
    },
  };
  const side = (name, fixed) => new Tiles((query) => api.tile(photo, name, { ...fixed, ...query }), listener);
  viewer.show(photo, side("before"), side("after", settings()));
}

function list(photo) {
  const row = (photo.row = newRow("photo-row"));
  row.title = row.querySelector("b").textContent = photo.name;
  row.querySelector("small").textContent = `${photo.width}×${photo.height} · ${photo.bits}-bit ${photo.format}`;
  const { width, height } = photo.overview;
  const side = Math.min(width, height);
  const context = row.querySelector("canvas").getContext("2d");
  context.imageSmoothingQuality = "high";
  context.drawImage(photo.overview, (width - side) / 2, (height - side) / 2, side, side, 0, 0, 88, 88);
  row.querySelector(".open").onclick = () => show(photo);
  row.querySelector(".close").onclick = () => {
    photos.splice(photos.indexOf(photo), 1);
    row.remove();
    if (photo === current) show(photos[0] ?? null);
    api.close(photo).catch((error) => tell(error.message, "error"));
  };
  photos.push(photo);
  $("photos").append(row);
}

async function add(files) {
  const activity = Symbol();
  let shown = false;
  for (const [index, file] of files.entries()) {
    setActivity(activity, `Opening ${file.name}`, index / files.length);
    try {
      if (file.size > maxUpload) {
        throw new Error(`${file.name}: is over ${maxUpload / 1e6} MB. Use \`unveil denoise\` for it.`);
      }
      await file.slice(0, 1).arrayBuffer().catch(() => {
        throw new Error(`${file.name}: cannot be read. If it is a folder, drop the photos that are in it.`);
      });
      const photo = await api.open(file);
      list(photo);
      tellNotes(photo, photo.notes);
      if (!shown) show(photo);
      shown = true;
    } catch (error) {
      tell(error.message, "error");
    }
  }
  setActivity(activity);
}

async function download() {
  const photo = current;
  const report = (share) => setActivity("export", `Processing ${photo.name}`, share);
  const poll = () => api.progress(photo).then((share) => activities.has("export") && report(share), () => {});
  const timer = setInterval(poll, 250);
  $("download").disabled = true;
  report(0);
  try {
    const query = { ...settings(), strength: viewer.strength, format: $("format").value };
    const { name, content, notes } = await api.exported(photo, query);
    const link = Object.assign(document.createElement("a"), { download: name, href: URL.createObjectURL(content) });
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
    tellNotes(photo, notes);
  } catch (error) {
    tell(error.message, "error");
  }
  clearInterval(timer);
  setActivity("export");
  $("download").disabled = !current;
}

function showSettings() {
  const model = models[$("model").value];
  $("about").textContent = model.about;
  $("grain-field").hidden = model.task !== "denoise";
  for (const name of ["strength", "grain"]) $(`${name}-value`).value = `${$(name).value}%`;
  viewer.strength = $("strength").value / 100;
  viewer.redraw();
}

for (const task of new Set(models.map((model) => model.task))) {
  const group = Object.assign(document.createElement("optgroup"), { label: TASKS[task] });
  models.forEach((model, index) => model.task === task && group.append(new Option(model.name, index)));
  $("model").append(group);
}
showSettings();

$("strength").oninput = $("grain").oninput = showSettings;
$("model").onchange = $("grain").onchange = () => {
  showSettings();
  show(current);
};
$("add").onclick = $("choose").onclick = () => $("files").click();
$("files").onchange = () => {
  add([...$("files").files]);
  $("files").value = "";
};
$("download").onclick = download;
$("zoom-in").onclick = () => viewer.step(1);
$("zoom-out").onclick = () => viewer.step(-1);
$("fit").onclick = () => viewer.zoomTo(viewer.fitZoom);
$("actual").onclick = () => viewer.zoomTo(1);

for (const kind of ["dragover", "dragleave", "drop"]) {
  addEventListener(kind, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dropping", kind === "dragover");
    if (kind === "drop") add([...event.dataTransfer.files]);
  });
}
addEventListener("pagehide", () => photos.forEach((photo) => api.close(photo).catch(() => {})));
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
