package node_test

import (
	"os"
	"os/exec"
	"path"
	"regexp"
	"strings"
	"testing"
)

// Each row of the table names packages that may import only those beside and below them.
func TestImportsPointDownTheTableOfPackages(t *testing.T) {
	page, err := os.ReadFile("../../docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	rank := map[string]int{}
	for i, row := range regexp.MustCompile("(?m)^\\| `(?:cmd|internal)/[^|]*").FindAll(page, -1) {
		for _, name := range regexp.MustCompile("[a-z]+`").FindAll(row, -1) {
			rank[strings.TrimSuffix(string(name), "`")] = i + 1
		}
	}
	listing, err := exec.Command("go", "list", "-deps", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "certd/cmd/certd").Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(listing)) {
		paths := strings.Fields(line)
		if !strings.HasPrefix(line, "certd/internal/") {
			continue
		}
		own := rank[path.Base(paths[0])]
		if own == 0 {
			t.Errorf("the table lacks %s", paths[0])
		}
		for _, imported := range paths[1:] {
			if strings.HasPrefix(imported, "certd/internal/") && rank[path.Base(imported)] < own {
				t.Errorf("%s imports %s, which stands above it", paths[0], imported)
			}
		}
	}
}
