package evidence_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"

	"certd/internal/canon"
	"certd/internal/evidence"
	"certd/internal/nodetest"
	"certd/internal/verify"
)

// exports returns a pack and the JSON Lines of a short log with each kind of entry.
// Their keys are new in each run, so the inputs of the fuzzer are edits and not files.
func exports(f *testing.F) (*site, pack, string) {
	s := &site{Server: nodetest.Start(f)}
	defer s.Stop()
	s.verifier = verify.Verifier{Trust: verify.Trust{Keys: s.Config.Store.Keyring.Trusted()}, Require: verify.Logged}
	s.seal(1, "ann")
	s.cosign()
	s.project("refund")
	s.erase(`"subject":"ann"`)
	return s, s.pack(""), s.Get("/v1/export?format=jsonl").Want(http.StatusOK).String()
}

// splice replaces cut bytes with put. The place is two bytes, since the fuzzer moves a wider number only a little.
func splice(text string, high, low, cut byte, put string) string {
	at := (int(high)<<8 | int(low)) % (len(text) + 1)
	return text[:at] + put + text[min(at+int(cut), len(text)):]
}

// claims lists the members of a line and of its erasure. It leaves out
// proofs, which may gain lines that no trusted key signed.
func claims(v canon.Value, at string) (all []string) {
	for name, member := range v.Members() {
		if string(name) == "erasure" {
			all = append(all, claims(member, at+"/erasure")...)
		} else if string(name) != "proof" {
			all = append(all, fmt.Sprintf("%s/%s = %s", at, name, member.Bytes()))
		}
	}
	return all
}

// requireSame requires that edited lines which pass say nothing new, or are reported as partly unprotected.
func requireSame(t *testing.T, got, want *evidence.PackVerdict, edited, lines string) {
	t.Helper()
	if got.Counts.Unprotected > want.Counts.Unprotected {
		return
	}
	if got.Summary != want.Summary || got.Counts != want.Counts || !reflect.DeepEqual(got.Erasures, want.Erasures) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
	were := slices.Collect(strings.Lines(lines))
	blank := func(line string) bool { return strings.TrimSpace(line) == "" }
	for i, line := range slices.DeleteFunc(slices.Collect(strings.Lines(edited)), blank) {
		said := claims(must(canon.Parse([]byte(were[i]))), "")
		for _, claim := range claims(must(canon.Parse([]byte(line))), "") {
			if !slices.Contains(said, claim) {
				t.Fatalf("line %d passes with %s", i+1, claim)
			}
		}
	}
}

// FuzzLines edits a JSON Lines export.
func FuzzLines(f *testing.F) {
	s, _, lines := exports(f)
	want := must(evidence.VerifyLines(strings.NewReader(lines), s.verifier))
	if !want.OK {
		f.Fatal(want.Summary)
	}
	f.Add(byte(0), byte(1), byte(0), " ")
	f.Add(byte(0), byte(1), byte(0), `"approved":true,`)
	f.Add(byte(9), byte(9), byte(1), "1")
	f.Add(byte(0), byte(1), byte(0), `"erasures":"x",`)
	f.Fuzz(func(t *testing.T, high, low, cut byte, put string) {
		edited := splice(lines, high, low, cut, put)
		if got, err := evidence.VerifyLines(strings.NewReader(edited), s.verifier); err == nil && got.OK {
			requireSame(t, got, want, edited, lines)
		}
	})
}

// FuzzPack edits the zip, one of its files, or the entries under a manifest that the operator signs anew.
func FuzzPack(f *testing.F) {
	s, p, _ := exports(f)
	whole, names := string(p.zip()), slices.Sorted(maps.Keys(p))
	want := must(s.verifyZip([]byte(whole), nil))
	if !want.OK {
		f.Fatal(want.Summary)
	}
	for part := range byte(len(names) + 2) {
		f.Add(part, byte(0), byte(1), byte(0), " ")
		f.Add(part, byte(0), byte(10), byte(1), "1")
	}
	f.Fuzz(func(t *testing.T, part, high, low, cut byte, put string) {
		var data []byte
		original := p
		switch i := int(part) % (len(names) + 2); {
		case i < len(names):
			data = p.with(names[i], splice(p[names[i]], high, low, cut, put)).zip()
		case i == len(names):
			data = []byte(splice(whole, high, low, cut, put))
		default:
			original = s.resign(p.with("entries.jsonl", splice(p["entries.jsonl"], high, low, cut, put)), nil)
			data = original.zip()
		}
		got, _, err := evidence.VerifyUpload(data, s.verifier, 1<<20)
		if err != nil || got == nil || !got.OK {
			return
		}
		files := pack{}
		for _, file := range must(zip.NewReader(bytes.NewReader(data), int64(len(data)))).File {
			files[file.Name] = string(must(io.ReadAll(must(file.Open()))))
		}
		if !maps.Equal(files.with("manifest.sig", strings.TrimSuffix(files["manifest.sig"], "\n")), original.with("manifest.sig", strings.TrimSuffix(original["manifest.sig"], "\n"))) {
			t.Fatalf("other files pass: %q", files)
		}
		requireSame(t, got, want, files["entries.jsonl"], p["entries.jsonl"])
	})
}
