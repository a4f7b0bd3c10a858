//! In SQL, a pattern of LIKE has the escape that its ESCAPE names, or none. DataFusion's is always the backslash, so patterns
//! are spelled anew for that.

use datafusion::common::{DFSchema, Result, plan_err};
use datafusion::functions::string::expr_fn::replace;
use datafusion::logical_expr::{Expr, ExprSchemable, lit};

pub fn escape_with_backslash(mut expr: Expr, schema: &DFSchema) -> Result<Expr> {
    let Expr::Like(like) = &mut expr else { return Ok(expr) };
    let escape = like.escape_char;
    if escape == Some('\\') || !like.pattern.get_type(schema).is_ok_and(|ty| ty.is_string()) {
        return Ok(expr);
    }
    let Some(pattern) = like.pattern.as_literal().and_then(|pattern| pattern.try_as_str().flatten()) else {
        if escape.is_some() {
            return plan_err!("the pattern of a LIKE with an ESCAPE must be a constant, unless that is a backslash");
        }
        *like.pattern = replace(std::mem::take(&mut like.pattern), lit("\\"), lit("\\\\"));
        return Ok(expr);
    };
    let mut respelled = String::new();
    let mut letters = pattern.chars();
    while let Some(mut letter) = letters.next() {
        let is_escaped = Some(letter) == escape;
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
