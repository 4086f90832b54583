CREATE TABLE _batch_spelling (
    resolved   TEXT PRIMARY KEY,
    identity   TEXT NOT NULL,
    parameters TEXT NOT NULL
);
