//! Each format of settings, to and from one kind of tree.

mod lines;
mod trees;

/// No file of settings is nested deeper, and the code that walks a tree is recursive.
const MAX_DEPTH: usize = 32;

#[derive(Clone, Debug, PartialEq)]
pub enum Node {
    Text(String),
    /// A boolean, number, date or null, in its format's spelling.
    Literal(String),
    /// A key that stands alone on its line.
    Bare,
    List(Vec<Node>),
    /// In the file's order. A name may come more than once.
    Table(Vec<(String, Node)>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// npm's dialect of INI.
    Npmrc,
    /// Python's dialect of INI.
    Ini,
    /// Mercurial's, in which a colon may be part of a name.
    Hgrc,
    /// `NAME=VALUE`, with no sections and no quoting.
    Assignments,
    /// Yarn 1's `name "value"`.
    Yarnrc,
    /// Java's.
    Properties,
    Toml,
    Yaml,
    Xml,
}

impl Node {
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) | Self::Literal(text) => Some(text),
            _ => None,
        }
    }

    /// All that this path of names leads to, through lists and through names that are repeated.
    pub fn all(&self, path: &[&str]) -> Vec<&Self> {
        match (self, path) {
            (Self::List(items), _) => items.iter().flat_map(|item| item.all(path)).collect(),
            (_, []) => vec![self],
            (_, [first, rest @ ..]) => {
                let named = self.entries().iter().filter(|(name, _)| name == first);
                named.flat_map(|(_, node)| node.all(rest)).collect()
            }
        }
    }

    /// The last value at this path.
    pub fn get(&self, path: &[&str]) -> Option<&str> {
        self.all(path).last()?.text()
    }

    pub fn entries(&self) -> &[(String, Self)] {
        match self {
            Self::Table(entries) => entries,
            _ => &[],
        }
    }
}

impl Format {
    pub fn parse(self, text: &str) -> Option<Node> {
        let root = match self {
            Self::Npmrc => lines::parse_npmrc(text),
            Self::Ini => lines::parse_ini(text, &['=', ':'])?,
            Self::Hgrc => lines::parse_ini(text, &['='])?,
            Self::Assignments => Node::Table(lines::assignments(text).collect()),
            Self::Yarnrc => lines::parse_yarnrc(text)?,
            Self::Properties => lines::parse_properties(text)?,
            Self::Toml => trees::parse_toml(text)?,
            Self::Yaml => trees::parse_yaml(text)?,
            Self::Xml => trees::parse_xml(text)?,
        };
        matches!(root, Node::Table(_)).then_some(root)
    }

    pub(super) fn write(self, root: &Node) -> Option<String> {
        match self {
            Self::Npmrc => Some(lines::write_npmrc(root)),
            Self::Ini | Self::Hgrc => Some(lines::write_ini(root)),
            Self::Assignments => Some(lines::write_assignments(root)),
            Self::Yarnrc => Some(lines::write_yarnrc(root)),
            Self::Properties => lines::write_properties(root),
            Self::Toml => trees::write_toml(root),
            Self::Yaml => trees::write_yaml(root),
            Self::Xml => Some(trees::write_xml(root)),
        }
    }
}
