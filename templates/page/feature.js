// One feature of a screen, opened from its row or from its point on a volcano plot.

function grid(headings, lines) {
  const head = headings.map((text, place) => element("th", { className: place ? "" : "text" }, text));
  const table = element("table", {}, element("thead", {}, element("tr", {}, ...head)), element("tbody", {}, ...lines));
  return element("div", { className: "scroll" }, table);
}

/** Return a cell that draws an interval, its estimate and zero, on an axis from `least` to `most`. */
function intervalBar([estimate, low, high], least, most, colour) {
  const at = (value) => 5 + (90 * (value - least)) / (most - least || 1);
  const marks = [`left: ${at(0)}%; height: 100%; background: var(--muted)`];
  if (estimate !== undefined) {
    marks.push(`left: ${at(low)}%; width: ${at(high) - at(low)}%; height: 2px; background: ${colour}`);
    marks.push(`left: ${at(estimate)}%; margin-left: -4px; padding: 4px; border-radius: 50%; background: ${colour}`);
  }
  return element("td", { className: "bar", ariaHidden: "true" }, ...marks.map((style) => element("i", { style })));
}

/** Return the heading, the conclusion and every method's estimate for one row of the table. */
function comparisonParts(screen, row, effectHeading) {
  const { rows, comparisons } = screen;
  const lead = leadOf(screen, row);
  const others = screen.methods.filter((each) => each !== lead);
  const methods = [lead, ...others.filter((each) => each.estimate[row] !== null || textAt(each.q, row) !== "–")];
  const values = methods.map((method) => estimateTexts(method, row).map(numberIn));
  const ends = [0, ...values.flat().filter(Number.isFinite)];
  const lines = methods.map((method, place) =>
    element(
      "tr",
      { className: method === lead ? "lead" : "" },
      element("td", { className: "text" }, method.name),
      element("td", {}, ...estimateCell(method, row, textAt(rows.instead, row))),
      intervalBar(values[place], Math.min(...ends), Math.max(...ends), method.colour),
      ...[method.p, method.q].map((column) => element("td", {}, textAt(column, row))),
    ),
  );
  const finding = textAt(rows.finding, row) || textAt(rows.instead, row) || "no hit";
  const title = comparisons.length > 1 ? `${comparisons[rows.comparison[row]]}: ${finding}` : `Finding: ${finding}`;
  const parts = [element("h3", {}, title), grid(["Method", effectHeading, "", "p", "q"], lines)];
  if (textAt(rows.presenceQ, row) !== "–") {
    parts.push(element("p", {}, `Test of whether detection differs by group: q ${textAt(rows.presenceQ, row)}.`));
  }
  if (rows.firmness[row] !== null) {
    const size = `${(rows.firmness[row] / 100).toFixed(rows.firmness[row] < 200 ? 2 : 1)} residual SD`;
    parts.push(element("p", {}, `Delta to overturn: ${textAt(rows.delta, row)}, which is ${size}.`));
  }
  return parts;
}

function detectionParts({ groups, places, detected, run }, feature) {
  const lines = places.flatMap((place, at) => {
    const cells = groups.map((_, group) => (feature * places.length + at) * groups.length + group);
    const counts = cells.map((cell) => element("td", {}, `${detected[cell]} of ${run[cell]}`));
    const name = element("td", { className: "text" }, places.length > 1 ? place : "Detected");
    return cells.some((cell) => run[cell]) ? [element("tr", {}, name, ...counts)] : [];
  });
  return [element("h3", {}, "Detected, of the samples that were run"), grid(["", ...groups], lines)];
}

/** Return the function that opens a feature, given its place. */
function featureDialog(screen) {
  const { rows, features } = screen;
  const dialog = element("dialog", { className: "feature" });
  document.body.append(dialog);
  dialog.onclick = ({ clientX: x, clientY: y, target }) => {
    const { left, right, top, bottom } = dialog.getBoundingClientRect();
    if (target === dialog && (x < left || x > right || y < top || y > bottom)) dialog.close();
  };
  return (feature) => {
    const own = [...rows.feature.keys()].filter((row) => rows.feature[row] === feature);
    const names = features.names[feature].split("\n");
    const joint = features.jointQ && `One joint test over every ${screen.jointOver}: q ${textAt(features.jointQ, feature)}.`;
    dialog.ariaLabel = features.shown[feature];
    dialog.replaceChildren(
      element("button", { onclick: () => dialog.close() }, "Close"),
      element("h2", {}, features.shown[feature]),
      ...(names.length > 1 ? [element("p", {}, `Names: ${names.join("; ")}`)] : []),
      ...detectionParts(screen.detection, feature),
      ...sorted(own, (row) => rows.comparison[row], 1).flatMap((row) => comparisonParts(screen, row, screen.effectHeading)),
      ...(joint && !joint.endsWith("–.") ? [element("p", {}, joint)] : []),
    );
    dialog.showModal();
  };
}

/** Let a click on a volcano plot open the feature whose point is nearest. A panel's box is in shares of the image. */
function clickableVolcanoes(screen, open) {
  const REACH = 14; // pixels
  const { rows, features } = screen;
  const effects = rows.feature.map((_, row) => (rows.evidence[row] === null ? null : effectOf(screen, row)));
  for (const holder of document.querySelectorAll("[data-panels]")) {
    const image = holder.previousElementSibling.querySelector("img");
    const panels = new Map(JSON.parse(holder.dataset.panels).map((panel) => [panel.comparison, panel]));
    const nearest = (event) => {
      const frame = image.getBoundingClientRect();
      let [best, least] = [null, REACH];
      effects.forEach((effect, row) => {
        if (effect === null || !panels.has(rows.comparison[row])) return;
        const { box, x, y } = panels.get(rows.comparison[row]);
        const across = box[0] + (box[2] * (effect - x[0])) / (x[1] - x[0]);
        const up = box[1] + (box[3] * (rows.evidence[row] / 100 - y[0])) / (y[1] - y[0]);
        const apart = Math.hypot(
          frame.left + across * frame.width - event.clientX,
          frame.bottom - up * frame.height - event.clientY,
        );
        if (apart < least) [best, least] = [rows.feature[row], apart];
      });
      return best;
    };
    image.onmousemove = (event) => {
      const feature = nearest(event);
      image.title = feature === null ? "" : features.shown[feature];
      image.style.cursor = feature === null ? "" : "pointer";
    };
    image.onclick = (event) => {
      const feature = nearest(event);
      if (feature !== null) open(feature);
    };
  }
}
