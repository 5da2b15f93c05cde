//! Makes the copy of one file.

use super::formats::{Format, Node};
use super::rules::{Rule, Table, is_among, is_switch, is_version, referenced_variable};
use super::{Tool, address, command};
use crate::policy::glob::wildcards_match;

/// With one of these, Yarn or uv stops before its first request unless it has a login itself.
const DEMANDS_A_LOGIN: &str = "*npmAlwaysAuth index.authenticate";

/// What a copy depends on, besides the file.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    /// `TOOL:KEY` patterns from the personal file, which are copied as they are.
    pub named: &'a [&'a str],
    /// Whether the command has a variable of this name.
    pub has_variable: &'a dyn Fn(&str) -> bool,
    /// All traffic must go to sbx's proxy, which one in a file would outrank.
    pub has_own_proxy: bool,
    /// sbx's proxy adds the user's logins at registries.
    pub has_groups: bool,
    /// Copy only what may keep the user safe.
    pub only_switches: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Login,
    /// The setting is there, without the login in its address.
    LoginInAddress,
    Proxy,
    /// It may hold a login.
    FreeText,
    /// The same, and a command that fails stands in its place.
    MadeToFail,
    /// The tool's table does not have it.
    Unknown,
    Unusable,
    /// The profile has no `user_tools`.
    Profile,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LeftOut {
    pub key: String,
    pub reason: Reason,
}

#[derive(Debug, Default)]
pub struct Copied {
    /// It is empty if nothing is left.
    pub text: String,
    pub left_out: Vec<LeftOut>,
    /// The paths of certificate authorities, as they are written.
    pub authorities: Vec<String>,
    pub includes: Vec<String>,
    /// The addresses of the proxies that were left out, with their logins.
    pub proxies: Vec<String>,
}

/// `None` if `text` cannot be parsed. A parser's message is not passed on, since it quotes the file.
pub fn copy(tool: &Tool, format: Format, text: &str, context: Context) -> Option<Copied> {
    let root = format.parse(text)?;
    let table = Table::new(tool.rows);
    let mut filter = Filter { tool, table, context, copied: Copied::default(), references: 0 };
    if let Some(kept) = filter.node("", root) {
        filter.copied.text = format.write(&kept)?;
    }
    Some(filter.copied)
}

impl Context<'_> {
    pub(super) fn names(&self, tool: &str, key: &str) -> bool {
        let key = format!("{tool}:{key}").to_lowercase();
        self.named.iter().any(|pattern| wildcards_match(&pattern.to_lowercase(), &key))
    }

    /// What the copy has for one value, and what it lacks of it.
    pub(super) fn judge(&self, tool: &str, rule: Option<Rule>, key: &str, value: &str) -> Judged {
        let keep_if = |is_kept, reason| if is_kept { Judged::Kept } else { Judged::Out(reason) };
        let changed_to = |text: String| {
            if text == value { Judged::Kept } else { Judged::Changed(text, Reason::LoginInAddress) }
        };
        let is_reference = referenced_variable(value).is_some_and(self.has_variable);
        let place = match tool {
            "conda" => address::without_conda_token(value, self.has_variable),
            _ => value.into(),
        };
        match rule {
            Some(Rule::Unusable) => Judged::Out(Reason::Unusable),
            Some(Rule::Proxy) if self.has_own_proxy => Judged::Out(Reason::Proxy),
            _ if self.has_groups && is_among(DEMANDS_A_LOGIN, key) => Judged::Out(Reason::Login),
            // A pattern is meant for free text. It must not take a login along by accident.
            Some(Rule::Login | Rule::User) => keep_if(is_reference, Reason::Login),
            Some(Rule::Plain | Rule::Authority | Rule::Include) => {
                changed_to(address::without_logins(&place, self.has_variable))
            }
            Some(Rule::Address) => changed_to(address::of_index(&place, self.has_variable)),
            // Without its login it is of no use, and it would outrank the one in the variables.
            Some(Rule::Proxy) => keep_if(!value.contains('@'), Reason::Proxy),
            _ if is_switch(key, value) || self.names(tool, key) => Judged::Kept,
            Some(Rule::Check) if !command::is_harmless(value) => {
                Judged::Changed(command::failing_command(tool, key), Reason::MadeToFail)
            }
            Some(Rule::Check) => Judged::Kept,
            Some(Rule::Command) => keep_if(command::is_harmless(value), Reason::FreeText),
            Some(Rule::Alias) => keep_if(command::is_harmless_alias(tool, value), Reason::FreeText),
            Some(Rule::Options) => keep_if(command::are_harmless_options(value), Reason::FreeText),
            Some(Rule::FreeText) => keep_if(is_version(value) || is_reference, Reason::FreeText),
            None => Judged::Out(Reason::Unknown),
        }
    }
}

pub(super) enum Judged {
    Kept,
    Changed(String, Reason),
    Out(Reason),
}

struct Filter<'a> {
    tool: &'a Tool,
    table: Table,
    context: Context<'a>,
    copied: Copied,
    /// How many logins have been kept so far, each as a reference to a variable.
    references: usize,
}

impl Filter<'_> {
    fn node(&mut self, key: &str, node: Node) -> Option<Node> {
        match node {
            Node::Table(entries) => self.table(key, entries),
            Node::List(items) => self.list(key, items),
            Node::Text(ref text) | Node::Literal(ref text) => {
                let text = text.clone();
                self.value(key, &text, node)
            }
            // A line with nothing but a word may be the rest of a password.
            Node::Bare if self.table.rule(key) == Some(Rule::Plain) => {
                self.value(key, "true", node)
            }
            Node::Bare => {
                self.leave_out("a line with no value", Reason::Unknown);
                None
            }
        }
    }

    fn table(&mut self, key: &str, entries: Vec<(String, Node)>) -> Option<Node> {
        let was_empty = entries.is_empty();
        let references = self.references;
        let mut kept = Vec::new();
        let mut users = Vec::new();
        for (name, node) in entries {
            let name = address::without_logins(&name, self.context.has_variable);
            let key = match (key, name.as_str()) {
                // YAML merges what `<<` holds into the table around it.
                (_, "<<") => key.to_owned(),
                ("", _) => name.clone(),
                _ => format!("{key}.{name}"),
            };
            if matches!(node, Node::Text(_)) && self.table.rule(&key) == Some(Rule::User) {
                users.push((key, name, node));
            } else if let Some(node) = self.node(&key, node) {
                kept.push((name, node));
            }
        }
        for (key, name, node) in users {
            if self.references > references {
                kept.push((name, node));
            } else if let Some(node) = self.node(&key, node) {
                kept.push((name, node));
            }
        }
        (!kept.is_empty() || (was_empty && !key.is_empty())).then_some(Node::Table(kept))
    }

    fn list(&mut self, key: &str, items: Vec<Node>) -> Option<Node> {
        // The words of one command stand or fall together.
        let rule = self.table.rule(key);
        if matches!(rule, Some(Rule::Command | Rule::Alias | Rule::Options))
            && let Some(words) = items.iter().map(Node::text).collect::<Option<Vec<_>>>()
        {
            let line = match rule {
                Some(Rule::Options) => words.join(" "),
                _ => shlex::try_join(words).ok()?,
            };
            return self.value(key, &line, Node::List(items));
        }
        let was_empty = items.is_empty();
        let kept: Vec<_> = items.into_iter().filter_map(|item| self.node(key, item)).collect();
        (was_empty || !kept.is_empty()).then_some(Node::List(kept))
    }

    fn value(&mut self, key: &str, value: &str, node: Node) -> Option<Node> {
        let rule = self.table.rule(key);
        let judged = self.context.judge(self.tool.name, rule, key, value);
        let is_wanted =
            !self.context.only_switches || is_switch(key, value) || is_among(self.tool.safety, key);
        // Maven and Gradle spread an address over several keys.
        if matches!(judged, Judged::Out(Reason::Proxy)) && is_among("*proxy proxy_servers.*", key) {
            self.copied.proxies.push(value.into());
        }
        match judged {
            // Without it cargo would run the tests unchecked. It takes no shell text.
            Judged::Out(Reason::FreeText)
                if self.tool.name == "cargo" && is_among("target.*.runner", key) =>
            {
                self.leave_out(key, Reason::MadeToFail);
                let script = command::failing_command(self.tool.name, key);
                return Some(Node::List(
                    ["sh", "-c", &script].map(|word| Node::Text(word.into())).into(),
                ));
            }
            Judged::Out(reason) => self.leave_out(key, reason),
            _ if !is_wanted => self.leave_out(key, Reason::Profile),
            Judged::Changed(text, reason) => {
                self.leave_out(key, reason);
                return Some(Node::Text(text));
            }
            Judged::Kept => {
                match rule {
                    Some(Rule::Authority) => self.copied.authorities.push(value.into()),
                    Some(Rule::Include) => self.copied.includes.push(value.into()),
                    Some(Rule::Login) => self.references += 1,
                    _ => {}
                }
                return Some(node);
            }
        }
        None
    }

    fn leave_out(&mut self, key: &str, reason: Reason) {
        let left_out = LeftOut { key: key.into(), reason };
        if self.copied.left_out.last() != Some(&left_out) {
            self.copied.left_out.push(left_out);
        }
    }
}
