//! The example jobs, as one command line.

fn main() -> std::process::ExitCode {
    batch_examples::app().run()
}
