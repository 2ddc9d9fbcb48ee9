//go:build unix

package pgtest

import (
	"errors"
	"io/fs"
	"os"
	"testing"

	"go.uber.org/zap"

	"certd/internal/localpg"
)

func TestCrashInADirThatIsThenRemoved(t *testing.T) {
	t.Parallel()
	var dir string
	t.Run("user", func(t *testing.T) {
		dir = Dir(t)
		pg, err := localpg.Start(t.Context(), dir, zap.NewNop())
		if err != nil {
			t.Fatal(err)
		}
		conn := connect(t, pg.URL())
		Crash(t, dir)
		if _, err := conn.Exec(t.Context(), "SELECT pg_sleep(60)"); err == nil {
			t.Error("a connection outlived the crash")
		}
		if err := pg.Stop(); err != nil {
			t.Error(err)
		}
	})
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("%s after the test: %v", dir, err)
	}
}
