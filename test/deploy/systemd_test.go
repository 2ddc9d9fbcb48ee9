//go:build deploy

package deploy_test

import (
	"net/http"
	"strings"
	"testing"

	"certd/internal/bintest"
	"certd/internal/pgtest"
)

const unit = "deploy/systemd/certd.service"

func TestSystemdAcceptsTheUnit(t *testing.T) {
	t.Parallel()
	sh := bintest.New(t)
	sh.Write("certd.service", strings.Replace(read(unit), "/usr/local/bin/certd", sh.Path("bin/certd"), 1))
	// A setting that it does not know is only a warning, which names the file.
	sh.Start("systemd-analyze", "verify", "./certd.service").Wait().Want(0).Without("certd.service")
	sh.Start("systemd-analyze", "security", "--offline=true", "--threshold=15", "./certd.service").Wait().Want(0)
}

func TestTheUnitsSettingsStartCertd(t *testing.T) {
	t.Parallel()
	sh := bintest.New(t)
	sh.Certd("keyring", "init", "--keyring", "keyring.json").Want(0)
	sh.Write("database-url", pgtest.New(t)+"\n")
	sh.Script("mkdir credentials; mv " + strings.Join(matches(t, `(?m)^LoadCredential=([^:]+)`, read(unit)), " ") + " credentials").Want(0)
	specifiers := strings.NewReplacer("%d", sh.Path("credentials"), "%S", sh.Dir)
	s := sh.With(matches(t, `(?m)^Environment=(.+)`, specifiers.Replace(read(unit)))...).With(onLoopback...).Serve()
	s.With(strings.TrimSpace(sh.Read("certd/admin.key"))).Post("/v1/cers", record).Want(http.StatusCreated)
}
