// The address says what is shown: #loop2, or #loop2-1-3 for the third step of that loop's first plan.
"use strict";
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

function show() {
  const target = document.getElementById(location.hash.slice(1));
  const vectorized = document.querySelector(".loop:has(.chain)");
  const loop = target?.closest(".loop") ?? vectorized ?? document.querySelector(".loop");
  if (!loop) return;
  const figure = target?.closest("figure") ?? all("figure", loop).at(-1);
  // From step to step the drawing stays where it was scrolled to, unless no change would be in sight there.
  const { scrollLeft = 0, scrollTop = 0 } = loop.querySelector(".shown > .canvas") ?? {};
  all(".shown").forEach(part => part.classList.remove("shown"));
  all("[aria-current]").forEach(link => link.removeAttribute("aria-current"));
  for (const part of figure ? [loop, figure] : [loop]) {
    part.classList.add("shown");
    const link = document.querySelector(`nav a[href="#${part.id}"]`);
    link.setAttribute("aria-current", "true");
    reveal([link], link.closest("nav"));
  }
  reveal(all(".chosen", loop), loop.querySelector(".candidates"));
  const canvas = figure?.querySelector(".canvas");
  canvas?.scrollTo(scrollLeft, scrollTop);
  if (target === figure) reveal(all(".recipe:is(.added, .changed, .moved, .removed)", canvas), canvas);
}

// Scrolls one pane, and not the page, to the first of `parts` if none of them is in sight.
function reveal(parts, pane) {
  if (!parts.length) return;
  const frame = pane.getBoundingClientRect();
  const boxes = parts.map(part => part.getBoundingClientRect());
  if (boxes.some(box => box.top >= frame.top && box.bottom <= frame.bottom)) return;
  pane.scrollTop += boxes[0].top - frame.top - frame.height / 3;
}

// The arrows to the left and right go through the steps, and with Shift through the loops.
addEventListener("keydown", event => {
  const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (!direction || event.altKey || event.ctrlKey || event.metaKey) return;
  const links = all(event.shiftKey ? ".loops a" : ".loop.shown .steps a");
  const next = links[links.findIndex(link => link.hasAttribute("aria-current")) + direction];
  if (next) location.replace(next.hash);
  event.preventDefault();
});

// Pointing at a value lights up its definition and its uses.
addEventListener("mouseover", ({ target }) => {
  all(".lit").forEach(value => value.classList.remove("lit"));
  if (!target.matches(".value")) return;
  const same = all(".value", target.closest("svg")).filter(value => value.textContent === target.textContent);
  same.forEach(value => value.classList.add("lit"));
});

addEventListener("hashchange", show);
document.body.classList.add("live");
show();
