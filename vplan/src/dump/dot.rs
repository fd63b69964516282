//! A snapshot in the language of Graphviz. Each region is a cluster.

use itertools::Itertools;

use super::Snapshot;
use super::snapshot::{Mark, Node, printable};

impl Snapshot {
    /// A whole `digraph`, with `caption` above the plan's own title.
    pub fn dot(&self, caption: &str) -> String {
        let caption = caption.lines().chain([self.title.as_str()]).map(escape).join("<br/>");
        let mut out = format!("digraph plan {{\n  graph [label=<{caption}>, labelloc=t, compound=true, {FONT}];\n");
        out += &format!("  node [shape=plain, {FONT}];\n  edge [{FONT}];\n");
        self.write_clusters(&mut out, &self.top(), "  ");
        for (index, node) in self.nodes.iter().enumerate() {
            // An edge joins nodes, so one that meets a region goes to a block in it and is cut at the border.
            for (position, &target) in node.successors.iter().enumerate() {
                let from = node.region;
                let to = self.nodes[target].region;
                let label = Some(node.edge_label(position)).filter(|label| !label.is_empty());
                let attributes = [
                    label.map(|label| format!("label=\" {label}\"")),
                    from.map(|_| format!("ltail=cluster{index}")),
                    to.map(|_| format!("lhead=cluster{target}")),
                ];
                let attributes = attributes.into_iter().flatten().chain(to.or(from).map(|_| "minlen=2".into()));
                let from = from.map_or(index, |from| from.exiting);
                let to = to.map_or(target, |to| to.entry);
                out += &format!("  block{from} -> block{to} [{}];\n", attributes.format(", "));
            }
            if let Some(frame) = node.region.filter(|frame| frame.is_loop()) {
                // Drawn backwards, the edge keeps the header above the latch.
                out += &format!("  block{} -> block{} [dir=back, style=dashed];\n", frame.entry, frame.exiting);
            }
        }
        out + "}\n"
    }

    fn write_clusters(&self, out: &mut String, nodes: &[usize], indent: &str) {
        for &index in nodes {
            let node = &self.nodes[index];
            let Some((border, inside)) = node.region.map(|frame| frame.colours()) else {
                *out += &format!("{indent}block{index} [label=<{}>];\n", table(node, indent));
                continue;
            };
            let title = escape(format!("{} {}", node.mark.sign(), node.title).trim_start());
            *out += &format!("{indent}subgraph cluster{index} {{\n{indent}  graph [label=<{title}>, labeljust=l, ");
            *out += &format!("style=\"rounded,filled\", color=\"{border}\", fillcolor=\"{inside}\"];\n");
            self.write_clusters(out, &node.children, &format!("{indent}  "));
            *out += &format!("{indent}}}\n");
        }
    }
}

const FONT: &str = "fontname=monospace, fontsize=11";

fn table(node: &Node, indent: &str) -> String {
    let row = |mark: Mark, plain: &str, text: &str| {
        let colour = mark.style().map_or(plain, |(_, colour)| colour);
        let text = escape(&format!("{} {text}", mark.sign()));
        format!("\n{indent}  <tr><td align=\"left\" bgcolor=\"{colour}\">{text}</td></tr>")
    };
    let lines = node.lines.iter().map(|line| row(line.mark, "white", &line.text));
    let rows = row(node.mark, "#e6e9ef", &node.title) + &lines.collect::<String>();
    format!("<table cellborder=\"0\" cellspacing=\"0\" cellpadding=\"2\">{rows}\n{indent}</table>")
}

/// Even in its HTML labels, Graphviz expands `\N` and the like.
fn escape(text: &str) -> String {
    html_escape::encode_text(&printable(text)).replace('\\', "\\\\")
}
