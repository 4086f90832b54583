CREATE TABLE _batch_spelling (
    resolved   TEXT PRIMARY KEY,
    identity   TEXT NOT NULL,
    parameters TEXT NOT NULL
);

ALTER TABLE _batch_execution ADD COLUMN advice TEXT;
ALTER TABLE _batch_step_execution ADD COLUMN arguments TEXT;
CREATE INDEX _batch_step_execution_running ON _batch_step_execution (instance, execution) WHERE status = 'RUNNING';

CREATE TABLE _batch_outline (
    instance TEXT PRIMARY KEY,
    sites    TEXT NOT NULL
);

CREATE TABLE _batch_placement (
    instance    TEXT NOT NULL,
    step        TEXT NOT NULL,
    call        TEXT NOT NULL,
    site        TEXT,
    left_behind BIGINT NOT NULL,
    PRIMARY KEY (instance, step)
);

CREATE TABLE _batch_final_failure (
    instance TEXT NOT NULL,
    call     TEXT NOT NULL,
    PRIMARY KEY (instance, call)
);

CREATE TABLE _batch_numbered_round (
    instance TEXT NOT NULL,
    element  TEXT NOT NULL,
    name     TEXT NOT NULL,
    PRIMARY KEY (instance, element, name)
);
