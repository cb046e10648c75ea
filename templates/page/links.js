// Older JupyterLab shows the page in a sandbox that may not follow a link to one of its own sections.
for (const link of document.querySelectorAll("nav a")) {
  link.addEventListener("click", () => document.querySelector(link.hash).scrollIntoView());
}
