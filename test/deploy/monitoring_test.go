//go:build deploy

package deploy_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"certd/internal/bintest"
	"certd/internal/pgtest"
)

const alerts = "deploy/prometheus/alerts.yml"

func alertQueries(t *testing.T) (queries []string) {
	var file struct {
		Groups []struct{ Rules []struct{ Expr string } }
	}
	if err := yaml.Unmarshal([]byte(read(alerts)), &file); err != nil {
		t.Fatal(err)
	}
	for _, group := range file.Groups {
		for _, rule := range group.Rules {
			queries = append(queries, rule.Expr)
		}
	}
	return queries
}

func dashboardQueries(t *testing.T) (queries []string) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	if err := json.Unmarshal([]byte(read("deploy/grafana/certd.json")), &dashboard); err != nil {
		t.Fatal(err)
	}
	for i, panel := range dashboard.Panels {
		if len(panel.Targets) == 0 {
			t.Errorf("panel %d has no query", i+1)
		}
		for _, target := range panel.Targets {
			queries = append(queries, strings.ReplaceAll(target.Expr, "$__rate_interval", "1m"))
		}
	}
	return queries
}

func TestAlertsFireWhenTheyShould(t *testing.T) {
	t.Parallel()
	sh, tests := bintest.New(t), "deploy/prometheus/alerts_test.yml"
	sh.Start("promtool", "check", "config", path("deploy/prometheus/prometheus.yml")).Wait().Want(0, "rules found")
	sh.Start("promtool", "test", "rules", path(tests)).Wait().Want(0)
	if have, tested := matches(t, `alert: (\w+)`, read(alerts)), matches(t, `- alertname: (\w+)`, read(tests)); !slices.Equal(have, tested) {
		t.Errorf("the alerts are %s, but the tests are of %s", have, tested)
	}
}

func TestTheDashboardsQueriesParse(t *testing.T) {
	t.Parallel()
	sh, queries := bintest.New(t), dashboardQueries(t)
	rules := "groups:\n- name: dashboard\n  rules:\n"
	for i, query := range queries {
		rules += fmt.Sprintf("  - {record: query%d, expr: %q}\n", i, query)
	}
	sh.Write("rules.yml", rules)
	sh.Start("promtool", "check", "rules", "rules.yml").Wait().Want(0, fmt.Sprint(len(queries), " rules found"))
}

func TestEveryMetricAndLabelExists(t *testing.T) {
	t.Parallel()
	sh := bintest.New(t).With(onLoopback...)
	sh.Certd("keyring", "init", "--keyring", "keyring.json").Want(0)
	s := sh.Serve("--database-url", pgtest.New(t), "--keyring", "keyring.json", "--bootstrap-key", adminKey, "--witness", witnessKey+"@"+absentPeer(t))
	s.With(adminKey).Post("/v1/cers", record).Want(http.StatusCreated)
	var exposed string
	bintest.Eventually(t, "the request is counted", func() bool {
		exposed = s.Metrics().Get("/metrics").Want(http.StatusOK).String()
		return strings.Contains(exposed, "certd_http_request_duration_seconds_bucket")
	})

	const metric = `\b(?:certd|process|go)_\w+`
	for _, name := range matches(t, metric, read("docs/anchors.md")) {
		matches(t, `(?m)^`+name+`[{ ]`, exposed)
	}
	labelLists, label := regexp.MustCompile(`\{[^}]*\}|by \([^)]*\)`), regexp.MustCompile(`"[^"]*"|\bby\b|(\w+)`)
	for _, query := range slices.Concat(alertQueries(t), dashboardQueries(t)) {
		series := `up{job="",instance=""}` // which Prometheus adds
		for _, name := range matches(t, metric+`|\bup\b`, query) {
			if name != "up" {
				series += matches(t, `(?m)^`+name+`[{ ].*`, exposed)[0]
			}
		}
		for _, used := range label.FindAllStringSubmatch(strings.Join(labelLists.FindAllString(query, -1), ""), -1) {
			if used[1] != "" && !strings.Contains(series, "{"+used[1]+"=") && !strings.Contains(series, ","+used[1]+"=") {
				t.Errorf("no metric in %s has the label %s", query, used[1])
			}
		}
	}
}
