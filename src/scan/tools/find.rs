//! Programs that run a command for each of many things: find, fd, xargs and parallel.

use super::{Call, Options, canonical};
use crate::scan::rules::reading;
use crate::scan::scanner::Scanner;
use crate::scan::source::Language;
use crate::scan::text::{base_name, listed, quote_all};
use crate::scan::value::{self, FILE, SOMETHING};

/// Tests that take a value, and pick some files out of all.
const PICKS: &str = "-name -iname -path -ipath -wholename -iwholename -regex -iregex -lname \
    -ilname -mtime -atime -ctime -mmin -amin -cmin -newer -anewer -cnewer -size -perm -user -group \
    -uid -gid -inum -links -samefile -used -xtype -fstype";
const XARGS: &str = "-a -d -E -I -J -L -n -P -R -s --arg-file --delimiter --max-args --max-procs \
    --max-chars";
const PARALLEL: &str = "-j -P -n -N -L -I -a -S -d --jobs --max-args --colsep --sshlogin --delay \
    --timeout --joblog --results --halt";

/// What find's expression says.
#[derive(Default)]
struct Expression<'a> {
    picks: usize,
    name: Option<&'a str>,
    is_shallow: bool,
    deletes: bool,
    commands: Vec<&'a [String]>,
    outputs: Vec<&'a String>,
}

impl<'a> Expression<'a> {
    fn read(mut rest: &'a [String]) -> Self {
        let (mut read, mut is_negated) = (Self::default(), false);
        while let Some(word) = rest.split_off_first() {
            // A test limits only the actions after it, and a negated one leaves nearly all.
            let limits = !read.deletes && !is_negated;
            match word.as_str() {
                "-delete" => read.deletes = true,
                "-exec" | "-execdir" | "-ok" | "-okdir" => {
                    let ends = |pair: &[String]| pair[1] == ";" || pair == ["{}", "+"];
                    let end = rest.windows(2).position(ends).map_or(rest.len(), |last| last + 1);
                    read.commands.extend(rest.split_off(..end));
                }
                "-fprint" | "-fprint0" | "-fprintf" | "-fls" => {
                    read.outputs.extend(rest.split_off_first())
                }
                "-maxdepth" => read.is_shallow = true,
                "-type" if rest.first().is_some_and(|kind| kind == "f" || kind == "d") => {}
                "-type" | "-empty" | "-nouser" | "-nogroup" | "-executable" => {
                    read.picks += usize::from(limits)
                }
                test if listed(PICKS, test) || test.starts_with("-newer") => {
                    if let Some(value) =
                        rest.split_off_first().filter(|value| limits && *value != "*")
                    {
                        read.picks += 1;
                        read.name = matches!(test, "-name" | "-iname")
                            .then_some(value.as_str())
                            .or(read.name);
                    }
                }
                _ => {}
            }
            is_negated = word == "!" || word == "-not";
        }
        read
    }

    /// A glob for what is found below a root.
    fn below(&self) -> String {
        match (self.picks, self.name) {
            (0, _) if self.is_shallow => "*".into(),
            (0, _) => "**".into(),
            (1, Some(".git")) => ".git".into(),
            (_, Some(name)) if name.len() < 256 => format!("{SOMETHING}/{name}"),
            _ => SOMETHING.into(),
        }
    }
}

impl Scanner<'_> {
    pub(super) fn find(&mut self, call: Call) -> String {
        let is_option = |word: &&String| listed("-H -L -P -E -x --", word);
        let args = &call.args[call.args.iter().take_while(is_option).count()..];
        let is_root = |word: &&String| !word.starts_with(['-', '(', '!']);
        let (roots, rest) = args.split_at(args.iter().take_while(is_root).count());
        let (expression, here) = (Expression::read(rest), [".".into()]);
        let below = expression.below();
        // find fails on an empty root, and does not fall back on `/`.
        let found = |root: &String| match value::is_opaque(root) {
            true => format!("{SOMETHING}/{below}"),
            false => format!("{root}/{below}"),
        };
        let found: Vec<String> =
            if roots.is_empty() { &here } else { roots }.iter().map(found).collect();
        expression.outputs.iter().for_each(|path| self.write(path, false));
        if expression.deletes {
            found.iter().for_each(|path| self.delete(path, expression.picks == 0));
        }
        for command in &expression.commands {
            self.for_each(command, Some("{}"), &found);
        }
        let listing = found.join("\n") + "\n";
        // A command is also a test, and usually prints in find's place.
        if expression.commands.is_empty() { listing } else { self.some_lines(&[], &listing) }
    }

    pub(super) fn fd(&mut self, call: Call) -> String {
        let mut parts = call.args.splitn(2, |word| listed("-x -X --exec --exec-batch", word));
        let valued = "-e -t -d -E -S --extension --type --max-depth --exclude --size";
        let options = Options::parse(parts.next().unwrap_or_default(), valued);
        let found = [format!("{}/{SOMETHING}", options.operands.get(1).unwrap_or(&"."))];
        if let Some(command) = parts.next() {
            let has_place = command.iter().any(|word| word.contains("{}"));
            self.for_each(command, has_place.then_some("{}"), &found);
        }
        found.concat() + "\n"
    }

    pub(super) fn xargs(&mut self, call: Call) -> String {
        let options = Options::leading(call.args, XARGS);
        if options.rest.is_empty() {
            return call.input.into();
        }
        // `-i` takes its value attached, or not at all.
        let mut own = call.args[..call.args.len() - options.rest.len()].iter();
        let attached = own.find_map(|word| word.strip_prefix("-i").filter(|text| !text.is_empty()));
        let place = (options.value("-I -J --replace").or(attached))
            .or(options.has("-i --replace").then_some("{}"));
        let by_line = place.is_some() || options.has("-0 -d --null --delimiter");
        let items = items(if options.has("-a --arg-file") { "" } else { call.input }, by_line);
        self.for_each(options.rest, place, &items)
    }

    pub(super) fn parallel(&mut self, call: Call) -> String {
        let options = Options::leading(call.args, PARALLEL);
        let mut groups = options.rest.split(|word| word.starts_with(":::"));
        let command = groups.next().unwrap_or_default().join(" ");
        let mut given: Vec<String> = groups.flatten().cloned().collect();
        if given.is_empty() {
            given = items(call.input, true);
        }
        let place = options.value("-I").unwrap_or("{}");
        for item in given {
            let quoted = quote_all(std::slice::from_ref(&item));
            if !self.spend(command.len() + command.matches(place).count() * quoted.len()) {
                break;
            }
            let text = match command.as_str() {
                "" => item,
                _ if command.contains(place) => command.replace(place, &quoted),
                _ => format!("{command} {quoted}"),
            };
            self.shell_out(&text, "");
        }
        call.output()
    }

    /// Runs `command` with each item in its `place`, or with all of them at its end.
    fn for_each(&mut self, command: &[String], place: Option<&str>, items: &[String]) -> String {
        let Some(place) = place.filter(|place| !place.is_empty()) else {
            return self.spawn(&[command, items].concat(), "");
        };
        let places: usize = command.iter().map(|word| word.matches(place).count()).sum();
        // A name that is put into shell text is code that nobody has seen.
        let is_code = |pair: &[String]| {
            pair[0].starts_with('-') && pair[0].ends_with('c') && pair[1].contains(place)
        };
        if command.windows(2).any(is_code)
            && Language::of_interpreter(canonical(base_name(&command[0]))).is_some()
        {
            self.hit(&reading::UNSEEN_CODE, "part of it is computed");
        }
        let mut output = String::new();
        for item in items {
            if !self.spend(places * item.len()) {
                break;
            }
            let words: Vec<String> = command.iter().map(|word| word.replace(place, item)).collect();
            output = value::derived([output.as_str(), &self.spawn(&words, "")]);
        }
        output
    }
}

fn items(input: &str, by_line: bool) -> Vec<String> {
    if input.trim().is_empty() || input.starts_with(FILE) || value::is_opaque(input) {
        return vec![value::not_empty(&value::derived([input]))];
    }
    let pieces = input.split(|c: char| c == '\n' || !by_line && c.is_whitespace());
    pieces.filter(|item| !item.is_empty()).map(String::from).collect()
}
