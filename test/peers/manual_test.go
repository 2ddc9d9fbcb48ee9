package peers_test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"certd/internal/bintest"
	"certd/internal/pgtest"
)

func TestTheManualWorksAsWritten(t *testing.T) {
	t.Parallel()
	const adminKey = "an-admin-key-for-these-tests"
	sh := bintest.New(t).With("CERTD_DATABASE_URL="+pgtest.New(t), "CERTD_KEYRING=keyring.json", "CERTD_BOOTSTRAP_KEY="+adminKey)
	sh.Script("certd keyring init; certd keyring public >keys.json").Want(0)
	first := sh.Serve()
	witness := startWitness(t, first.With(adminKey))
	first.Stop()
	authority, dir := startAuthority(t)
	sh.Script("cp " + filepath.Join(dir, "root.pem") + " .").Want(0)

	vkey := fmt.Sprint(witness.Key.Verifier)
	s := sh.Serve("--witness", vkey+"@"+witness.URL.String(), "--tsa-url", authority.URL.String(), "--tsa-root", "root.pem",
		"--anchor-interval", interval.String()).With(adminKey)
	path := seal(s)
	awaitAnchor(t, s, "cosigned")
	awaitAnchor(t, s, "stamped")
	sh.Write("package.json", s.Get(path).Want(http.StatusOK).String())

	commands := strings.Join(bintest.Commands(t, "../../docs/anchors.md", "## Verify"), "")
	sh.With("VKEY="+vkey).Script(commands).Want(0, "witness.example", "Verification: OK")
}
