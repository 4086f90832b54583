use batch_core::ErrorKind;
use batch_core::database::{Database, Dialect};

use crate::assert_mentions;

#[test]
fn every_spelling_of_a_file_is_one_database() {
    let absolute = std::path::absolute("a=1.db").unwrap().display().to_string();
    for location in
        ["a=1.db", "./a=1.db", "sqlite:a=1.db", "sqlite://a=1.db", &format!("sqlite://{absolute}")]
    {
        let database: Database = location.parse().unwrap();
        assert_eq!(database, Database::sqlite(&absolute));
        assert_eq!(database.to_string(), absolute);
        assert!(!database.exists());
    }
    assert_ne!(Database::in_memory(), Database::in_memory());
}

#[test]
fn no_form_of_address_shows_its_password() {
    for location in [
        "postgres://ann:hunter2@db.invalid:6000/shop",
        "postgresql://ann:hun@ter2/hunter2@db.invalid:6000/shop?sslmode=verify-full",
        "postgres://db.invalid:6000/shop?user=ann&password=hunter2",
        "host=db.invalid port=6000 user=ann password='a hunter2' dbname=shop",
    ] {
        let database: Database = location.parse().unwrap();
        assert_eq!(database.dialect(), Dialect::Postgres);
        assert_eq!(format!("{database:?}"), "Database(postgres://ann@db.invalid:6000/shop)");
    }
}

#[test]
fn a_wrong_address_is_refused_without_its_password() {
    for (location, hint) in [
        ("mysql://ann:hunter2@db.invalid/shop", "`mysql://` is not a supported database"),
        ("jdbc:postgresql://db.invalid/shop?password=hunter2", "`postgres://` URL"),
        ("postgres://ann:1?hunter2=x@db.invalid/shop", "%3F"),
        ("postgres://ann:hunter2/shop", "port"),
        ("postgres://ann:hunter2@db.invalid/shop?sslmode=maybe", "sslmode"),
        ("postgres://ann:hunter2@db.invalid/shop?colour=red", "colour"),
        ("host=db.invalid password=a hunter2", "quotes"),
        ("host=db.invalid password=a hunter2 user=ann", "option's name"),
        ("Host=db.invalid;Password=hunter2", "spaces"),
        ("host=db.invalid;pwd=hunter2", "spaces"),
        ("postgres://db.invalid/shop&password=hunter2", "`?` and then `&`"),
        ("postgres://db.invalid/shop?user=ann;password=hunter2", "`?` and then `&`"),
        ("postgres://db.invalid/shop password=hunter2", "`?` and then `&`"),
        ("postgres:/ann:hunter2@db.invalid/shop", "mistyped URL"),
        ("ann:hunter2@db.invalid/shop?proxy=http://gate", "mistyped URL"),
        ("pwd=hunter2 server=tcp://db.invalid", "mistyped URL"),
        ("mssql://db.invalid;user=ann;password=hunter2", "`mssql://` is not a supported database"),
        ("sqlite:a.db?mode=ro", "no options"),
        ("", "empty"),
    ] {
        let error = location.parse::<Database>().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Usage);
        assert_mentions(&error, &[hint]);
        assert!(!error.to_string().contains("hunter2"), "{error}");
    }
}
