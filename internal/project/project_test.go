package project_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"certd/internal/canon"
	"certd/internal/cer"
	"certd/internal/project"
)

const when = "2027-01-02T10:00:00.000Z"

var header = project.Header{ID: "wf", Title: "Review", Goal: "goal", Summary: "summary", AppName: "app", FrameworkName: "kit",
	Tags: []string{"b", "a"}, StartedAt: when, CompletedAt: when, FinalOutputSummary: "final"}

func canonical(t *testing.T, text []byte) canon.Value {
	t.Helper()
	v, err := canon.Parse(text)
	if err != nil || string(v.Bytes()) != string(text) {
		t.Fatalf("not canonical (%v): %s", err, text)
	}
	return v
}

func TestGoldenBundleAndRoundTrip(t *testing.T) {
	t.Parallel()
	zero, one := canon.Sum([]byte("0")), canon.Sum([]byte("1"))
	manifest := project.Build(header, [][]byte{
		project.Entry{StepID: "z", Label: "First", RecordedAt: when}.
			JSON(cer.Record{Hash: zero, Facts: cer.Facts{ExecutionID: "run-0", Provider: "p", Model: "m"}}),
		project.Entry{StepID: `a"`, Sequence: 1, Label: "Second", Type: "tool", Summary: "did", Parents: []string{"z"}, RecordedAt: when}.
			JSON(cer.Record{Hash: one, Facts: cer.Facts{ExecutionID: "run-1", Provider: "p", Model: "m", ModelVersion: "2"}}),
	})
	const want = `{"appName":"app","bundleType":"cer.project.bundle.v1","completedAt":"2027-01-02T10:00:00.000Z","embeddedBundles":{"a\"":{"n":1},` +
		`"z":{"n":0}},"finalOutputSummary":"final","frameworkName":"kit","integrity":{"algorithm":"sha256-canonical-json",` +
		`"projectHash":"sha256:6a47922b6e955ced193f66135b2907c6fcdfdfc489936d8f96d99833d187bede"},"projectBundleId":"wf",` +
		`"projectGoal":"goal","projectSummary":"summary","projectTitle":"Review","protocolVersion":"1.2.0",` +
		`"startedAt":"2027-01-02T10:00:00.000Z",` +
		`"stepRegistry":[{"certificateHash":"sha256:5feceb66ffc86f38d952786c6d696c79c2dbc239dd4e91b46729d73a27fb57e9",` +
		`"executionId":"run-0","modelIdentity":{"model":"m","provider":"p"},"recordedAt":"2027-01-02T10:00:00.000Z","sequence":0,` +
		`"stepId":"z","stepLabel":"First"},{"certificateHash":"sha256:6b86b273ff34fce19d6b804eff5a3f5747ada4eaa22f1d49c01e52ddb7875b4b",` +
		`"executionId":"run-1","modelIdentity":{"model":"m","modelVersion":"2","provider":"p"},"parentStepIds":["z"],` +
		`"recordedAt":"2027-01-02T10:00:00.000Z","sequence":1,"stepId":"a\"","stepLabel":"Second","stepSummary":"did","stepType":"tool"}],` +
		`"tags":["b","a"],"totalSteps":2,"version":"0.1"}`
	bundle := manifest.Bundle(manifest.Refs(), map[canon.Digest][]byte{zero: []byte(`{"n":0}`), one: []byte(`{"n":1}`)})
	if string(bundle) != want {
		t.Errorf("got %s", bundle)
	}
	back := project.ManifestOf(canonical(t, bundle))
	if !back.Equal(manifest.Value) || !reflect.DeepEqual(project.ReadHeader(back.Value), header) ||
		!strings.Contains(want, `"projectHash":"`+back.Hash().String()) || !slices.Equal(back.Refs(), []project.Ref{{"z", zero}, {`a"`, one}}) {
		t.Errorf("read back %s", back.Bytes())
	}
}

// chain bundles a workflow with a step for each entry, less the record of the step named without.
func chain(t *testing.T, entries []project.Entry, without string) canon.Value {
	t.Helper()
	var registry [][]byte
	records, previous := map[canon.Digest][]byte{}, ""
	for i, e := range entries {
		record, err := cer.Seal(cer.Draft{Kind: cer.Step, Facts: cer.Facts{ExecutionID: fmt.Sprint("run-", i), Timestamp: when,
			CreatedAt: when, Model: "m", WorkflowID: header.ID, PrevStepHash: previous}})
		if err != nil {
			t.Fatal(err)
		}
		registry, previous = append(registry, canonical(t, e.JSON(record)).Bytes()), record.Hash.String()
		if e.StepID != without {
			records[record.Hash] = record.JSON
		}
	}
	manifest := project.Build(header, registry)
	return canonical(t, manifest.Bundle(manifest.Refs(), records))
}

func TestCheck(t *testing.T) {
	t.Parallel()
	type entries = []project.Entry
	a, b, c := project.Entry{StepID: "😀"}, project.Entry{StepID: "Ａ", Sequence: 1}, project.Entry{StepID: "a/b\n", Sequence: 2}
	for _, test := range []struct {
		name    string
		entries entries
		without string
		erased  bool
		want    string
	}{
		{"whole", entries{a, b, c}, "", false, ""},
		{"a record missing", entries{a, b, c}, c.StepID, false, "STEP_REGISTRY_MISMATCH /embeddedBundles/a~1b\n;"},
		{"a record erased in the middle", entries{a, b, c}, b.StepID, true, ""},
		{"out of sequence", entries{b, a}, "", false, "CHAIN_BROKEN /embeddedBundles/😀/snapshot/prevStepHash;"},
		{"a sequence twice", entries{a, {StepID: "x"}}, "", false, "SCHEMA_ERROR /stepRegistry/1/sequence;"},
		{"a negative sequence", entries{{StepID: "x", Sequence: -1}}, "", false, "SCHEMA_ERROR /stepRegistry/0/sequence;"},
		{"an id twice", entries{a, {StepID: a.StepID, Sequence: 1}}, a.StepID, true, "SCHEMA_ERROR /stepRegistry/1/stepId;"},
		{"no id", entries{{}}, "", false, "SCHEMA_ERROR /stepRegistry/0/stepId;"},
		{"its own parent", entries{{StepID: "x", Parents: []string{"x"}}}, "", false, "SCHEMA_ERROR /stepRegistry/0/parentStepIds;"},
	} {
		report := project.Check(chain(t, test.entries, test.without), func(string) bool { return test.erased })
		got := ""
		for _, f := range slices.Concat(report.Findings, report.Chain) {
			got += fmt.Sprintf("%s %s;", f.Code, f.Pointer)
		}
		if got != test.want || !report.HashValid {
			t.Errorf("%s: got %q, want %q; hash valid: %v", test.name, got, test.want, report.HashValid)
		}
	}
}
