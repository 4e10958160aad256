"use strict";
const [width, height] = [1280, 720];

// The text comes from the lessons, so its length varies, and reveal.js lets it run off the slide.
function fit(slide) {
  const spills = () => slide.scrollHeight > height ||
    [slide, ...slide.querySelectorAll("pre code")].some((box) => box.scrollWidth > box.clientWidth);
  slide.style.cssText = `display: block; width: ${width}px`;
  for (let size = 100; size > 40 && spills(); size -= 4) slide.style.fontSize = `${size}%`;
  slide.style.display = "";
}

function toggleNotes() {
  Reveal.configure({ showNotes: !Reveal.getConfig().showNotes });
  Reveal.layout();
}
document.querySelector("#notes").onclick = toggleNotes;

MathJax.startup.promise.finally(() => {
  document.querySelectorAll("section").forEach(fit);
  Reveal.initialize({
    width, height, hash: true, slideNumber: "c/t", transition: "none",
    pdfSeparateFragments: false,
    keyboard: { 78: toggleNotes }, // N
    help: false, // it would say that N is the next slide
    scrollActivationWidth: null, // the view that a phone would get has no notes
  });
});
