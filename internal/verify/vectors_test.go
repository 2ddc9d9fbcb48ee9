package verify_test

import (
	"bytes"
	"os"
	"slices"
	"testing"

	"github.com/go-json-experiment/json"

	"certd/internal/attest"
	"certd/internal/cer"
	"certd/internal/verify"
)

type vector struct {
	Name        string           `json:"name"`
	Document    string           `json:"document"`
	Code        cer.Code         `json:"code"`
	Assurance   verify.Assurance `json:"assurance"`
	ContentMode cer.ContentMode  `json:"contentMode"`
	Unprotected []string         `json:"unprotected"`
}

func readFile(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func vectors(t testing.TB) ([]vector, verify.Verifier) {
	t.Helper()
	keys := attest.KeySet{}
	if err := keys.Add(readFile(t, "testdata/keys.json")); err != nil {
		t.Fatal(err)
	}
	var all []vector
	for line := range bytes.Lines(readFile(t, "testdata/verify.jsonl")) {
		var v vector
		if err := json.Unmarshal(line, &v); err != nil {
			t.Fatal(err)
		}
		all = append(all, v)
	}
	return all, verify.Verifier{Trust: verify.Trust{Keys: keys}, MaxDepth: verify.DefaultMaxDepth}
}

func TestVectors(t *testing.T) {
	t.Parallel()
	all, verifier := vectors(t)
	for _, want := range all {
		t.Run(want.Name, func(t *testing.T) {
			got, err := verifier.File([]byte(want.Document))
			if err != nil {
				t.Fatal(err)
			}
			if got.Code != want.Code || got.OK != (want.Code == verify.OK) {
				t.Errorf("code = %s, want %s: %s", got.Code, want.Code, got.Summary)
			}
			if want.Assurance != "" && got.Assurance != want.Assurance {
				t.Errorf("assurance = %s, want %s", got.Assurance, want.Assurance)
			}
			if want.ContentMode != "" && got.ContentMode != want.ContentMode {
				t.Errorf("contentMode = %s, want %s", got.ContentMode, want.ContentMode)
			}
			for _, pointer := range want.Unprotected {
				if !slices.Contains(got.Unprotected, pointer) {
					t.Errorf("unprotected = %q, want %s among them", got.Unprotected, pointer)
				}
			}
		})
	}
}
