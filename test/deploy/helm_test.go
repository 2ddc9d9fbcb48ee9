//go:build deploy

package deploy_test

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"

	"go.yaml.in/yaml/v3"

	"certd/internal/bintest"
	"certd/internal/pgtest"
)

type probe struct {
	Get struct{ Path, Scheme string } `yaml:"httpGet"`
}

// An object has the parts of Kubernetes objects that the tests look at.
type object struct {
	Kind string
	Data map[string]string
	Spec struct {
		Replicas *int
		Template struct {
			Spec struct {
				Grace      int `yaml:"terminationGracePeriodSeconds"`
				Containers []struct {
					Env       []struct{ Name, Value string }
					Startup   probe `yaml:"startupProbe"`
					Liveness  probe `yaml:"livenessProbe"`
					Readiness probe `yaml:"readinessProbe"`
				}
			}
		}
	}
}

// render lints the chart with some values, and returns its objects by kind.
func render(t *testing.T, sh bintest.Shell, values string, flags ...string) map[string]object {
	t.Helper()
	sh.Write("values.yaml", "image: {repository: certd}\n"+values)
	args := append([]string{path("deploy/helm/certd"), "-f", "values.yaml"}, flags...)
	sh.Start("helm", append([]string{"lint", "--strict"}, args...)...).Wait().Want(0)
	decoder := yaml.NewDecoder(strings.NewReader(sh.Start("helm", append([]string{"template", "prod"}, args...)...).Wait().Want(0).Stdout))
	objects := map[string]object{}
	for {
		var o object
		if err := decoder.Decode(&o); errors.Is(err, io.EOF) {
			return objects
		} else if err != nil {
			t.Fatal(err)
		}
		objects[o.Kind] = o
	}
}

func wantKinds(t *testing.T, objects map[string]object, want ...string) {
	t.Helper()
	if got := slices.Sorted(maps.Keys(objects)); !slices.Equal(got, want) {
		t.Errorf("the chart makes %s, want %s", got, want)
	}
}

func TestTheChartsDefaults(t *testing.T) {
	t.Parallel()
	sh := bintest.New(t)
	sh.Start("helm", "template", path("deploy/helm/certd")).Wait().Want(1, "set image.repository")
	objects := render(t, sh, "")
	wantKinds(t, objects, "Deployment", "HorizontalPodAutoscaler", "PodDisruptionBudget", "Service")
	if objects["Deployment"].Spec.Replicas != nil {
		t.Error("each upgrade would undo the autoscaler's work")
	}
}

func TestTheChartsSettingsStartCertd(t *testing.T) {
	t.Parallel()
	sh, database, peer := bintest.New(t), pgtest.New(t), absentPeer(t)
	sh.Script(`certd keyring init --keyring keyring.json
		openssl req -x509 -newkey ed25519 -nodes -subj /CN=certd -addext subjectAltName=IP:127.0.0.1 -keyout tls.key -out tls.crt`).Want(0)
	sh.Write("database-url", database)
	sh.Write("read-database-url", database)
	sh.Write("bootstrap-key", adminKey)
	objects := render(t, sh, `
readReplica: true
tlsSecretName: tls
autoscaling: {enabled: false}
drainSeconds: 600
anchors: {witnesses: ["`+witnessKey+`@`+peer+`"], tsaURL: "`+peer+`"}
env: {CERTD_MAX_RECORD_BYTES: 10000000, CERTD_LOG_LEVEL: debug}
podMonitor: {enabled: true, labels: {release: prometheus}}
podAnnotations: {note: text}
`, "--set-file", "anchors.tsaRoot=tls.crt")
	wantKinds(t, objects, "ConfigMap", "Deployment", "PodDisruptionBudget", "PodMonitor", "Service")
	for name, text := range objects["ConfigMap"].Data {
		sh.Write(name, text)
	}
	pod := objects["Deployment"].Spec.Template.Spec
	if pod.Grace <= 600+30 {
		t.Errorf("a grace period of %d seconds cuts the drain short", pod.Grace)
	}
	container := pod.Containers[0]
	for _, variable := range container.Env {
		sh = sh.With(variable.Name + "=" + strings.Replace(variable.Value, "/etc/certd", sh.Dir, 1))
	}

	s := sh.With(onLoopback...).Serve()
	defer s.Kill()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(sh.Read("tls.crt")))
	s.HTTP.Transport.(*http.Transport).TLSClientConfig = &tls.Config{RootCAs: roots}
	for _, p := range []probe{container.Startup, container.Liveness, container.Readiness} {
		if !strings.HasPrefix(s.URL, strings.ToLower(p.Get.Scheme)+"://") {
			t.Errorf("a probe uses %s for %s", p.Get.Scheme, s.URL)
		}
		s.Get(p.Get.Path).Want(http.StatusOK)
	}

	s.Signal(syscall.SIGTERM)
	bintest.Eventually(t, "the replica is no longer ready", func() bool { return s.Get(container.Readiness.Get.Path).Status != http.StatusOK })
	s.Get(container.Liveness.Get.Path).Want(http.StatusOK)
	s.With(adminKey).Post("/v1/cers", record).Want(http.StatusCreated)
}
