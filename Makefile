# One set of build flags, the same as ko's, so that every target shares one build cache.
export CGO_ENABLED := 0
# The tag leaves out some 130 packages of gRPC that only Google's storage client uses, which KServe's types link.
export GOFLAGS += -trimpath -tags=disable_grpc_modules

PREFIX ?= $(HOME)/.local
BUNDLED := pkg/plugin/bundled/runtimes.yaml
# `make lint` vets; doing it here too would analyse every dependency a second time.
GOTEST := go test -vet=off
# RACE=true runs the tests of pkg/ under the race detector, which needs a C compiler and a second build of every dependency.
PKGTEST := $(if $(filter true,$(RACE)),CGO_ENABLED=1 $(GOTEST) -race -timeout=30m,$(GOTEST))
VERSION ?= $(shell hack/version.sh)
STAMP = -X modelwright.dev/modelwright/pkg/internal/version
GO_LDFLAGS = -s $(STAMP).version=$(VERSION:v%=%) $(STAMP).commit=$(shell git rev-parse HEAD 2>/dev/null)

.PHONY: help build run test e2e bench fuzz lint generate verify install release clean

help: ## List the targets.
	@awk -F ':.*## ' '/^[a-z0-9]+:.*## / { printf "  %-9s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: $(BUNDLED) ## Build the controller, the webhook, the activator and the kubectl plugin into bin/.
	@echo "Building. The first time takes some minutes, and names each package as it goes."
	go build -v -ldflags "$(GO_LDFLAGS)" -o bin/ ./cmd/...

run: build ## Run Modelwright and its samples on a throwaway control plane.
	go build -v -o .local/bin/run ./hack/run
	@GOFLAGS="$(GOFLAGS) '-ldflags=$(GO_LDFLAGS)'" exec .local/bin/run

test: build ## Run the unit, table and real API server tests.
	@hack/tools.sh kubernetes >/dev/null
	go build -v -o .local/bin/ github.com/kserve/kserve/cmd/manager
	$(PKGTEST) ./cmd/... ./pkg/...
	$(GOTEST) ./test/e2e/...
	@# These run built programs, which Go's test cache cannot see, and each wants the machine to itself.
	$(GOTEST) -v -count=1 -timeout=50m ./test/integration
	$(GOTEST) -v -count=1 -timeout=40m ./test/plugin
	$(GOTEST) -v -count=1 -timeout=40m ./test/parity
	$(GOTEST) -v -count=1 -timeout=40m ./test/chart

e2e: $(BUNDLED) ## Serve real models on a one-node cluster; see docs/e2e.md.
	test/e2e/run.sh

bench: $(BUNDLED) ## Compare with KServe's manager; see docs/performance.md.
	go run ./test/bench $(BENCHFLAGS)

fuzz: ## Fuzz each parser for FUZZTIME (default 10s).
	@set -e; for file in $$(grep -rl '^func Fuzz' pkg); do for name in $$(grep -o '^func Fuzz[A-Za-z]*' $$file | cut -c6-); do \
	  go test -run='^$$' -fuzz="^$$name\$$" -fuzztime=$(or $(FUZZTIME),10s) ./$$(dirname $$file); done; done

lint: ## Run go vet and golangci-lint, on tests too.
	go vet -tags disable_grpc_modules,e2e ./...
	@# The cache holds absolute paths. Were it shared with another checkout, exclusions by path would miss its findings.
	GOLANGCI_LINT_CACHE="$(CURDIR)/.local/lint-cache" $$(hack/tools.sh golangci-lint)/golangci-lint run

generate: ## Regenerate the injection code, the chart's templates and the list of licences.
	go mod tidy
	hack/update-codegen.sh
	hack/update-chart.sh
	hack/update-licenses.sh

verify: ## Check that the generated files are current, and that the exported Go API keeps its promise.
	hack/verify-codegen.sh
	hack/verify-api.sh

install: build ## Copy the plugin, the controller and the webhook to PREFIX/bin (default ~/.local/bin).
	install -d "$(PREFIX)/bin"
	install bin/kubectl-modelwright "$(PREFIX)/bin"
	install bin/controller "$(PREFIX)/bin/modelwright-controller"
	install bin/webhook "$(PREFIX)/bin/modelwright-webhook"

release: ## Push images to KO_DOCKER_REPO, and write release.yaml and the chart with their digests.
	$(if $(KO_DOCKER_REPO),,$(error Set KO_DOCKER_REPO to the registry for the images))
	hack/release.sh "$(VERSION)"

clean: ## Remove all that was built or installed in the checkout.
	rm -rf bin .local release.yaml modelwright-*.tgz $(dir $(BUNDLED))*.yaml

$(BUNDLED): go.mod hack/kserve-manifests.sh
	for kind in InferenceService InferenceGraph TrainedModel ServingRuntime ClusterServingRuntime ClusterStorageContainer; do \
	  hack/kserve-manifests.sh crds $$kind >$(@D)/crd-$$kind.yaml || exit; done
	hack/kserve-manifests.sh runtimes >$@.tmp && mv $@.tmp $@
