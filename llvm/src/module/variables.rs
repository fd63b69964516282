//! The variables of the source that values hold, by the records of debug information.

use rustc_hash::FxHashMap;
use vplan_ir::Value;

use super::Module;
use crate::ReadFunction;
use crate::lexer::{Lexer, Span, Token};
use crate::spelling::unquote;

impl Module<'_> {
    /// Renames each value of one of its functions after the variable of the source that it holds, where a `#dbg_value`
    /// record tells. Of several, the first counts: later ones are copies, such as the parameters of inlined calls.
    pub fn name_after_variables(&self, read: &mut ReadFunction) {
        let mut names: FxHashMap<Value, String> = FxHashMap::default();
        for &(span, value, _) in &read.source.weak_uses {
            if !names.contains_key(&value) {
                names.extend(self.variable_after(span).map(|name| (value, name)));
            }
        }
        for (value, name) in names {
            if read.function.has_value(value) {
                read.function.set_value_name(value, &name);
            }
        }
    }

    /// The name of `!7`, if the value at `span` is followed by `, !7, !DIExpression()`. With any
    /// other expression, the value is only a part of the variable or a step towards it.
    fn variable_after(&self, span: Span) -> Option<String> {
        let mut lexer = Lexer::new(self.text, span.end);
        if !lexer.eat(Token::Comma) || lexer.token != Token::Node {
            return None;
        }
        let variable = lexer.id().ok()?;
        lexer.advance();
        for expected in [",", "!DIExpression", "(", ")"] {
            if lexer.spelling() != expected {
                return None;
            }
            lexer.advance();
        }
        Some(unquote(self.field(variable, "name:")?.spelling()).into_owned())
    }
}
