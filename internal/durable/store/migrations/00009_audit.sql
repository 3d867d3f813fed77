-- +goose Up
CREATE INDEX effects_by_start ON effects (started);

-- What stays of an effect whose run has been deleted. It has no content.
CREATE TABLE past_effects (
    id TEXT PRIMARY KEY,
    run_id TEXT NOT NULL,
    tenant TEXT NOT NULL,
    tool TEXT NOT NULL,
    state TEXT NOT NULL,
    outcome TEXT NOT NULL,
    approved_by TEXT NOT NULL,
    decided_by TEXT NOT NULL,
    started BIGINT NOT NULL
);
CREATE INDEX past_effects_by_start ON past_effects (started);

-- It changes with each write, so that a worker can find news without reading the text.
ALTER TABLE live_text ADD COLUMN version BIGINT NOT NULL DEFAULT 0;
