//! The text of an administrator's file, read into rules. Nothing here looks at the machine.

use std::path::{Component, PathBuf};

use super::AdminRules;
use crate::output::diagnostic::{Diagnostic, Severity, Source};
use crate::policy::{
    Backend, Ceiling, HostRule, Level, NetworkMode, Origin, Permitted, Policy, PortMap, Sourced,
    SshAgent, Tier,
};
use crate::profile::document::{self, Entry, Node, Problem, Span, Value};
use crate::profile::keys::Setting;
use crate::profile::layer::{Layer, MAX_PROBLEMS, MAX_SETTINGS};
use crate::profile::values::{Syntax, unknown_key};

const CEILING_KEYS: [&str; 8] =
    ["hosts", "level", "backends", "connect", "sockets", "container", "target", "secret_commands"];
const TAKEN: &str = "it takes filesystem.hide, network.deny, commands.deny, commands.allow, \
    scan.rules, the limits, audit.required, \"blocked\" for a route, \"off\" for network.mode, \
    false for process.userns and process.ssh_agent, and [ceiling]";

type OriginOf<'a> = &'a dyn Fn(&Span) -> Origin;

impl AdminRules {
    /// `label` is how messages name the file.
    pub fn parse(text: &str, label: &str) -> Result<Self, Vec<Diagnostic>> {
        let source = Source::new(label, text);
        let origin = |span: &Span| Origin::Admin {
            path: label.into(),
            line: Some(source.line_of(span.start)),
        };
        let mut problems = Vec::new();
        let mut root = document::parse(text, false, &mut problems);
        for empty in problems.iter_mut().filter(|problem| problem.rule == "empty-file") {
            empty.help = Some("write `version = 1` and the rules, or remove the file".into());
        }
        let table = take_ceiling(&mut root);
        let Layer { settings, mut problems } = Layer::of_tree(&root, problems, text);
        if settings.len() > MAX_SETTINGS {
            let message = format!("the file is over the limit of {MAX_SETTINGS} settings");
            problems.push(Problem::new("too-many", &(0..0), message));
        }

        let file = Origin::Admin { path: label.into(), line: None };
        let place = table.as_ref().map_or(file.clone(), |table| origin(&table.key_span));
        let mut rules = Self::empty(file, &place);
        for (span, setting) in settings {
            match check(&setting, &span) {
                Ok(()) => setting.apply(&mut rules.restrictions, origin(&span)),
                Err(problem) => problems.push(problem),
            }
        }
        match table.as_ref().map(|table| table.node.entries()) {
            Some(Ok(entries)) => {
                problems.extend(entries.filter_map(|it| rules.read_ceiling(it, &origin).err()));
            }
            Some(Err(problem)) => problems.push(problem),
            None => {}
        }
        if problems.is_empty() {
            rules.close_ways_round();
            return Ok(rules);
        }
        problems.sort_by_key(|problem| problem.span.start);
        let report = |Problem { rule, span, message, help }| {
            Diagnostic::new(label, Severity::Error, rule, message).help(help).at(&source, span)
        };
        Err(problems.into_iter().take(MAX_PROBLEMS).map(report).collect())
    }

    /// It permits nothing that needs a permission. `place` is where one would be written.
    fn empty(file: Origin, place: &Origin) -> Self {
        let ceiling = Ceiling {
            connect: Sourced::new(Permitted::default(), place.clone()),
            sockets: Sourced::new(Permitted::default(), place.clone()),
            container: Sourced::new(false, place.clone()),
            target: Sourced::new(false, place.clone()),
            secret_commands: Sourced::new(false, place.clone()),
            ..Ceiling::default()
        };
        let ceiling = Sourced::new(ceiling, file);
        Self { restrictions: Policy::default(), ceiling, lowest_level: None, backends: None }
    }

    fn read_ceiling(&mut self, entry: &Entry, origin_of: OriginOf) -> Result<(), Problem> {
        let (node, origin) = (&entry.node, origin_of(&entry.key_span));
        let ceiling = &mut self.ceiling.value;
        match &*entry.key {
            "hosts" => ceiling.hosts = Some(Sourced::new(list(node, read_host)?, origin)),
            "level" => self.lowest_level = Some(Sourced::new(Level::read(node)?, origin)),
            "backends" => self.backends = Some(Sourced::new(list(node, Backend::read)?, origin)),
            "connect" => ceiling.connect = Sourced::new(permitted(node, read_port)?, origin),
            "sockets" => ceiling.sockets = Sourced::new(permitted(node, read_path)?, origin),
            "container" => ceiling.container = Sourced::new(bool::read(node)?, origin),
            "target" => ceiling.target = Sourced::new(bool::read(node)?, origin),
            "secret_commands" => ceiling.secret_commands = Sourced::new(bool::read(node)?, origin),
            key => return Err(unknown_key(key, &entry.key_span, CEILING_KEYS)),
        }
        Ok(())
    }

    /// A rule that only a sandbox or the scan enforces would not hold in a run without it.
    fn close_ways_round(&mut self) {
        let Policy { filesystem, network, process, scan, routing, .. } = &mut self.restrictions;
        let ceiling = &mut self.ceiling.value;
        let written = |origin: &Origin| origin.is_admin().then(|| origin.clone());
        ceiling.no_host_network = (ceiling.hosts.as_ref().map(|hosts| hosts.origin.clone()))
            .or(network.deny.first().map(|rule| rule.origin.clone()))
            .or(written(&network.mode.origin));
        ceiling.no_userns = written(&process.userns.origin);
        ceiling.no_ssh_agent = written(&process.ssh_agent.origin);

        if let Some(rule) = scan.rules.iter().find(|rule| rule.value.tier == Tier::Critical) {
            routing.critical = rule.with(Vec::new());
        }
        let blocked = Tier::ALL.iter().find_map(|tier| written(&routing.for_tier(*tier).origin));
        let needs_scan = scan.rules.first().map(|rule| rule.origin.clone()).or(blocked);
        let needs_sandbox = (filesystem.hide.first().map(|rule| rule.origin.clone()))
            .or(ceiling.no_host_network.clone())
            .or(ceiling.no_userns.clone())
            .or(ceiling.no_ssh_agent.clone());
        for (level, origin) in [(Level::Sandbox, needs_sandbox), (Level::Scan, needs_scan)] {
            if let Some(origin) = origin
                && self.lowest_level.as_ref().is_none_or(|lowest| lowest.value < level)
            {
                self.lowest_level = Some(Sourced::new(level, origin));
            }
        }
    }
}

fn take_ceiling(root: &mut Node) -> Option<Entry> {
    let Value::Table(entries) = &mut root.value else { return None };
    let place = entries.iter().position(|entry| entry.key == "ceiling")?;
    Some(entries.remove(place))
}

/// It takes what restricts a run in a way that no grant gets round.
fn check(setting: &Setting, span: &Span) -> Result<(), Problem> {
    let problem = |message: String| Problem::new("admin", span, message);
    match setting {
        Setting::Hide(path) if path.to_string().replace("$$", "").contains('$') => {
            let message = "a user sets the variables, so this path could be led elsewhere";
            Err(problem(message.into()).help("write the path out; `~` is each user's home folder"))
        }
        Setting::Level(_) => {
            Err(problem("the lowest level belongs in [ceiling]".into()).help(TAKEN))
        }
        Setting::SafeRoute(route)
        | Setting::ModerateRoute(route)
        | Setting::HighRoute(route)
        | Setting::CriticalRoute(route)
            if route.is_empty() =>
        {
            Ok(())
        }
        Setting::Remark
        | Setting::Description(_)
        | Setting::Hide(_)
        | Setting::DenyHost(_)
        | Setting::Mode(NetworkMode::Off)
        | Setting::Userns(false)
        | Setting::SshAgent(SshAgent::Off)
        | Setting::OnlyListedCommands
        | Setting::AllowCommand(_)
        | Setting::DenyCommand(_)
        | Setting::Rule(_)
        | Setting::AuditRequired(_) => Ok(()),
        _ => match setting.key() {
            Some(("limits", _)) => Ok(()),
            _ => Err(problem("an administrator's file cannot set this".into()).help(TAKEN)),
        },
    }
}

fn list<T>(node: &Node, read: fn(&Node) -> Result<T, Problem>) -> Result<Vec<T>, Problem> {
    node.items().iter().map(read).collect()
}

fn permitted<T>(
    node: &Node,
    read: fn(&Node) -> Result<T, Problem>,
) -> Result<Permitted<T>, Problem> {
    match node.value {
        Value::Bool(true) => Ok(Permitted::All),
        Value::Bool(false) => Ok(Permitted::default()),
        _ => list(node, read).map(Permitted::Only),
    }
}

fn read_host(node: &Node) -> Result<HostRule, Problem> {
    let text = String::read(node)?;
    if text.starts_with('@') {
        let problem = node.invalid("each user's own settings decide what a group holds");
        return Err(problem.help("name the hosts; a group then reaches those of them that it has"));
    }
    text.parse().map_err(|why: String| node.invalid(why))
}

fn read_port(node: &Node) -> Result<u16, Problem> {
    match PortMap::read(node)? {
        PortMap { from, to } if from == to => Ok(to),
        _ => Err(node.invalid("write the host's port alone")),
    }
}

fn read_path(node: &Node) -> Result<PathBuf, Problem> {
    let text = String::read(node)?;
    let path = PathBuf::from(&text);
    if !path.has_root()
        || text.contains('$')
        || path.components().any(|it| it == Component::ParentDir)
    {
        return Err(node.invalid("write the real path from `/`, with no variable and no `..`"));
    }
    Ok(path)
}
