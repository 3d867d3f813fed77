#!/bin/sh
# Creates or upgrades Temporal's two schemas. It is safe to run again.
set -eu

migrate() {
	temporal-sql-tool --plugin postgres12 --database "$1" setup-schema --version 0.0
	temporal-sql-tool --plugin postgres12 --database "$1" update-schema --schema-name "postgresql/v12/$2"
}

migrate temporal temporal
migrate temporal_visibility visibility
