// What both pages share: the line to the server, and the keys.
const GONE = "The server has stopped. Your work is saved: run the command again.";
export const $ = id => document.getElementById(id);

// Returns a function that sends an action. One request goes at a time, so quick clicks keep their order.
export function connect(onState, onIdle = () => {}) {
  let queue = Promise.resolve(), waiting = 0;
  function ask(request, isAction) {
    document.body.ariaBusy = ++waiting > 0;
    queue = queue.then(request).then(response => response.json()).then(state => {
      if (isAction || state.refusal || $("refusal").textContent === GONE) $("refusal").textContent = state.refusal ?? "";
      onState(state);
    }).catch(() => ($("refusal").textContent = GONE)).finally(() => {
      document.body.ariaBusy = --waiting > 0;
      if (!waiting) onIdle();
    });
  }
  setInterval(() => waiting || ask(() => fetch("state")), 1000);
  return (action, version) => ask(() => fetch("act", { method: "POST", body: JSON.stringify({ ...action, version: version() }) }), true);
}

export function pressButtonFor(event) {
  const button = [...document.querySelectorAll("[data-key]")].find(each => each.dataset.key === event.key);
  const isShortcut = event.altKey || ((event.ctrlKey || event.metaKey) && event.key !== "z");
  if (event.type === "keyup" || !button?.checkVisibility() || isShortcut) return;
  event.preventDefault();
  if (!event.repeat) button.click(); // a held key would finish cells unseen
}
