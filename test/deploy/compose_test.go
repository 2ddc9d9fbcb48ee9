//go:build deploy

package deploy_test

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"certd/internal/bintest"
	"certd/internal/pgtest"
)

type service struct {
	Entrypoint  []string
	Environment map[string]*string
	Healthcheck struct{ Test []string }
	Ports       []struct {
		HostIP string `json:"host_ip"`
	}
}

// variables returns the service's environment, with its volume at dir.
func (s service) variables(dir string) (variables []string) {
	for name, value := range s.Environment {
		if value != nil {
			variables = append(variables, name+"="+strings.Replace(*value, "/var/lib/certd", dir, 1))
		}
	}
	return variables
}

func composeConfig(sh bintest.Shell, password, key string) bintest.Result {
	sh.Write("empty.env", "")
	return sh.With("POSTGRES_PASSWORD="+password, "CERTD_BOOTSTRAP_KEY="+key).
		Start("docker-compose", "--env-file", "empty.env", "-f", path("deploy/compose.yaml"), "config", "--format", "json").Wait()
}

func TestComposeHasNoDefaultSecrets(t *testing.T) {
	t.Parallel()
	sh := bintest.New(t)
	composeConfig(sh, "", adminKey).Want(1, "POSTGRES_PASSWORD")
	composeConfig(sh, "password", "").Want(1, "CERTD_BOOTSTRAP_KEY")
}

func TestComposeSettingsStartCertdTwice(t *testing.T) {
	t.Parallel()
	sh, database := bintest.New(t), pgtest.New(t)
	var file struct{ Services map[string]service }
	if err := json.Unmarshal([]byte(composeConfig(sh, "password", adminKey).Want(0).Stdout), &file); err != nil {
		t.Fatal(err)
	}
	for name, s := range file.Services {
		for _, port := range s.Ports {
			if port.HostIP != "127.0.0.1" {
				t.Errorf("%s is published beyond this host", name)
			}
		}
	}
	keyring, certd := file.Services["keyring"], file.Services["certd"]
	if target := `"certd` + *certd.Environment["CERTD_METRICS_LISTEN"] + `"`; !strings.Contains(read("deploy/prometheus/prometheus.yml"), target) {
		t.Errorf("Prometheus does not scrape %s", target)
	}
	probe := must(url.Parse(certd.Healthcheck.Test[len(certd.Healthcheck.Test)-1])).Path

	var keyrings [2]string
	for i := range keyrings {
		script := strings.ReplaceAll(keyring.Entrypoint[2], "$$", "$")
		sh.With(keyring.variables(sh.Dir)...).Start(keyring.Entrypoint[0], keyring.Entrypoint[1], script).Wait().Want(0)
		keyrings[i] = sh.Read("keyring.json")

		s := sh.With(certd.variables(sh.Dir)...).With(onLoopback...).With("CERTD_DATABASE_URL=" + database).Serve()
		s.Get(probe).Want(http.StatusOK)
		s.With(adminKey).Post("/v1/cers", record).Want(http.StatusCreated)
		s.Stop()
	}
	if keyrings[0] != keyrings[1] {
		t.Error("the second start replaced the keyring")
	}
}
