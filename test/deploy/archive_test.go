//go:build deploy

package deploy_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"testing"

	"certd/internal/bintest"
)

func TestTheArchiveWorksAwayFromTheCheckout(t *testing.T) {
	t.Parallel()
	sh := bintest.New(t)
	build := exec.CommandContext(t.Context(), "make", "-C", bintest.Checkout, "dist")
	build.Env = append(os.Environ(), "DIST_DIR="+sh.Dir, "DIST_TARGETS="+runtime.GOOS+"/"+runtime.GOARCH)
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("make dist: %v\n%s", err, out)
	}
	sh.Script("sha256sum -c SHA256SUMS && mkdir unpacked && tar -xf certd-*.tar.gz -C unpacked --strip-components 1").Want(0)

	admin := sh.Start(sh.Path("unpacked/certd"), "serve").Listening().With(sh.AdminKey())
	sh.Write("record.json", admin.Post("/v1/cers", `{"model": "m", "input": 1, "output": 2}`).Want(201).String())
	sh.Script("unpacked/certd keyring public > keys.json && unpacked/certd verify --keys keys.json record.json").Want(0, "VERIFIED")

	pages, _ := filepath.Glob(sh.Path("unpacked/*/*.md")) // the pattern is well formed
	for _, page := range append(pages, sh.Path("unpacked/README.md")) {
		text, err := os.ReadFile(page)
		for _, link := range regexp.MustCompile(`\]\(([^:#)]+)[#)]`).FindAllSubmatch(text, -1) {
			_, missing := os.Stat(filepath.Join(filepath.Dir(page), string(link[1])))
			err = errors.Join(err, missing)
		}
		if err != nil {
			t.Errorf("%s: %v", page, err)
		}
	}
}
