CREATE TABLE _batch_file (
    instance   TEXT NOT NULL,
    step       TEXT NOT NULL,
    role       TEXT NOT NULL,
    file       TEXT NOT NULL,
    path       TEXT NOT NULL,
    size       BIGINT NOT NULL,
    tag        TEXT NOT NULL,
    touched    BIGINT,
    checksum   BIGINT,
    job        TEXT NOT NULL,
    branch_path       TEXT NOT NULL,
    generation BIGINT NOT NULL,
    PRIMARY KEY (instance, step, role, file)
);
CREATE INDEX _batch_file_by_file ON _batch_file (file, role, instance);

CREATE TABLE _batch_holder (
    identity    TEXT PRIMARY KEY,
    instance    TEXT NOT NULL,
    search_path TEXT NOT NULL,
    abandoned   BIGINT NOT NULL DEFAULT 0
);

CREATE TABLE _batch_unlogged (
    instance TEXT NOT NULL,
    table_id BIGINT NOT NULL,
    step     TEXT NOT NULL,
    name     TEXT NOT NULL,
    token    TEXT NOT NULL,
    reported BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (instance, table_id, step)
);

CREATE {unlogged} TABLE _batch_canary (token TEXT NOT NULL);
