#!/bin/sh
# Creates a namespace with reckon's search attributes on the server at TEMPORAL_ADDRESS.
# It is safe to run again.
set -eu
export TEMPORAL_NAMESPACE="${TEMPORAL_NAMESPACE:-default}"

# A server that has just started, or a namespace that was just created, needs a few seconds.
retry() {
	for _ in $(seq 60); do
		"$@" >/dev/null 2>&1 && return
		sleep 1
	done
	"$@"
}

create() {
	temporal operator namespace describe --namespace "$TEMPORAL_NAMESPACE" ||
		temporal operator namespace create --namespace "$TEMPORAL_NAMESPACE" --retention 720h
}

retry create
retry temporal operator search-attribute create \
	--name ReckonState --type Keyword \
	--name ReckonOutcome --type Keyword \
	--name ReckonTenant --type Keyword \
	--name ReckonSession --type Keyword \
	--name ReckonHost --type Keyword
# Returns once the server's caches know the attributes.
retry temporal workflow count --query 'ReckonHost = "none"'
