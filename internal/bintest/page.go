//go:build unix

package bintest

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// Checkout is the top of the repository, as seen from a test in cmd/certd or in a directory of test/.
const Checkout = "../.."

// NotRun has the manual's lines that a Reader leaves out, each with the reason and with the test that comes closest.
var NotRun = map[string]string{
	"make run    # starts certd on a private PostgreSQL, and prints its address and a curl line": "it does not return; test/peers runs it alone",
	"make test   # runs the tests on a real PostgreSQL":                                          "it is what runs the page",

	"docker build -t certd .":                             "needs a Docker engine; test/deploy checks the context",
	"docker compose -f deploy/compose.yaml up -d --build": "needs a Docker engine; test/deploy runs `config`",
	"docker compose -f deploy/compose.yaml cp certd:/var/lib/certd/keyring.json ~/certd-keyring.json": "needs a Docker engine; test/deploy checks the path",

	"kubectl create secret generic certd --from-file keyring.json --from-file database-url --from-file bootstrap-key": "needs a cluster; test/deploy holds the names against the chart",
	"helm install certd deploy/helm/certd --set image.repository=registry.example.com/certd":                          "needs a cluster; test/deploy runs it as `helm template`",

	"systemctl enable --now certd": "needs systemd; test/deploy checks the unit and the files that it loads",
}

// A Step is an sh block of a page.
type Step struct {
	Line              int
	Heading, Commands string
	// Shown is the text or json block right after it, if any: all that the commands print.
	Shown string
}

// ReadPage returns a Markdown file of the checkout.
func ReadPage(t testing.TB, page string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(Checkout, page))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// pagePart matches a heading, a step, or else the start of any other code block.
var pagePart = regexp.MustCompile("(?m)^(#+ .*)|^```sh\n((?s:.*?))^```\n(?:\n```(?:text|json)\n((?s:.+?))^```\n)?|^[ >]*(?:```|~~~)|^\n(?: {4}|\t)")

// Steps finds the steps in Markdown. Any other code block is an error, since nothing would check it.
func Steps(text string) (steps []Step, err error) {
	heading := ""
	for _, at := range pagePart.FindAllStringSubmatchIndex(text, -1) {
		group := func(i int) string { return text[max(at[2*i], 0):max(at[2*i+1], 0)] }
		switch line := 1 + strings.Count(text[:at[0]], "\n"); {
		case group(1) != "":
			heading = group(1)
		case group(2) != "":
			steps = append(steps, Step{line, heading, group(2), group(3)})
		default:
			return nil, fmt.Errorf("line %d: no test runs this code block; make it an sh block, or the text or json block right after one", line)
		}
	}
	return steps, nil
}

// Shows reports whether the step shows this output. Layout is free, and … stands for one hash, id or time.
func (s Step) Shows(output string) bool {
	tokens := regexp.MustCompile(`[][{}:,]|[^][{}:,\s]+`).FindAllString(s.Shown, -1)
	for i, token := range tokens {
		tokens[i] = strings.ReplaceAll(regexp.QuoteMeta(token), "…", `[^\s"]+`)
	}
	return regexp.MustCompile(`^\s*` + strings.Join(tokens, `\s*`) + `\s*$`).MatchString(output)
}

// Has fails the test unless the text has each phrase.
func Has(t testing.TB, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("no %q in %s", phrase, text)
		}
	}
}
