//go:build unix

package main

import (
	"fmt"
	"net/http"
	"testing"

	"certd/internal/bintest"
	"certd/internal/nodetest"
)

func TestPacksAndAuditsAtThePrompt(t *testing.T) {
	t.Parallel()
	s := nodetest.Start(t)
	sh := bintest.New(t).With("CERTD_URL="+s.URL, "CERTD_API_KEY="+s.Secret)
	seal(s.Client, "first")
	seal(s.Client, "a")
	last := seal(s.Client, "b").Text("logIndex")
	for name, path := range map[string]string{"keys.json": "/.well-known/nexart-node.json", "pack": "/v1/export", "part": "/v1/export?executionId=a",
		"lines": "/v1/export?format=jsonl", "line": "/v1/export?format=jsonl&executionId=a"} {
		sh.Write(name, s.Get(path).Want(http.StatusOK).String())
	}
	const audit, verify = "certd audit --keys keys.json ", "certd verify --keys keys.json "
	if passed := sh.Script(audit+"--save saved").Want(0, "VERIFIED (logged, complete)"); passed.Stderr != "" {
		t.Errorf("without a terminal, the audit wrote %q", passed.Stderr)
	}
	for _, c := range []struct {
		script string
		status int
		phrase string
	}{
		{audit + "--since saved --save saved --json", 0, `"complete":true`},
		{audit + "--save saved --url $CERTD_URL/console/", 0, "It extends the saved checkpoint"},
		{audit + "--require witnessed", exitFailed, "ASSURANCE_TOO_LOW"},
		{audit + "--tenant other", exitFailed, "WRONG_TENANT"},
		{audit + "--since keys.json", exitUnusable, "--since"},
		{audit + "--api-key wrong", exitUnusable, "401"},
		{"certd audit", exitUnusable, "--keys"},

		{verify + "--since saved pack", 0, "VERIFIED (logged, complete)"},
		{verify + "--json - < pack", 0, `"complete":true`},
		{"cat pack | " + verify + "-", 0, "complete"},
		{"python3 -m zipfile -e pack out; python3 -m zipfile -c again.zip out; " + verify + "again.zip", 0, "VERIFIED"},
		{verify + "part", 0, "VERIFIED (logged, not complete)"},
		{"cat lines | " + verify + "-", 0, "shows no completeness"},
		{"(echo; sed G lines) | " + verify + "-", 0, "shows no completeness"},
		{verify + "line", 0, "shows no completeness"},
		{"tail -n 1 lines | " + verify + "-", 0, "This record is unchanged"},
		{"head -n 2 lines | " + verify + "-", exitUnusable, "broke off"},
		{"head -c 2000 pack | " + verify + "-", exitUnusable, "broken off"},
		{verify + "--since saved lines", exitUnusable, "only an evidence pack"},
		{"certd verify --require integrity pack", 0, "UNSIGNED"},
	} {
		sh.Script(c.script).Want(c.status, c.phrase)
	}

	saved := sh.Read("saved")
	seal(s.Client, "c")
	s.SQL(`DELETE FROM entries WHERE execution_id = 'b'`)
	sh.Write("pack", s.Get("/v1/export").String())
	for _, script := range []string{audit + "--since saved --save saved", verify + "pack"} {
		sh.Script(script).Want(exitFailed, fmt.Sprintf("ENTRY_MISSING: entry %s:", last))
	}
	if sh.Read("saved") != saved {
		t.Error("a failed audit saved its checkpoint")
	}
}
