# Temporal's server takes minutes to compile, and again for each change of -race, -trimpath or
# platform. So test binaries leave it out (the slim tag), and the end-to-end tests build the real
# binary with default flags.

E2E       := ./testsuite/e2e/...
# Go's cache can tell when the simulation must run again. It knows nothing of the binaries that the rest run.
SIMULATED := ./testsuite/e2e/simulation
SERVED     = $(filter-out %/simulation,$(shell go list -e -tags crashpoints $(E2E)))
UNIT       = $(shell go list -e ./... | grep -v /testsuite/e2e)
# The race detector needs a C compiler. It leaves out SQLite, which it would make ten times slower.
RACE       = $(if $(filter 1,$(shell go env CGO_ENABLED)),-race -gcflags=modernc.org/...=-race=false)
# Linking takes longer than most packages' tests. `make lint` vets them.
QUICK     := -vet=off -ldflags '-s -w'
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
FUZZTIME  ?= 30s
TOOLS     := $(CURDIR)/.tools
LIVE      := $(abspath $(or $(RECKON_LIVE_CACHE),$(TOOLS)/live))

# $(call having,REGEXP) lists the packages with a test file that matches.
having = $(or $(sort $(dir $(shell grep -rlE --include='*_test.go' --exclude-dir=.tools --exclude-dir=testdata '$(1)' .))),$(error no test file matches $(1)))

# LONG is a regexp for the tests that call rig.Long, which -short skips.
LONG = $(shell find testsuite/e2e -name '*_test.go' | xargs awk -F'[ ()]' '/^func /{name=$$2} /rig\.Long/{print name}' | sort -u | paste -sd'|' -)

.PHONY: build test-binaries test test-long test-upgrade test-interop test-kernel test-live test-live-services test-live-llama chaos fuzz bench lint dist schemas

build:
	go build -o bin/reckon ./cmd/reckon

# The binaries that the end-to-end tests run, compiled outside any test's time limit.
test-binaries:
	go build -ldflags -w -o bin/test/reckon ./cmd/reckon
	go build -ldflags -w -tags slim,crashpoints -o bin/test/reckon-crashpoints ./cmd/reckon

# Needs only Go.
test: export GORACE = atexit_sleep_ms=0
test: test-binaries
	@go test $(QUICK) $(RACE) -tags slim $(UNIT)
	go test $(QUICK) -tags slim,crashpoints -run Acknowledgement ./internal/core/turn
	go test $(QUICK) -short -tags crashpoints $(SIMULATED)
	@RECKON_TEST_BUILT=1 go test $(QUICK) -count 1 -short -tags crashpoints -p 3 -parallel 6 -timeout 20m $(SERVED)

test-long: test-binaries
	RECKON_TEST_BUILT=1 go test $(QUICK) -count 1 -tags crashpoints -parallel 12 -timeout 20m -run '^($(LONG))$$' $(call having,rig\.Long)

# Needs git's history, and PostgreSQL's server.
test-upgrade:
	.ci/apidiff
	.ci/with-postgres go test -count 1 -tags upgrade,slim -timeout 30m ./testsuite/e2e/upgrade

# Needs npm, Python, Maven, rustup, PostgreSQL's server, PgBouncer, Chromium, and either the Temporal CLI or micromamba.
test-interop: export RECKON_TEST_NODE_MODULES = $(TOOLS)/node_modules
test-interop: export RECKON_TEST_HOME = $(TOOLS)/home
test-interop: export RECKON_TEST_PYTHON = $(TOOLS)/venv/bin/python
test-interop: export RECKON_TEST_TEMPORAL = $(or $(shell command -v temporal),$(TOOLS)/conda/bin/temporal)
test-interop:
	.ci/tools
	.ci/with-postgres go test -count 1 -tags interop,slim ./internal/durable/store/...
	.ci/with-postgres go test -count 1 -tags interop,slim,crashpoints -timeout 30m -run '^TestInterop' $(call having,^func TestInterop)

test-live: test-live-services test-live-llama

# Each test needs a service of yours, and is skipped without it: a model server (OPENAI_BASE_URL,
# RECKON_MODEL and perhaps OPENAI_API_KEY), or hosted E2B (E2B_API_KEY).
test-live-services:
	go test -count 1 -tags live,slim -timeout 30m -v -run Live $(filter-out ./testsuite/e2e/live/,$(call having,^//go:build.*live))

# Needs Python, and either llama-server or micromamba.
test-live-llama: export RECKON_TEST_LLAMA_SERVER = $(or $(shell command -v llama-server),$(LIVE)/llama/bin/llama-server)
test-live-llama: export RECKON_TEST_GGUF = $(LIVE)/model.gguf
test-live-llama:
	.ci/live-tools '$(LIVE)'
	go test -count 1 -tags live,slim,crashpoints -timeout 60m -v ./testsuite/e2e/live

# Needs Debian, with qemu-system-x86, busybox-static and cpio.
test-kernel:
	.ci/other-kernel $(KERNEL)

chaos:
	go test -count 1 -p 1 -tags chaos,crashpoints -parallel 8 -timeout 60m $(E2E)

# Go fuzzes one target at a time. It saves an input that fails under the package's testdata/fuzz.
fuzz:
	set -e; for package in $(call having,^func Fuzz); do \
		for target in $$(sed -n 's/^func \(Fuzz[A-Za-z0-9_]*\).*/\1/p' $$package*_test.go); do \
			echo "$$package $$target"; \
			go test -tags slim -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) $(FUZZFLAGS) $$package; \
		done; \
	done

# Needs what test-interop does.
bench: export RECKON_TEST_TEMPORAL = $(or $(shell command -v temporal),$(TOOLS)/conda/bin/temporal)
bench:
	.ci/tools
	.ci/with-postgres go test -p 1 -tags slim,crashpoints,interop -timeout 60m -run '^$$' -bench . -benchtime 1x $(call having,^func Benchmark)

# .ci/run shows how to install the two tools.
lint: export PATH := $(PATH):$(shell go env GOPATH)/bin
lint:
	go build ./...
	go vet ./...
	golangci-lint run
	workflowcheck -config .ci/workflowcheck.yaml ./workflows/...
	GOOS=darwin GOARCH=arm64 go build -tags slim -o /dev/null ./cmd/reckon

dist:
	set -e; for platform in $(PLATFORMS); do \
		export CGO_ENABLED=0 GOOS=$${platform%/*} GOARCH=$${platform#*/}; \
		go build -trimpath -ldflags '-s -w' -o dist/reckon-$$GOOS-$$GOARCH ./cmd/reckon; \
		go build -trimpath -ldflags '-s -w' -tags slim -o dist/reckon-slim-$$GOOS-$$GOARCH ./cmd/reckon; \
	done

schemas:
	go generate ./...
