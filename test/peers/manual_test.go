package peers_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"certd/internal/bintest"
	"certd/internal/nodetest"
	"certd/internal/pgtest"
)

// These are the pages that need jq, unzip, OpenSSL, Node or Python.

// serving returns a shell with a new server, whose key is where the README says.
func serving(t *testing.T, flags ...string) (bintest.Shell, nodetest.Client) {
	sh := bintest.New(t).With("CERTD_DATABASE_URL="+pgtest.New(t), "CERTD_KEYRING=keyring.json")
	sh.Certd("keyring", "init").Want(0)
	return sh, sh.Serve(flags...).With(sh.AdminKey())
}

func inCheckout(name string) string { return must(filepath.Abs(filepath.Join(bintest.Checkout, name))) }

func TestMakeRun(t *testing.T) {
	t.Parallel()
	sh := bintest.New(t)
	server := sh.Start("make", "-C", inCheckout("."), "run").Listening()
	sh.Script(server.Printed(`(?m)^  (curl .*)\n`)).Want(0, `"logIndex":0`)
}

func TestTheFormatPage(t *testing.T) {
	t.Parallel()
	sh, admin := serving(t)
	sh.Follow("docs/format.md", admin.URL).Finish() // each block shows its output
}

func TestTheVerificationPage(t *testing.T) {
	t.Parallel()
	sh, admin := serving(t)
	bintest.Has(t, sh.Follow("docs/verification.md", admin.URL).Finish(), "package.json: VERIFIED (signed)",
		"first.zip: VERIFIED (logged, complete)", "next.zip: VERIFIED (logged, complete)", admin.URL+": VERIFIED (logged, complete)")
	if saved, want := sh.Read("saved.checkpoint"), admin.Get("/v1/log/default/checkpoint").String(); saved != want {
		t.Errorf("the audit saved\n%s\nwant\n%s", saved, want)
	}
}

func TestTheIntegrationsPage(t *testing.T) {
	t.Parallel()
	sh, admin := serving(t)
	sh.Copy("examples")
	sh.Write("go.mod", "module certd\n\ngo 1.26\n")
	page := sh.Follow("docs/integrations.md", admin.URL)

	page.Until("### Bundle a trace")
	page.Paste("node '" + inCheckout("test/node/export-span.js") + "'")
	admin.Get("/v1/cers?appId=support").Is("items/0/model", "demo-1")

	bintest.Has(t, page.Until("## Examples"), `"projectTitle":"Order 7"`, "sealed.json: VERIFIED (signed)")
	printed := page.Finish()
	admin.Get("/v1/cers?appId=example-curl").Is("items/0/kind", "decision", "items/1/kind", "step", "items/2/kind", "tool", "items/3", "")
	admin.Get("/v1/actions").Is("items/0/state", "verified")
	bintest.Has(t, printed, "\nVERIFIED\n", "VERIFIED "+admin.Get("/v1/cers?appId=example-go").Text("items/0/certificateHash")+"\n")
	for _, app := range []string{"example-python", "example-typescript"} {
		step := admin.Get("/v1/cers?kind=decision&appId=" + app).Text("items/0/certificateHash")
		bintest.Has(t, printed, "VERIFIED "+admin.Get("/v1/projects?certificateHash="+step).Want(http.StatusOK).Text("items/0/projectHash")+"\n")
	}
}

func TestTheAnchorsPage(t *testing.T) {
	t.Parallel()
	witness := startWitness(t, nodetest.Start(t).Client) // so it knows another log, and not the page's
	databases := must(filepath.Glob(filepath.Join(t.TempDir(), "../*/witness.db")))
	authority, dir := startAuthority(t)
	vkey, root := fmt.Sprint(witness.Key.Verifier), filepath.Join(dir, "root.pem")
	sh, admin := serving(t, "--witness", vkey+"@"+witness.URL.String(), "--tsa-url", authority.URL.String(), "--tsa-root", root,
		"--anchor-interval", interval.String())
	for name, target := range map[string]string{"litewitness.db": databases[0], "root.pem": root} {
		if err := os.Symlink(target, sh.Path(name)); err != nil {
			t.Fatal(err)
		}
	}
	tools := filepath.Dir(run(t, ".", "go", "tool", "-n", "witnessctl"))
	page := sh.With("VKEY="+vkey, "PATH="+tools+":"+os.Getenv("PATH")).Follow("docs/anchors.md", admin.URL)
	bintest.Has(t, page.Finish(), "package.json: VERIFIED (witnessed)", "witness.example")
}
