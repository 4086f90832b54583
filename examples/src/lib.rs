//! Example jobs, one to a file.

pub mod convert_orders;
pub mod export_orders;
pub mod football;
pub mod hello;
pub mod import_order_files;
pub mod import_orders;
pub mod orders;

use batch_core::App;

/// All the examples.
pub fn app() -> App {
    App::new()
        .job::<hello::hello>()
        .job::<import_orders::import_orders>()
        .job::<import_order_files::import_order_files>()
        .job::<convert_orders::convert_orders>()
        .job::<export_orders::export_orders>()
        .job::<football::football>()
}
