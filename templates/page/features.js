// A screen's table of every feature: its search, filters, sorting and download. Without it the top rows stand still.
// display/sections/screen/every_feature.py writes the data.

/** Make an element. A child that is a string stays text. */
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const textAt = (column, place) => column.texts[column.codes[place]];
const counted = (count) => count.toLocaleString("en");

/** Return a row's estimate and its interval's ends, as texts, or nothing if the method has no estimate. */
function estimateTexts(method, row) {
  if (method.estimate[row] === null) return [];
  return [method.estimate[row], method.low[row], method.high[row]].map((units) => {
    if (units === null) return "–";
    const decimals = method.decimals[row] + (units % 1 ? -Math.floor(Math.log10(Math.abs(units))) : 0);
    const value = units / 10 ** method.decimals[row];
    const digits = { minimumFractionDigits: decimals, maximumFractionDigits: decimals };
    return (value && decimals > 6 ? value.toExponential() : value.toLocaleString("en", decimals > 6 ? {} : digits))
      .replaceAll("-", "−");
  });
}

function estimateCell(method, row, instead) {
  const [estimate, low, high] = estimateTexts(method, row);
  return estimate ? [`${estimate} `, element("span", {}, `(${low} to ${high})`)] : [instead || "not estimable"];
}

const leadOf = (screen, row) => screen.methods[screen.rows.lead[row]];

function effectOf(screen, row) {
  const { estimate, decimals } = leadOf(screen, row);
  return estimate[row] === null ? null : estimate[row] / 10 ** decimals[row];
}

/** For each feature, 2 if the query is one of its names, 1 if it finds it, else 0: the rule of data/screen/search.py. */
function matches(query, lowerNames) {
  const entries = query.toLowerCase().split(/;|,\s/).map((entry) => entry.split(/\s+/).filter(Boolean));
  const asked = entries.filter((words) => words.length);
  const whole = new Set([...asked.map((words) => words.join(" ")), ...(query.toLowerCase().match(/[^\s,;]+/g) ?? [])]);
  return lowerNames.map((names) => {
    if (!asked.length) return 1;
    if (names.split("\n").some((name) => whole.has(name))) return 2;
    return asked.some((words) => words.every((word) => names.includes(word))) ? 1 : 0;
  });
}

/** For each kind of column: what its cell holds, and what it sorts by. */
function columnsOf(screen) {
  const { rows, features, comparisons } = screen;
  const name = (row) => features.shown[rows.feature[row]];
  const q = (row) => textAt(leadOf(screen, row).q, row);
  return {
    feature: { cell: (row) => [element("button", {}, name(row))], key: name, isText: true },
    comparison: { cell: (row) => [comparisons[rows.comparison[row]]], key: (row) => rows.comparison[row], isText: true },
    effect: {
      cell: (row) => estimateCell(leadOf(screen, row), row, textAt(rows.instead, row)),
      key: (row) => effectOf(screen, row),
    },
    q: { cell: (row) => [q(row)], key: (row) => (rows.evidence[row] === null ? null : numberIn(q(row))) },
    finding: { cell: (row) => [textAt(rows.finding, row)], key: (row) => textAt(rows.finding, row) || null },
    delta: { cell: (row) => [textAt(rows.delta, row)], key: (row) => rows.firmness[row] },
  };
}

const numberIn = (text) => Number(text.replace(/[<>,]/g, "").replaceAll("−", "-"));

/** Sort rows by a key, with those that have none last. Ties keep their order. */
function sorted(rows, key, direction) {
  const collator = new Intl.Collator("en", { numeric: true });
  const compare = (a, b) => (typeof a === "string" ? collator.compare(a, b) : a - b);
  return rows
    .map((row) => [key(row), row])
    .sort(([a], [b]) => (a === null || b === null ? (a === null) - (b === null) : direction * compare(a, b)))
    .map(([, row]) => row);
}

/** Return these rows as CSV, with numbers as the page shows them. A spreadsheet takes no name for a formula. */
function featuresCsv(screen, found) {
  const { rows, features, comparisons } = screen;
  const quoted = (text) => `"${text.replace(/^[=@+\-\t\r]/, "'$&").replaceAll('"', '""')}"`;
  const lines = found.map((row) => {
    const lead = leadOf(screen, row);
    const names = features.names[rows.feature[row]].replaceAll("\n", "; ");
    const texts = [features.shown[rows.feature[row]], names, comparisons[rows.comparison[row]], lead.name];
    texts.push(textAt(rows.finding, row), textAt(rows.instead, row));
    const numbers = [lead.estimate, lead.low, lead.high].map((units) =>
      units[row] === null ? "" : Number(`${units[row].toFixed(12)}e-${lead.decimals[row]}`),
    );
    const tests = [lead.p, lead.q].map((column) => textAt(column, row).replace("−", "-").replace("–", ""));
    return [...texts.map(quoted), ...numbers, ...tests].join();
  });
  const header = "feature,names,comparison,method,finding,remark,estimate,ci_low,ci_high,p_value,q_value";
  return new Blob([`\ufeff${header}\n${lines.join("\n")}\n`], { type: "text/csv" });
}

function featureTable(screen, figure, open) {
  const FIRST = 20;
  const { rows, features, comparisons } = screen;
  const kinds = columnsOf(screen);
  const columns = screen.columns.map((name) => kinds[name]);
  const everyRow = [...rows.feature.keys()];
  const [lowerNames, untested] = [features.names, screen.untested].map((all) => all.map((own) => own.toLowerCase()));
  const filters = [{ name: "All rows", rows: everyRow }, ...screen.filters.filter((filter) => filter.rows.length)];
  const options = (texts) => texts.map((text) => element("option", {}, text));
  const hint = "Search by gene or protein name";
  const box = element("input", { type: "search", placeholder: hint, ariaLabel: hint });
  const filter = element("select", { ariaLabel: "Show", hidden: filters.length < 2 });
  const comparison = element("select", { ariaLabel: "Comparison", hidden: comparisons.length < 2 });
  const [count, more, save] = [element("output"), element("button", {}, "Show more"), element("button", {}, "Save as CSV")];
  const headings = [...figure.querySelectorAll("thead th")];
  filter.append(...options(filters.map((each) => `${each.name} (${counted(each.rows.length)})`)));
  comparison.append(...options(["All comparisons", ...comparisons]));
  let [found, limit, sortBy, direction] = [everyRow, FIRST, -1, 1];

  const line = (row) => {
    const cells = columns.map(({ cell, isText }) => element("td", { className: isText ? "text" : "" }, ...cell(row)));
    // A protein group may have been found by a member that its short name leaves out.
    const query = box.value.trim().toLowerCase();
    const member = features.names[rows.feature[row]].split("\n").find((name) => name.toLowerCase().includes(query));
    if (member && !cells[0].textContent.toLowerCase().includes(query)) cells[0].append(" ", element("span", {}, member));
    return element("tr", { onclick: () => open(rows.feature[row]) }, ...cells);
  };
  const draw = () => {
    figure.querySelector("tbody").replaceChildren(...found.slice(0, limit).map(line));
    count.textContent = `${counted(Math.min(limit, found.length))} of ${counted(found.length)} rows`;
    if (!found.length && box.value.trim()) {
      if (matches(box.value, lowerNames).some(Boolean)) count.textContent = "The filters hide what that finds.";
      else if (matches(box.value, untested).some(Boolean)) count.textContent = "That feature had too few reads to test.";
      else count.textContent = "No feature here has that name.";
    }
    more.hidden = found.length <= limit;
    save.hidden = !found.length;
  };
  const find = () => {
    const match = matches(box.value, lowerNames);
    const chosen = comparison.selectedIndex - 1;
    found = filters[filter.selectedIndex].rows.filter(
      (row) => match[rows.feature[row]] && (chosen < 0 || rows.comparison[row] === chosen),
    );
    found = sorted(found, sortBy < 0 ? (row) => -match[rows.feature[row]] : columns[sortBy].key, direction);
    limit = FIRST;
    draw();
  };

  headings.forEach((heading, place) => {
    const onclick = () => {
      direction = sortBy === place ? -direction : 1;
      sortBy = place;
      headings.forEach((each) => each.removeAttribute("aria-sort"));
      heading.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
      find();
    };
    heading.replaceChildren(element("button", { onclick, title: "Sort" }, heading.textContent));
  });
  box.oninput = filter.onchange = comparison.onchange = find;
  more.onclick = () => {
    limit = Math.min(limit * 5, limit + 1000);
    draw();
  };
  save.onclick = () => saveAs("features-found.csv", featuresCsv(screen, found));
  const caption = figure.querySelector("figcaption");
  caption.firstChild.textContent = screen.caption;
  caption.querySelector(".download").textContent = "CSV of the top rows";
  caption.after(element("div", { className: "finder" }, box, filter, comparison));
  figure.append(element("div", { className: "finder" }, count, more, save));
  figure.classList.add("features");
  draw();
}

for (const holder of document.querySelectorAll("[data-features]")) {
  const packed = atob(holder.dataset.features.split(",")[1]);
  const bytes = new Uint8Array(packed.length);
  for (let place = 0; place < bytes.length; place++) bytes[place] = packed.charCodeAt(place);
  new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json().then((screen) => {
    const open = featureDialog(screen);
    featureTable(screen, holder.previousElementSibling, open);
    clickableVolcanoes(screen, open);
  });
}
