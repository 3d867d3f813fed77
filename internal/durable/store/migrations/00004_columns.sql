-- +goose Up
-- What is filtered, summed or audited gets a column. Migration 5, in backfill.go, fills them in.
ALTER TABLE runs ADD COLUMN tenant TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN host TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN lease TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN parent_key TEXT NOT NULL DEFAULT '';
-- 1 for a child, and for a run that has children which have yet to report.
ALTER TABLE runs ADD COLUMN in_team INTEGER NOT NULL DEFAULT 0;
-- These two are '' and 0 while the run is live.
ALTER TABLE runs ADD COLUMN outcome TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN ended BIGINT NOT NULL DEFAULT 0;
DROP INDEX runs_live;
CREATE INDEX runs_live_by_tenant ON runs (tenant, parent_key) WHERE live = 1;
CREATE INDEX runs_live_by_host ON runs (host) WHERE live = 1;
CREATE INDEX runs_live_in_teams ON runs (run_key) WHERE live = 1 AND in_team = 1;
CREATE INDEX runs_by_end ON runs (tenant, ended, outcome) WHERE live = 0;
CREATE INDEX runs_by_parent ON runs (parent_key) WHERE parent_key <> '';

-- A live run that may change a directory has a row for it, with held = 1, and one for each above it.
CREATE TABLE leases (
    host TEXT NOT NULL,
    dir_hash TEXT NOT NULL,
    held INTEGER NOT NULL,
    run_key TEXT NOT NULL,
    PRIMARY KEY (host, dir_hash, held, run_key)
);
CREATE INDEX leases_by_run ON leases (run_key);

ALTER TABLE effects ADD COLUMN tool TEXT NOT NULL DEFAULT '';
ALTER TABLE effects ADD COLUMN kind TEXT NOT NULL DEFAULT '';
ALTER TABLE effects ADD COLUMN host TEXT NOT NULL DEFAULT '';
ALTER TABLE effects ADD COLUMN started BIGINT NOT NULL DEFAULT 0;
-- When it entered its state.
ALTER TABLE effects ADD COLUMN moved BIGINT NOT NULL DEFAULT 0;
-- The same while it is in doubt, and otherwise 0. An index by state would overlap those of open effects,
-- and PostgreSQL would combine them and then sort.
ALTER TABLE effects ADD COLUMN doubted BIGINT NOT NULL DEFAULT 0;
ALTER TABLE effects ADD COLUMN decided_by TEXT NOT NULL DEFAULT '';
-- The artifact that has the receipt's text, unless the body has it.
ALTER TABLE effects ADD COLUMN text_id TEXT NOT NULL DEFAULT '';
DROP INDEX effects_by_state;
CREATE INDEX effects_open_by_session ON effects (session_id) WHERE state IN ('claimed', 'in_doubt');
CREATE INDEX effects_open_by_host ON effects (host) WHERE state IN ('claimed', 'in_doubt');
CREATE INDEX effects_in_doubt ON effects (doubted) WHERE doubted > 0;
CREATE INDEX effects_by_tool ON effects (tool, started);
CREATE INDEX effects_by_decider ON effects (decided_by, moved) WHERE state = 'decided';
CREATE INDEX effects_pushes ON effects (session_id) WHERE kind = 'push';

ALTER TABLE calls ADD COLUMN session_id TEXT NOT NULL DEFAULT '';
ALTER TABLE calls ADD COLUMN text_id TEXT NOT NULL DEFAULT '';

ALTER TABLE questions ADD COLUMN tool TEXT NOT NULL DEFAULT '';
ALTER TABLE questions ADD COLUMN asked BIGINT NOT NULL DEFAULT 0;
ALTER TABLE questions ADD COLUMN decided BIGINT NOT NULL DEFAULT 0;
ALTER TABLE questions ADD COLUMN decided_by TEXT NOT NULL DEFAULT '';
-- 1 until it is decided, or its run ends.
ALTER TABLE questions ADD COLUMN waiting INTEGER NOT NULL DEFAULT 0;
CREATE INDEX questions_waiting ON questions (asked) WHERE waiting = 1;

ALTER TABLE jobs ADD COLUMN host TEXT NOT NULL DEFAULT '';
DROP INDEX jobs_running;
CREATE INDEX jobs_running_by_session ON jobs (session_id) WHERE running = 1;
CREATE INDEX jobs_running_by_host ON jobs (host) WHERE running = 1;
CREATE INDEX jobs_by_run ON jobs (run_key);

-- The last element of the path of a writing child's copy.
ALTER TABLE children ADD COLUMN copy_name TEXT NOT NULL DEFAULT '';
CREATE INDEX children_by_copy ON children (copy_name) WHERE copy_name <> '';

ALTER TABLE sandboxes ADD COLUMN provider TEXT NOT NULL DEFAULT '';
ALTER TABLE sandboxes ADD COLUMN closed INTEGER NOT NULL DEFAULT 0;
CREATE INDEX sandboxes_open ON sandboxes (provider) WHERE closed = 0;

CREATE INDEX sessions_by_tenant ON sessions (tenant, id);

-- Which host does a piece of work for all of them, and until when.
CREATE TABLE duties (name TEXT PRIMARY KEY, host TEXT NOT NULL, expires BIGINT NOT NULL);

-- The ledger, which outlives the runs. A cost is in billionths of a dollar.
CREATE TABLE usage (
    run_key TEXT NOT NULL,
    seq INTEGER NOT NULL,
    tenant TEXT NOT NULL,
    charged BIGINT NOT NULL,
    model TEXT NOT NULL,
    prompt_tokens BIGINT NOT NULL,
    completion_tokens BIGINT NOT NULL,
    cached_tokens BIGINT NOT NULL,
    reasoning_tokens BIGINT NOT NULL,
    cache_write_tokens BIGINT NOT NULL,
    cost BIGINT NOT NULL,
    model_calls BIGINT NOT NULL,
    unknown_calls BIGINT NOT NULL,
    unpriced_calls BIGINT NOT NULL,
    tool_calls BIGINT NOT NULL,
    sandbox_seconds BIGINT NOT NULL,
    PRIMARY KEY (run_key, seq)
);
CREATE INDEX usage_by_tenant ON usage (tenant, charged);
CREATE INDEX usage_by_time ON usage (charged);

-- The ledger's totals for each day in UTC, where charged is the day's start. A total is spread over
-- several shards, so that a tenant's runs do not all wait for one row.
CREATE TABLE daily_usage (
    tenant TEXT NOT NULL,
    charged BIGINT NOT NULL,
    model TEXT NOT NULL,
    shard INTEGER NOT NULL,
    prompt_tokens BIGINT NOT NULL,
    completion_tokens BIGINT NOT NULL,
    cached_tokens BIGINT NOT NULL,
    reasoning_tokens BIGINT NOT NULL,
    cache_write_tokens BIGINT NOT NULL,
    cost BIGINT NOT NULL,
    model_calls BIGINT NOT NULL,
    unknown_calls BIGINT NOT NULL,
    unpriced_calls BIGINT NOT NULL,
    tool_calls BIGINT NOT NULL,
    sandbox_seconds BIGINT NOT NULL,
    PRIMARY KEY (tenant, charged, model, shard)
);

-- Release 1 would leave the new columns out of date.
INSERT INTO meta (name, value) VALUES ('needs_format', '2') ON CONFLICT (name) DO UPDATE SET value = excluded.value;
