//! Example jobs, one to a file.

pub mod bank_file;
pub mod convert_order_files;
pub mod convert_orders;
pub mod credit_bureau;
pub mod daily_sales;
pub mod employees;
pub mod enrich;
pub mod export_employees;
pub mod export_orders;
pub mod football;
pub mod hello;
pub mod import_employees;
pub mod import_order_files;
pub mod import_orders;
pub mod import_products;
pub mod incremental_load;
pub mod merge_files;
pub mod orders;

use batch_core::App;

/// All the examples.
pub fn app() -> App {
    App::new()
        .job::<hello::hello>()
        .job::<import_orders::import_orders>()
        .job::<import_order_files::import_order_files>()
        .job::<convert_orders::convert_orders>()
        .job::<convert_order_files::convert_order_files>()
        .job::<export_orders::export_orders>()
        .job::<daily_sales::daily_sales>()
        .job::<football::football>()
        .job::<import_employees::import_employees>()
        .job::<export_employees::export_employees>()
        .job::<import_products::import_products>()
        .job::<merge_files::merge_files>()
        .job::<bank_file::bank_file>()
        .job::<incremental_load::incremental_load>()
        .job::<enrich::enrich>()
        .resource(credit_bureau::CreditBureau::default())
}
