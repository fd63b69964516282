// The address says what is shown:
//   #loop2            the loop's main stage
//   #loop2-c5         its candidate 5, and with #loop2-c5-c0 candidate 0 beside that
//   #loop2-1-3        the third step of its first plan
//   #loop2-assembly   its machine code
"use strict";
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const byId = id => document.getElementById(id);

function show() {
  const [name, ...rest] = location.hash.slice(1).split("-");
  const named = byId(name)?.closest(".loop");
  const loop = named ?? document.querySelector(".loop:has(.chain)") ?? document.querySelector(".loop");
  if (!loop) return;
  // From step to step the drawing stays where it was scrolled to, unless no change would be in sight there.
  const { scrollLeft = 0, scrollTop = 0 } = loop.querySelector(".shown > .canvas") ?? {};
  all(".shown").forEach(part => part.classList.remove("shown"));
  all("[aria-current]").forEach(link => link.removeAttribute("aria-current"));
  const target = named && byId(location.hash.slice(1));
  const view = target?.closest(".view") ?? loop.querySelector(".view");
  loop.classList.add("shown");
  point(loop.querySelector(`.tabs [data-view="${view?.classList[1]}"]`));
  point(document.querySelector(`.loops a[href="#${loop.id}"]`));
  view?.classList.add("shown");
  if (view?.matches(".costs")) showCandidates(loop, view, rest);
  if (view?.matches(".transforms")) showStep(target?.closest("figure") ?? all("figure", view).at(-1), scrollLeft, scrollTop);
  if (view?.matches(".assembly")) showAssembly(loop, view);
}

function showCandidates(loop, view, asked) {
  const known = [...new Set(asked)].filter(name => byId(`${loop.id}-${name}`)?.matches("article")).slice(0, 2);
  const names = known.length ? known : view.dataset.first.split("-");
  view.dataset.open = names.join("-");
  for (const [order, name] of names.entries()) {
    const article = byId(`${loop.id}-${name}`);
    article.classList.add("shown");
    article.style.order = order;
    all(".stage", article).forEach(stage => fill(stage, stage.dataset.listing));
    point(view.querySelector(`tr[data-name="${name}"]`));
  }
}

function showStep(figure, scrollLeft, scrollTop) {
  figure.classList.add("shown");
  point(document.querySelector(`.steps a[href="#${figure.id}"]`));
  const canvas = figure.querySelector(".canvas");
  canvas.scrollTo(scrollLeft, scrollTop);
  const changes = all(".recipe:is(.added, .changed, .moved, .removed)", canvas);
  reveal(changes.length ? changes : all(".region > text", canvas).slice(0, 1), canvas);
}

function showAssembly(loop, view) {
  const code = view.querySelector(".code");
  if (!code) return;
  fill(code, code.dataset.function);
  const own = all(`[data-loops~="${loop.id}"]`, code);
  own.forEach(block => block.classList.add("own"));
  // The main loop is the longest, whatever order the back end has put the stages in.
  const longest = own.toSorted((a, b) => b.offsetHeight - a.offsetHeight)[0];
  if (longest) code.scrollTop += longest.getBoundingClientRect().top - code.getBoundingClientRect().top - 40;
}

// What several parts of the page share is copied when it is first needed.
function fill(part, template) {
  if (!part.firstChild) part.append(byId(template).content.cloneNode(true));
}

// Marks an entry of a list as the current one, and brings it into sight.
function point(entry) {
  if (!entry) return;
  entry.setAttribute("aria-current", "true");
  reveal([entry], entry.closest("nav, aside"));
}

// Scrolls one pane, and not the page, to the first of `parts` if none of them is in sight.
function reveal(parts, pane) {
  if (!parts.length) return;
  const frame = pane.getBoundingClientRect();
  const boxes = parts.map(part => part.getBoundingClientRect());
  if (boxes.some(box => box.top >= frame.top && box.bottom <= frame.bottom)) return;
  pane.scrollTop += boxes[0].top - frame.top - frame.height / 3;
}

// A click on a candidate opens it. Its button sets it beside the first that is open, or takes it away again.
addEventListener("click", ({ target }) => {
  const row = target.closest("tr[data-name]");
  if (!row) return;
  const open = row.closest(".view").dataset.open.split("-");
  const name = row.dataset.name;
  const others = open.filter(other => other !== name);
  const compared = others.length < open.length ? others : [open[0], name];
  const names = target.matches("button") && compared.length ? compared : [name];
  location.hash = [row.closest(".loop").id, ...names].join("-");
});

// The arrows to the left and right go through the steps or the candidates, and with Shift through the loops.
addEventListener("keydown", event => {
  const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (!direction || event.altKey || event.ctrlKey || event.metaKey) return;
  const links = all(event.shiftKey ? ".loops a" : ".view.shown :is(.steps, .candidates) a");
  const next = links[links.findIndex(link => link.closest("[aria-current]")) + direction];
  if (next) location.replace(next.hash);
  event.preventDefault();
});

// Pointing at a value lights up its definition and its uses.
addEventListener("mouseover", ({ target }) => {
  all(".lit").forEach(value => value.classList.remove("lit"));
  if (!target.matches(".value")) return;
  const same = all(".value", target.closest("svg, .stage")).filter(value => value.textContent === target.textContent);
  same.forEach(value => value.classList.add("lit"));
});

addEventListener("hashchange", show);
document.body.classList.add("live");
show();
