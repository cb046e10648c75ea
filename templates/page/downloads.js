// Each figure saves as SVG and PNG, under the name of its CSV. Both come from the image, so the page holds it once.

function saveAs(name, blob) {
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

/** Draw an image at 600 dots an inch. The page gives a figure 110 pixels for each inch. */
async function asPng(image) {
  const copy = Object.assign(new Image(), { src: image.src });
  await copy.decode();
  const [width, height] = ["width", "height"].map((side) => Math.round((image.getAttribute(side) * 600) / 110));
  const canvas = Object.assign(document.createElement("canvas"), { width, height });
  canvas.getContext("2d").drawImage(copy, 0, 0, width, height);
  return new Promise((resolve) => canvas.toBlob(resolve));
}

for (const image of document.querySelectorAll('figure img[src^="data:image/svg"]')) {
  const csv = image.closest("figure").querySelector("a.download");
  if (!csv) continue;
  const [svg, png] = ["svg", "png"].map((kind) => {
    const download = csv.download.replace(/csv$/, kind);
    const textContent = kind.toUpperCase();
    return Object.assign(document.createElement("a"), { className: "download", href: image.src, download, textContent });
  });
  png.addEventListener("click", async (event) => {
    event.preventDefault();
    saveAs(png.download, await asPng(image));
  });
  png.href = "#";
  csv.after(" ", svg, " ", png);
}
