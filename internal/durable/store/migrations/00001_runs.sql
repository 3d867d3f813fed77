-- +goose Up
-- Every statement here runs on SQLite and on PostgreSQL. A body is JSON, and a time is
-- milliseconds since the Unix epoch.
CREATE TABLE meta (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE hosts (id TEXT PRIMARY KEY, body TEXT NOT NULL);

CREATE TABLE sessions (id TEXT PRIMARY KEY, tenant TEXT NOT NULL, body TEXT NOT NULL);
CREATE TABLE entries (session_id TEXT NOT NULL, hash TEXT NOT NULL, parent TEXT NOT NULL, base INTEGER NOT NULL, body TEXT NOT NULL, PRIMARY KEY (session_id, hash));
CREATE TABLE artifacts (session_id TEXT NOT NULL, id TEXT NOT NULL, content BYTEA NOT NULL, PRIMARY KEY (session_id, id));
-- A path can be longer than PostgreSQL will index.
CREATE TABLE seen (session_id TEXT NOT NULL, path_hash TEXT NOT NULL, digest TEXT NOT NULL, PRIMARY KEY (session_id, path_hash));

CREATE TABLE plans (run_key TEXT PRIMARY KEY, body TEXT NOT NULL);
CREATE TABLE runs (run_key TEXT PRIMARY KEY, run_id TEXT NOT NULL, session_id TEXT NOT NULL, live INTEGER NOT NULL, started BIGINT NOT NULL, body TEXT NOT NULL);
CREATE INDEX runs_by_id ON runs (run_id, started);
CREATE INDEX runs_by_session ON runs (session_id);
CREATE INDEX runs_live ON runs (live);
CREATE TABLE steps (run_key TEXT NOT NULL, step BIGINT NOT NULL, body TEXT NOT NULL, PRIMARY KEY (run_key, step));
CREATE TABLE calls (id TEXT PRIMARY KEY, run_key TEXT NOT NULL, step BIGINT NOT NULL, body TEXT NOT NULL);
CREATE INDEX calls_by_step ON calls (run_key, step);
CREATE TABLE notes (run_key TEXT NOT NULL, name TEXT NOT NULL, seq BIGINT NOT NULL, told INTEGER NOT NULL, body TEXT NOT NULL, PRIMARY KEY (run_key, name));
CREATE TABLE changes (run_key TEXT NOT NULL, path_hash TEXT NOT NULL, path TEXT NOT NULL, PRIMARY KEY (run_key, path_hash));
CREATE TABLE events (run_key TEXT NOT NULL, seq BIGINT NOT NULL, body TEXT NOT NULL, PRIMARY KEY (run_key, seq));
CREATE TABLE questions (id TEXT PRIMARY KEY, run_key TEXT NOT NULL, body TEXT NOT NULL);
CREATE INDEX questions_by_run ON questions (run_key);
CREATE TABLE jobs (id TEXT PRIMARY KEY, run_key TEXT NOT NULL, session_id TEXT NOT NULL, running INTEGER NOT NULL, body TEXT NOT NULL);
CREATE INDEX jobs_running ON jobs (running, session_id);

CREATE TABLE effects (id TEXT PRIMARY KEY, call_id TEXT NOT NULL, run_key TEXT NOT NULL, session_id TEXT NOT NULL, state TEXT NOT NULL, body TEXT NOT NULL);
CREATE INDEX effects_by_call ON effects (call_id);
CREATE INDEX effects_by_run ON effects (run_key);
CREATE INDEX effects_by_state ON effects (state, session_id);

CREATE TABLE children (run_key TEXT PRIMARY KEY, parent_key TEXT NOT NULL, body TEXT NOT NULL);
CREATE INDEX children_by_parent ON children (parent_key);
CREATE TABLE sandboxes (session_id TEXT NOT NULL, generation INTEGER NOT NULL, body TEXT NOT NULL, PRIMARY KEY (session_id, generation));

CREATE TABLE charges (run_key TEXT NOT NULL, seq INTEGER NOT NULL, tenant TEXT NOT NULL, charged BIGINT NOT NULL, body TEXT NOT NULL, PRIMARY KEY (run_key, seq));
CREATE INDEX charges_by_time ON charges (charged);
