GO ?= go

.PHONY: build run test lint

build: ## Build bin/certd
	$(GO) build -o bin/certd ./cmd/certd

run: build ## Start certd on its private PostgreSQL
	exec bin/certd serve

test: ## Run the tests, on a real PostgreSQL
	$(GO) test ./...

lint: ## Vet and lint all code, tests too
	$(GO) vet ./...
	$(GO) tool -modfile=tools/go.mod golangci-lint run
