// Shows the open cell on both dates. Coordinates are the pictures' pixels.
import { $, connect, pressButtonFor } from "./page.js";

const figures = [...document.querySelectorAll("figure")];
let state = await (await fetch("state")).json();
let isSwapped = false;

function dot([change, [cx, cy]]) {
  const circle = document.createElementNS("http://www.w3.org/2000/svg", "circle");
  for (const [name, value] of Object.entries({ cx, cy, r: 7, class: change })) circle.setAttribute(name, value);
  return circle;
}

function show() {
  $("figure").textContent = state.figure;
  $("text").textContent = state.text;
  $("undo").disabled = !state.can_undo;
  $("dates").hidden = $("finish").disabled = !state.cell;
  if (!state.cell) return;
  figures.forEach((figure, side) => {
    const date = isSwapped ? 1 - side : side, image = figure.querySelector("image");
    const address = `pictures/${date}/${state.cell.row}`;
    figure.querySelector("figcaption").textContent = `${state.dates[date]} · cell ${state.cell.row + 1}`;
    if (image.getAttribute("href") !== address) image.setAttribute("href", address);
    const marks = state.cell.marks.filter(([change]) => change === figure.dataset.change);
    figure.querySelector("g").replaceChildren(...marks.map(dot));
  });
}

const send = connect(answer => {
  state = answer;
  show();
});
const act = (name, details = {}) => send({ name, ...details }, () => state.version);

for (const figure of figures) {
  const picture = figure.querySelector("svg");
  picture.onclick = ({ clientX, clientY }) => {
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(picture.getScreenCTM().inverse());
    if (!isSwapped) act("click", { change: figure.dataset.change, place: [x, y] });
  };
}
for (const button of document.querySelectorAll("[data-act]")) button.onclick = () => act(button.dataset.act);
onkeydown = onkeyup = event => {
  if (event.key === "s") isSwapped = event.type === "keydown";
  show();
  pressButtonFor(event);
};
show();
