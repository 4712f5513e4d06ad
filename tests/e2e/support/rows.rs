//! Rows as tests write them: one a line, with `|` between cells. `NULL` is NULL, and text that would be misread is a
//! JSON string, as in `1 | NULL | "" | "ox "`.

pub type Row = Vec<Option<String>>;

pub fn parse(text: &str) -> Vec<Row> {
    text.lines().map(str::trim).filter(|line| !line.is_empty()).map(parse_row).collect()
}

fn parse_row(mut line: &str) -> Row {
    let mut row = Row::new();
    loop {
        let length = if line.starts_with('"') {
            let mut strings = serde_json::Deserializer::from_str(line).into_iter();
            row.push(strings.next().unwrap().unwrap_or_else(|error| panic!("{error} in {line}")));
            strings.byte_offset()
        } else {
            let cell = line.split('|').next().unwrap().trim_end();
            row.push((cell != "NULL").then(|| cell.to_owned()));
            cell.len()
        };
        match line[length..].trim_start().strip_prefix('|') {
            Some(rest) => line = rest.trim_start(),
            None => return row,
        }
    }
}

pub fn line(row: &Row) -> String {
    let is_plain = |text: &str| !matches!(text, "" | "NULL") && text.trim() == text && !text.contains(['|', '"', '\n']);
    let cells = row.iter().map(|cell| match cell.as_deref() {
        None => "NULL".to_owned(),
        Some(text) if is_plain(text) => text.to_owned(),
        Some(text) => serde_json::Value::from(text).to_string(),
    });
    cells.collect::<Vec<_>>().join(" | ")
}

/// In any order.
#[track_caller]
pub fn assert_same_rows(what: &str, found: &[Row], wanted: &[Row]) {
    let mut unexpected: Vec<_> = found.iter().collect();
    let mut differences = Vec::new();
    for row in wanted {
        match unexpected.iter().position(|other| *other == row) {
            Some(position) => drop(unexpected.remove(position)),
            None => differences.push(format!("   missing: {}", line(row))),
        }
    }
    differences.extend(unexpected.iter().map(|row| format!("unexpected: {}", line(row))));
    assert!(differences.is_empty(), "{what} has other rows:\n{}", differences.join("\n"));
}
