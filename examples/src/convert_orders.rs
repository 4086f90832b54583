//! File → priced → file.

use std::num::NonZeroUsize;

use batch_core::prelude::*;

use crate::orders::{Order, price};

#[step(chunk = chunk.get())]
pub fn convert(
    input: &Path,
    output: &Path,
    #[tunable] max_skips: u64,
    #[tunable] chunk: NonZeroUsize,
) -> impl ChunkStep {
    read(FileReader::<Order>::from(input))
        .skip(max_skips, when!(_))
        .process(price::with())
        .skip(max_skips, when!(_))
        .write(FileWriter::to(output))
        .skip(max_skips, when!(_))
}

/// Prices the orders of a file and writes them to another, in the format of its extension.
#[job]
pub fn convert_orders(
    /// A .csv, .jsonl, .json or .xml file, which may be .gz or .zst.
    input: Location,
    /// The same choice of extensions.
    output: Location,
    /// How many bad records each stage may set aside.
    #[param(identifying = false, default = 0)]
    max_skips: u64,
    /// Records to a chunk.
    #[param(identifying = false, default = crate::orders::CHUNK)]
    chunk: NonZeroUsize,
) -> JobResult {
    convert(&input, &output, max_skips, chunk)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use batch_core::testing::{Point, Test};

    use super::*;
    use crate::orders::SAMPLE;

    #[test]
    fn the_output_appears_only_when_whole() {
        let mut test = Test::new();
        let output = test.path("priced.csv");
        let call = convert_orders::with(
            test.file("orders.csv", SAMPLE).into(),
            output.clone().into(),
            1,
            NonZeroUsize::MIN,
        );
        test.crash::<convert>(Point::AfterCommit(1));
        assert_eq!(test.run(call.clone()).status, Status::Crashed);
        assert!(!output.exists());
        test.run(call).completed();
        assert_eq!(
            std::fs::read_to_string(output).unwrap(),
            "id,customer,email,country,quantity,unit_cents,total_cents,ordered_on,note\n\
             1,Ana,ana@example.com,DE,2,150,300,2026-03-01,\n\
             5,Élodie,elodie@example.com,FR,3,1000,3000,2026-03-03,\"ring, then wait\"\n"
        );
    }
}
