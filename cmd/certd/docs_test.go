//go:build unix

package main

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"certd/internal/bintest"
)

// files returns the text of the checkout's files that match any pattern, by name.
func files(t *testing.T, patterns ...string) map[string]string {
	texts := map[string]string{}
	for _, pattern := range patterns {
		names, _ := filepath.Glob(filepath.Join(bintest.Checkout, pattern))
		if len(names) == 0 {
			t.Fatalf("no file matches %s", pattern)
		}
		for _, name := range names {
			name = strings.TrimPrefix(name, bintest.Checkout+"/")
			texts[name] = bintest.ReadPage(t, name)
		}
	}
	return texts
}

func manual(t *testing.T) map[string]string {
	return files(t, "README.md", "docs/*.md", "deploy/*.md")
}

// eachMatch calls check with the groups of each match in the manual. It fails the test if there is none.
func eachMatch(t *testing.T, pattern string, check func(page string, groups []string)) {
	t.Helper()
	found := false
	for page, text := range manual(t) {
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
			found = true
			check(page, match[1:])
		}
	}
	if !found {
		t.Errorf("nothing in the manual matches %s", pattern)
	}
}

// A Reader fails its test unless it runs the whole page, so it is enough that each page has one.
func TestEveryCodeBlockIsRun(t *testing.T) {
	t.Parallel()
	var tests, commands string
	for _, text := range files(t, "cmd/certd/*_test.go", "test/*/*_test.go") {
		tests += text
	}
	for page, text := range manual(t) {
		steps, err := bintest.Steps(text)
		if err != nil {
			t.Errorf("%s: %v", page, err)
		}
		if len(steps) > 0 && !strings.Contains(tests, `.Follow("`+page+`"`) {
			t.Errorf("%s has commands, and no test follows it", page)
		}
		for _, step := range steps {
			commands += step.Commands
		}
	}
	for line := range bintest.NotRun {
		if !slices.Contains(strings.Split(commands, "\n"), line) {
			t.Errorf("no page has this line of bintest.NotRun: %s", line)
		}
	}
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	t.Parallel()
	pages, unwritten := manual(t), regexp.MustCompile(`[^\w #\n-]`)
	eachMatch(t, `\]\(([^):#]*)(?:#([^)]+))?\)`, func(page string, link []string) {
		target := page
		if link[0] != "" {
			target = path.Join(path.Dir(page), link[0])
		}
		heading := regexp.MustCompile(`(?im)^#+ ` + strings.ReplaceAll(link[1], "-", "[ -]") + `$`)
		if _, err := os.Stat(filepath.Join(bintest.Checkout, target)); err != nil {
			t.Errorf("%s: %v", page, err)
		} else if link[1] != "" && !heading.MatchString(unwritten.ReplaceAllString(pages[target], "")) {
			t.Errorf("%s: %s has no heading #%s", page, target, link[1])
		}
	})
}

func TestTheManualNamesWhatExists(t *testing.T) {
	t.Parallel()
	sh, server, admin := serving(t, "--metrics-listen", "127.0.0.1:0")
	seal(admin, "a")
	server.Logged(`"route":"/v1/cers"`)
	commands := sh.Certd("--help").Want(0).Stdout
	help := sh.Script(`for c in serve verify audit demo 'keyring init' 'keyring revoke' 'log restart'; do certd $c --help; done`).Want(0).Stdout
	for _, kind := range []struct{ named, known, as string }{
		{"`certd ([a-z]+(?: [a-z][a-z-]+)?)[ `]", commands, `(?m)^  %s `},
		{"`(?:certd [^`]*)?(--[a-z-]+)", help, ` %s[ =\n]`},
		{"`(CERTD_[A-Z_]+)`", help + "$CERTD_TEST_DATABASE_URL)", `\$%s\)`},
		// Anchors' metrics exist only with a peer, and test/deploy checks those.
		{"`(certd_[b-z][a-z_]+)", server.Metrics().Get("/metrics").String(), `# TYPE %s `},
		{"(?m)(?:`|^)make ([a-z][a-z0-9-]+)(?:`|  )", bintest.ReadPage(t, "Makefile"), `(?m)^%s:`},
	} {
		eachMatch(t, kind.named, func(page string, name []string) {
			if !regexp.MustCompile(strings.Replace(kind.as, "%s", name[0], 1)).MatchString(kind.known) {
				t.Errorf("%s names %s, which does not exist", page, name[0])
			}
		})
	}

	routes := admin.Get("/openapi.yaml").String()
	eachMatch(t, "`(GET|POST|PUT|DELETE) (/[^`?]+)", func(page string, route []string) {
		if !regexp.MustCompile(`(?m)^  ` + regexp.QuoteMeta(route[1]) + `:\n(?:    .*\n|\n)*?    ` + strings.ToLower(route[0]) + `:`).MatchString(routes) {
			t.Errorf("%s names %s, which openapi.yaml does not have", page, route)
		}
	})

	// Tables give a default either before its flag or after it.
	wantDefault := func(page, flag, value string) {
		value = strings.NewReplacer(",", "", " ", "").Replace(value)
		if !regexp.MustCompile(flag + `="?` + regexp.QuoteMeta(value) + `"?\s`).MatchString(help) {
			t.Errorf("%s says that %s defaults to %s, and --help does not", page, flag, value)
		}
	}
	eachMatch(t, "\\| (\\d[\\d,]*(?: MiB)?)(?: bytes)? \\| `(--[a-z-]+)`", func(page string, row []string) { wantDefault(page, row[1], row[0]) })
	eachMatch(t, "\\| `(--[a-z-]+)` \\|(?:[^|]*Default)? `([\\w.:]+)` \\|", func(page string, row []string) { wantDefault(page, row[0], row[1]) })
}
