//! Every scalar function: its name, its signature, whether it can fail, and its kernel.
//!
//! The compiler binds calls by these descriptions, and both the engine and constant folding run these kernels. An entry
//! has no kernel if the engine uses one of Arrow's, or a regular expression.

use md5::{Digest, Md5};
use sha2::Sha256;

use super::Parameter::{Double, Integer, Offset, Text};
use super::description::{function, functions, operation};
use super::numbers::{arithmetic, cannot_overflow, has_room, has_safe_divisor, in_range, with_logarithm};
use super::text::{Side, cut_to, measure, no_longer, pad, padded, room_for, slice};
use super::{Argument, Description, Last, Nulls, Operands, cast, dates, json, number_formats, numbers};
use crate::values::calendar::{self, DAY};
use crate::values::json::Json;
use crate::values::{Result, invalid, text};
use crate::{DatePart, TrimSide, Type, Value};

impl Function {
    pub fn name(self) -> &'static str {
        self.description().name
    }
}

functions! {
    /// Two or more operands.
    And = operation("AND").nulls(Nulls::Logical).never_fails();
    /// Two or more operands.
    Or = operation("OR").nulls(Nulls::Logical).never_fails();
    Not = operation("NOT").never_fails();
    Eq = operation("=").never_fails();
    NotEq = operation("<>").never_fails();
    Lt = operation("<").never_fails();
    LtEq = operation("<=").never_fails();
    Gt = operation(">").never_fails();
    GtEq = operation(">=").never_fails();
    /// Equality in which NULL equals NULL.
    NotDistinct = operation("IS NOT DISTINCT FROM").nulls(Nulls::Never).never_fails();
    IsNull = operation("IS NULL").nulls(Nulls::Never).never_fails();
    /// The first operand is among the others.
    InList = operation("IN").nulls(Nulls::Logical).never_fails();
    /// As in a CASE, an operand is computed only for the rows that reach it.
    Coalesce = operation("coalesce").nulls(Nulls::Skipped).never_fails();
    NullIf = operation("nullif").nulls(Nulls::Unknown).never_fails();
    Greatest = operation("greatest").nulls(Nulls::Skipped).never_fails();
    Least = operation("least").nulls(Nulls::Skipped).never_fails();

    /// Arithmetic is on two integers (giving `bigint`), two decimals or two doubles, and fails on overflow.
    Add = operation("+").safe_if(cannot_overflow), |c| arithmetic(Self::Add, c);
    Subtract = operation("-").safe_if(cannot_overflow), |c| arithmetic(Self::Subtract, c);
    /// Decimal operands keep their own scales.
    Multiply = operation("*").safe_if(cannot_overflow), |c| arithmetic(Self::Multiply, c);
    /// Integers truncate. Decimal operands keep their own scales, and the quotient is rounded to the result's.
    Divide = operation("/").safe_if(has_safe_divisor), |c| arithmetic(Self::Divide, c);
    Modulo = operation("%").safe_if(has_safe_divisor), |c| arithmetic(Self::Modulo, c);
    Negate = operation("-").safe_if(cannot_overflow), |c| arithmetic(Self::Negate, c);
    Abs = operation("abs").standard().safe_if(cannot_overflow), |c| arithmetic(Self::Abs, c);
    Sign = operation("sign").standard().never_fails(), |c| arithmetic(Self::Sign, c);
    /// `(number, places)`, where `places` is an integer literal. A decimal result has the scale `max(places, 0)`.
    Round = operation("round").safe_if(has_room), |c| arithmetic(Self::Round, c);
    /// Like [`Function::Round`], toward zero.
    Trunc = operation("trunc").safe_if(has_room), |c| arithmetic(Self::Trunc, c);
    /// A decimal result has the scale 0.
    Floor = operation("floor").standard().never_fails(), |c| arithmetic(Self::Floor, c);
    Ceil = operation("ceil").standard().never_fails(), |c| arithmetic(Self::Ceil, c);
    Power = function(&["power", "pow"], &[Double, Double], |_| Type::Double), |c| {
        let (base, exponent) = (c.doubles(0), c.doubles(1));
        c.make_doubles(|row| numbers::power(base(row), exponent(row)))
    };
    Sqrt = function(&["sqrt"], &[Double], |_| Type::Double), |c| {
        c.map_doubles(|x| if x < 0.0 { invalid("cannot take square root of a negative number") } else { Ok(x.sqrt()) })
    };
    Exp = function(&["exp"], &[Double], |_| Type::Double), |c| c.map_doubles(|x| in_range(x.exp(), [x, x], false));
    Ln = function(&["ln"], &[Double], |_| Type::Double), |c| c.map_doubles(|x| with_logarithm(x).map(f64::ln));
    Log10 = function(&["log10"], &[Double], |_| Type::Double), |c| c.map_doubles(|x| with_logarithm(x).map(f64::log10));
    /// `(numeric or float, format)`. The format is a literal, here and in the next.
    NumberToChar = operation("to_char").never_fails(), |c| number_formats::to_char(c);
    /// `(text, format)`, giving a decimal of the format's digits.
    ToNumber = operation("to_number"), |c| number_formats::from_text(c);

    /// Two or more operands.
    Concat = operation("||").never_fails(), |c| {
        let parts: Vec<_> = (0..c.count()).map(|position| c.texts(position)).collect();
        c.map_texts(|_, row, out| out.extend(parts.iter().map(|part| part(row))))
    };
    Length = function(&["length", "char_length", "character_length"], &[Text], |_| Type::Int).never_fails(),
        |c| measure(c, |text, _| text.chars().count());
    Upper = function(&["upper"], &[Text], no_longer).never_fails(),
        |c| c.map_texts(|text, _, out| out.extend(text.chars().map(text::upper)));
    Lower = function(&["lower"], &[Text], no_longer).never_fails(),
        |c| c.map_texts(|text, _, out| out.extend(text.chars().map(text::lower)));
    Initcap = function(&["initcap"], &[Text], no_longer).never_fails(),
        |c| c.map_texts(|text, _, out| text::initcap(text, out));
    /// `(text)` or `(text, characters)`.
    Trim(side: TrimSide) = function(side.names(), &[Text, Text], no_longer).last(Last::Optional).never_fails(), |c| {
        let unwanted = (c.count() > 1).then(|| c.texts(1));
        slice(c, |text, row| Ok(text::trim(text, side, unwanted.as_ref().map_or(" ", |unwanted| unwanted(row)))))
    };
    /// `(text, start)` or `(text, start, length)`.
    Substr = function(&["substr"], &[Text, Offset, Offset], cut_to::<2>).last(Last::Optional).safe_if(has_safe_length),
        |c| {
            let (start, length) = (c.counts(1), (c.count() > 2).then(|| c.counts(2)));
            slice(c, |text, row| text::substr(text, start(row)?, length.as_ref().map(|read| read(row)).transpose()?))
        };
    Left = function(&["left"], &[Text, Offset], cut_to::<1>).never_fails(), |c| {
        let count = c.counts(1);
        slice(c, |text, row| Ok(text::left(text, count(row)?)))
    };
    Right = function(&["right"], &[Text, Offset], cut_to::<1>).never_fails(), |c| {
        let count = c.counts(1);
        slice(c, |text, row| Ok(text::right(text, count(row)?)))
    };
    /// `(text, length, fill)`.
    Lpad = function(&["lpad"], &[Text, Offset, Text], padded).last(Last::DefaultsTo(" ")).safe_if(second_is_literal),
        |c| pad(c, Side::Left);
    Rpad = function(&["rpad"], &[Text, Offset, Text], padded).last(Last::DefaultsTo(" ")).safe_if(second_is_literal),
        |c| pad(c, Side::Right);
    Replace = function(&["replace"], &[Text, Text, Text], |_| Type::Text).standard().never_fails(), |c| {
        let (sought, replacement) = (c.texts(1), c.texts(2));
        c.map_texts(|text, row, out| match sought(row) {
            "" => out.push_str(text),
            sought => out.push_str(&text.replace(sought, replacement(row))),
        })
    };
    Translate = function(&["translate"], &[Text, Text, Text], no_longer).never_fails(), |c| {
        let (from, to) = (c.texts(1), c.texts(2));
        c.map_texts(|text, row, out| text::translate(text, from(row), to(row), out))
    };
    /// `(text, sought)`.
    Position = Description { name: "position", ..function(&["strpos"], &[Text, Text], |_| Type::Int).never_fails() },
        |c| {
            let sought = c.texts(1);
            measure(c, |text, row| text.find(sought(row)).map_or(0, |found| text[..found].chars().count() + 1))
        };
    SplitPart = function(&["split_part"], &[Text, Text, Offset], no_longer)
        .safe_if(|arguments, _| matches!(arguments[2].literal, Some(&Value::Integer(field)) if field != 0)),
        |c| {
            let (separator, field) = (c.texts(1), c.counts(2));
            slice(c, |text, row| text::split_part(text, separator(row), field(row)?))
        };
    Repeat = function(&["repeat"], &[Text, Offset], |_| Type::Text), |c| {
        let (text, count) = (c.texts(0), c.counts(1));
        c.make_texts(|row, out| room_for(c, count(row)?, text(row).len()).map(|times| *out += &text(row).repeat(times)))
    };
    Reverse = function(&["reverse"], &[Text], no_longer).never_fails(),
        |c| c.map_texts(|text, _, out| out.extend(text.chars().rev()));
    Ascii = function(&["ascii"], &[Text], |_| Type::Int).never_fails(),
        |c| measure(c, |text, _| text.chars().next().map_or(0, |first| first as usize));
    Chr = function(&["chr"], &[Integer], |_| Type::Text), |c| {
        let code = c.integers(0);
        c.make_texts(|row, out| text::character(code(row)).map(|character| out.push(character)))
    };
    Md5 = function(&["md5"], &[Text], |_| Type::Varchar(32)).never_fails(),
        |c| c.map_texts(|text, _, out| out.push_str(&hex::encode(Md5::digest(text))));
    /// The bytes of a text.
    Utf8 = operation("convert_to").never_fails(), |c| {
        let text = c.texts(0);
        c.make_binaries(|row| Ok(text(row).into()))
    };
    /// Bytes as text, in small letters.
    Hex = operation("encode").never_fails(), |c| {
        let bytes = c.binaries(0);
        c.make_texts_or_null(|row, out| {
            out.push_str(&hex::encode(bytes(row)));
            Ok(true)
        })
    };
    /// Of bytes, giving bytes.
    Sha256 = operation("sha256").never_fails(), |c| {
        let bytes = c.binaries(0);
        c.make_binaries(|row| Ok(Sha256::digest(bytes(row)).to_vec()))
    };
    /// `(text, pattern)`. The escape character is the backslash.
    Like = operation("LIKE").safe_if(has_whole_pattern);
    ILike = operation("ILIKE").safe_if(has_whole_pattern);
    /// `(text, pattern, flags)`. The flags are a literal, here and in the next two.
    RegexMatch = operation("regexp_like").safe_if(second_is_literal);
    /// `(text, pattern, replacement, flags)`.
    RegexReplace = operation("regexp_replace").safe_if(second_is_literal);
    /// `(text, pattern, flags)`: the first match, or NULL.
    RegexSubstr = operation("regexp_substr").nulls(Nulls::Added).safe_if(second_is_literal);

    /// `(date or timestamp, integer)`, giving the first operand's type.
    AddDays = operation("addition of days"),
        |c| dates::shift(c, |instant, days| instant.checked_add(days.checked_mul(DAY)?));
    /// `(timestamp, integer)`. A day past the month's end becomes its last day.
    AddMonths = operation("addition of months"), |c| dates::shift(c, calendar::add_months);
    /// `(timestamp, integer)`.
    AddMicroseconds = operation("addition of time"), |c| dates::shift(c, i64::checked_add);
    /// `(date, date)`: the first less the second.
    DaysBetween = operation("difference of dates").never_fails(), |c| dates::difference(c, DAY);
    /// `(timestamp, timestamp)`: the first less the second.
    MicrosecondsBetween = operation("difference of timestamps").never_fails(), |c| dates::difference(c, 1);
    /// Of a date, time or timestamp. Gives `bigint`, but a decimal of scale 6 for `Second` and `Epoch`.
    Extract(part: DatePart) = operation("extract").never_fails()
        .nulls(if part.recurs() { Nulls::Added } else { Nulls::Strict }),
        |c| dates::extract(c, part);
    /// Of a timestamp.
    DateTrunc(part: DatePart) = operation("date_trunc").never_fails(),
        |c| dates::map(c, |instant, _| calendar::truncate(instant, part));
    /// `(year, month, day)`.
    MakeDate = function(&["make_date"], &[Integer, Integer, Integer], |_| Type::Date), |c| {
        let [year, month, day] = [0, 1, 2].map(|position| c.integers(position));
        dates::make(c, |row| calendar::make_date(year(row), month(row), day(row)).map(Some))
    };
    /// `(date or timestamp, format)`. The format is a literal, here and in the next two.
    ToChar = operation("to_char").nulls(Nulls::Added).never_fails(), |c| dates::to_char(c);
    ToDate = operation("to_date"), |c| dates::from_text(c);
    ToTimestamp = operation("to_timestamp"), |c| dates::from_text(c);
    /// `(timestamp, zone)`: the instant of a local time, or the local time of an instant. No dialect spells it: the
    /// compiler writes out the rules of a zone that is a literal.
    InZone = operation("AT TIME ZONE").safe_if(second_is_literal), |c| dates::in_zone(c);
    /// `(zone)`: the wall clock in the zone that a literal names. Only scripts without `--as-of` have it.
    Now = operation("current_timestamp").nulls(Nulls::Never).never_fails();

    /// `(json, key or index)`. With a result of text it is `->>`, here and in the next.
    JsonGet = operation("JSON operator").nulls(Nulls::Added), |c| json::get(c);
    /// `(json, steps...)`. There may be no steps.
    JsonPath = operation("JSON path").nulls(Nulls::Added), |c| json::follow(c);
    JsonType = operation("jsonb_typeof"), |c| {
        let document = json::documents(c, 0);
        json::make(c, |row| Ok(Some(Json::Text(document(row)?.kind().into()))))
    };
    JsonLength = operation("jsonb_array_length"), |c| json::length(c);
    /// `(json, text)`: the operator `?`.
    JsonHas = operation("jsonb_exists"), |c| {
        let (document, sought) = (json::documents(c, 0), c.texts(1));
        c.make_booleans(|row| Ok(document(row)?.has(sought(row))))
    };
    JsonContains = operation("@>"), |c| {
        let (whole, part) = (json::documents(c, 0), json::documents(c, 1));
        c.make_booleans(|row| Ok(whole(row)?.contains(&part(row)?)))
    };
    JsonConcat = operation("|| of JSON"), |c| {
        let (first, second) = (json::documents(c, 0), json::documents(c, 1));
        json::make(c, |row| Ok(Some(first(row)?.concat(second(row)?))))
    };
    JsonStripNulls = operation("jsonb_strip_nulls"), |c| {
        let document = json::documents(c, 0);
        json::make(c, |row| {
            let mut document = document(row)?;
            document.strip_nulls();
            Ok(Some(document))
        })
    };
    /// Of `json`, text, a boolean, an integer or a `numeric`.
    ToJson = operation("to_jsonb").safe_if(|arguments, _| *arguments[0].ty != Type::Json), |c| json::of_value(c);
    /// One or more documents, none of which is NULL.
    JsonArray = operation("jsonb_build_array"), |c| json::array(c);
    /// One or more pairs of a text and a document, none of which is NULL.
    JsonObject = operation("jsonb_build_object"), |c| json::object(c);

    /// To the result's type. Fails on a value that does not fit, but cuts text to a `varchar(n)`.
    Cast = operation("cast").safe_if(cast::is_safe), |c| cast::cast(c);
    /// NULL where [`Function::Cast`] would fail.
    TryCast = operation("try_cast").nulls(Nulls::Added).never_fails(), |c| cast::cast(&c.forgiving());
    /// Changes a value's type to a like type that it is known to fit. Computes nothing.
    Relabel = operation("cast").never_fails(), |c| Ok(c.unchanged());
}

fn second_is_literal(arguments: &[Argument], _: &Type) -> bool {
    arguments[1].literal.is_some()
}

/// `substr` fails on a negative length.
fn has_safe_length(arguments: &[Argument], _: &Type) -> bool {
    arguments.get(2).is_none_or(|length| matches!(length.literal, Some(Value::Integer(0..))))
}

/// A pattern of LIKE fails if it ends with the escape character.
fn has_whole_pattern(arguments: &[Argument], _: &Type) -> bool {
    matches!(arguments[1].literal, Some(Value::Text(pattern)) if !pattern.ends_with('\\'))
}
