//go:build unix

package localpg

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/zap"
)

func TestOnlyTheOwnerReachesTheSocket(t *testing.T) {
	t.Parallel()
	dir := publicDir(t)
	url := opened(t, Start, dir).URL()
	cluster := filepath.Join(dir, ClusterDir)
	for _, path := range []string{cluster, filepath.Join(cluster, socketName)} {
		if mode := must(os.Stat(path)).Mode().Perm(); mode != 0o700 {
			t.Errorf("%s has mode %o", path, mode)
		}
	}
	// Only root can try it as somebody else.
	if os.Geteuid() != 0 {
		return
	}
	b, a := realBinaries(t)
	psql := filepath.Join(b.dir, "psql")
	_, err := run(a.command(t.Context(), psql, "-c", "SELECT 1", url))
	check(t, err)
	stranger := &account{"stranger", 54321, 54321}
	_, err = run(stranger.command(t.Context(), psql, "-c", "SELECT 1", url))
	wantError(t, err, "Permission denied")

	keyring := filepath.Join(dir, "keyring.json")
	check(t, os.WriteFile(keyring, []byte("{}"), 0o600))
	for _, args := range [][]string{{"/bin/cat", keyring}, {"/bin/mv", keyring, keyring + ".old"}} {
		_, err = run(a.command(t.Context(), args[0], args[1:]...))
		wantError(t, err, "Permission denied")
	}
}

func TestAccountMustNotBeAbleToReplaceTheKeys(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		parent, data fs.FileMode
		member       bool
		refused      string // the directory at fault
	}{
		"closed":                 {parent: 0o755, data: 0o711},
		"sticky parent":          {parent: 0o777 | fs.ModeSticky, data: 0o711},
		"another group writes":   {parent: 0o755, data: 0o775},
		"its own group writes":   {parent: 0o755, data: 0o775, member: true, refused: "data"},
		"everyone writes":        {parent: 0o755, data: 0o777 | fs.ModeSticky, refused: "data"},
		"everyone writes parent": {parent: 0o777, data: 0o711, refused: "."},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			parent := publicDir(t)
			dir := filepath.Join(parent, "data")
			check(t, os.Mkdir(dir, 0o700))
			check(t, os.Chown(dir, -1, os.Getegid()))
			check(t, os.Chmod(dir, tc.data))
			check(t, os.Chmod(parent, tc.parent))
			a := &account{"pg", 54321, 54321}
			if tc.member {
				a.gid = uint32(os.Getegid())
			}
			if err := a.checkConfined(dir); tc.refused == "" {
				check(t, err)
			} else {
				wantError(t, err, filepath.Join(parent, tc.refused)+" is writable by pg", "chmod go-w")
			}
		})
	}
	dir := publicDir(t)
	wantError(t, ownerOf(must(os.Stat(dir))).checkConfined(dir), dir+" belongs to", "chown root")
}

func TestClusterWithTheWrongOwnerIsRefused(t *testing.T) {
	t.Parallel()
	dir := publicDir(t)
	// A link lets any user make a cluster directory that belongs to root.
	target, want := "/usr", "run certd as the user who created it"
	if os.Geteuid() == 0 {
		target, want = publicDir(t), "chown -R"
	}
	check(t, os.Symlink(target, filepath.Join(dir, ClusterDir)))
	_, err := Start(t.Context(), dir, zap.NewNop())
	wantError(t, err, "belongs to root", want)
}

func TestPostgresDoesNotSeeTheEnvironment(t *testing.T) {
	t.Parallel()
	_, url := serveProcess(t, dataDir(t))
	_, err := connect(t, url).Exec(t.Context(), "CREATE TABLE env (line text); COPY env FROM PROGRAM 'env'")
	check(t, err)
	if env := query(t, url, "SELECT string_agg(line, ' ') FROM env"); strings.Contains(env, serveVariable) {
		t.Fatalf("PostgreSQL inherited %s", serveVariable)
	}
}
