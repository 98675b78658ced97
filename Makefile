GOLANGCI_LINT_VERSION := v2.15.0
GOLANGCI_LINT := .tools/golangci-lint-$(GOLANGCI_LINT_VERSION)/golangci-lint
# The first Go whose drivers can scan their own rows.
NEWER_GO := go1.27.3

.PHONY: test test-drivers test-versions bench soak mutants lint servers

# SQLite's translated C keeps its data outside Go's heap, where the race detector
# sees nothing, and is slow to build and run under it. Its driver is still checked.
RACE := -race -gcflags=modernc.org/sqlite/lib=-race=false -gcflags=modernc.org/libc/...=-race=false

# Runs every test with the race detector, on throwaway servers. Packages spend much
# of their time waiting for those, so several run on each core. `make lint` vets.
test: servers
	FRESHSQL_SERVERS=1 GORACE=atexit_sleep_ms=0 scripts/each-module \
		go test $(RACE) -vet=off -p $$((2 * $$(getconf _NPROCESSORS_ONLN))) -timeout 20m ./...

# Runs the tests that concern drivers on a newer Go than go.mod asks for.
test-drivers: servers
	GOTOOLCHAIN=$(NEWER_GO) FRESHSQL_SERVERS=1 go test -run 'Scans|Driver|Converter|Options|Paths|HitKeeps|ResultSets|FirstRow|Allocates' .

# Runs the database tests on other servers and drivers: make test-versions VERSIONS='mysql-8.4 mattn'
test-versions: servers
	@scripts/test-versions $(VERSIONS)

# Mixes random workloads and faults: make soak SOAK=1h SEED=7
soak: servers
	@scripts/soak $(or $(SOAK),5m) $(SEED)

# Takes out each safeguard in turn, and requires that a test notices.
mutants: servers
	@scripts/mutants

# Rewrites the figures of docs/performance.md: make bench BENCH='-quick -sections=sizes,cores'
bench: servers
	@PATH="$$PATH:/usr/sbin" command -v pgpool >/dev/null || scripts/apt-install pgpool2
	cd integration/bench && FRESHSQL_SERVERS=1 go test -run '^TestBench$$' -timeout 30m -measure $(BENCH)

lint: $(GOLANGCI_LINT)
	scripts/each-module go build -o /dev/null ./...
	scripts/each-module go vet ./...
	scripts/each-module "$(CURDIR)/$(GOLANGCI_LINT)" run --allow-parallel-runners ./...

servers:
	scripts/install-servers

$(GOLANGCI_LINT):
	GOBIN="$(CURDIR)/$(@D)" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)
