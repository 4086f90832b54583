CREATE TABLE _batch_instance (
    id         TEXT PRIMARY KEY,
    job        TEXT NOT NULL,
    identity   TEXT NOT NULL,
    number     BIGINT NOT NULL,
    parameters TEXT NOT NULL,
    status     TEXT NOT NULL,
    execution  BIGINT,
    created_at TEXT NOT NULL,
    UNIQUE (identity, number)
);

CREATE TABLE _batch_execution (
    id         {serial},
    instance   TEXT NOT NULL,
    job        TEXT NOT NULL,
    parameters TEXT NOT NULL,
    status     TEXT NOT NULL,
    started_at TEXT NOT NULL,
    ended_at   TEXT,
    error      TEXT,
    warnings   TEXT NOT NULL DEFAULT '[]',
    written    BIGINT,
    skipped    BIGINT
);
CREATE INDEX _batch_execution_by_instance ON _batch_execution (instance, id);
CREATE INDEX _batch_execution_by_job ON _batch_execution (job, id);
CREATE INDEX _batch_execution_by_status ON _batch_execution (status, id);
CREATE INDEX _batch_execution_by_job_and_status ON _batch_execution (job, status, id);

CREATE TABLE _batch_step_execution (
    instance   TEXT NOT NULL,
    step       TEXT NOT NULL,
    execution  BIGINT NOT NULL,
    site       TEXT NOT NULL,
    status     TEXT NOT NULL,
    settled    BIGINT NOT NULL DEFAULT 0,
    handler    BIGINT NOT NULL DEFAULT 0,
    rerun      BIGINT NOT NULL DEFAULT 0,
    started_at TEXT NOT NULL,
    ended_at   TEXT,
    error      TEXT,
    read       BIGINT NOT NULL DEFAULT 0,
    written    BIGINT NOT NULL DEFAULT 0,
    filtered   BIGINT NOT NULL DEFAULT 0,
    skipped    BIGINT NOT NULL DEFAULT 0,
    retried    BIGINT NOT NULL DEFAULT 0,
    chunks     BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (instance, step, execution)
);

CREATE TABLE _batch_job_total (
    job           TEXT NOT NULL,
    status        TEXT NOT NULL,
    runs          BIGINT NOT NULL,
    seconds       DOUBLE PRECISION NOT NULL,
    last_seconds  DOUBLE PRECISION NOT NULL,
    last_ended_at TEXT,
    read          BIGINT NOT NULL,
    written       BIGINT NOT NULL,
    filtered      BIGINT NOT NULL,
    skipped       BIGINT NOT NULL,
    retried       BIGINT NOT NULL,
    chunks        BIGINT NOT NULL,
    PRIMARY KEY (job, status)
);

CREATE TABLE _batch_schedule (
    job           TEXT NOT NULL,
    schedule      TEXT NOT NULL,
    handled_until TEXT NOT NULL,
    launching     TEXT,
    preceded_by   BIGINT,
    PRIMARY KEY (job, schedule)
);

CREATE TABLE _batch_interruption (
    execution BIGINT PRIMARY KEY
);
