package intake_test

import (
	"cmp"
	"errors"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"certd/internal/auth"
	"certd/internal/canon"
	"certd/internal/cer"
	"certd/internal/intake"
	"certd/internal/project"
	"certd/internal/refusal"
	"certd/internal/verify"
)

// limits are small, so that a short input can reach each.
var limits = intake.Limits{RecordBytes: 4000, BundleBytes: 8000, Steps: 4, SealDepth: 6, VerifyDepth: 12, NameBytes: 40}

const (
	noon = "2027-01-02T12:00:00.000Z"
	hash = `"sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"`
)

func child(v canon.Value, token string) canon.Value {
	for i, item := range v.Items() {
		if strconv.Itoa(i) == token {
			return item
		}
	}
	for name, member := range v.Members() {
		if canon.Pointer("", name.String()) == "/"+token {
			return member
		}
	}
	return canon.Value{}
}

// follow returns what a pointer names, and what holds that.
func follow(root canon.Value, pointer string) (v, parent canon.Value) {
	v, parent = root, root
	for _, token := range strings.Split(pointer, "/")[1:] {
		v, parent = child(v, token), v
	}
	return v, parent
}

// accepted reports whether err is nil. Any other must be a 4xx that names places in the body.
func accepted(t *testing.T, body canon.Document, err error) bool {
	t.Helper()
	if err == nil {
		if body.Flaw != nil {
			t.Fatalf("accepted in spite of %v", body.Flaw)
		}
		return true
	}
	refused, ok := errors.AsType[*refusal.Error](err)
	if !ok || refused.Status/100 != 4 || len(refused.Places) == 0 {
		t.Fatalf("%#v is not a 4xx with a place", err)
	}
	for _, place := range refused.Places {
		if _, parent := follow(body.Value, place.Pointer); body.Exists() && body.Flaw == nil && !parent.Exists() {
			t.Fatalf("%+v is nowhere in the body", place)
		}
	}
	return false
}

func seal(d cer.Draft) (cer.Record, error) {
	d.ExecutionID, d.Model = cmp.Or(d.ExecutionID, "e"), cmp.Or(d.Model, "m")
	d.Timestamp, d.CreatedAt = cmp.Or(d.Timestamp, noon), cmp.Or(d.CreatedAt, noon)
	d.Salt = func(string, string, []byte) []byte { return make([]byte, 32) }
	return cer.Seal(d)
}

// checkRecord requires that a draft seals to a canonical record which verifies and holds what was sent.
func checkRecord(t *testing.T, body canon.Document, r intake.Record) {
	t.Helper()
	sent, _ := follow(body.Value, r.At)
	if r.Ready.Exists() {
		if _, err := (verify.Verifier{MaxDepth: limits.VerifyDepth}).Read(r.Ready.Bytes()); err != nil || !r.Ready.Equal(sent) {
			t.Fatalf("took %s for %s: %v", r.Ready.Bytes(), sent.Bytes(), err)
		}
		return
	}
	record, err := seal(r.Draft)
	if errors.Is(err, cer.ErrLoneSurrogate) && canon.HasLoneSurrogate(sent.Bytes()) {
		return
	} else if err != nil {
		t.Fatal(err)
	}
	verifier := verify.Verifier{MaxDepth: limits.VerifyDepth, HashesOnly: true}
	if verdict, err := verifier.File(record.JSON); err != nil || !verdict.OK {
		t.Fatalf("%s does not verify: %v %+v", record.JSON, err, verdict)
	}
	again, err := limits.BareRecord(record.JSON)
	if len(record.JSON) > limits.RecordBytes {
		return
	}
	if err != nil || string(again.Ready.Bytes()) != string(record.JSON) {
		t.Fatalf("%s is not taken back as it is: %v", record.JSON, err)
	}
	snapshot := again.Ready.Get("snapshot")
	kept := []string{"executionId", "appId", "workflowId", "conversationId", "subject", "timestamp", "provider", "model", "modelVersion", "prompt"}
	if record.Openings == nil && r.Draft.Kind != cer.Step {
		kept = append(kept, "input", "output", "inputHash", "outputHash")
	}
	for _, name := range kept {
		if v := sent.Get(name); v.Exists() && v.Kind() != canon.Null && !v.Is("") && !v.Equal(snapshot.Get(name)) {
			t.Fatalf("%s was %s, and is sealed as %s", name, v.Bytes(), snapshot.Get(name).Bytes())
		}
	}
	for _, pointer := range snapshot.Get("capture").Get("stringified").Texts() {
		if v, _ := follow(again.Ready, pointer); v.Kind() != canon.String && record.Openings == nil {
			t.Fatalf("%s is listed as stringified in %s", pointer, record.JSON)
		}
	}
}

func sealed(f *testing.F) cer.Record {
	r, err := limits.Record([]byte(`{"model":"m","input":"i","output":"o"}`), "")
	record, sealErr := seal(r.Draft)
	if err := cmp.Or(err, sealErr); err != nil {
		f.Fatal(err)
	}
	return record
}

// FuzzRecord covers every body that holds records: alone, as steps, and under NexArt's names.
func FuzzRecord(f *testing.F) {
	const signals = `"signals":[{"type":"t","source":"s","step":1,"timestamp":"` + noon + `","actor":"a","status":"ok","payload":{"n":12345678901234567891}}]`
	ready := string(sealed(f).JSON)
	for _, seed := range []string{
		ready, `{"cer":` + ready + `}`, `{"a":1,"a":2}`, `[`,
		`{"model":"m","provider":"p","modelVersion":"1","prompt":"p","input":{"a/~":[12345678901234567891]},"output":null,` + signals + `}`,
		`{"model":"m","inputHash":` + hash + `,"output":"\ud83d","toolCalls":[{"toolId":"t","at":"` + noon + `","inputHash":` + hash + `}]}`,
		`{"model":"m","input":1,"output":2,"parameters":{"seed":12345678901234567891,"topP":"","temperature":0.5,"maxTokens":null,"n":[1]}}`,
		`{"model":"m","input":[],"output":{},"protocolVersion":"1.3.1","executionId":"e","createdAt":"2016-12-31t23:59:60+01:00"}`,
		`{"model":"m","input":"","output":true,"metadata":{"a":1},"context":{` + signals + `}}`,
		`{"kind":"tool","name":"n","input":null,"error":{"n":12345678901234567891},"source":"s","tags":["t"],"meta":{"a":1}}`,
		`{"kind":"decision","decision":"d","output":"o","provider":"p","model":"m","appId":"a","subject":"s","protocolVersion":"1.3.0"}`,
		`[{"name":"n","output":[12345678901234567891],"stepId":"s","parentStepIds":["p"],"stepLabel":"l"},{"certificateHash":` + hash + `}]`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		body, _ := canon.Read(data, 100)
		if r, err := limits.Record(data, "retry"); accepted(t, body, err) {
			checkRecord(t, body, r)
		}
		if r, err := limits.BareRecord(data); accepted(t, body, err) && body.Exists() {
			checkRecord(t, body, r)
		}
		if d, err := limits.NexArtExecution(data, "retry"); accepted(t, body, err) {
			checkRecord(t, body, intake.Record{Draft: d})
		}
		if steps, _, err := limits.Appending(data, "retry"); accepted(t, body, err) {
			for _, step := range steps {
				if step.Stored == nil {
					checkRecord(t, body, step.Record)
				}
			}
		}
	})
}

// FuzzRequest covers the other bodies. What is read from one must be what it says.
func FuzzRequest(f *testing.F) {
	record := sealed(f)
	manifest := project.Build(project.Header{ID: "p", Title: "t", Tags: []string{"a"}}, [][]byte{project.Entry{StepID: "s"}.JSON(record)})
	bundle := string(manifest.Bundle(manifest.Refs(), map[canon.Digest][]byte{record.Hash: record.JSON}))
	for _, seed := range []string{
		"", bundle, `{"projectBundle":` + bundle + `}`, `{"traceId":"t","projectTitle":"p"}`,
		`{"id":"w","projectTitle":"t","projectGoal":"\ud83d","tags":["a"],"startedAt":"` + noon + `","enableSignals":true,"appId":"a"}`,
		`{"completedAt":"` + noon + `","projectSummary":"s","tags":[]}`,
		`{"name":"k","role":"agent","expiresAt":"0001-01-01T00:00:00Z"}`, `{"name":"k","capabilities":["seal:a*","audit"]}`,
		`{"reason":"r","hashes":[` + hash + `],"dryRun":true}`, `{"reason":"r","subject":"s","workflowId":""}`, `{"reason":"r","appId":"a"}`,
		`{"days":0.5,"byApp":{"a":null,"b":36500},"confirm":true}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		body, _ := canon.Read(data, 100)
		require := func(holds bool, got any) {
			t.Helper()
			if !holds {
				t.Fatalf("read as %+v", got)
			}
		}
		text := func(name string) string { return body.Get(name).Text() }
		// Two selectors, or none, would erase or hold other records than were meant.
		selectsOne := func(s intake.Selection) bool {
			by := []bool{len(s.Hashes) > 0, s.Subject != "", s.WorkflowID != "", s.AppID != ""}
			return s.Reason != "" && len(slices.DeleteFunc(by, func(given bool) bool { return !given })) == 1 &&
				len(s.Hashes) == len(body.Get("hashes").Texts()) && s.Subject == text("subject") && s.WorkflowID == text("workflowId") && s.AppID == text("appId")
		}
		if e, err := limits.Erasure(data); accepted(t, body, err) {
			require(selectsOne(e.Selection) && e.DryRun == body.Get("dryRun").True(), e)
		}
		if s, err := limits.Hold(data); accepted(t, body, err) {
			require(selectsOne(s), s)
		}
		if r, _, err := limits.Retention(data); accepted(t, body, err) {
			now, _ := intake.ParseTime(noon)
			require(!r.Cutoff("", now).After(now) && (r.Days != nil) == (body.Get("days").Kind() == canon.Number), r)
			for app, days := range body.Get("byApp").Members() {
				cutoff := r.Cutoff(app.String(), now)
				require(!cutoff.After(now) && cutoff.IsZero() == (days.Kind() != canon.Number), r)
			}
		}
		if k, err := limits.Key(data); accepted(t, body, err) {
			require(k.Name != "" && len(k.Capabilities) > 0 && k.ExpiresAt.IsZero() == (text("expiresAt") == ""), k)
			role := auth.Roles[text("role")]
			require(slices.Equal(k.Capabilities, role) || (role == nil && len(k.Capabilities) == len(body.Get("capabilities").Texts())), k)
		}
		if w, err := limits.Workflow(data, "retry"); accepted(t, body, err) {
			stored, err := canon.Parse(project.Build(w.Header, nil).Bytes())
			again := project.ReadHeader(stored)
			require(err == nil && slices.Equal(again.Tags, w.Tags) && w.ID != "" && limits.CheckName(w.ID) == "", w)
			again.Tags = w.Tags
			require(reflect.DeepEqual(again, w.Header) && w.Goal == text("projectGoal"), w)
		}
		if e, err := limits.Ending(data); accepted(t, body, err) {
			require(e.CompletedAt == text("completedAt") && (e.Tags != nil) == (body.Get("tags").Kind() == canon.Array), e)
		}
		for _, read := range []func([]byte) (intake.Project, error){limits.Project, limits.BareProject} {
			if p, err := read(data); accepted(t, body, err) && body.Exists() {
				require(p.Bundle.Exists() != (p.TraceID != ""), p)
				if p.Bundle.Exists() {
					sent, _ := follow(body.Value, p.At)
					require(p.Bundle.Equal(sent) && body.Strict() == nil, p)
					checkBundle(t, p.Bundle)
				}
			}
		}
	})
}

// checkBundle requires that a sound bundle is still sound once it has been stored in pieces and put together.
func checkBundle(t *testing.T, bundle canon.Value) {
	t.Helper()
	verifier := verify.Verifier{MaxDepth: limits.VerifyDepth}
	if verdict, err := verifier.File(bundle.Bytes()); err != nil || !verdict.OK || !bundle.Get("bundleType").Is(project.BundleType) {
		return
	}
	manifest, records := project.ManifestOf(bundle), map[canon.Digest][]byte{}
	for _, record := range bundle.Get("embeddedBundles").Members() {
		records[cer.Read(record).Hash] = record.Bytes()
	}
	if again, err := canon.Parse(manifest.Bundle(manifest.Refs(), records)); err != nil || !again.Equal(bundle) {
		t.Fatalf("it comes back as %s: %v", again.Bytes(), err)
	}
}
