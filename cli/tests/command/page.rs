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
    let sandbox = Sandbox::new(&[(file, source)]);
    let page = sandbox.run(&format!("vplan dump '{file}' --format html --force-vf 4 --tail scalar")).quietly();
    let probe = format!(
        "<script>
        const errors = [], visible = selector => all(selector).filter(part => part.getClientRects().length);
        const texts = selector => visible(selector).map(part => part.textContent);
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
         --window-size=1500,900 --virtual-time-budget=60000 --dump-dom",
    );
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
        "const look = () => ({ name: texts('h2'), chain: texts('.chain b'), chosen: texts('.chosen td').slice(0, 1),
           plan: texts('figcaption b').slice(0, 1), blockers: texts('.blockers .tag'), blamed: texts('.blamed') });
         const first = look();
         await after(() => all('.loops a')[0].click());
         const second = look();
         await press('ArrowRight', true);
         return [first, second, texts('h2'), texts('h1'), all('#stray, [src], link, a:not([href^=\"#\"])').length];",
    );
    let chain = ["1 check", "main", "scalar loop"];
    let vectorized =
        json!({ "name": ["divide"], "chain": chain, "chosen": ["4"], "plan": ["chain"], "blockers": [], "blamed": [] });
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
fn a_file_with_no_loop_says_so() {
    let seen = evaluate("k.ll", TRIPLE, "#loop9", "show(); return texts('main');");
    assert_eq!(seen, json!(["No loop reaches the vectorizer."]));
}
