-- +goose Up
-- An effect that waits for its tool is open, though no host has anything to do about it.
DROP INDEX effects_open_by_session;
CREATE INDEX effects_open_by_session ON effects (session_id) WHERE state IN ('claimed', 'in_doubt', 'waiting');
