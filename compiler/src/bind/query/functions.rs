//! Calls of scalar functions. Most are bound by their signature in `dialects`. Those listed here are rewritten into
//! other operations, or need argument conversions that a signature cannot express.

use downdraft_dialects::functions::{Last, Parameter, Signature};
use downdraft_dialects::values::number_pattern::NumberPattern;
use downdraft_dialects::{DatePart, Function as F, MAX_PRECISION, Type, Value};
use itertools::Itertools;

use super::coerce::cast;
use super::operand::{self, constant_integer, constant_text, spelled, text_literal};
use super::pattern::regex_flags;
use super::{Typed, arithmetic, binary, date_diff, interval, json, misfit, predicate, unsupported, zone};
use crate::ir::Expr;

type Check = fn(Expr) -> Typed;

const ANY: Check = Ok;
const CONDITION: Check = operand::boolean;
const DOUBLE: Check = operand::double;
const INSTANT: Check = operand::date_or_timestamp;
const INTEGER: Check = operand::integer;
const JSON: Check = json::document;
const NUMBER: Check = operand::number;
const OFFSET: Check = operand::text_offset;
const TEXT: Check = operand::text;

pub(super) struct Rewrite {
    names: &'static [&'static str],
    parameters: &'static [Check],
    is_last_optional: bool,
    last_repeats: bool,
    build: fn(Vec<Expr>) -> Typed,
}

const fn takes(names: &'static [&str], parameters: &'static [Check], build: fn(Vec<Expr>) -> Typed) -> Rewrite {
    Rewrite { names, parameters, is_last_optional: false, last_repeats: false, build }
}

impl Rewrite {
    const fn last_optional(self) -> Self {
        Self { is_last_optional: true, ..self }
    }

    const fn last_repeats(self) -> Self {
        Self { last_repeats: true, ..self }
    }
}

/// What a name in a call refers to.
pub(super) enum Callee {
    Described(F, Signature),
    Rewritten(&'static Rewrite),
}

impl Callee {
    pub fn check(&self, position: usize, argument: Expr) -> Typed {
        match self {
            Self::Rewritten(rewrite) => rewrite.parameters[position.min(rewrite.parameters.len() - 1)](argument),
            Self::Described(_, signature) => match signature.parameters[position] {
                Parameter::Boolean => CONDITION(argument),
                Parameter::Integer => INTEGER(argument),
                Parameter::Offset => OFFSET(argument),
                Parameter::Double => DOUBLE(argument),
                Parameter::Text => TEXT(argument),
                Parameter::DateOrTimestamp => INSTANT(argument),
            },
        }
    }

    pub fn apply(&self, arguments: Vec<Expr>) -> Typed {
        match self {
            Self::Rewritten(rewrite) => (rewrite.build)(arguments),
            Self::Described(function, _) => described(*function, arguments),
        }
    }
}

const REWRITES: &[Rewrite] = &[
    takes(&["coalesce"], &[ANY], |args| alike(F::Coalesce, args)).last_repeats(),
    takes(&["nvl", "ifnull"], &[ANY, ANY], |args| alike(F::Coalesce, args)),
    takes(&["nvl2"], &[ANY, ANY, ANY], |mut args| choose(vec![args.remove(0).is_null().negated()], args)),
    takes(&["nullif"], &[ANY, ANY], nullif),
    takes(&["greatest"], &[ANY], |args| alike(F::Greatest, args)).last_repeats(),
    takes(&["least"], &[ANY], |args| alike(F::Least, args)).last_repeats(),
    takes(&["ifthenelse"], &[CONDITION, ANY, ANY], |mut args| choose(vec![args.remove(0)], args)),
    takes(&["decode"], &[ANY, ANY, ANY], decode).last_repeats(),
    takes(&["num_nulls"], &[ANY], |args| count_true(args.into_iter().map(Expr::is_null))).last_repeats(),
    takes(&["num_nonnulls"], &[ANY], |args| count_true(args.into_iter().map(|arg| arg.is_null().negated())))
        .last_repeats(),
    // Numbers
    takes(&["abs"], &[NUMBER], |args| keeping_kind(F::Abs, args)),
    takes(&["sign"], &[NUMBER], sign),
    takes(&["round"], &[NUMBER, INTEGER], |args| round(F::Round, args)).last_optional(),
    takes(&["trunc"], &[NUMBER, INTEGER], |args| round(F::Trunc, args)).last_optional(),
    takes(&["floor"], &[NUMBER], |mut args| arithmetic::whole(F::Floor, args.remove(0))),
    takes(&["ceil", "ceiling"], &[NUMBER], |mut args| arithmetic::whole(F::Ceil, args.remove(0))),
    takes(&["mod"], &[NUMBER, NUMBER], |mut args| arithmetic::binary(F::Modulo, args.remove(0), args.remove(0))),
    takes(&["div"], &[NUMBER, NUMBER], div),
    takes(&["log"], &[DOUBLE, DOUBLE], log).last_optional(),
    takes(&["width_bucket"], &[NUMBER, NUMBER, NUMBER, INTEGER], width_bucket),
    takes(&["pi"], &[], |_| Ok(Expr::literal(Value::Float(std::f64::consts::PI), Type::Double))),
    takes(&["to_number"], &[TEXT, TEXT], to_number),
    // Text
    takes(&["concat"], &[ANY], |args| concatenate(args.into_iter().map(|arg| or_empty(output(arg))).collect()))
        .last_repeats(),
    takes(&["concat_ws"], &[TEXT, ANY], concat_ws).last_repeats(),
    takes(&["format"], &[ANY], format).last_repeats(),
    takes(&["substring"], &[TEXT, ANY, OFFSET], substring).last_optional(),
    takes(&["overlay"], &[TEXT, TEXT, OFFSET, OFFSET], overlay).last_optional(),
    takes(&["starts_with"], &[TEXT, TEXT], starts_with),
    takes(&["regexp_like"], &[TEXT, TEXT, TEXT], |args| regex(F::RegexMatch, args, 2, "i", Type::Boolean))
        .last_optional(),
    takes(&["regexp_replace"], &[TEXT, TEXT, TEXT, TEXT], |args| regex(F::RegexReplace, args, 3, "gi", Type::Text))
        .last_optional(),
    takes(&["regexp_substr"], &[TEXT, TEXT], |args| regex(F::RegexSubstr, args, 2, "", Type::Text)),
    takes(&["regexp_count"], &[TEXT, TEXT], regexp_count),
    // Bytes
    takes(&["sha256"], &[binary::bytes], |args| Ok(Expr::call(F::Sha256, args, Type::Binary))),
    takes(&["encode"], &[binary::bytes, TEXT], binary::encode),
    takes(&["convert_to"], &[TEXT, TEXT], binary::convert_to),
    // Dates and times
    takes(&["date_bin"], &[interval::stride_in_text, INSTANT, INSTANT], |mut args| {
        interval::bin(args.remove(0), args.remove(0), args.remove(0))
    }),
    takes(&["make_time"], &[INTEGER, INTEGER, NUMBER], |time| {
        Ok(cast(make_timestamp([2000, 1, 1].map(Expr::integer).into_iter().chain(time).collect())?, &Type::Time))
    }),
    takes(&["date"], &[ANY], date),
    takes(&["date_part"], &[TEXT, ANY], |mut args| {
        extract(constant_text(&args.remove(0), "the part")?, args.remove(0))
    }),
    takes(&["date_trunc"], &[TEXT, operand::timestamp], date_trunc),
    takes(&["make_timestamp"], &[INTEGER, INTEGER, INTEGER, INTEGER, INTEGER, NUMBER], make_timestamp),
    takes(&["add_months"], &[INSTANT, INTEGER], add_months),
    takes(&["last_day"], &[operand::timestamp], last_day),
    takes(&["to_char"], &[ANY, TEXT], to_char),
    takes(&["to_date"], &[TEXT, TEXT], |args| formatted(F::ToDate, args, Type::Date)),
    takes(&["to_timestamp"], &[ANY, TEXT], to_timestamp).last_optional(),
    takes(&["timezone"], &[zone::zone_name, zone::moment], zone::convert),
    takes(&["date_diff"], &[ANY, ANY, ANY], date_diff::date_diff),
    // JSON
    takes(&["jsonb_typeof", "json_typeof"], &[JSON], |args| text(F::JsonType, args)),
    takes(&["jsonb_array_length", "json_array_length"], &[JSON], |args| Ok(Expr::call(F::JsonLength, args, Type::Int))),
    takes(&["jsonb_extract_path", "json_extract_path"], &[JSON, TEXT], |args| document(F::JsonPath, args))
        .last_repeats(),
    takes(&["jsonb_extract_path_text", "json_extract_path_text"], &[JSON, TEXT], |args| text(F::JsonPath, args))
        .last_repeats(),
    takes(&["jsonb_strip_nulls", "json_strip_nulls"], &[JSON], |args| document(F::JsonStripNulls, args)),
    takes(&["to_jsonb", "to_json"], &[ANY], |mut args| json::of_value(args.remove(0))),
    takes(&["jsonb_build_array", "json_build_array"], &[json::member], json::array).last_optional().last_repeats(),
    takes(&["jsonb_build_object", "json_build_object"], &[ANY], json::object).last_optional().last_repeats(),
];

fn signatures() -> impl Iterator<Item = (F, Signature)> {
    F::all().into_iter().filter_map(|function| Some((function, function.description().signature?)))
}

pub(super) fn names<'n>() -> impl Iterator<Item = &'n str> {
    let rewritten = REWRITES.iter().flat_map(|rewrite| rewrite.names);
    rewritten.chain(signatures().flat_map(|(_, signature)| signature.names)).map(|name| -> &'n str { name })
}

pub(super) fn exists(name: &str) -> bool {
    names().contains(&name)
}

pub(super) fn callee(name: &str, given: usize) -> Typed<Callee> {
    if let Some((function, signature)) = signatures().find(|(_, signature)| signature.names.contains(&name)) {
        let most = signature.parameters.len();
        require_count(name, given, most - usize::from(signature.last != Last::Required), Some(most))?;
        return Ok(Callee::Described(function, signature));
    }
    let rewrite = REWRITES.iter().find(|rewrite| rewrite.names.contains(&name));
    let rewrite = rewrite.ok_or_else(|| unsupported(format!("`{name}`")))?;
    let most = rewrite.parameters.len();
    require_count(name, given, most - usize::from(rewrite.is_last_optional), (!rewrite.last_repeats).then_some(most))?;
    Ok(Callee::Rewritten(rewrite))
}

pub(super) fn require_count(name: &str, given: usize, least: usize, most: Option<usize>) -> Typed<()> {
    let wanted = match most {
        _ if given >= least && most.is_none_or(|most| given <= most) => return Ok(()),
        None => format!("at least {least}"),
        Some(most) if most == least => least.to_string(),
        Some(most) => format!("{least} to {most}"),
    };
    let plural = if most.unwrap_or(least) == 1 { "" } else { "s" };
    Err(misfit(format!("`{name}` takes {wanted} argument{plural}, not {given}")))
}

fn text(function: F, args: Vec<Expr>) -> Typed {
    Ok(Expr::call(function, args, Type::Text))
}

fn document(function: F, args: Vec<Expr>) -> Typed {
    Ok(Expr::call(function, args, Type::Json))
}

fn double(function: F, args: Vec<Expr>) -> Typed {
    Ok(Expr::call(function, args, Type::Double))
}

/// Calls a function that has a signature, with arguments that are already checked.
fn described(function: F, mut args: Vec<Expr>) -> Typed {
    let signature = function.description().signature.expect("the function has a signature");
    if let Last::DefaultsTo(default) = signature.last {
        args.resize(signature.parameters.len(), Expr::text(default));
    }
    let ty = (signature.result)(&args.iter().map(Expr::as_argument).collect_vec());
    Ok(Expr::call(function, args, ty))
}

fn alike(function: F, args: Vec<Expr>) -> Typed {
    let (mut args, ty) = operand::unify(args)?;
    if function != F::Coalesce {
        operand::require_order(&ty)?;
    }
    Ok(if args.len() == 1 { args.remove(0) } else { Expr::call(function, args, ty) })
}

fn nullif(args: Vec<Expr>) -> Typed {
    let args = operand::comparable(args)?;
    let ty = args[0].ty.clone();
    Ok(Expr::call(F::NullIf, args, ty))
}

/// Builds a CASE. An extra last result is the ELSE.
pub(super) fn choose(conditions: Vec<Expr>, results: Vec<Expr>) -> Typed {
    let (mut results, ty) = operand::unify(results)?;
    let otherwise = results.split_off(conditions.len()).pop().unwrap_or_else(|| Expr::null(ty.clone()));
    Ok(cast(Expr::case(conditions.into_iter().zip(results), otherwise, ty.clone()), &ty))
}

/// Data Services has `decode(condition, result, ..., default)`, and Oracle `decode(value, sought, result, ...)`.
fn decode(mut args: Vec<Expr>) -> Typed {
    let of_conditions = args.len() % 2 == 1 && args.chunks_exact(2).all(|pair| pair[0].ty == Type::Boolean);
    let subject = (!of_conditions).then(|| args.remove(0));
    let otherwise = if args.len() % 2 == 1 { args.pop() } else { None };
    let (tests, results): (Vec<_>, Vec<_>) = args.into_iter().tuples().unzip();
    let conditions = tests.into_iter().map(|test| match &subject {
        Some(subject) => predicate::compare(subject.clone(), F::NotDistinct, test),
        None => Ok(test),
    });
    choose(conditions.try_collect()?, results.into_iter().chain(otherwise).collect())
}

fn count_true(conditions: impl Iterator<Item = Expr>) -> Typed {
    let mut ones = conditions.map(|condition| Expr::case([(condition, Expr::integer(1))], Expr::integer(0), Type::Int));
    ones.try_fold(Expr::integer(0), |sum, one| arithmetic::binary(F::Add, sum, one))
}

fn keeping_kind(function: F, mut args: Vec<Expr>) -> Typed {
    let (number, ty) = arithmetic::computable(args.remove(0))?;
    Ok(Expr::call(function, vec![number], ty))
}

fn sign(args: Vec<Expr>) -> Typed {
    let sign = keeping_kind(F::Sign, args)?;
    Ok(if matches!(sign.ty, Type::Decimal { .. }) { Expr { ty: Type::decimal(1, 0), ..sign } } else { sign })
}

fn round(function: F, mut args: Vec<Expr>) -> Typed {
    let number = args.remove(0);
    arithmetic::round(
        function,
        number,
        args.pop().map(|places| constant_integer(places, "the number of places")).transpose()?,
    )
}

/// Taking the remainder off first keeps the quotient exact.
fn div(mut args: Vec<Expr>) -> Typed {
    let (dividend, divisor) = (args.remove(0), args.remove(0));
    if dividend.ty.is_integer() && divisor.ty.is_integer() {
        return arithmetic::binary(F::Divide, dividend, divisor);
    }
    let remainder = arithmetic::binary(F::Modulo, dividend.clone(), divisor.clone())?;
    let multiple = arithmetic::binary(F::Subtract, dividend, remainder)?;
    arithmetic::round(F::Round, arithmetic::binary(F::Divide, multiple, divisor)?, None)
}

fn width_bucket(args: Vec<Expr>) -> Typed {
    let [value, low, high, count] = [0, 1, 2, 3].map(|position| args[position].clone());
    let bound = |bound: &Expr| {
        if let Some(Value::Float(at)) = cast(bound.clone(), &Type::Double).as_literal() { Some(*at) } else { None }
    };
    if bound(&low).zip(bound(&high)).is_none_or(|(low, high)| low >= high)
        || constant_integer(count.clone(), "the number of buckets")? < 1
    {
        return Err(misfit("`width_bucket` takes a literal lower bound, a higher one, and at least one bucket"));
    }
    let outside = vec![
        predicate::compare(value.clone(), F::Lt, low.clone())?,
        predicate::compare(value.clone(), F::GtEq, high.clone())?,
    ];
    let above = arithmetic::binary(F::Multiply, arithmetic::binary(F::Subtract, value, low.clone())?, count.clone())?;
    let width = arithmetic::binary(F::Subtract, high, low)?;
    let before = if above.ty.is_float() {
        arithmetic::whole(F::Floor, arithmetic::binary(F::Divide, above, width)?)?
    } else {
        div(vec![above, width])?
    };
    arithmetic::binary(
        F::Add,
        choose(outside, vec![Expr::integer(-1), count, cast(before, &Type::BigInt)])?,
        Expr::integer(1),
    )
}

fn log(mut args: Vec<Expr>) -> Typed {
    let number = double(F::Log10, args.split_off(args.len() - 1))?;
    if args.is_empty() { Ok(number) } else { double(F::Divide, vec![number, double(F::Log10, args)?]) }
}

/// `||`.
pub(super) fn concatenate(operands: Vec<Expr>) -> Typed {
    if operands.iter().any(|operand| operand.ty == Type::Binary) {
        return Err(unsupported("concatenating binary values"));
    }
    let mut operands: Vec<_> = operands.into_iter().map(spelled).collect();
    if operands.len() == 1 { Ok(operands.remove(0)) } else { text(F::Concat, operands) }
}

/// A value as `concat` spells it, which differs from CAST for booleans.
fn output(value: Expr) -> Expr {
    if value.ty != Type::Boolean {
        return spelled(value);
    }
    let branches = [(value.clone(), Expr::text("t")), (value.negated(), Expr::text("f"))];
    Expr::case(branches, Expr::null(Type::Text), Type::Text)
}

fn or_empty(value: Expr) -> Expr {
    if text_literal(&value).is_some() {
        value
    } else {
        Expr::call(F::Coalesce, vec![value, Expr::text("")], Type::Text)
    }
}

/// Puts the separator before each value that is not NULL, and cuts off the first.
fn concat_ws(mut args: Vec<Expr>) -> Typed {
    let separator = args.remove(0);
    let parts = args.into_iter().map(|value| Ok(or_empty(concatenate(vec![separator.clone(), output(value)])?)));
    let joined = concatenate(parts.try_collect()?)?;
    text(F::Substr, vec![joined, arithmetic::binary(F::Add, length(&separator), Expr::integer(1))?])
}

fn length(value: &Expr) -> Expr {
    match text_literal(value) {
        Some(text) => Expr::integer(text.chars().count() as i64),
        None => Expr::call(F::Length, vec![value.clone()], Type::Int),
    }
}

fn substring(mut args: Vec<Expr>) -> Typed {
    if args.len() == 3 || !args[1].ty.is_text() {
        args[1] = operand::text_offset(args[1].clone())?;
        return described(F::Substr, args);
    }
    let pattern = args[1].clone();
    let written = constant_text(&pattern, "the pattern of `substring`")?;
    let marks = written.replace("\\\\", "").replace("\\(", "").replace("\\)", "");
    let matched = regex(F::RegexSubstr, args, 2, "", Type::Text)?;
    if !marks.replace("(?", "").contains('(') {
        return Ok(matched);
    }
    // The group is picked out by a second match on the matched text. That fails if the group is optional, or if the
    // pattern looks at the text around the match.
    let is_alternative = marks.split(['(', ')']).step_by(2).any(|outside| outside.contains('|'))
        || (marks.contains('|') && marks.matches('(').count() > 1);
    if is_alternative || [")?", ")*", "){", "(?", "\\y", "\\m"].iter().any(|mark| marks.to_lowercase().contains(mark)) {
        return Err(
            unsupported("picking a group out of such a pattern").help("`regexp_replace` can pick out any group")
        );
    }
    regex(F::RegexReplace, vec![matched, pattern, Expr::text("\\1")], 3, "", Type::Text)
}

/// Replaces each match by one character and then by nothing. The lengths differ by the number of matches.
fn regexp_count(args: Vec<Expr>) -> Typed {
    let replaced =
        |by| regex(F::RegexReplace, [args.clone(), vec![Expr::text(by), Expr::text("g")]].concat(), 3, "g", Type::Text);
    arithmetic::binary(F::Subtract, length(&replaced("x")?), length(&replaced("")?))
}

fn format(args: Vec<Expr>) -> Typed {
    let (mut values, mut pieces) = (args[1..].iter(), Vec::new());
    let mut parts = constant_text(&args[0], "the format")?.split('%');
    pieces.extend(parts.next().map(Expr::text));
    while let Some(part) = parts.next() {
        if let Some(rest) = part.strip_prefix('s') {
            let value = values.next().ok_or_else(|| misfit("this format has more `%s` than there are values"))?;
            pieces.extend([or_empty(output(value.clone())), Expr::text(rest)]);
        } else {
            let rest = parts
                .next()
                .filter(|_| part.is_empty())
                .ok_or_else(|| unsupported("a `%` other than `%s` and `%%`"))?;
            pieces.push(Expr::text(&format!("%{rest}")));
        }
    }
    concatenate(pieces)
}

fn overlay(mut args: Vec<Expr>) -> Typed {
    let (whole, new, start) = (args.remove(0), args.remove(0), args.remove(0));
    let end = arithmetic::binary(F::Add, start.clone(), args.pop().unwrap_or_else(|| length(&new)))?;
    let kept = arithmetic::binary(F::Subtract, start, Expr::integer(1))?;
    concatenate(vec![
        text(F::Substr, vec![whole.clone(), Expr::integer(1), kept])?,
        new,
        text(F::Substr, vec![whole, operand::text_offset(end)?])?,
    ])
}

fn starts_with(mut args: Vec<Expr>) -> Typed {
    let (whole, prefix) = (args.remove(0), args.remove(0));
    Ok(text(F::Substr, vec![whole, Expr::integer(1), length(&prefix)])?.compare(F::Eq, prefix))
}

fn regex(function: F, mut args: Vec<Expr>, flags_position: usize, allowed_flags: &str, ty: Type) -> Typed {
    let flags = regex_flags(args.split_off(flags_position).first(), allowed_flags)?;
    args.push(flags);
    Ok(Expr::call(function, args, ty))
}

/// `date_trunc` takes this many of [`DatePart::ALL`].
const TRUNCATED_PARTS: usize = 8;

fn part_among(written: &str, parts: &[DatePart]) -> Typed<DatePart> {
    let name = written.to_lowercase();
    let found = parts.iter().find(|part| part.name() == name || Some(part.name()) == name.strip_suffix('s'));
    found.copied().ok_or_else(|| {
        misfit(format!("`{name}` is not a part of a date here"))
            .help(format!("choose from: {}", parts.iter().map(|part| part.name()).join(", ")))
    })
}

pub(super) fn date_part(written: &str) -> Typed<DatePart> {
    part_among(written, &DatePart::ALL)
}

pub(super) fn truncated_part(written: &str) -> Typed<DatePart> {
    part_among(written, &DatePart::ALL[..TRUNCATED_PARTS])
}

pub(super) fn extract(written: &str, instant: Expr) -> Typed {
    let of_seconds = |factor: i64, places: i64| {
        let seconds = interval::extract(DatePart::Second, instant.clone())?;
        arithmetic::round(F::Round, arithmetic::binary(F::Multiply, seconds, Expr::integer(factor))?, Some(places))
    };
    let of_years = |added: i64, length: i64| {
        let years =
            arithmetic::binary(F::Add, interval::extract(DatePart::Year, instant.clone())?, Expr::integer(added))?;
        arithmetic::binary(F::Divide, years, Expr::integer(length))
    };
    match written.to_lowercase().trim_end_matches('s') {
        "millisecond" => of_seconds(1000, 3),
        "microsecond" => of_seconds(1_000_000, 0),
        "decade" => of_years(0, 10),
        "century" => of_years(99, 100),
        "millennium" => of_years(999, 1000),
        _ => interval::extract(date_part(written)?, instant),
    }
}

fn date(mut args: Vec<Expr>) -> Typed {
    let value = args.remove(0);
    Ok(cast(if value.ty.is_text() { value } else { operand::date_or_timestamp(value)? }, &Type::Date))
}

fn date_trunc(mut args: Vec<Expr>) -> Typed {
    let part = truncated_part(constant_text(&args.remove(0), "the part")?)?;
    let ty = args[0].ty.clone();
    Ok(Expr::call(F::DateTrunc(part), args, ty))
}

fn make_timestamp(mut args: Vec<Expr>) -> Typed {
    let time = args.split_off(3);
    let beyond = time.iter().zip([24, 60, 61]).map(|(part, end)| {
        let outside = |function, bound| predicate::compare(part.clone(), function, Expr::integer(bound));
        Ok(Expr::any([outside(F::Lt, 0)?, outside(F::GtEq, end)?]))
    });
    let failure = Expr::fail(Expr::text("an hour, a minute or a second is out of range"), Type::Timestamp(6));
    let beyond = (Expr::any(beyond.collect::<Typed<Vec<_>>>()?), failure);
    let instant =
        interval::later(Expr::call(F::MakeDate, args, Type::Date), time.into_iter().zip(["hour", "minute", "second"]))?;
    Ok(Expr::case([beyond], instant, Type::Timestamp(6)))
}

fn add_months(mut args: Vec<Expr>) -> Typed {
    let (instant, months) = (args.remove(0), args.remove(0));
    let ty = instant.ty.clone();
    Ok(cast(interval::later(instant, [(months, "month")])?, &ty))
}

fn last_day(args: Vec<Expr>) -> Typed {
    let month = date_trunc([vec![Expr::text("month")], args].concat())?;
    let next = cast(interval::later(month, [(Expr::integer(1), "month")])?, &Type::Date);
    Ok(interval::add_days(next, Expr::integer(-1)))
}

fn formatted(function: F, args: Vec<Expr>, ty: Type) -> Typed {
    constant_text(&args[1], "the format")?;
    Ok(Expr::call(function, args, ty))
}

fn to_char(mut args: Vec<Expr>) -> Typed {
    if args[0].ty.is_number() {
        return number_to_char(args.remove(0), args.remove(0));
    }
    args[0] = match args[0].clone() {
        time if time.ty == Type::Time => {
            interval::later(epoch(), [(interval::extract(DatePart::Epoch, time)?, "second")])?
        }
        instant => operand::date_or_timestamp(instant)?,
    };
    formatted(F::ToChar, args, Type::Text)
}

fn number_pattern(format: &Expr) -> Typed<NumberPattern> {
    NumberPattern::parse(constant_text(format, "the format")?).map_err(|error| misfit(error.0))
}

fn to_number(args: Vec<Expr>) -> Typed {
    let NumberPattern { whole, places, shift, .. } = number_pattern(&args[1])?;
    if shift > 0 {
        return Err(unsupported("`V` in the format of `to_number`").help("divide the result instead"));
    }
    if whole + places > usize::from(MAX_PRECISION) {
        return Err(misfit(format!("the format of `to_number` has at most {MAX_PRECISION} digits")));
    }
    Ok(Expr::call(F::ToNumber, args, Type::decimal((whole + places) as u8, places as u8)))
}

fn number_to_char(number: Expr, format: Expr) -> Typed {
    number_pattern(&format)?;
    let written = constant_text(&format, "the format")?;
    let zeros = written.strip_prefix("FM").or_else(|| written.strip_prefix("fm"));
    match zeros.filter(|zeros| zeros.bytes().all(|zero| zero == b'0')).map(str::len) {
        Some(width @ 1..=18) => zero_padded(number, width),
        _ if number.ty.is_float() => text(F::NumberToChar, vec![number, format]),
        _ => text(F::NumberToChar, vec![cast(number, &Type::Numeric), format]),
    }
}

/// A format such as 'FM000', in operations that every database has.
fn zero_padded(number: Expr, width: usize) -> Typed {
    let whole = cast(arithmetic::round(F::Round, number, None)?, &Type::BigInt);
    let size = keeping_kind(F::Abs, vec![whole.clone()])?;
    let too_wide = size.clone().compare(F::GtEq, Expr::integer(10i64.pow(width as u32)));
    let digits = described(F::Lpad, vec![spelled(size), Expr::integer(width as i64), Expr::text("0")])?;
    let sign = choose(vec![whole.compare(F::Lt, Expr::integer(0))], vec![Expr::text("-"), Expr::text("")])?;
    concatenate(vec![sign, choose(vec![too_wide], vec![Expr::text(&"#".repeat(width)), digits])?])
}

pub(super) fn epoch() -> Expr {
    Expr::literal(Value::Timestamp(chrono::NaiveDateTime::default()), Type::Timestamp(6))
}

fn to_timestamp(mut args: Vec<Expr>) -> Typed {
    if args.len() == 1 {
        return interval::later(epoch(), [(args.remove(0), "second")]);
    }
    args[0] = operand::text(args[0].clone())?;
    formatted(F::ToTimestamp, args, Type::Timestamp(6))
}
