//! The few man(7) macros that the pages need.

/// The day of the release, which a page's footer shows.
const DATE: &str = "2026-12-25";

pub struct Page(pub String);

impl Page {
    pub fn new(name: &str, section: u8, about: &str) -> Self {
        let (title, version) = (name.to_uppercase(), env!("CARGO_PKG_VERSION"));
        let mut page = Self(format!(".TH {title} {section} {DATE} \"sbx {version}\"\n"));
        page.section("Name").text(&format!("{name} - {about}"));
        page
    }

    pub fn section(&mut self, title: &str) -> &mut Self {
        self.0 += &format!(".SH \"{}\"\n", title.to_uppercase());
        self
    }

    /// A paragraph, with a line of the source for each few words.
    pub fn text(&mut self, text: &str) -> &mut Self {
        self.separate();
        self.fill(text)
    }

    pub fn item(&mut self, term: &str, text: &str) -> &mut Self {
        self.0 += &format!(".TP\n\\fB{}\\fR\n", escape(term));
        self.fill(text)
    }

    /// Lines that keep their layout.
    pub fn verbatim(&mut self, text: &str) -> &mut Self {
        self.separate();
        let lines = text.lines().map(|line| format!("\\&{}\n", escape(line)));
        self.0 += &format!(".nf\n{}.fi\n", String::from_iter(lines));
        self
    }

    fn separate(&mut self) {
        if !self.0.lines().next_back().is_some_and(|line| line.starts_with(".SH")) {
            self.0 += ".PP\n";
        }
    }

    fn fill(&mut self, text: &str) -> &mut Self {
        let mut line = String::new();
        for word in text.split_whitespace().map(escape) {
            if !line.is_empty() && line.len() + word.len() > 76 {
                self.0 += &(std::mem::take(&mut line) + "\n");
            }
            line += if !line.is_empty() {
                " "
            } else if word.starts_with('.') {
                "\\&"
            } else {
                ""
            };
            line += &word;
        }
        if !line.is_empty() {
            self.0 += &(line + "\n");
        }
        self
    }
}

/// So that what is copied from a page is what a shell expects.
fn escape(text: &str) -> String {
    let escape = |c| match c {
        '\\' => "\\e".into(),
        '-' => "\\-".into(),
        '\'' => "\\(aq".into(),
        '`' => "\\(ga".into(),
        '~' => "\\(ti".into(),
        '…' => "...".into(),
        c if c.is_ascii() => c.to_string(),
        c => format!("\\[u{:04X}]", u32::from(c)),
    };
    text.chars().map(escape).collect()
}
