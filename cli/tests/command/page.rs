//! The page of `vplan dump`, in Chromium.

use serde_json::{Value, json};

use crate::sandbox::*;

const SOURCE: &str = "void note(int);
void refused(int n) {
  for (int i = 0; i < n; i++)
    note(i); // </pre><img id=stray src=x>
}
void divide(int *a, int *b, int n) {
  for (int i = 0; i < n; i++)
    if (b[i]) a[i] /= b[i];
}
";

/// What the body of an async function gives, run in the page of a file once that has been opened at `fragment`.
fn evaluate(file: &str, source: &str, fragment: &str, body: &str) -> Value {
    evaluate_with(1500, "--force-vf 4 --tail scalar", file, source, fragment, body)
}

/// The same in a window of so many pixels, with other flags.
fn evaluate_with(width: u32, flags: &str, file: &str, source: &str, fragment: &str, body: &str) -> Value {
    let sandbox = Sandbox::new(&[(file, source)]);
    let page = sandbox.run(&format!("vplan dump '{file}' --format html {flags}")).quietly();
    let probe = format!(
        "<script>
        const errors = [], visible = selector => all(selector).filter(part => part.getClientRects().length);
        const texts = selector => visible(selector).map(part => part.textContent);
        const cutOff = () => visible('body *').filter(part => !part.closest('svg') && part.clientWidth
          && part.scrollWidth > part.clientWidth + 1).map(part => part.className || part.tagName);
        const after = act => new Promise(done => {{ addEventListener('hashchange', done, {{ once: true }}); act() }});
        const press = (key, shiftKey) => after(() => dispatchEvent(new KeyboardEvent('keydown', {{ key, shiftKey }})));
        addEventListener('error', event => errors.push(event.message));
        addEventListener('load', async () => {{
          const result = await (async () => {{ {body} }})().catch(error => errors.push(error.stack));
          document.documentElement.textContent = {ESCAPED_ANSWER};
        }});
        </script>"
    );
    sandbox.write("page.html", page + &probe);
    let mut chromium = sandbox.command(
        "chromium --headless --no-sandbox --disable-gpu --disable-background-networking --user-data-dir=profile \
         --virtual-time-budget=60000 --dump-dom",
    );
    chromium.arg(format!("--window-size={width},900"));
    let ran = Ran::new(chromium.arg(format!("file://{}{fragment}", sandbox.path("page.html").display())));
    let answer = ran.stdout.split_once("<html lang=\"en\">").and_then(|(_, rest)| rest.rsplit_once("</html>"));
    let mut answer = json_lines(answer.unwrap_or_else(|| panic!("{ran:?}")).0).remove(0);
    assert_eq!(answer["errors"], json!([]));
    answer["result"].take()
}

/// JSON with no character that Chromium would escape as it prints the page.
const ESCAPED_ANSWER: &str =
    r"JSON.stringify({ result, errors }).replace(/[<>&]/g, c => '\\u00' + c.charCodeAt().toString(16))";

#[test]
fn it_opens_on_a_vectorized_loop_and_leads_to_every_other() {
    let seen = evaluate(
        "<b id=stray>.c",
        SOURCE,
        "",
        "const look = () => ({ name: texts('h2'), chain: texts('.chain b'), chosen: texts('.chosen td').slice(1, 2),
           plan: texts('article h4').map(name => name.slice(0, 6)), blockers: texts('.blockers .tag'), blamed: texts('.blamed') });
         const first = look();
         await after(() => all('.loops a')[0].click());
         const second = look();
         await press('ArrowRight', true);
         return [first, second, texts('h2'), texts('h1'), all('#stray, [src], link, a:not([href^=\"#\"])').length];",
    );
    let chain = ["1 check", "main", "scalar loop"];
    let vectorized = json!({ "name": ["divide"], "chain": chain, "chosen": ["4"], "plan": ["main 4"], "blockers": [], "blamed": [] });
    let line = "4    note(i); // </pre><img id=stray src=x>";
    assert_eq!(seen[0], vectorized);
    assert_eq!([&seen[1]["name"][0], &seen[1]["blockers"][0], &seen[1]["blamed"][0]], ["refused", "call", line]);
    assert_eq!(seen.as_array().unwrap()[2..], [json!(["divide"]), json!(["<b id=stray>.c"]), json!(0)]);
}

#[test]
fn the_keys_go_through_drawings_whose_text_fits_and_whose_marks_are_as_announced() {
    let seen = evaluate(
        "k.c",
        SOURCE,
        "#loop2-1-1",
        "const steps = visible('.steps a'), wrong = [];
         let marked = 0;
         for (const step of steps) {
           if (step !== steps[0]) await press('ArrowRight');
           if (visible('figure').map(figure => '#' + figure.id).join() !== step.hash) wrong.push(step.hash);
           for (const mark of ['.added', '.changed', '.moved', '.removed']) {
             const drawn = visible('.recipe' + mark).length;
             if (drawn !== Number(step.querySelector(mark)?.textContent.slice(1) ?? 0)) wrong.push(step.hash + mark);
             marked += drawn;
           }
           for (const text of visible(':is(.block, .region) text')) {
             const frame = text.closest('.block, .region').querySelector('rect').getBoundingClientRect();
             if (text.getBoundingClientRect().right > frame.right) wrong.push(text.textContent);
           }
         }
         const value = visible('.recipe:not(.removed) .value')[0];
         value.dispatchEvent(new MouseEvent('mouseover', { bubbles: true }));
         return { wrong, steps: steps.length, marked, lit: texts('.lit'), value: value.textContent };",
    );
    assert_eq!(seen["wrong"], json!([]));
    assert!(seen["steps"].as_u64() > Some(5) && seen["marked"].as_u64() > Some(5), "{seen}");
    let lit = seen["lit"].as_array().unwrap();
    assert!(lit.len() > 1 && lit.iter().all(|text| *text == seen["value"]), "{seen}");
}

#[test]
fn a_refused_loop_opens_beside_the_scalar_one_and_any_two_candidates_can_be_compared() {
    let source = "float f(float *a, int n) { float sum = 0; for (int i = 0; i < n; i++) sum += a[i]; return sum; }";
    let seen = evaluate_with(
        1100,
        "",
        "k.c",
        source,
        "",
        "const left = part => part.getBoundingClientRect().left;
         const open = () => visible('article').sort((a, b) => left(a) - left(b)).map(part => part.id.slice(6)).join();
         const click = selector => after(() => document.querySelector(selector).click());
         const opened = [open()], first = { limits: texts('.limit').length, lanes: texts('.lanes small'), cut: cutOff() };
         for (const selector of ['[data-name=c3] td:nth-child(4)', '[data-name=c2] button', '[data-name=c3] button']) {
           await click(selector);
           opened.push(open());
         }
         await press('ArrowRight');
         opened.push(open());
         const empty = [];
         for (const row of all('tr[data-name]')) {
           await after(() => row.click());
           if (!visible('.recipes .value').length) empty.push(row.dataset.name);
         }
         return { ...first, opened, empty };",
    );
    assert_eq!(seen["opened"], json!(["c1,c0", "c3", "c3,c2", "c2", "c3"]));
    assert_eq!([&seen["empty"], &seen["cut"]], [&json!([]); 2]);
    assert!(seen["limits"].as_u64() >= Some(2) && seen["lanes"][0] == "lane by lane", "{seen}");
}

#[test]
fn a_nest_shows_its_schedule_and_each_view_fits() {
    let source = "void product(double *restrict c, double *a, double *b, int n) {
  for (int i = 0; i < n; i++)
    for (int k = 0; k < n; k++)
      for (int j = 0; j < n; j++)
        c[i * n + j] += a[i * n + k] * b[k * n + j];
}";
    let seen = evaluate_with(
        1500,
        "-- -march=x86-64-v3",
        "k.c",
        source,
        "",
        "const shown = { schedule: texts('.schedule')[0], verdict: texts('.verdict')[0], cut: cutOff() };
         shown.isBodyInSight = visible('.recipes .value')[0].getBoundingClientRect().bottom < innerHeight;
         for (const tab of visible('.tabs a').slice(1)) {
           await after(() => tab.click());
           shown.cut.push(...cutOff());
         }
         const frame = visible('.code')[0].getBoundingClientRect();
         const isInSight = part => Math.abs(part.getBoundingClientRect().top - frame.top) < frame.height;
         return { ...shown, code: visible('.own').filter(isInSight).map(part => part.textContent).join() };",
    );
    assert_has(seen["schedule"].as_str().unwrap(), "in registers");
    assert_has(seen["verdict"].as_str().unwrap(), "in an inner loop");
    assert_has(seen["code"].as_str().unwrap(), "vfmadd");
    assert_eq!([&seen["cut"], &seen["isBodyInSight"]], [&json!([]), &json!(true)]);
}

#[test]
fn each_loop_marks_its_own_assembly() {
    let source = "void f(float *restrict a, int *restrict b, int n) {
  for (int i = 0; i < n; i++) a[i] *= 3;
  for (int i = 0; i < n; i++) b[i] ^= n;
}";
    let seen = evaluate(
        "k.c",
        source,
        "#loop1-assembly",
        "const has = () => ['mulps', 'xor'].map(word => texts('.own').join().includes(word));
         const first = has();
         await after(() => location.hash = '#loop2-assembly');
         return [first, has()];",
    );
    assert_eq!(seen, json!([[true, false], [false, true]]));
}

#[test]
fn without_llvm_the_page_says_why_it_has_no_assembly() {
    let sandbox = Sandbox::new(&[("k.ll", &module(&["f"]))]);
    let page = sandbox.run("LLVM_BIN=tmp vplan dump k.ll --format html").quietly();
    assert_has(&page, "There is no assembly: LLVM's llc was not found");
}

#[test]
fn a_file_with_no_loop_says_so() {
    let seen = evaluate("k.ll", TRIPLE, "#loop9", "show(); return texts('main');");
    assert_eq!(seen, json!(["No loop reaches the vectorizer."]));
}
