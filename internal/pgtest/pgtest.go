// Package pgtest gives tests a real PostgreSQL. It uses the first of these that
// it can: the server at CERTD_TEST_DATABASE_URL, installed binaries, a Docker
// container, downloaded binaries. With none of them the test fails.
package pgtest

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

const statementTimeout = 2 * time.Minute

// shared returns the test binary's one server. Main sets it.
var shared func() (*server, error)

// Main runs the tests and then stops the server, if any test asked for one:
//
//	func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }
func Main(m *testing.M) int {
	stop := func() error { return nil }
	shared = sync.OnceValues(func() (*server, error) {
		s, err := startServer()
		if err == nil {
			stop = s.stop
		}
		return s, err
	})
	code := m.Run()
	if err := stop(); err != nil {
		fmt.Fprintln(os.Stderr, "stop the test PostgreSQL:", err)
		return max(code, 1)
	}
	return code
}

// New returns the URL of an empty database, which is dropped when the test ends.
func New(t testing.TB) string {
	t.Helper()
	if shared == nil {
		t.Fatal("pgtest.New needs TestMain to call pgtest.Main")
	}
	s, err := shared()
	if err != nil {
		t.Fatalf("start PostgreSQL for the tests: %v\nset %s to use a server of your own", err, urlVariable)
	}
	name := "certd_test_" + strings.ToLower(rand.Text())
	dbURL, err := withDatabase(s.url, name)
	if err != nil {
		t.Fatal(err)
	}
	// Nobody can connect to template0, so copying it never has to wait.
	if err := s.exec("CREATE DATABASE " + name + " TEMPLATE template0 ENCODING 'UTF8'"); err != nil {
		t.Fatalf("create a test database: %v", err)
	}
	t.Cleanup(func() {
		if err := s.exec("DROP DATABASE " + name + " WITH (FORCE)"); err != nil {
			t.Errorf("drop the test database: %v", err)
		}
	})
	return dbURL
}

func withDatabase(serverURL, name string) (string, error) {
	u, err := url.Parse(serverURL)
	if err != nil || u.Scheme != "postgres" && u.Scheme != "postgresql" {
		return "", fmt.Errorf("%s must be a postgres:// URL", urlVariable)
	}
	// A dbname parameter would win over the path, and every test would share it.
	if u.Query().Has("dbname") || u.Query().Has("database") {
		return "", fmt.Errorf("%s must name its database in the path, not in a parameter", urlVariable)
	}
	u.Path, u.RawPath = "/"+name, ""
	return u.String(), nil
}

func (s *server) exec(sql string) error {
	ctx, cancel := context.WithTimeout(context.Background(), statementTimeout)
	defer cancel()
	conn, err := pgx.Connect(ctx, s.url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, sql)
	return err
}
