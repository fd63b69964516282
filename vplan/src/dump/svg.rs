//! A snapshot as a drawing, which needs no style sheet, script or font beyond a monospaced one.

use html_escape::encode_text;
use itertools::Itertools;
use vplan_ir::Location;

use super::Snapshot;
use super::layout::{Edge, LINE_HEIGHT, Layout, Point, Rect, TITLE_HEIGHT};
use super::snapshot::{Line, Mark, Node, printable};

/// A longer recipe goes on in the next row.
const MAX_COLUMNS: usize = 96;
/// Where the sign of a mark starts in a box, and where the text does.
const SIGN_X: i32 = 5;
const TEXT_X: i32 = 17;
const INK: &str = "#5c6675";

impl Snapshot {
    /// An `<svg>` element, fit for a file of its own or for an HTML page. `describe` gives the tooltip for a place in
    /// the source.
    ///
    /// For style sheets and scripts, its parts have the classes `block`, `region`, `edge`, `recipe` and `value`, and
    /// what is marked has `added`, `changed`, `moved` or `removed` too.
    pub fn svg(&self, describe: &dyn Fn(Location) -> Option<String>) -> String {
        let Layout { size: (width, height), boxes, edges } =
            Layout::new(self, &self.nodes.iter().map(size).collect_vec());
        let mut out = format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" \
             viewBox=\"0 0 {width} {height}\" font-size=\"12\" fill=\"#1c2330\" \
             font-family=\"'DejaVu Sans Mono', Menlo, Consolas, monospace\">\n"
        );
        out.extend(self.nodes.iter().zip(boxes).map(|(node, rect)| draw_node(node, rect, describe)));
        out.extend(edges.iter().map(draw_edge));
        out + "</svg>\n"
    }
}

/// A text in rows that break after a space, where there is one.
fn rows(text: &str) -> Vec<&str> {
    let mut rows: Vec<&str> = Vec::new();
    let mut rest = text;
    while let Some((limit, _)) = rest.char_indices().nth(MAX_COLUMNS) {
        let (row, more) = rest.split_at(rest[..limit].rfind(' ').map_or(limit, |space| space + 1));
        rows.push(row);
        rest = more;
    }
    rows.push(rest);
    rows
}

fn height_of(line: &Line) -> i32 {
    rows(&line.text).len() as i32 * LINE_HEIGHT
}

fn size(node: &Node) -> Point {
    // A monospaced character is at most 0.61 em wide. One from outside ASCII may take two places.
    let width = |text: &str| text.chars().map(|c| if c.is_ascii() { 1 } else { 2 }).sum::<i32>() * 12 * 61 / 100;
    let rows = node.lines.iter().flat_map(|line| rows(&line.text).into_iter().enumerate());
    let widest = rows.map(|(index, row)| indent(index) + width(row)).fold(width(&node.title), i32::max);
    let body = if node.lines.is_empty() { 0 } else { node.lines.iter().map(height_of).sum::<i32>() + 6 };
    (TEXT_X + widest + TEXT_X / 2, TITLE_HEIGHT + body)
}

/// How far the row with this index is set in.
fn indent(index: usize) -> i32 {
    if index == 0 { 0 } else { TEXT_X }
}

fn class(base: &str, mark: Mark) -> String {
    mark.style().map_or_else(|| base.into(), |(name, _)| format!("{base} {name}"))
}

/// The colour and the sign of a mark, for a line whose top is at `y`.
fn draw_mark(mark: Mark, y: i32, (width, height): Point) -> String {
    let Some((_, colour)) = mark.style() else { return String::new() };
    format!(
        "<rect x=\"1\" y=\"{y}\" width=\"{}\" height=\"{height}\" fill=\"{colour}\"/>\
         <text x=\"{SIGN_X}\" y=\"{}\" fill=\"{INK}\">{}</text>",
        width - 2,
        y + 13,
        encode_text(&mark.sign().to_string())
    )
}

fn draw_node(node: &Node, Rect { x, y, width, height }: Rect, describe: &dyn Fn(Location) -> Option<String>) -> String {
    let (kind, (border, inside)) = match node.region {
        Some(frame) => ("region", frame.colours()),
        None => ("block", ("#a4adbb", "#e9ecf2")),
    };
    let mut out = format!("<g class=\"{}\" transform=\"translate({x} {y})\">", class(kind, node.mark));
    out += &format!("<rect width=\"{width}\" height=\"{height}\" rx=\"5\" fill=\"{inside}\" stroke=\"{border}\"/>");
    if !node.lines.is_empty() {
        let width = width - 2;
        let height = height - TITLE_HEIGHT - 1;
        out += &format!(
            "<rect x=\"1\" y=\"{TITLE_HEIGHT}\" width=\"{width}\" height=\"{height}\" rx=\"4\" fill=\"#fff\"/>"
        );
    }
    out += &draw_mark(node.mark, 3, (width, LINE_HEIGHT));
    out += &format!("<text x=\"{TEXT_X}\" y=\"16\" font-weight=\"bold\">{}</text>\n", encode_text(&node.title));
    let mut y = TITLE_HEIGHT + 3;
    for line in &node.lines {
        let was = line.was.as_ref().map(|was| format!("was: {was}"));
        let place = line.location.and_then(describe).map(|place| printable(&place));
        let tooltip = [was, place].into_iter().flatten().join("\n");
        out += &format!("<g class=\"{}\">", class("recipe", line.mark));
        if !tooltip.is_empty() {
            out += &format!("<title>{}</title>", encode_text(&tooltip));
        }
        let struck = if line.mark == Mark::Removed { " text-decoration=\"line-through\" opacity=\".6\"" } else { "" };
        out += &draw_mark(line.mark, y, (width, height_of(line)));
        for (index, row) in rows(&line.text).into_iter().enumerate() {
            let x = TEXT_X + indent(index);
            out += &format!("<text x=\"{x}\" y=\"{}\"{struck}>{}</text>", y + 13, draw_words(row, line));
            y += LINE_HEIGHT;
        }
        out += "</g>\n";
    }
    out + "</g>\n"
}

/// Values are coloured, and the words that a change brought are bold.
fn draw_words(row: &str, line: &Line) -> String {
    const SEPARATORS: [char; 5] = [' ', ',', ':', '(', ')'];
    let draw = |part: &str| {
        let word = part.trim_end_matches(SEPARATORS);
        let is_new = line.was.as_ref().is_some_and(|was| !word.is_empty() && !was.split(SEPARATORS).contains(&word));
        let value = if word.starts_with(['%', '$']) { " class=\"value\" fill=\"#1a5fb4\"" } else { "" };
        let bold = if is_new { " font-weight=\"bold\"" } else { "" };
        match (value, bold) {
            ("", "") => encode_text(part).into_owned(),
            _ => format!("<tspan{value}{bold}>{}</tspan>{}", encode_text(word), &part[word.len()..]),
        }
    };
    row.split_inclusive(SEPARATORS).map(draw).collect()
}

fn draw_edge(Edge { points, label, is_back }: &Edge) -> String {
    let towards = |from: Point, to: Point, distance: i32| {
        let step = |from: i32, to: i32| from + (to - from).signum() * distance.min(((to - from).abs() + 1) / 2);
        format!("{} {}", step(from.0, to.0), step(from.1, to.1))
    };
    let start = points[0];
    let before_tip = points[points.len() - 2];
    let tip = points[points.len() - 1];
    let mut path = format!("M{} {}", start.0, start.1);
    for (&before, &corner, &after) in points.iter().tuple_windows() {
        path += &format!("L{}Q{} {} {}", towards(corner, before, 7), corner.0, corner.1, towards(corner, after, 7));
    }
    let dx = (tip.0 - before_tip.0).signum();
    let dy = (tip.1 - before_tip.1).signum();
    let head = format!("M{} {}l{} {} {} {}z", tip.0, tip.1, -7 * dx - 4 * dy, -7 * dy - 4 * dx, 8 * dy, 8 * dx);
    let dashes = if *is_back { " stroke-dasharray=\"4 3\"" } else { "" };
    let mut out = format!("<g class=\"edge\" fill=\"{INK}\"><path d=\"{path}L{} {}\" ", tip.0, tip.1);
    out += &format!("fill=\"none\" stroke=\"{INK}\" stroke-width=\"1.2\"{dashes}/><path d=\"{head}\"/>");
    if !label.is_empty() {
        let y = start.1 + if points[1].1 == start.1 { -4 } else { 12 };
        out += &format!("<text x=\"{}\" y=\"{y}\" font-size=\"10\">{label}</text>", start.0 + 5);
    }
    out + "</g>\n"
}
