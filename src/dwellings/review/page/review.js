// Shows the server's state, and sends it each action. Coordinates are the image's pixels.
import { $, connect, pressButtonFor } from "./page.js";
import { leaflet as L } from "./leaflet/index.js";
window.L = L; // Leaflet.draw looks for it there
await import("./leaflet/leaflet-draw/leaflet.draw.js");

const COLOURS = ["#00e5ff", "#ff4fd8", "#b388ff", "#30d060", "#ff9f40", "#ff3030"];
const step = () => ["teach", "check", "hand"].find(name => location.hash === `#${name}`) ?? "look";
const isMarking = () => ["teach", "check"].includes(step());
const placeOf = ({ lat, lng }) => [lng, lat];

let state = await (await fetch("state")).json();
let chosenClass = 0, pointer = null, drawing = null, shownCell = null, shownWork = null;

const [leastZoom, mostZoom] = state.zooms;
const whole = L.latLngBounds([0, 0], [state.size[1], state.size[0]]);
const crs = L.extend({}, L.CRS.Simple, {
  transformation: new L.Transformation(1, 0, 1, 0),
  distance: (from, to) => L.CRS.Simple.distance(from, to) * state.pixel_m,
});
const map = window.map = L.map("map", {
  crs, minZoom: leastZoom, maxZoom: mostZoom + 1, zoomSnap: 0.25, doubleClickZoom: false, attributionControl: false,
}).fitBounds(whole);
const tileOptions = { bounds: whole, minZoom: leastZoom, maxNativeZoom: mostZoom, zoomOffset: -leastZoom };
L.tileLayer("tiles/image/{z}/{x}/{y}", tileOptions).addTo(map);
L.control.scale({ imperial: false }).addTo(map);
const outlines = L.tileLayer("", { ...tileOptions, className: "outlines" });
const shapes = L.layerGroup().addTo(map), unconfirmed = L.layerGroup().addTo(map);

function draw(shape, color, style = {}) {
  const look = { color, weight: 2, fill: false, interactive: false, ...style };
  const dot = (_, place) => L.circleMarker(place, { ...look, radius: style.radius ?? 5 });
  return L.geoJSON(shape, { style: look, pointToLayer: dot, interactive: false });
}

const dotStyle = colour => ({ weight: 1, fill: true, fillColor: colour, fillOpacity: 1 });
const colourOf = row => COLOURS[row % COLOURS.length];

function drawWork() {
  const work = `${state.version} ${step()} ${Boolean(state.check)} ${state.suspect?.text}`;
  if (work === shownWork) return;
  shownWork = work;
  shapes.clearLayers();
  if (state.boundary) draw(state.boundary, "#fff", { dashArray: "8 6" }).addTo(shapes);
  const marks = isMarking() && state[step()];
  if (!marks) return;
  marks.cells.forEach((cell, row) => {
    const colour = row === marks.open ? "#ffd92f" : marks.done[row] ? "#30d060" : "#ff3030";
    draw(cell, colour, { weight: row === marks.open ? 3 : 1.5 }).addTo(shapes);
  });
  marks.roofs.forEach((roof, row) => {
    const colour = colourOf(marks.classes[row]);
    (roof.type === "Point" ? draw(roof, "#000", dotStyle(colour)) : draw(roof, colour)).addTo(shapes);
  });
  if (state.suspect) draw(state.suspect.place, "#ff3030", { radius: 30, weight: 3 }).addTo(shapes);
  const cell = marks.cells[marks.open];
  if (cell && JSON.stringify(cell) !== shownCell) {
    const bounds = L.geoJSON(cell).getBounds();
    const middle = bounds.getCenter(), reach = 14 / state.pixel_m;
    bounds.extend([middle.lat - reach, middle.lng - reach]).extend([middle.lat + reach, middle.lng + reach]);
    map.fitBounds(bounds.pad(0.35), { animate: false });
  }
  shownCell = JSON.stringify(cell);
}

// In an open cell the marks stand for the model's outlines, which would else hide a removal.
function showOutlines() {
  const isClose = state.teach.open !== null && state.pixel_m / 2 ** map.getZoom() < 0.2;
  if (!state.map || step() === "check" || (step() === "teach" && isClose)) return outlines.remove();
  outlines.setUrl(`tiles/outlines/{z}/{x}/{y}?of=${encodeURIComponent(state.map)}`).addTo(map);
}

function show() {
  const check = state.check ?? { figure: "Not checked", text: "" };
  const texts = {
    name: state.name, warning: state.look.warning, "look-text": state.look.text, "teach-text": state.teach.text,
    "check-figure": check.figure, "check-text": check.text, "hand-figure": check.figure, "hand-text": check.text,
    verdict: state.error ?? state.verdict, suspect: state.suspect?.text, "progress-step": state.progress?.step,
    folder: state.files?.folder, model: state.files?.model,
  };
  for (const [id, text] of Object.entries(texts)) if ($(id).textContent !== (text ?? "")) $(id).textContent = text ?? "";
  const shown = {
    progress: state.progress, files: state.files, "in-project": state.files?.in_project,
    reopen: state.has_begun, "clear-boundary": state.boundary,
  };
  for (const [id, isShown] of Object.entries(shown)) $(id).hidden = !isShown;
  const bar = document.querySelector("progress");
  state.progress?.share ? (bar.value = state.progress.share) : bar.removeAttribute("value");
  $("undo").disabled = !state.can_undo;
  $("learn").disabled = Boolean(state.progress);
  for (const part of document.querySelectorAll("section")) part.hidden = !part.dataset.steps.includes(step());
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${step()}`;
  [...$("classes").children].forEach((button, row) => (button.ariaPressed = row === chosenClass));
  drawWork();
  showOutlines();
}

const send = connect(answer => {
  state = answer;
  show();
}, () => unconfirmed.clearLayers());

function act(name, details = {}) {
  const action = { name, step: step() === "check" ? "check" : "teach", roof_class: state.classes[chosenClass], ...details };
  send(action, () => state.version);
}

function chooseClass(row) {
  chosenClass = row;
  show();
}

function drawPolygon(name) {
  drawing?.disable();
  drawing = new L.Draw.Polygon(map, { shapeOptions: { color: "#fff" } });
  drawing.actionName = name;
  drawing.enable();
}

function enterStep() {
  $("refusal").textContent = "";
  shownCell = null;
  if (step() === "check") act("start_check");
  if (!isMarking()) map.fitBounds(whole);
  show();
}

map.on("click", ({ latlng }) => {
  if (!isMarking() || drawing) return;
  draw({ type: "Point", coordinates: placeOf(latlng) }, "#000", dotStyle("#fff")).addTo(unconfirmed);
  act("click", { place: placeOf(latlng) });
});
map.on("draw:created", ({ layer }) => act(drawing.actionName, { corners: layer.getLatLngs()[0].map(placeOf) }));
map.on("draw:drawstop", () => setTimeout(() => drawing?.enabled() || (drawing = null), 200));
map.on("mousemove", ({ latlng }) => (pointer = latlng)).on("mouseout", () => (pointer = null));
map.on("zoomend", showOutlines);

state.classes.forEach((name, row) => {
  const button = Object.assign(document.createElement("button"), { onclick: () => chooseClass(row) });
  button.style.borderLeftColor = colourOf(row);
  button.append(`${name} `, Object.assign(document.createElement("kbd"), { textContent: row + 1 }));
  $("classes").append(button);
});
for (const button of document.querySelectorAll("[data-act]")) button.onclick = () => act(button.dataset.act);
$("draw-boundary").onclick = () => drawPolygon("set_boundary");
$("draw-outline").onclick = () => drawPolygon("redraw");
$("write-report").onclick = () => act("hand_over", { title: $("title").value, occupancy: $("occupancy").value });

onkeydown = onkeyup = event => {
  if (event.target.matches("input")) return;
  if (event.key === "h") document.body.classList.toggle("peeking", event.type === "keydown");
  const roof_class = state.classes[event.key - 1];
  if (event.type === "keydown" && roof_class && pointer && isMarking()) act("classify", { place: placeOf(pointer), roof_class });
  pressButtonFor(event);
};
onhashchange = enterStep;
enterStep();
