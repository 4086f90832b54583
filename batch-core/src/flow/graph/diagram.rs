//! A graph in the languages of Mermaid and Graphviz.

use super::{Edge, Graph, Shape, Vertex};

impl Graph {
    pub fn mermaid(&self) -> String {
        // Mermaid reads markup and `#…;` entities even inside quotes.
        let escape = |text: &str| {
            let entity = |c: char| {
                if "\"#&<>`|".contains(c) || c.is_control() {
                    format!("#{};", u32::from(c))
                } else {
                    c.into()
                }
            };
            text.chars().map(entity).collect::<String>()
        };
        let vertices = self.vertices.iter().enumerate().map(|(index, vertex)| {
            let (open, close) = match vertex.shape {
                Shape::Call => ("[", "]"),
                Shape::Decision => ("{", "}"),
                Shape::Junction => ("{{", "}}"),
                Shape::Start | Shape::End | Shape::Fail => ("([", "])"),
            };
            format!("    n{index}{open}\"{}\"{close}\n", vertex.lines(escape, "<br/>"))
        });
        let edges = self.edges.iter().map(|Edge { from, to, label }| match label.as_str() {
            "" => format!("    n{from} --> n{to}\n"),
            _ => format!("    n{from} -->|\"{}\"| n{to}\n", escape(label)),
        });
        format!("flowchart TD\n{}", vertices.chain(edges).collect::<String>())
    }

    pub fn dot(&self) -> String {
        let escape =
            |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;");
        let vertices = self.vertices.iter().enumerate().map(|(index, vertex)| {
            let shape = match vertex.shape {
                Shape::Call => "box",
                Shape::Decision => "diamond",
                Shape::Junction => "hexagon",
                Shape::Start | Shape::End | Shape::Fail => "oval",
            };
            format!("    n{index} [shape={shape}, label=\"{}\"];\n", vertex.lines(escape, "\\n"))
        });
        let edges = self.edges.iter().map(|Edge { from, to, label }| match label.as_str() {
            "" => format!("    n{from} -> n{to};\n"),
            _ => format!("    n{from} -> n{to} [label=\"{}\"];\n", escape(label)),
        });
        format!("digraph {{\n{}}}\n", vertices.chain(edges).collect::<String>())
    }
}

impl Vertex {
    fn lines(&self, escape: impl Fn(&str) -> String, separator: &str) -> String {
        let lines: Vec<_> =
            std::iter::once(&self.label).chain(&self.stages).map(|line| escape(line)).collect();
        lines.join(separator)
    }
}
