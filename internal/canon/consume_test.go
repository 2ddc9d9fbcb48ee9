package canon_test

import (
	"strings"
	"testing"

	"certd/internal/canon"
)

func TestConsumeGivesWhatReadGives(t *testing.T) {
	t.Parallel()
	// Large enough to be put in order in its source, unless its numbers make it outgrow that.
	for _, item := range []string{`{"b": "x", "a": [1.0, {"d": 1, "c": 2}]}`, `{"b":1e20,"a":1e20}`} {
		src := []byte(`{"z": [` + strings.Repeat(item+",", 300_000) + `0], "y": {"b": 1, "a": 2}}`)
		want, errRead := canon.Read(src, 10)
		got, err := canon.Consume(src, 10)
		if errRead != nil || err != nil || !got.Equal(want.Value) || string(got.Get("y").Bytes()) != `{"a":2,"b":1}` {
			t.Errorf("%s: got %.100s (%v), want %.100s (%v)", item, got.Bytes(), err, want.Bytes(), errRead)
		}
	}
}
