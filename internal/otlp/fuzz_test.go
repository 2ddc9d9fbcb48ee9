package otlp

import (
	"os"
	"path/filepath"
	"testing"

	"certd/internal/canon"
	"certd/internal/cer"
	"certd/internal/intake"
)

// FuzzTranslate requires that whatever is taken from a request seals into a canonical record that verifies.
func FuzzTranslate(f *testing.F) {
	files, _ := filepath.Glob("testdata/*-*") // the pattern is well formed
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, e := range []*encoding{&jsonEncoding, &protobufEncoding} {
			for _, s := range []*signal{traces, logs} {
				r := newReader(e, data, intake.DefaultLimits)
				items := r.split(s)
				if r.err() != nil {
					continue
				}
				for _, it := range items {
					if d, err := translate(s, e, intake.DefaultLimits, it); d != nil && err == nil {
						requireSealable(t, *d)
					}
				}
			}
		}
	})
}

func requireSealable(t *testing.T, d cer.Draft) {
	record, err := cer.Seal(d)
	if err != nil {
		t.Fatal(err)
	}
	v, err := canon.Parse(record.JSON)
	if findings := cer.Check(v).Findings; err != nil || len(findings) > 0 || string(v.Bytes()) != string(record.JSON) {
		t.Fatalf("%v %v in %s", err, findings, record.JSON)
	}
}
