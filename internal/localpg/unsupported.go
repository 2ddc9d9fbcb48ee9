//go:build !unix

package localpg

import (
	"context"
	"errors"

	"go.uber.org/zap"
)

var errUnsupported = errors.New("certd cannot run its own PostgreSQL on this system: install one and pass --database-url")

// Start always fails on this system.
func Start(context.Context, string, *zap.Logger) (*Server, error) { return nil, errUnsupported }

// Attach always fails on this system.
func Attach(context.Context, string, *zap.Logger) (*Server, error) { return nil, errUnsupported }

// Installed is always false on this system.
func Installed(context.Context) bool { return false }
