//! The example jobs, as one command line.

fn main() -> std::process::ExitCode {
    #[cfg(feature = "temporal")]
    return batch_examples::app().run_with(batch_temporal::CommandLine);
    #[cfg(not(feature = "temporal"))]
    batch_examples::app().run()
}
