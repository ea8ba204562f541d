// The browser's half of table.py. Every cell is set as text.

function add(parent, tag, text = "") {
  const child = parent.appendChild(document.createElement(tag));
  child.textContent = text;
  return child;
}

function isSelecting(row) {
  return !getSelection().isCollapsed && row.contains(getSelection().anchorNode);
}

function render({ model, el, signal }) {
  answerWhileBusy(model);
  followHiding(model, el);
  el.classList.add("tv-table");
  const pick = (trial) => {
    model.set("trial", trial === model.get("trial") ? null : trial);
    model.save_changes();
  };

  // A row that is replaced between the press and the release would never get its click.
  let isHeld = false;
  el.addEventListener("pointerdown", () => (isHeld = true));
  for (const name of ["pointerup", "pointercancel"]) {
    const release = () => isHeld && setTimeout(() => ((isHeld = false), draw()));
    addEventListener(name, release, { signal });
  }

  let drawn;
  function draw() {
    const wanted = JSON.stringify([model.get("contents"), model.get("trial")]);
    if (isHeld || wanted === drawn) return;
    drawn = wanted;
    const { columns, rows, empty } = model.get("contents");
    const focused = [...el.querySelectorAll("button")].indexOf(document.activeElement);
    if (!rows?.length) {
      el.replaceChildren();
      add(el, "p", empty ?? "");
      return;
    }
    const table = document.createElement("table");
    table.ariaLabel = model.get("label");
    const head = add(add(table, "thead"), "tr");
    columns.forEach((column) => (add(head, "th", column).scope = "col"));
    const body = add(table, "tbody");
    for (const { trial, colour, cells } of rows) {
      const row = add(body, "tr");
      if (trial !== undefined) {
        const button = add(add(row, "td"), "button", trial);
        button.style.setProperty("--tv-trial", colour);
        button.ariaLabel = `Select trial ${trial}`;
        button.ariaPressed = trial === model.get("trial");
        row.onclick = (event) => event.detail < 2 && !isSelecting(row) && pick(trial);
        row.title = cells.join("\n");
      }
      cells.forEach((cell) => add(row, "td", cell));
    }
    el.replaceChildren(table);
    el.querySelectorAll("button")[focused]?.focus({ preventScroll: true });
  }

  model.on("change:contents", draw);
  model.on("change:trial", draw);
  draw();
}

export default { render };
