// Package migrations holds the database's schema.
//
// Each file runs as one transaction, and its last statement clears the dirty
// mark. So a version that is still marked was not applied, and can be run again.
package migrations

import "embed"

// Files are the migrations, named for golang-migrate.
//
//go:embed *.sql
var Files embed.FS
