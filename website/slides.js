"use strict";
const slides = () => [...document.querySelectorAll("section")];
const place = () => Math.max(0, slides().findIndex((slide) => `#${slide.id}` === location.hash));

// The text comes from the lessons, so its length varies: shrink a slide until it fits.
function fit(slide) {
  const body = slide.querySelector(".body");
  const spills = () => body.scrollHeight > body.clientHeight + 1 ||
    [...body.querySelectorAll("pre")].some((code) => code.scrollWidth > code.clientWidth);
  slide.style.display = "block";
  for (let scale = 1; scale > 0.4; scale -= 0.04) {
    slide.style.setProperty("--fit", scale);
    if (!spills()) break;
  }
  slide.style.display = "";
}

function show() {
  const current = place();
  slides().forEach((slide, at) => slide.classList.toggle("current", at === current));
}

function move(steps) {
  const all = slides(), slide = all[place()];
  if (steps === 1 && slide.querySelector(".hidden") && !slide.classList.contains("revealed")) {
    slide.classList.add("revealed");
    return;
  }
  location.replace(`#${all[Math.min(all.length - 1, Math.max(0, place() + steps))].id}`);
}

const keys = {
  ArrowRight: () => move(1), PageDown: () => move(1), " ": () => move(1),
  ArrowLeft: () => move(-1), PageUp: () => move(-1),
  Home: () => move(-Infinity), End: () => move(Infinity),
  n: () => document.body.classList.toggle("notes"),
  f: () => document.documentElement.requestFullscreen(),
};
addEventListener("keydown", (event) => {
  const action = keys[event.key] ?? keys[event.key.toLowerCase()];
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
});
addEventListener("click", (event) => keys[event.target.dataset.key]?.());
addEventListener("hashchange", show);
addEventListener("DOMContentLoaded", () => { show(); slides().forEach(fit); });

// The Markdown's dollar signs are gone by now, so MathJax is told which elements are maths.
function findMaths(page) {
  for (const node of document.querySelectorAll(".math")) {
    const item = new page.options.MathItem(node.textContent, page.inputJax[0], node.tagName === "DIV");
    const text = document.createTextNode("");
    node.replaceChildren(text);
    item.start = item.end = { node: text, delim: "", n: 0 };
    page.math.push(item);
  }
}
window.MathJax = {
  options: { renderActions: { find: [10, findMaths, ""] } },
  startup: { pageReady: () => MathJax.startup.defaultPageReady().then(() => slides().forEach(fit)) },
};
