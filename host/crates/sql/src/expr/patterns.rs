//! `LIKE ... ESCAPE '!'`. DataFusion knows only the backslash as an escape, so a constant pattern is spelled anew with that.

use datafusion::common::{DFSchema, Result, plan_err};
use datafusion::logical_expr::{Expr, lit};

pub fn escape_with_backslash(mut expr: Expr, _: &DFSchema) -> Result<Expr> {
    let Expr::Like(like) = &mut expr else { return Ok(expr) };
    let Some(escape) = like.escape_char.filter(|escape| *escape != '\\') else { return Ok(expr) };
    let Some(pattern) = like.pattern.as_literal().and_then(|pattern| pattern.try_as_str().flatten()) else {
        return plan_err!("the pattern of a LIKE must be a constant, unless its ESCAPE is a backslash");
    };
    let mut respelled = String::new();
    let mut letters = pattern.chars();
    while let Some(mut letter) = letters.next() {
        let is_escaped = letter == escape;
        if is_escaped {
            let Some(next) = letters.next() else { return plan_err!("the pattern '{pattern}' ends in its ESCAPE") };
            letter = next;
        }
        if letter == '\\' || (is_escaped && matches!(letter, '%' | '_')) {
            respelled.push('\\');
        }
        respelled.push(letter);
    }
    *like.pattern = lit(respelled);
    like.escape_char = None;
    Ok(expr)
}
