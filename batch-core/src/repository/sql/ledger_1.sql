CREATE TABLE _batch_checkpoint (
    instance    TEXT NOT NULL,
    step        TEXT NOT NULL,
    job         TEXT NOT NULL,
    identity    TEXT NOT NULL,
    database_id TEXT NOT NULL,
    created_at  TEXT NOT NULL,
    execution   BIGINT NOT NULL DEFAULT 0,
    attempt     BIGINT NOT NULL DEFAULT 0,
    epoch       BIGINT NOT NULL DEFAULT 0,
    sequence    BIGINT NOT NULL DEFAULT 0,
    generation  BIGINT NOT NULL DEFAULT 0,
    lagging     BIGINT NOT NULL DEFAULT 0,
    arguments   TEXT NOT NULL DEFAULT '{}',
    state       TEXT,
    result      TEXT,
    progress    DOUBLE PRECISION,
    read        BIGINT NOT NULL DEFAULT 0,
    written     BIGINT NOT NULL DEFAULT 0,
    filtered    BIGINT NOT NULL DEFAULT 0,
    skipped     BIGINT NOT NULL DEFAULT 0,
    retried     BIGINT NOT NULL DEFAULT 0,
    chunks      BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (instance, step)
);
CREATE INDEX _batch_checkpoint_by_identity ON _batch_checkpoint (identity, created_at);

CREATE TABLE _batch_skip (
    instance TEXT NOT NULL,
    step     TEXT NOT NULL,
    number   BIGINT NOT NULL,
    rule     TEXT NOT NULL,
    stage    TEXT NOT NULL,
    place    TEXT NOT NULL,
    error    TEXT NOT NULL,
    raw      {bytes} NOT NULL,
    frame    TEXT NOT NULL,
    repeats  BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (instance, step, number)
);

CREATE TABLE _batch_skip_tally (
    instance TEXT NOT NULL,
    family   TEXT NOT NULL,
    rule     TEXT NOT NULL,
    used     BIGINT NOT NULL,
    PRIMARY KEY (instance, family, rule)
);
