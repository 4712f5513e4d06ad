//! `data_transfer`: a shared relation that is never inlined.

use crate::bind::merge::Merged;
use crate::bind::stream::{Operation, Part, Stream};
use crate::bind::{Binder, Bound};
use crate::flow::{DataTransfer, TransferObject};
use crate::ir::Transfer;

pub fn transfer(binder: &mut Binder, spec: &DataTransfer) -> Bound<Stream> {
    let transfer = match &spec.object {
        TransferObject::Table { datastore, table, fetch_size } => {
            binder.datastore(datastore, datastore.span).map(|datastore| Transfer::Table {
                datastore: datastore.name.clone(),
                database: datastore.database,
                schema: table
                    .as_ref()
                    .and_then(|table| Some(table.schema.as_ref()?.text.clone()))
                    .or_else(|| datastore.schema.clone()),
                name: table.as_ref().map(|table| table.table.text.clone()),
                fetch_size: *fetch_size,
            })
        }
        TransferObject::File { directory, name } => {
            Ok(Transfer::File { directory: directory.clone(), name: name.clone() })
        }
        TransferObject::Automatic => Ok(Transfer::Automatic),
    };
    let (stream, transfer) = (binder.input(&spec.from)?, transfer?);
    if transfer != Transfer::Automatic {
        binder.require_operations(&stream, &[Operation::Normal], "normal rows, unless its type is automatic")?;
    }
    let mut merged = Merged::new(stream.parts, &binder.program.ids);
    let kept = Part { rel: merged.all.rel.take(), layout: merged.all.layout.clone() }
        .keep(binder, &binder.current_step().name);
    binder.program.shared.entry(kept.shared).and_modify(|shared| shared.transfer = Some(transfer));
    Ok(Stream { parts: merged.split_shared(binder, &kept), ..stream })
}
