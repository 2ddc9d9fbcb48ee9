GO ?= go
# Heavy test-only dependencies live in modules of their own.
MODULES := . bench $(patsubst %/go.mod,%,$(wildcard test/*/go.mod))
TAGS := deploy,faults
FUZZTIME ?= 1m

.PHONY: build run test lint fuzz interop e2e faults deploy-check bench freeze dist

build: # bin/certd
	$(GO) build -o bin/certd ./cmd/certd

run: build # certd on its private PostgreSQL
	@exec bin/certd serve

test: # needs Go, bash and curl; uses a real PostgreSQL
	$(GO) test ./...

lint: # every module, tests too
	lint=$$($(GO) tool -modfile=tools/go.mod -n golangci-lint) && for module in $(MODULES); do \
		(cd $$module && $(GO) vet -tags $(TAGS) ./... && $$lint run --build-tags $(TAGS)) || exit; done

fuzz: # every Fuzz function in turn, for FUZZTIME each
	grep -r --include='*_test.go' -o '^func Fuzz[A-Za-z0-9_]*' cmd internal | while IFS=': ' read -r file _ name; do \
		$(GO) test ./$${file%/*} -run '^$$' -fuzz "^$$name\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 1s || exit; done

interop: build # other people's clients and verifiers, and the examples; needs Node, Python, OpenSSL, pg_dump, jq and unzip
	cd test/node && npm ci && CERTD_BIN=$(CURDIR)/bin/certd npm test
	cd test/peers && $(GO) test -count=1 ./...

e2e: # the console; needs Chromium
	cd test/e2e && $(GO) test ./...

faults: # crashes, failovers and overload; needs PostgreSQL's binaries and PgBouncer
	$(GO) test -tags faults -count=1 -timeout 60m -v ./test/faults

deploy-check: # the files in deploy/, and an archive; needs helm, docker-compose and promtool
	$(GO) test -tags deploy -count=1 ./test/deploy

bench: # certd against its baselines; needs Node. BENCH takes flags, as in BENCH='-seed 2 -only writes'
	cd bench/sdk && npm ci --silent
	cd bench && $(GO) run . $(BENCH)

freeze: # saves this version's data for all later ones to open; needs OpenSSL and pg_dump
	cd test/peers && $(GO) test -run '^TestFreeze$$' . -freeze $(CURDIR)/cmd/certd/testdata/frozen

dist: # archives for Linux, macOS and Windows, in dist/
	scripts/dist.sh
