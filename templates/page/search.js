// A search box for each table that asks for one. Without this script the table shows all of its rows.
for (const figure of document.querySelectorAll("figure.searchable")) {
  const SHOWN = 20;
  const rows = [...figure.querySelectorAll("tbody tr")];
  const texts = rows.map((row) => [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase());
  const [bar, box, count, more] = ["p", "input", "output", "button"].map((tag) => document.createElement(tag));
  let limit = SHOWN;
  const filter = () => {
    const words = box.value.toLowerCase().split(/\s+/);
    let found = 0;
    rows.forEach((row, place) => {
      row.hidden = !(words.every((word) => texts[place].includes(word)) && ++found <= limit);
    });
    count.textContent = ` ${Math.min(found, limit)} of ${found} rows `;
    more.hidden = found <= limit;
  };
  const showAll = () => {
    limit = Infinity;
    filter();
  };
  Object.assign(box, { type: "search", placeholder: "Search", ariaLabel: "Search this table" });
  box.style.font = more.style.font = "inherit";
  more.textContent = "Show all";
  box.addEventListener("input", filter);
  more.addEventListener("click", showAll);
  bar.append(box, count, more);
  figure.querySelector("figcaption").after(bar);
  filter();
}
