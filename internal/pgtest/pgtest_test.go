package pgtest

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
)

func TestMain(m *testing.M) { os.Exit(Main(m)) }

func connect(t *testing.T, url string) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close(t.Context()) })
	return conn
}

func TestDatabasesAreSeparate(t *testing.T) {
	t.Parallel()
	for i := range 6 {
		t.Run(strconv.Itoa(i), func(t *testing.T) {
			t.Parallel()
			if _, err := connect(t, New(t)).Exec(t.Context(), "CREATE TABLE only_once ()"); err != nil {
				t.Fatal(err)
			}
		})
	}
}

func TestDatabaseIsDroppedWhileInUse(t *testing.T) {
	t.Parallel()
	var name string
	t.Run("user", func(inner *testing.T) { name = connect(t, New(inner)).Config().Database })
	var left bool
	err := connect(t, New(t)).QueryRow(t.Context(), "SELECT EXISTS (SELECT FROM pg_database WHERE datname = $1)", name).Scan(&left)
	if err != nil || left {
		t.Fatalf("database %s left: %v, error: %v", name, left, err)
	}
}

func TestOwnServerTakesHundredsOfConnections(t *testing.T) {
	t.Setenv(urlVariable, "")
	s, err := startServer()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.stop(); err != nil {
			t.Error(err)
		}
	})
	for range 300 {
		connect(t, s.url)
	}
}

func TestGivenServerComesFirstAndIsLeftRunning(t *testing.T) {
	url := New(t)
	t.Setenv(urlVariable, url)
	s, err := startServer()
	if err != nil {
		t.Fatal(err)
	}
	if err := s.stop(); err != nil || s.url != url {
		t.Fatalf("used %s, want %s; stop: %v", s.url, url, err)
	}
	connect(t, url)
}

func TestWithDatabase(t *testing.T) {
	t.Parallel()
	for in, want := range map[string]string{
		"postgres://u:p@db:5433/main?sslmode=require": "postgres://u:p@db:5433/x?sslmode=require",
		"postgresql://db":                  "postgresql://db/x",
		"postgres://u@/main?host=%2Fa%20b": "postgres://u@/x?host=%2Fa%20b",
		"postgres://db/?dbname=main":       "",
		"host=db password=secret":          "",
	} {
		got, err := withDatabase(in, "x")
		if got != want || (err != nil) != (want == "") || err != nil && strings.Contains(err.Error(), "secret") {
			t.Errorf("withDatabase(%q) = %q, %v; want %q", in, got, err, want)
		}
	}
}
