// The browser's half of page.py.

const KERNEL_CHECK_MS = 500;
const PATIENT_CHECKS = 8;

function outermost(el) {
  const page = el.closest(".tv-page");
  return page && !page.parentElement?.closest(".tv-page") ? page : null;
}

/** One press acts once, and an urgent button says that it waits until the kernel has got to it. */
function guardButtons(model, viewer, mine, signal) {
  const waiting = [];
  const onClick = (event) => {
    const button = event.target.closest?.(".jupyter-button");
    if (!button || !mine(event)) return;
    // The second click of a pair may land on a button that has taken the first one's place.
    if (event.detail > 1 || button.matches(".tv-waiting, .tv-busy")) return event.stopPropagation();
    if (!button.classList.contains("tv-urgent")) return;
    button.classList.add("tv-waiting");
    waiting.push(button);
    setTimeout(() => tell(model, { kind: "ping", viewer }));
  };
  document.addEventListener("click", onClick, { signal, capture: true });
  model.on("msg:custom", (message) => {
    if (message.viewer === viewer) waiting.shift()?.classList.remove("tv-waiting");
  });
}

async function openFile(model, path) {
  const tab = open("about:blank");
  const url = await model.widget_manager.resolveUrl(path.split("/").map(encodeURIComponent).join("/"));
  Object.assign(tab, { opener: null, location: url });
}

/** Once the kernel has gone, a notice stands in for figures that are no longer true. */
function noticeLostKernel(model, el, signal) {
  el.innerHTML = `<div class="tv-asleep-notice" role="status">
    <p><b>This page has lost its kernel.</b> Your draft is saved, and studies run on without it.</p>
    <button class="jupyter-button tv-primary" title="Runs this cell again">Bring it back</button>
    <button class="jupyter-button">Run the cells above too</button></div>`;
  el.querySelectorAll("button").forEach((button, place) => {
    button.onclick = () => {
      const options = { bubbles: true, cancelable: true, detail: { above: place > 0 } };
      // The JupyterLab extension takes the event, if it is there.
      if (button.dispatchEvent(new CustomEvent("tuneviz:run-cell", options))) {
        el.querySelector("p").textContent = "Run this cell again to bring the page back.";
      }
    };
  });
  const kernel = model.widget_manager.kernel;
  let checksAway = 0;
  const timer = setInterval(() => {
    const page = outermost(el);
    checksAway = kernel && kernel.connectionStatus !== "connected" ? checksAway + 1 : 0;
    const isGone = page?.classList.contains("jupyter-widgets-disconnected") || kernel?.isDisposed;
    page?.classList.toggle("tv-asleep", Boolean(isGone) || checksAway > PATIENT_CHECKS);
  }, KERNEL_CHECK_MS);
  signal.addEventListener("abort", () => clearInterval(timer));
}

async function render({ model, el, signal }) {
  el.classList.add("tv-live");
  const viewer = Math.random().toString(36).slice(2);
  const mine = (event) => outermost(el)?.contains(event.target);
  guardButtons(model, viewer, mine, signal);
  noticeLostKernel(model, el, signal);

  const onClick = (event) => {
    if (!mine(event)) return;
    const path = event.target.dataset?.tvFile;
    if (path) {
      event.preventDefault();
      openFile(model, path);
    }
  };
  document.addEventListener("click", onClick, { signal });

  model.on("msg:custom", (message) => {
    const header = outermost(el)?.querySelector(".tv-header");
    if (message.kind !== "top" || !header) return;
    const top = (element) => element.getBoundingClientRect().top;
    if (top(header) > top(outermost(el)) + 1) outermost(el).scrollIntoView();
  });

  // JupyterLab takes Enter, Space and the arrows for itself unless they are kept from it.
  const onFocus = (event) => {
    if (mine(event)) event.target.dataset.lmSuppressShortcuts = "true";
  };
  document.addEventListener("focusin", onFocus, { signal });

  model.on("change:urgent_ids", () => answerWhileBusy(model));
  await answerWhileBusy(model);
  if (signal.aborted) return;
  tell(model, { kind: "open", viewer });
  const leave = () => tell(model, { kind: "close", viewer });
  addEventListener("pagehide", leave, { signal });
  return leave;
}

export default { render };
