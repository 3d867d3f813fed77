-- +goose Up
-- Each commit for a run leaves a mark, which Temporal's history and the data directory remember.
-- A store that lacks one has lost that commit.
CREATE TABLE marks (mark TEXT PRIMARY KEY, run_key TEXT NOT NULL);
CREATE INDEX marks_by_run ON marks (run_key);
