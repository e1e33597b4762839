//! Words as the shell would expand them, visiting the commands that are substituted on the way.

use std::borrow::Cow;

use shuck_ast::{
    ArrayElem, Assignment, AssignmentValue, BourneParameterExpansion, Command, ConditionalExpr, HeredocBody,
    HeredocBodyPart, LiteralText, ParameterExpansion, ParameterOp, Pattern, PatternPart, StmtSeq, VarRef,
    Word, WordPart, WordPartNode,
};

use super::UNKNOWN;
use super::scope::WORD_SEPARATOR;
use super::walk::Walk;

#[derive(Clone, Copy, PartialEq)]
enum Blanks {
    Split,
    Keep,
    /// Kept, by double quotes.
    Quoted,
}

impl Walk {
    /// The arguments that `words` become.
    pub fn words<'w>(&mut self, words: impl IntoIterator<Item = &'w Word>, source: &str) -> Vec<String> {
        let words = words.into_iter();
        let mut expanded = Vec::with_capacity(words.size_hint().0);
        for word in words {
            let mut text = String::new();
            self.parts(&word.parts, Blanks::Split, source, &mut text);
            if text.contains(WORD_SEPARATOR) {
                expanded
                    .extend(text.split(WORD_SEPARATOR).filter(|field| !field.is_empty()).map(str::to_owned));
            } else if !text.is_empty() || word.has_quoted_parts() {
                expanded.push(text);
            }
        }
        expanded
    }

    /// A word in a place where the shell does not split it.
    pub fn text(&mut self, word: &Word, source: &str) -> String {
        let mut text = String::new();
        self.parts(&word.parts, Blanks::Keep, source, &mut text);
        text
    }

    pub fn assign(&mut self, assignment: &Assignment, source: &str) {
        let name = assignment.target.name.as_str();
        let mut value = String::new();
        self.words(assignment.target.subscript.iter().filter_map(|index| index.word_ast()), source);
        if assignment.append {
            self.variable(name, Blanks::Keep, &mut value);
        }
        match &assignment.value {
            AssignmentValue::Scalar(word) => self.parts(&word.parts, Blanks::Keep, source, &mut value),
            AssignmentValue::Compound(array) => {
                for element in &array.elements {
                    let (ArrayElem::Sequential(item)
                    | ArrayElem::Keyed { value: item, .. }
                    | ArrayElem::KeyedAppend { value: item, .. }) = element;
                    value.push(WORD_SEPARATOR);
                    self.parts(&item.word.parts, Blanks::Split, source, &mut value);
                }
            }
        }
        self.scope.set(name, value);
    }

    pub fn here_document(&mut self, body: &HeredocBody, source: &str) -> String {
        let mut text = String::new();
        for part in &body.parts {
            match &part.kind {
                HeredocBodyPart::Literal(literal) => self.push(literal.as_str(source, part.span), &mut text),
                HeredocBodyPart::Variable(name) => self.variable(name.as_str(), Blanks::Keep, &mut text),
                HeredocBodyPart::CommandSubstitution { body, .. } => self.substitute(body, source, &mut text),
                HeredocBodyPart::ArithmeticExpansion { expression_word_ast, .. } => {
                    self.opaque([&**expression_word_ast], source, &mut text);
                }
                HeredocBodyPart::Parameter(parameter) => {
                    self.parameter(parameter, Blanks::Keep, source, &mut text)
                }
            }
        }
        text
    }

    pub fn condition(&mut self, expression: &ConditionalExpr, source: &str) {
        let mut pending = vec![expression];
        while let Some(expression) = pending.pop() {
            match expression {
                ConditionalExpr::Binary(both) => pending.extend([&*both.right, &*both.left]),
                ConditionalExpr::Unary(one) => pending.push(&one.expr),
                ConditionalExpr::Parenthesized(one) => pending.push(&one.expr),
                ConditionalExpr::Word(word) | ConditionalExpr::Regex(word) => drop(self.text(word, source)),
                ConditionalExpr::Pattern(pattern) => self.pattern(pattern, source),
                ConditionalExpr::VarRef(_) => {}
            }
        }
    }

    pub fn pattern(&mut self, pattern: &Pattern, source: &str) {
        for part in &pattern.parts {
            if let PatternPart::Word(word) = &part.kind {
                self.deeper(|walk| drop(walk.text(word, source)));
            }
        }
    }

    fn parts(&mut self, parts: &[WordPartNode], blanks: Blanks, source: &str, out: &mut String) {
        for part in parts {
            match &part.kind {
                WordPart::Literal(raw @ LiteralText::Source) if blanks != Blanks::Quoted => {
                    self.push(&unescaped(raw.as_str(source, part.span)), out)
                }
                WordPart::Literal(literal) => self.push(literal.as_str(source, part.span), out),
                WordPart::SingleQuoted { value, .. } => self.push(value.slice(source), out),
                WordPart::DoubleQuoted { parts, .. } => self.parts(parts, Blanks::Quoted, source, out),
                WordPart::Variable(name) => self.variable(name.as_str(), blanks, out),
                WordPart::ArrayAccess(reference) => self.reference(reference, blanks, source, out),
                WordPart::Parameter(parameter) => self.parameter(parameter, blanks, source, out),
                WordPart::ParameterExpansion { reference, operator, operand_word_ast, .. } => {
                    self.operation(reference, operator, operand_word_ast.as_deref(), source, out);
                }
                WordPart::CommandSubstitution { body, .. } | WordPart::ProcessSubstitution { body, .. } => {
                    self.substitute(body, source, out);
                }
                WordPart::ArithmeticExpansion { expression_word_ast, .. } => {
                    self.opaque([&**expression_word_ast], source, out);
                }
                _ => out.push(UNKNOWN),
            }
        }
    }

    fn push(&mut self, text: &str, out: &mut String) {
        if self.spend(text.len() + 1) {
            out.push_str(text);
        }
    }

    fn variable(&mut self, name: &str, blanks: Blanks, out: &mut String) {
        let affordable = self.spend(self.scope.get(name).map_or(0, str::len) + 1);
        match self.scope.get(name).filter(|_| affordable) {
            Some(value) if blanks == Blanks::Split => {
                out.extend(value.chars().map(|c| if c.is_ascii_whitespace() { WORD_SEPARATOR } else { c }));
            }
            Some(value) => out.push_str(value),
            None => out.push(UNKNOWN),
        }
    }

    fn reference(&mut self, reference: &VarRef, blanks: Blanks, source: &str, out: &mut String) {
        match reference.subscript.as_deref().filter(|subscript| !subscript.is_array_selector()) {
            Some(subscript) => self.opaque(subscript.word_ast(), source, out),
            None => self.variable(reference.name.as_str(), blanks, out),
        }
    }

    fn parameter(&mut self, parameter: &ParameterExpansion, blanks: Blanks, source: &str, out: &mut String) {
        match parameter.bourne() {
            Some(BourneParameterExpansion::Access { reference }) => {
                self.reference(reference, blanks, source, out)
            }
            Some(BourneParameterExpansion::Operation { reference, operator, operand_word_ast, .. }) => {
                self.operation(reference, operator, operand_word_ast.as_deref(), source, out);
            }
            Some(other) => {
                let inner = [other.operand_word_ast(), other.offset_word_ast(), other.length_word_ast()];
                self.opaque(inner.into_iter().flatten(), source, out);
            }
            None => out.push(UNKNOWN),
        }
    }

    fn operation(
        &mut self,
        of: &VarRef,
        operator: &ParameterOp,
        operand: Option<&Word>,
        source: &str,
        out: &mut String,
    ) {
        let name = of.name.as_str();
        let is_set = self.scope.get(name).is_some_and(|value| !value.is_empty());
        match (operator, operand) {
            (ParameterOp::UseDefault | ParameterOp::AssignDefault | ParameterOp::Error, _) if is_set => {
                self.variable(name, Blanks::Keep, out);
            }
            (ParameterOp::UseDefault | ParameterOp::AssignDefault, Some(default)) => {
                self.deeper(|walk| walk.parts(&default.parts, Blanks::Keep, source, out));
            }
            (
                ParameterOp::ReplaceFirst { replacement_word_ast, .. }
                | ParameterOp::ReplaceAll { replacement_word_ast, .. },
                _,
            ) => self.opaque([&**replacement_word_ast], source, out),
            (
                ParameterOp::RemovePrefixShort { pattern }
                | ParameterOp::RemovePrefixLong { pattern }
                | ParameterOp::RemoveSuffixShort { pattern }
                | ParameterOp::RemoveSuffixLong { pattern },
                _,
            ) => {
                self.pattern(pattern, source);
                out.push(UNKNOWN);
            }
            _ => self.opaque(operand, source, out),
        }
    }

    /// Appends an unknown value, after visiting the commands that are substituted in `inner`.
    fn opaque<'w>(&mut self, inner: impl IntoIterator<Item = &'w Word>, source: &str, out: &mut String) {
        self.deeper(|walk| drop(walk.words(inner, source)));
        out.push(UNKNOWN);
    }

    fn substitute(&mut self, body: &StmtSeq, source: &str, out: &mut String) {
        self.subshell(|walk| walk.sequence(body, source));
        match self.predicted_output(body, source) {
            Some(output) => self.push(&output, out),
            None => out.push(UNKNOWN),
        }
    }

    /// What the few commands that only name a program or a path would print.
    fn predicted_output(&mut self, body: &StmtSeq, source: &str) -> Option<String> {
        let [statement] = body.as_slice() else { return None };
        let Command::Simple(simple) = &statement.command else { return None };
        let name = simple.name.try_static_text(source)?;
        let mut last = None;
        if matches!(&*name, "which" | "command" | "realpath" | "readlink" | "echo") {
            self.deeper(|walk| last = walk.words(simple.args.last(), source).pop());
        }
        let first = simple.args.first().and_then(|word| word.try_static_text(source));
        match (&*name, simple.args.len(), first.as_deref()) {
            ("pwd", ..) => Some(self.scope.resolve(".")),
            ("which" | "echo", 1, _) | ("command", 2, Some("-v")) => last,
            ("realpath", ..) | ("readlink", 2, Some("-f" | "-m" | "-e")) => Some(self.scope.resolve(&last?)),
            _ => None,
        }
    }
}

/// The parser leaves the backslashes in an unquoted literal that it did not have to rebuild.
fn unescaped(raw: &str) -> Cow<'_, str> {
    if !raw.contains('\\') {
        return raw.into();
    }
    let mut escaped = false;
    let is_kept = |c: &char| {
        let was_escaped = std::mem::take(&mut escaped);
        escaped = *c == '\\' && !was_escaped;
        !(escaped || (was_escaped && *c == '\n'))
    };
    raw.chars().filter(is_kept).collect()
}
