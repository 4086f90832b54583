//! The command line of the body that `BODY` numbers, for its `graph`.

fn main() -> std::process::ExitCode {
    let number = std::env::var("BODY").ok().and_then(|number| number.parse().ok());
    (batch_bodies::BODIES[number.unwrap_or(0)][0].app)().run()
}
