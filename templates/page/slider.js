// Each slider moves a marker, over its figure or along a track, and rewrites its sentence. Without this script the
// sentence stands still.
for (const slider of document.querySelectorAll(".slider")) {
  const [sentences, markers] = JSON.parse(slider.dataset.stops);
  const [input, output] = ["input", "output"].map((tag) => slider.querySelector(tag));
  const [track, landmark, interval, point] = ["track", "landmark", "interval", "point"].map((className) =>
    Object.assign(document.createElement("span"), { className }),
  );
  const isOnTrack = slider.classList.contains("on-track");
  const show = () => {
    const [first, start, middle, end] = markers[input.value];
    if (isOnTrack) {
      landmark.style.left = `${first}%`;
      landmark.hidden = first < 0;
      Object.assign(interval.style, { left: `${start}%`, width: `${end - start}%` });
      point.style.left = `${middle}%`;
    } else {
      Object.assign(interval.style, { left: `${first}%`, top: `${start}%`, height: `${end - start}%` });
      Object.assign(point.style, { left: `${first}%`, top: `${middle}%` });
    }
    output.textContent = input.ariaValueText = sentences[input.value];
  };
  if (isOnTrack) {
    track.append(landmark, interval, point);
    output.before(track);
  } else {
    slider.closest("figure").querySelector(".plot").append(interval, point);
  }
  input.addEventListener("input", show);
  input.hidden = false;
  show();
}

// The page's first stop for the keyboard leads to the first slider.
{
  const first = document.querySelector(".slider input");
  const skip = document.querySelector(".skip");
  if (first && skip) {
    skip.hidden = false;
    skip.addEventListener("click", () => {
      for (let fold = first.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
      first.focus();
    });
  }
}
