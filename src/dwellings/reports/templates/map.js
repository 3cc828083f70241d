"use strict";
// Coordinates are metres from the site's top-left corner. A large camp stays smooth because a
// wide view shows a picture drawn once, and a close view draws only the nearby outlines.
const BUCKET_M = 100;
const OVERVIEW_PX = 3000;
const MOST_DRAWN = 4000;

const data = JSON.parse(document.getElementById("data").textContent);
const canvas = document.getElementById("map");
const imagery = new Image();
const [siteWidth, siteHeight] = data.size;
let layer = data.layers[0];
let view = wholeSite(canvas);
let isDrawDue = false;

function unpack(text, Type) {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < binary.length; i++) bytes[i] = binary.charCodeAt(i);
  return new Type(bytes.buffer);
}

// A class's rings as one path for each bucket of ground, with its bounds.
function bucketsOf(group, size = BUCKET_M) {
  if (group.buckets) return group.buckets;
  const corners = unpack(group.corners, Float32Array);
  const buckets = new Map();
  let at = 0;
  for (const length of unpack(group.lengths, Uint32Array)) {
    const key = `${Math.floor(corners[at] / size) || 0} ${Math.floor(corners[at + 1] / size) || 0}`;
    if (!buckets.has(key)) {
      const bounds = { left: Infinity, top: Infinity, right: -Infinity, bottom: -Infinity };
      buckets.set(key, { path: new Path2D(), count: 0, ...bounds });
    }
    const bucket = buckets.get(key);
    bucket.count++;
    bucket.path.moveTo(corners[at], corners[at + 1]);
    for (const end = at + 2 * length; at < end; at += 2) {
      const x = corners[at], y = corners[at + 1];
      bucket.path.lineTo(x, y);
      bucket.left = Math.min(bucket.left, x);
      bucket.right = Math.max(bucket.right, x);
      bucket.top = Math.min(bucket.top, y);
      bucket.bottom = Math.max(bucket.bottom, y);
    }
  }
  return (group.buckets = [...buckets.values()]);
}

function wholeSite(target) {
  const scale = Math.min(target.width / siteWidth, target.height / siteHeight);
  const left = (siteWidth - target.width / scale) / 2;
  return { scale, left, top: (siteHeight - target.height / scale) / 2 };
}

function inView(group, target, { scale, left, top }) {
  const right = left + target.width / scale, bottom = top + target.height / scale;
  return bucketsOf(group).filter(b => b.right > left && b.left < right && b.bottom > top && b.top < bottom);
}

function onGround(target, { scale, left, top }) {
  const pen = target.getContext("2d");
  pen.setTransform(scale, 0, 0, scale, -left * scale, -top * scale);
  return pen;
}

function drawShapes(target, shown, at) {
  const pen = onGround(target, at);
  const isFilled = shown.filled || at.scale < 1;
  pen.lineWidth = 1.3 / at.scale;
  pen.globalAlpha = shown.filled && data.image ? 0.7 : 1;
  for (const group of shown.classes) {
    pen.fillStyle = pen.strokeStyle = group.colour;
    for (const { path } of inView(group, target, at)) isFilled ? pen.fill(path, "evenodd") : pen.stroke(path);
  }
  pen.globalAlpha = 1;
}

function overviewOf(shown) {
  if (!shown.overview) {
    const scale = OVERVIEW_PX / Math.max(siteWidth, siteHeight);
    const size = { width: Math.ceil(siteWidth * scale), height: Math.ceil(siteHeight * scale) };
    shown.overview = Object.assign(document.createElement("canvas"), size);
    shown.overview.getContext("2d", { willReadFrequently: true }); // drawn now, not at every use
    drawShapes(shown.overview, shown, { scale, left: 0, top: 0 });
  }
  return shown.overview;
}

function drawScale(target, { scale }) {
  const pen = target.getContext("2d");
  const power = 10 ** Math.floor(Math.log10(200 / scale));
  const metres = [5, 2, 1].map(step => step * power).find(length => length * scale <= 200);
  pen.resetTransform();
  pen.fillStyle = "#fffd";
  pen.fillRect(10, target.height - 44, Math.max(metres * scale, 50) + 16, 34);
  pen.fillStyle = "#000";
  pen.fillRect(18, target.height - 20, metres * scale, 4);
  pen.font = "15px sans-serif";
  pen.fillText(`${metres} m`, 18, target.height - 26);
}

function draw(target, shown, at) {
  const pen = target.getContext("2d");
  pen.resetTransform();
  pen.fillStyle = getComputedStyle(canvas).backgroundColor;
  pen.fillRect(0, 0, target.width, target.height);
  if (data.image) {
    onGround(target, at).transform(...data.image.matrix);
    pen.drawImage(imagery, 0, 0);
  }
  onGround(target, at).fillStyle = `${data.unobserved.colour}c0`;
  for (const { path } of bucketsOf(data.unobserved, Infinity)) pen.fill(path, "evenodd");
  const buckets = shown.classes.flatMap(group => inView(group, target, at));
  if (buckets.reduce((sum, bucket) => sum + bucket.count, 0) > MOST_DRAWN) {
    pen.drawImage(overviewOf(shown), 0, 0, siteWidth, siteHeight);
  } else {
    drawShapes(target, shown, at);
  }
  drawScale(target, at);
}

function redraw() {
  if (isDrawDue) return;
  isDrawDue = true;
  requestAnimationFrame(() => {
    isDrawDue = false;
    draw(canvas, layer, view);
  });
}

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function fillLegend(element, shown) {
  element.replaceChildren();
  const gaps = data.unobserved.lengths ? [{ ...data.unobserved, name: "unobserved ground" }] : [];
  for (const group of [...shown.classes, ...gaps]) {
    const entry = add(element, "span");
    add(entry, "i").style.background = group.colour;
    entry.append(group.name);
    element.append(" ");
  }
  element.append(shown.unit ?? "");
}

function zoom(factor, x = canvas.width / 2, y = canvas.height / 2) {
  const scale = Math.min(Math.max(view.scale * factor, wholeSite(canvas).scale / 2), 30);
  const step = 1 / view.scale - 1 / scale;
  view = { scale, left: view.left + x * step, top: view.top + y * step };
  redraw();
}

function start() {
  const controls = document.getElementById("controls");
  const buttons = data.layers.map(shown => add(controls, "button", { textContent: shown.name, onclick: () => show(shown) }));
  function show(shown) {
    layer = shown;
    buttons.forEach((button, index) => button.setAttribute("aria-pressed", data.layers[index] === shown));
    fillLegend(document.getElementById("legend"), shown);
    redraw();
  }
  add(controls, "button", { textContent: "+", ariaLabel: "Zoom in", onclick: () => zoom(2) });
  add(controls, "button", { textContent: "−", ariaLabel: "Zoom out", onclick: () => zoom(0.5) });
  const toCanvas = () => canvas.width / canvas.clientWidth;
  canvas.onpointerdown = event => canvas.setPointerCapture(event.pointerId);
  canvas.onpointermove = event => {
    if (!event.buttons) return;
    view.left -= event.movementX * toCanvas() / view.scale;
    view.top -= event.movementY * toCanvas() / view.scale;
    redraw();
  };
  canvas.onwheel = event => {
    event.preventDefault();
    zoom(event.deltaY < 0 ? 1.25 : 0.8, event.offsetX * toCanvas(), event.offsetY * toCanvas());
  };
  show(layer);
}

// Paper has no buttons, so it gets every layer.
window.onbeforeprint = () => {
  const printed = document.getElementById("printed");
  printed.replaceChildren();
  for (const shown of data.layers) {
    const figure = add(printed, "figure");
    add(figure, "h3", { textContent: shown.name });
    const height = Math.round(800 * Math.min(Math.max(siteHeight / siteWidth, 0.4), 1.2));
    const target = add(figure, "canvas", { width: 800, height });
    draw(target, shown, wholeSite(target));
    fillLegend(add(figure, "p", { className: "legend" }), shown);
  }
};

if (data.image) Object.assign(imagery, { onload: start, src: data.image.uri });
else start();
