// A link opens the folds around its target. It scrolls too, since older JupyterLab's sandbox may not follow it.
{
  const reveal = (hash) => {
    const target = document.getElementById(hash.slice(1));
    for (let fold = target?.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
    target?.scrollIntoView();
  };
  for (const link of document.querySelectorAll('a[href^="#"]')) {
    link.addEventListener("click", () => reveal(link.hash));
  }
  addEventListener("hashchange", () => reveal(location.hash));
  reveal(location.hash);
  document.querySelector(".whole input")?.addEventListener("change", ({ target }) => {
    for (const fold of document.querySelectorAll("details")) fold.open = target.checked;
  });
}
