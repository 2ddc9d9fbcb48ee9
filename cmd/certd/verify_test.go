//go:build unix

package main

import (
	"strings"
	"testing"
)

func TestVerifyExitStatuses(t *testing.T) {
	t.Parallel()
	sh := outside(t)
	server := sh.Serve()
	sealed := seal(server.With(adminKey), "a")
	sh.Write("proved.json", server.With(adminKey).Get("/v1/cers/"+sealed.Text("certificateHash")+"?proof=true").String())
	server.Stop()
	sh.Write("good.json", sealed.String())
	sh.Write("bare.json", sealed.Text("cer"))
	sh.Write("edited.json", strings.Replace(sealed.String(), `"yes"`, `"yet"`, 1))
	sh.Write("cut.json", sealed.String()[:200])
	sh.Write("empty.json", "")
	sh.Write("page.json", "<html><body>502 Bad Gateway</body></html>")
	sh.Script("certd keyring public > keys.json; export CERTD_KEYRING=other; certd keyring init; certd keyring public > other.json").Want(0)

	for _, c := range []struct {
		args   string
		status int
		phrase string
	}{
		{"--keys keys.json good.json", 0, "VERIFIED (signed)"},
		{"--keys keys.json - < good.json", 0, "VERIFIED (signed)"},
		{"--keys keys.json --json good.json", 0, `"ok":true`},
		{"--keys keys.json --require logged --tenant default proved.json", 0, "VERIFIED (logged)"},
		{"--require integrity bare.json", 0, "UNSIGNED"},

		{"--keys keys.json edited.json", exitFailed, "FAILED"},
		{"--keys keys.json --json edited.json", exitFailed, `"ok":false`},
		{"--keys keys.json good.json edited.json", exitFailed, "good.json: VERIFIED"},
		{"--keys keys.json cut.json edited.json", exitFailed, "unreadable"},
		{"--keys keys.json bare.json", exitFailed, "FAILED"},
		{"--keys keys.json --require logged good.json", exitFailed, "FAILED"},
		{"--keys keys.json --tenant another good.json", exitFailed, "FAILED"},
		{"--keys other.json good.json", exitFailed, "FAILED"},
		{"--require integrity edited.json", exitFailed, "FAILED"},

		{"--keys keys.json good.json cut.json", exitUnusable, "unreadable"},
		{"--keys keys.json empty.json", exitUnusable, "unreadable"},
		{"--keys keys.json page.json", exitUnusable, "unreadable"},
		{"--keys keys.json absent.json", exitUnusable, "unreadable"},
		{"--keys page.json good.json", exitUnusable, "key document"},
		{"--keys keys.json --require notarized good.json", exitUnusable, "--require"},
		{"--keys keys.json", exitUnusable, "file"},
		{"good.json", exitUnusable, "--keys"},
	} {
		sh.Script("certd verify "+c.args).Want(c.status, c.phrase)
	}
}
