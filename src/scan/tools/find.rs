//! Programs that run a command for each of many things: find, fd, xargs and parallel.

use super::{Call, Options, canonical};
use crate::scan::language::Language;
use crate::scan::options::Name;
use crate::scan::rules::reading;
use crate::scan::scanner::Scanner;
use crate::scan::text::{base_name, listed, quote_all, unescape};
use crate::scan::usage::{Usage, bundled, getopt};
use crate::scan::value::{self, FILE, SOMETHING};

/// Tests that take a value, and pick some files out of all.
const PICKS: &str = "-name -iname -path -ipath -wholename -iwholename -regex -iregex -lname \
    -ilname -mtime -atime -ctime -mmin -amin -cmin -newer -anewer -cnewer -size -perm -user -group \
    -uid -gid -inum -links -samefile -used -xtype -fstype";
const XARGS: Usage = getopt(
    "xargs",
    "-a|--arg-file= -d|--delimiter= -E= -e|--eof=? -I= -i|--replace=? -J= -L= -l|--max-lines=? \
        -n|--max-args= -P|--max-procs= -R= -S= -s|--max-chars= --process-slot-var= -0|--null",
);
const PARALLEL: Usage = bundled(
    "parallel",
    "-j|-P|--jobs|--max-procs= -n|--max-args= -N|--max-replace-args= -L= -I= -a|--arg-file= \
        -S|--sshlogin= -d|--delimiter= -C|--colsep= -E= -J|--profile= -s|--max-chars= --delay= \
        --timeout= --joblog= --results= --halt= --retries= --workdir|--wd= --tagstring= --env= \
        --sshloginfile|--slf= --block= --load= --memfree= --nice= --tmpdir= --header= --id= \
        --basefile= --return= --trc= --ssh= -q|--quote",
);
const FD: Usage = bundled(
    "fd",
    "-e|--extension= -t|--type= -d|--max-depth= -E|--exclude= -S|--size= -c|--color= -j|--threads= \
        -o|--owner= --min-depth= --changed-within= --changed-before= -x|--exec|-X|--exec-batch=",
);
const MOST_COMBINATIONS: usize = 256;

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
        let all = Options::parse(call.args, &FD);
        let exec = all.given.iter().find(
            |given| matches!(given.name, Name::Described(names, _) if names.starts_with("-x")),
        );
        let own = Options::parse(&call.args[..exec.map_or(call.args.len(), |exec| exec.at)], &FD);
        let found = [format!("{}/{SOMETHING}", own.operands.get(1).unwrap_or(&"."))];
        if let Some(exec) = exec {
            let mut command = call.args[exec.at + 1..].to_vec();
            // The program may be attached to the option.
            if exec.value.is_some_and(|program| {
                call.args.get(exec.at + 1).is_none_or(|next| !std::ptr::eq(&**next, program))
            }) {
                command.splice(..0, exec.value.map(String::from));
            }
            let has_place = command.iter().any(|word| word.contains("{}"));
            self.for_each(&command, has_place.then_some("{}"), &found);
        }
        found.concat() + "\n"
    }

    pub(super) fn xargs(&mut self, call: Call) -> String {
        let options = Options::leading(call.args, &XARGS);
        if options.rest.is_empty() {
            return call.input.into();
        }
        // What it adds may be an option of theirs that runs a program.
        self.found.changes |=
            (call.input.is_empty() || call.input.starts_with(FILE) || value::is_opaque(call.input))
                && listed("find fd sed awk", canonical(base_name(&options.rest[0])));
        let place = options.value("-I -J --replace").or(options.has("--replace").then_some("{}"));
        let mut input = if options.has("--arg-file") { "" } else { call.input }.to_owned();
        let delimiter = options.value("--delimiter").map(unescape).filter(|text| !text.is_empty());
        if let Some(delimiter) = &delimiter {
            input = input.replace(delimiter, "\n");
        }
        let is_raw = delimiter.is_some() || options.has("--null");
        let mut items = items(&input, is_raw || place.is_some());
        // Otherwise xargs takes quotes off, much as a shell does.
        if !is_raw && value::is_known(&input) && input.contains(['\'', '"', '\\']) {
            let unquoted = input.lines().filter_map(shlex::split);
            items = match place {
                Some(_) => unquoted.map(|words| words.join(" ")).collect(),
                None => unquoted.flatten().collect(),
            };
        }
        let count = options.value("--max-args").and_then(|count| count.parse().ok());
        match count.or(options.has("-L --max-lines").then_some(1)) {
            Some(count @ 1..) if place.is_none() && items.len() > count => {
                let groups: Vec<Vec<String>> = match options.has("--max-args") {
                    true => items.chunks(count).map(Vec::from).collect(),
                    false => input.lines().filter_map(shlex::split).collect(),
                };
                let outputs: Vec<_> =
                    groups.iter().map(|group| self.for_each(options.rest, None, group)).collect();
                value::derived(outputs.iter().map(String::as_str))
            }
            _ => self.for_each(options.rest, place, &items),
        }
    }

    pub(super) fn parallel(&mut self, call: Call) -> String {
        let options = Options::leading(call.args, &PARALLEL);
        let mut groups = options.rest.split(|word| word.starts_with(":::"));
        let command = groups.next().unwrap_or_default();
        let marks = options.rest.iter().filter(|word| word.starts_with(":::"));
        let from_file = |(group, mark): (&[String], &String)| match mark.starts_with("::::") {
            true => items("", true),
            false => group.to_vec(),
        };
        let mut sources: Vec<Vec<String>> = groups.zip(marks).map(from_file).collect();
        if sources.is_empty() {
            sources.push(items(if options.has("--arg-file") { "" } else { call.input }, true));
        }
        let place = options.value("-I").filter(|place| !place.is_empty()).unwrap_or("{}");
        for row in combinations(&sources) {
            let fill = |word: &str, quote: fn(&[String]) -> String| {
                let numbered = row.iter().zip(1..).take(9);
                numbered.fold(word.replace(place, &quote(&row)), |word, (item, number)| {
                    word.replace(&format!("{{{number}}}"), &quote(std::slice::from_ref(item)))
                })
            };
            let (text, size) =
                (command.join(" "), row.iter().map(|item| item.len() + 3).sum::<usize>());
            if !self.spend(
                text.len() + (text.matches('{').count() + text.matches(place).count() + 1) * size,
            ) {
                break;
            }
            let has_place = fill(&text, quote_all) != text;
            let added = if has_place { &[] } else { &row[..] };
            if command.is_empty() {
                self.shell_out(&row.join(" "), "");
            } else if !options.has("--quote") {
                self.shell_out(&format!("{} {}", fill(&text, quote_all), quote_all(added)), "");
            }
            // Its words stay apart under `--quote`, and under the parallel of moreutils.
            if options.has("--quote") || command.iter().skip(1).any(|word| word.contains(' ')) {
                let words = command.iter().map(|word| fill(word, |items| items.join(" ")));
                self.spawn(&words.chain(added.iter().cloned()).collect::<Vec<_>>(), "");
            }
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

/// One item from each source, in every way. Past the limit, each item only comes once.
fn combinations(sources: &[Vec<String>]) -> Vec<Vec<String>> {
    let count =
        sources.iter().try_fold(1_usize, |count, source| count.checked_mul(source.len().max(1)));
    if sources.len() > 8 || count.is_none_or(|count| count > MOST_COMBINATIONS) {
        return sources.iter().flatten().map(|item| vec![item.clone()]).collect();
    }
    sources.iter().filter(|source| !source.is_empty()).fold(vec![Vec::new()], |rows, source| {
        let longer = |row: &Vec<String>| {
            source
                .iter()
                .map(|item| [&row[..], std::slice::from_ref(item)].concat())
                .collect::<Vec<_>>()
        };
        rows.iter().flat_map(longer).collect()
    })
}
