//! Visits every command of a parsed line in order, within a bound on depth and on work.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use shuck_ast::{
    BinaryOp, BuiltinCommand, Command, CompoundCommand, DeclOperand, Redirect, RedirectKind, RedirectTarget,
    SimpleCommand, Span, Stmt, StmtSeq,
};
use shuck_parser::parser::Parser;
use shuck_parser::{ShellDialect, ShellProfile};

use super::scope::Scope;
use super::{Line, UNKNOWN, guard};

/// Keeps the parser and the walk, together, within a thread's default stack.
const MAX_DEPTH: usize = 24;
const PARSER_DEPTH: usize = 16;
/// The bytes that a line may expand to, beyond a multiple of its own length.
const BASE_BUDGET: usize = 64 * 1024;
/// What a statement counts for in those bytes.
const STATEMENT_COST: usize = 8;
/// A loop is followed for this many of its values.
const MAX_LOOP_VALUES: usize = 32;

pub struct Walk {
    pub line: Line,
    pub scope: Scope,
    functions: Vec<Rc<Function>>,
    depth: usize,
    budget: usize,
    in_script: bool,
    /// Some part was left out, for a syntax error or a limit.
    incomplete: bool,
}

struct Function {
    name: String,
    body: Stmt,
    source: String,
}

impl Walk {
    pub fn over(length: usize, visit: impl FnOnce(&mut Self)) -> Line {
        let mut walk = Self {
            line: Line::default(),
            scope: Scope::default(),
            functions: Vec::new(),
            depth: 0,
            budget: length.saturating_mul(8).saturating_add(BASE_BUDGET),
            in_script: false,
            incomplete: false,
        };
        // If the parser panics, the line keeps what was found until then.
        if catch_unwind(AssertUnwindSafe(|| visit(&mut walk))).is_err() {
            tracing::warn!("the shell parser panicked on a line of {length} bytes");
        }
        walk.line
    }

    pub fn script(&mut self, text: &str) {
        let is_outermost = !std::mem::replace(&mut self.in_script, true);
        let admitted = guard::admit(text);
        let (Ok(text) | Err(text)) = &admitted;
        if admitted.is_err() {
            self.incomplete = true;
        } else if self.spend(text.len()) {
            let profile = ShellProfile::native(ShellDialect::Bash);
            let parsed =
                Parser::with_limits_and_profile(text, PARSER_DEPTH, 1000 + 4 * text.len(), profile).parse();
            self.incomplete |= parsed.is_err();
            self.sequence(&parsed.file.body, text);
        }
        if is_outermost && self.incomplete {
            self.scan_unparsed(text);
        }
    }

    /// For a line that could not be parsed: treats whatever follows an operator as a command.
    fn scan_unparsed(&mut self, text: &str) {
        for piece in text.split([';', '&', '|', '(', ')', '`', '\n', '{', '}']) {
            let words = piece.split_whitespace().map(|word| word.trim_matches(['"', '\'', '\\']).to_owned());
            let keywords = ["if", "then", "elif", "else", "do", "while", "until", "!"];
            let words: Vec<_> = words.skip_while(|word| keywords.contains(&word.as_str())).take(16).collect();
            self.judge_by_name(&words);
        }
    }

    /// Takes `amount` from the budget, and returns whether any is left.
    pub fn spend(&mut self, amount: usize) -> bool {
        self.budget = self.budget.saturating_sub(amount);
        self.incomplete |= self.budget == 0;
        self.budget > 0
    }

    pub fn deeper(&mut self, visit: impl FnOnce(&mut Self)) {
        if self.depth >= MAX_DEPTH {
            self.incomplete = true;
        } else if self.spend(STATEMENT_COST) {
            self.depth += 1;
            visit(self);
            self.depth -= 1;
        }
    }

    /// Forgets the directory and the variables afterwards, as the end of a process does.
    pub fn subshell(&mut self, visit: impl FnOnce(&mut Self)) {
        let mark = self.scope.mark();
        visit(self);
        self.scope.restore(mark);
    }

    pub fn sequence(&mut self, body: &StmtSeq, source: &str) {
        body.iter().for_each(|statement| self.statement(statement, source));
    }

    fn statement(&mut self, statement: &Stmt, source: &str) {
        self.deeper(|walk| {
            let redirects = statement.redirects.iter();
            let input = redirects.filter_map(|redirect| walk.redirect(redirect, source)).last();
            walk.command(&statement.command, input.as_deref(), source);
        });
    }

    /// Returns the text that a here-document or a here-string gives as input.
    fn redirect(&mut self, redirect: &Redirect, source: &str) -> Option<String> {
        let target = match &redirect.target {
            RedirectTarget::Heredoc(document) => return Some(self.here_document(&document.body, source)),
            RedirectTarget::Word(word) => self.text(word, source),
        };
        match redirect.kind {
            RedirectKind::HereString => return Some(target),
            RedirectKind::DupOutput if target.chars().all(|c| c.is_ascii_digit() || c == '-') => {}
            RedirectKind::Input | RedirectKind::DupInput => {}
            _ => self.wrote(&target),
        }
        None
    }

    fn command(&mut self, command: &Command, input: Option<&str>, source: &str) {
        match command {
            Command::Simple(simple) => self.simple(simple, input, source),
            Command::Binary(_) => self.chain(command, source),
            Command::Compound(compound) => self.compound(compound, source),
            Command::Decl(declaration) => {
                for operand in &declaration.operands {
                    match operand {
                        DeclOperand::Assignment(assignment) => self.assign(assignment, source),
                        DeclOperand::Dynamic(word) => drop(self.text(word, source)),
                        DeclOperand::Flag(_) | DeclOperand::Name(_) => {}
                    }
                }
            }
            Command::Builtin(BuiltinCommand::Exit(exit)) => drop(self.words(&exit.code, source)),
            Command::Builtin(BuiltinCommand::Return(exit)) => drop(self.words(&exit.code, source)),
            Command::Builtin(_) => {}
            Command::Function(function) => {
                for name in function.static_names() {
                    if self.spend(source.len() / 8) {
                        let (name, body) = (name.as_str().to_owned(), (*function.body).clone());
                        self.functions.push(Rc::new(Function { name, body, source: source.to_owned() }));
                    }
                }
            }
            Command::AnonymousFunction(function) => self.statement(&function.body, source),
        }
    }

    /// `a && b | c` nests to the left, as deep as it is long, so it is unrolled and not descended.
    fn chain(&mut self, mut command: &Command, source: &str) {
        let mut links = Vec::new();
        while let Command::Binary(binary) = command {
            let piped = matches!(binary.op, BinaryOp::Pipe | BinaryOp::PipeAll);
            links.push((&binary.right, piped));
            command = &binary.left.command;
            if !matches!(command, Command::Binary(_)) || !binary.left.redirects.is_empty() {
                links.push((&binary.left, piped));
                break;
            }
        }
        for (statement, piped) in links.into_iter().rev() {
            if piped {
                self.subshell(|walk| walk.statement(statement, source));
            } else {
                self.statement(statement, source);
            }
        }
    }

    fn simple(&mut self, simple: &SimpleCommand, input: Option<&str>, source: &str) {
        let words = self.words(std::iter::once(&simple.name).chain(&simple.args), source);
        let assign = |walk: &mut Self| simple.assignments.iter().for_each(|each| walk.assign(each, source));
        let Some((name, arguments)) = words.split_first().filter(|(name, _)| !name.is_empty()) else {
            return assign(self);
        };
        if let Some(function) =
            self.functions.iter().rev().take(64).find(|known| known.name == *name).cloned()
        {
            let callers = self.scope.get("@").map_or_else(|| UNKNOWN.to_string(), str::to_owned);
            self.scope.set_arguments(arguments);
            self.statement(&function.body, &function.source);
            self.scope.set("@", callers);
        } else if simple.assignments.is_empty() {
            self.run(&words, input);
        } else {
            self.subshell(|walk| {
                assign(walk);
                walk.run(&words, input);
            });
        }
    }

    fn compound(&mut self, compound: &CompoundCommand, source: &str) {
        let mut all = |bodies: &[&StmtSeq]| bodies.iter().for_each(|body| self.sequence(body, source));
        match compound {
            CompoundCommand::If(choice) => {
                all(&[&choice.condition, &choice.then_branch]);
                choice.elif_branches.iter().for_each(|(condition, body)| all(&[condition, body]));
                choice.else_branch.iter().for_each(|body| all(&[body]));
            }
            CompoundCommand::While(repeat) => all(&[&repeat.condition, &repeat.body]),
            CompoundCommand::Until(repeat) => all(&[&repeat.condition, &repeat.body]),
            CompoundCommand::Select(select) => all(&[&select.body]),
            CompoundCommand::BraceGroup(body) => all(&[body]),
            CompoundCommand::Subshell(body) => self.subshell(|walk| walk.sequence(body, source)),
            CompoundCommand::For(each) => {
                let mut values = self.words(each.words.iter().flatten(), source);
                if values.is_empty() {
                    values.push(UNKNOWN.to_string());
                }
                for value in values.into_iter().take(MAX_LOOP_VALUES) {
                    if let Some(name) = each.targets.first().and_then(|target| target.name.as_ref()) {
                        self.scope.set(name.as_str(), value);
                    }
                    self.sequence(&each.body, source);
                }
            }
            CompoundCommand::ArithmeticFor(each) => {
                for span in [each.init_span, each.condition_span, each.step_span] {
                    self.arithmetic(span, source);
                }
                self.sequence(&each.body, source);
            }
            CompoundCommand::Case(case) => {
                self.text(&case.word, source);
                for item in &case.cases {
                    item.patterns.iter().for_each(|pattern| self.pattern(pattern, source));
                    self.sequence(&item.body, source);
                }
            }
            CompoundCommand::Arithmetic(sum) => self.arithmetic(sum.expr_span, source),
            CompoundCommand::Conditional(test) => self.condition(&test.expression, source),
            CompoundCommand::Time(time) => {
                time.command.iter().for_each(|timed| self.statement(timed, source))
            }
            CompoundCommand::Coproc(process) => self.statement(&process.body, source),
            // These are zsh's.
            CompoundCommand::Repeat(_) | CompoundCommand::Foreach(_) | CompoundCommand::Always(_) => {}
        }
    }

    /// Only the substitutions in it matter, and the parser gives those for an expansion.
    fn arithmetic(&mut self, span: Option<Span>, source: &str) {
        let text =
            span.and_then(|span| source.get(span.start.offset()..span.end.offset())).unwrap_or_default();
        if text.contains("$(") || text.contains('`') {
            self.script(&format!(": $(( {text} ))"));
        }
    }
}
