package notary_test

import (
	"os"
	"testing"

	"certd/internal/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }
