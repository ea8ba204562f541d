// The browser's half of live_chart.py.

const PANEL_WIDTH = 320;
const PANEL_MARGINS = 84;
const PICTURE_MS = 2000;
const ERRORS_ONLY = 1;

/** Load Vega once for the whole page, from whichever chart asks first and is answered. */
function loadVega(model) {
  const page = (globalThis.tunevizVega ??= { ...Promise.withResolvers(), askedAt: -Infinity });
  model.on("msg:custom", async (message, buffers) => {
    if (message.kind !== "vega" || page.loading) return;
    page.loading = true;
    const url = URL.createObjectURL(new Blob(buffers, { type: "text/javascript" }));
    await import(url);
    URL.revokeObjectURL(url);
    page.resolve(globalThis.vegaEmbed);
  });
  const ask = () => {
    if (page.loading || performance.now() - page.askedAt < 4000) return;
    page.askedAt = performance.now();
    tell(model, { kind: "vega" });
  };
  const timer = setInterval(ask, 1000);
  ask();
  return page.promise.finally(() => clearInterval(timer));
}

function fitted(spec, width) {
  if (spec.concat) {
    const most = Math.min(spec.concat.length, spec.columns);
    const columns = Math.max(1, Math.min(most, Math.floor(width / PANEL_WIDTH)));
    const each = Math.floor(width / columns) - PANEL_MARGINS;
    const concat = spec.concat.map((panel) => ({ ...panel, width: each }));
    return { ...spec, columns, concat, autosize: { type: "pad", resize: true } };
  }
  if (!spec.layer && !spec.mark) return spec;
  return { ...spec, width, autosize: { type: "fit-x", contains: "padding", resize: true } };
}

function parseRows(json) {
  const { columns, index, data } = JSON.parse(json);
  return data.map((values, n) => {
    const row = { rowKey: index[n] };
    columns.forEach((column, place) => (row[column] = values[place]));
    return row;
  });
}

class Chart {
  constructor(model, el) {
    Object.assign(this, { model, el, tables: new Map(), version: null, width: 0 });
    this.id = Math.random().toString(36).slice(2);
    this.queue = Promise.resolve();
  }

  /** Vega draws asynchronously, and must finish one change before it starts the next. */
  enqueue(task) {
    this.queue = this.queue.then(task).catch((error) => console.error(error));
  }

  receive(message) {
    if (message.kind !== "update") return;
    if (!message.spec && message.version !== this.version + 1) {
      if (this.version !== null) this.watch();
      return;
    }
    this.version = message.version;
    this.enqueue(() => this.apply(message));
  }

  /** Ask for everything, and then for each change. */
  watch() {
    this.version = null;
    tell(this.model, { kind: "watch", viewer: this.id });
  }

  async apply({ spec, configs, tables }) {
    const isNew = spec && spec !== this.spec;
    if (isNew) Object.assign(this, { spec, configs, tables: new Map() });
    for (const [name, change] of Object.entries(tables)) {
      const rows = this.tables.get(name) ?? new Map();
      const gone = (spec ? [...rows.keys()] : change.gone).map((key) => rows.get(key));
      gone.forEach((row) => rows.delete(row.rowKey));
      const added = parseRows(change.added);
      added.forEach((row) => rows.set(row.rowKey, row));
      this.tables.set(name, rows);
      if (!isNew) this.view?.change(name, this.view.changeset().remove(gone).insert(added));
    }
    await (isNew ? this.embed() : this.view?.runAsync());
    this.drawn();
  }

  async embed() {
    if (!this.spec || !this.width) return;
    const embed = await this.library;
    const dark = document.body.dataset.jpThemeLight === "false";
    const spec = fitted(JSON.parse(this.spec), this.width);
    this.el.style.minHeight = `${this.el.clientHeight}px`;
    this.result?.finalize();
    this.result = await embed(this.el, spec, {
      actions: false,
      renderer: "canvas",
      config: { ...this.configs[dark ? "dark" : "light"], background: "transparent" },
      logLevel: ERRORS_ONLY,
      tooltip: { theme: dark ? "dark" : "light" },
    });
    const view = (this.view = this.el.vegaView = this.result.view);
    for (const [name, rows] of this.tables) {
      for (const [key, row] of rows) rows.set(key, { ...row });
      view.insert(name, [...rows.values()]);
    }
    this.picks = spec.params?.some((param) => param.name === "picked");
    if (this.picks) this.listenForPicks(view);
    for (const { name } of spec.params ?? []) {
      if (name.startsWith("brush")) view.addSignalListener(name, () => this.reportBrushes(spec));
    }
    this.reportBrushes(spec);
    await this.showPick();
    this.el.style.minHeight = "";
  }

  listenForPicks(view) {
    let start;
    // New rows can move or replace the mark between the press and the release.
    view.addEventListener("pointerdown", (event, item) => (start = { event, datum: item?.datum }));
    view.addEventListener("pointerup", ({ clientX, clientY }) => {
      const { event, datum } = start ?? {};
      start = null;
      if (event?.button !== 0 || Math.hypot(clientX - event.clientX, clientY - event.clientY) > 4) return;
      this.model.set("trial", datum?.trial ?? null);
      this.model.save_changes();
      if (datum?.rowKey) tell(this.model, { kind: "click", row: { ...datum } });
    });
  }

  showPick() {
    if (this.picks) this.view.signal("picked", this.model.get("trial") ?? -1);
    return this.view?.runAsync();
  }

  reportBrushes(spec) {
    clearTimeout(this.brushTimer);
    this.brushTimer = setTimeout(() => {
      const names = (spec.params ?? []).map((p) => p.name).filter((n) => n.startsWith("brush"));
      const ranges = names.map((name) => [name, this.view.signal(name).unit]);
      this.model.set("brushes", Object.fromEntries(ranges.filter(([, ends]) => ends)));
      this.model.save_changes();
    }, 100);
  }

  resize(width) {
    const before = this.lastWidth ?? 0;
    this.lastWidth = width;
    if (width && !before) this.watch();
    if (!width && before && !this.model.get("pictured")) this.rest();
    if (!width || width === this.width) return;
    this.width = width;
    this.enqueue(() => {
      if (width !== this.width) return;
      const stretches = this.view && !JSON.parse(this.spec).concat;
      return stretches ? this.view.width(width).runAsync() : this.embed();
    });
  }

  rest() {
    tell(this.model, { kind: "rest", viewer: this.id });
  }

  drawn() {
    this.el.dataset.version = this.version;
    if (!this.model.get("pictured") || !this.el.closest(".jp-OutputArea")) return;
    this.pictureTimer ??= setTimeout(() => this.sendPicture(), PICTURE_MS);
  }

  async sendPicture() {
    this.pictureTimer = null;
    const drawing = this.el.querySelector("canvas");
    if (!drawing) return;
    const copy = new OffscreenCanvas(drawing.width, drawing.height);
    const context = copy.getContext("2d");
    context.fillStyle = getComputedStyle(document.body).getPropertyValue("--jp-layout-color0");
    context.fillRect(0, 0, copy.width, copy.height);
    context.drawImage(drawing, 0, 0);
    tell(this.model, { kind: "picture" }, [await (await copy.convertToBlob()).arrayBuffer()]);
  }
}

async function render({ model, el, signal }) {
  const holder = el.appendChild(document.createElement("div"));
  const caption = el.appendChild(document.createElement("small"));
  const showCaption = () => (caption.textContent = model.get("caption"));
  model.on("change:caption", showCaption);
  showCaption();
  el.classList.add("tv-chart");
  followHiding(model, el);
  const chart = new Chart(model, holder);
  model.on("msg:custom", (message) => chart.receive(message));
  model.on("change:trial", () => chart.enqueue(() => chart.showPick()));
  await answerWhileBusy(model);
  if (signal.aborted) return;

  const sizes = new ResizeObserver(([entry]) => {
    const width = Math.floor(entry.contentRect.width);
    if (width) chart.library ??= loadVega(model);
    chart.resize(width);
  });
  sizes.observe(el);
  const themes = new MutationObserver(() => chart.enqueue(() => chart.embed()));
  themes.observe(document.body, { attributeFilter: ["data-jp-theme-light"] });
  addEventListener("pagehide", () => chart.rest(), { signal });
  return () => {
    sizes.disconnect();
    themes.disconnect();
    clearTimeout(chart.pictureTimer);
    chart.rest();
    chart.enqueue(() => chart.result?.finalize());
  };
}

export default { render };
