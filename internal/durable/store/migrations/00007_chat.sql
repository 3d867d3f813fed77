-- +goose Up
CREATE TABLE message_keys (session_id TEXT NOT NULL, key_hash TEXT NOT NULL, prompt_hash TEXT NOT NULL, run_key TEXT NOT NULL, run_id TEXT NOT NULL, PRIMARY KEY (session_id, key_hash));
CREATE TABLE next_runs (session_id TEXT PRIMARY KEY, run_id TEXT NOT NULL, reserved BIGINT NOT NULL);
CREATE TABLE inbox (run_key TEXT NOT NULL, key_hash TEXT NOT NULL, seq BIGINT NOT NULL, step BIGINT NOT NULL, body TEXT NOT NULL, PRIMARY KEY (run_key, key_hash));
CREATE TABLE handoff_plans (run_key TEXT NOT NULL, digest TEXT NOT NULL, body TEXT NOT NULL, PRIMARY KEY (run_key, digest));
