// Each slider moves a marker over its figure and rewrites its sentence. Without this script both stand still.
for (const slider of document.querySelectorAll("figure .slider")) {
  const [sentences, markers] = JSON.parse(slider.dataset.stops);
  const [label, input, output] = ["label", "input", "output"].map((tag) => slider.querySelector(tag));
  const [interval, point] = ["interval", "point"].map((className) =>
    Object.assign(document.createElement("span"), { className }),
  );
  const show = () => {
    const [across, top, middle, foot] = markers[input.value];
    Object.assign(interval.style, { left: `${across}%`, top: `${top}%`, height: `${foot - top}%` });
    Object.assign(point.style, { left: `${across}%`, top: `${middle}%` });
    output.textContent = input.ariaValueText = sentences[input.value];
  };
  slider.closest("figure").querySelector(".plot").append(interval, point);
  input.addEventListener("input", show);
  label.hidden = false;
  show();
}
