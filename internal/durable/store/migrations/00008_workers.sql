-- +goose Up
-- A worker's sign of life is that its count of beats goes up.
CREATE TABLE workers (
    id TEXT PRIMARY KEY,
    queue TEXT NOT NULL,
    beats BIGINT NOT NULL,
    seen BIGINT NOT NULL,
    -- The worker that has found this one gone, and is waking its runs.
    waker TEXT NOT NULL
);

-- When the row was last written. With an index, each write would have to change that too.
ALTER TABLE runs ADD COLUMN touched BIGINT NOT NULL DEFAULT 0;
-- The same once the run is stopping, or has ended without success, and otherwise 0.
ALTER TABLE runs ADD COLUMN stopped BIGINT NOT NULL DEFAULT 0;
CREATE INDEX runs_stopped ON runs (stopped) WHERE stopped > 0;

-- The tail of a model's text, under the source '', or of a call's output.
CREATE TABLE live_text (run_key TEXT NOT NULL, source TEXT NOT NULL, body TEXT NOT NULL, PRIMARY KEY (run_key, source));
