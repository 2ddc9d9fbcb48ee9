package store_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/jackc/pgx/v5"

	"certd/internal/pgtest"
	"certd/internal/store"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func TestAFailedMigrationSaysWhyAndCanBeRunAgain(t *testing.T) {
	t.Parallel()
	url := pgtest.New(t)
	conn, err := pgx.Connect(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	for _, step := range [][2]string{
		{`CREATE TABLE steps ()`, `migrate the schema: ERROR: relation "steps" already exists (SQLSTATE 42P07)`},
		{`DROP TABLE steps`, "<nil>"},
	} {
		if _, err := conn.Exec(t.Context(), step[0]); err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(store.Migrate(t.Context(), url)); got != step[1] {
			t.Errorf("after %s: got %.300q, want %q", step[0], got, step[1])
		}
	}
}
