-- +goose Up
-- The running total of the charges' cost, which a monthly limit is checked against before each
-- model call. A month is YYYY-MM in UTC, and a cost is in billionths of a dollar.
CREATE TABLE spending (tenant TEXT NOT NULL, month TEXT NOT NULL, cost BIGINT NOT NULL, PRIMARY KEY (tenant, month));
