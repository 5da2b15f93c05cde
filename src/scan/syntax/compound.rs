//! Groups, loops and conditionals.

use super::parser::{Parsed, Parser, never_closed};
use super::{Node, Word, literal, name_length};

impl Parser<'_> {
    pub(super) fn sees_compound(&self) -> bool {
        let keyword = self.token();
        self.sees("(")
            || matches!(keyword, "{" | "[[" | "if" | "while" | "until" | "for" | "select" | "case")
    }

    /// The command, and whether it runs in a subshell.
    pub(super) fn compound(&mut self) -> Parsed<(Node, bool)> {
        let (start, keyword) = (self.at, self.token());
        if self.sees_arithmetic() && !self.dash_would_run_it() {
            return Ok((Node::Words([self.arithmetic()?].into()), false));
        }
        if self.eat("(") {
            let body = self.list()?;
            return if self.eat(")") { Ok((body, true)) } else { Err(self.unclosed("(", start)) };
        }
        self.eat_keyword(keyword);
        let body = match keyword {
            "{" => self.list_until("}", "{", start),
            "[[" => self.test(start),
            "if" => self.conditional(start),
            "case" => self.case(start),
            "for" | "select" => self.for_loop(start),
            _ => {
                let condition = self.list_until("do", keyword, start)?;
                let body = Node::Choice([self.list_until("done", keyword, start)?].into());
                Ok(Node::List([condition, body].into()))
            }
        };
        Ok((body?, false))
    }

    /// dash has no `((`, and reads `((rm -r x))` as a command in two subshells.
    fn dash_would_run_it(&self) -> bool {
        let inner = self.rest()[2..].trim_start_matches(' ');
        let (name, rest) = inner.split_at(name_length(inner));
        let starts_argument = |rest: &str| match rest.trim_start_matches(' ').as_bytes() {
            [b'-', next, ..] => next.is_ascii_alphabetic(),
            [first, ..] => first.is_ascii_alphabetic(),
            [] => false,
        };
        !name.is_empty() && rest.starts_with(' ') && starts_argument(rest)
    }

    fn list_until(&mut self, closing: &str, opening: &str, start: usize) -> Parsed<Node> {
        let list = self.list()?;
        if self.eat_keyword(closing) { Ok(list) } else { Err(self.unclosed(opening, start)) }
    }

    pub(super) fn unclosed(&self, opening: &str, start: usize) -> super::Error {
        if self.peek().is_none() { never_closed(opening, start) } else { self.unexpected() }
    }

    fn conditional(&mut self, start: usize) -> Parsed<Node> {
        let condition = self.list_until("then", "if", start)?;
        let mut arms = vec![self.list()?];
        while self.eat_keyword("elif") {
            arms.push(Node::List([self.list_until("then", "if", start)?, self.list()?].into()));
        }
        self.eat_keyword("else");
        arms.push(self.list_until("fi", "if", start)?);
        Ok(Node::List([condition, Node::Choice(arms.into())].into()))
    }

    fn for_loop(&mut self, start: usize) -> Parsed<Node> {
        let (name, values) = if self.sees("((") {
            (String::new(), Some([self.arithmetic()?].into()))
        } else {
            let name = literal(&self.required_word()?).unwrap_or_default();
            self.skip_newlines()?;
            (name, self.eat_keyword("in").then(|| self.words()).transpose()?)
        };
        self.skip_blanks();
        self.eat(";");
        self.skip_newlines()?;
        let body = if self.eat_keyword("do") {
            self.list_until("done", "for", start)?
        } else if self.eat_keyword("{") {
            self.list_until("}", "for", start)?
        } else {
            return Err(self.unclosed("for", start));
        };
        Ok(Node::For { name, values, body: body.into() })
    }

    fn words(&mut self) -> Parsed<Box<[Word]>> {
        let mut words = Vec::new();
        while let Some(word) = self.word()? {
            words.push(word);
            self.skip_blanks();
        }
        Ok(words.into())
    }

    fn case(&mut self, start: usize) -> Parsed<Node> {
        let (mut words, mut arms) = (vec![self.required_word()?], Vec::new());
        self.skip_newlines()?;
        if !self.eat_keyword("in") {
            return Err(self.unclosed("case", start));
        }
        loop {
            self.skip_newlines()?;
            if self.eat_keyword("esac") {
                return Ok(Node::List(
                    [Node::Words(words.into()), Node::Choice(arms.into())].into(),
                ));
            }
            self.eat("(");
            loop {
                self.skip_blanks();
                words.extend(self.words()?);
                if !self.eat("|") {
                    break;
                }
            }
            if !self.eat(")") {
                return Err(self.unclosed("case", start));
            }
            arms.push(self.list()?);
            if !(self.eat(";;&") || self.eat(";;") || self.eat(";&") || self.token() == "esac") {
                return Err(self.unclosed("case", start));
            }
        }
    }

    /// `[[ … ]]`, where brackets and bars are operators of the test, or part of a pattern.
    fn test(&mut self, start: usize) -> Parsed<Node> {
        let mut words = Vec::new();
        loop {
            self.skip_newlines()?;
            if self.eat_keyword("]]") {
                return Ok(Node::Words(words.into()));
            }
            if self.eat_keyword("=~") {
                words.push(self.regular_expression()?);
            } else if let Some(word) = self.word()? {
                words.push(word);
            } else if matches!(self.peek(), None | Some(b';')) {
                return Err(self.unclosed("[[", start));
            } else {
                self.at += 1;
            }
        }
    }
}
