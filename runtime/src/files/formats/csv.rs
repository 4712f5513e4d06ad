use super::header::Heading;
use super::outline::Shape;
use super::window::Window;
use super::{Visit, delimiter};
use crate::batch::BATCH_ROWS;
use crate::error::Result;
use crate::files::locate::Source;

pub fn scan(source: Source, visit: Visit) -> Result<()> {
    let mut window = Window::open(source)?;
    let announced = delimiter::announced(window.input().bytes).inspect(|(_, length)| window.advance(*length, 2));
    let mut syntax = delimiter::syntax(source, window.input(), announced.map(|(delimiter, _)| delimiter))?;
    let sparing_quote = syntax.quote.filter(|quote| !window.input().bytes.starts_with(quote.to_string().as_bytes()));
    let mut heading = Heading::new(source, Shape::Even);
    while let Some(mut block) = window.next(|input| syntax.split(input, BATCH_ROWS))? {
        heading.apply(&mut block)?;
        (block.uses_commas, block.sparing_quote) = (syntax.delimiter == ",", sparing_quote);
        if visit(block).is_break() {
            break;
        }
    }
    Ok(())
}
