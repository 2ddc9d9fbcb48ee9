// Package project builds and checks a project bundle: a hashed registry of
// steps, and the record of each. docs/format.md has the rules.
package project

import (
	"slices"

	"certd/internal/canon"
	"certd/internal/cer"
)

// The constants of the format.
const (
	BundleType    = "cer.project.bundle.v1"
	bundleVersion = "0.1"
	algorithm     = "sha256-canonical-json"
)

// A Header is what a bundle says about the project as a whole.
type Header struct {
	ID                 string
	Title              string
	Goal               string
	Summary            string
	AppName            string
	FrameworkName      string
	Tags               []string
	StartedAt          string
	CompletedAt        string
	FinalOutputSummary string
}

// Write adds the header's members to an open object.
func (h Header) Write(w *canon.Writer) {
	w.Optional("appName", h.AppName)
	w.Optional("completedAt", h.CompletedAt)
	w.Optional("finalOutputSummary", h.FinalOutputSummary)
	w.Optional("frameworkName", h.FrameworkName)
	w.Optional("projectBundleId", h.ID)
	w.Optional("projectGoal", h.Goal)
	w.Optional("projectSummary", h.Summary)
	w.Optional("projectTitle", h.Title)
	w.Optional("startedAt", h.StartedAt)
	w.Strings("tags", h.Tags)
}

// ReadHeader reverses Write.
func ReadHeader(v canon.Value) Header {
	return Header{
		ID:                 v.Get("projectBundleId").Text(),
		Title:              v.Get("projectTitle").Text(),
		Goal:               v.Get("projectGoal").Text(),
		Summary:            v.Get("projectSummary").Text(),
		AppName:            v.Get("appName").Text(),
		FrameworkName:      v.Get("frameworkName").Text(),
		Tags:               v.Get("tags").Texts(),
		StartedAt:          v.Get("startedAt").Text(),
		CompletedAt:        v.Get("completedAt").Text(),
		FinalOutputSummary: v.Get("finalOutputSummary").Text(),
	}
}

// An Entry is what the registry says about a step, apart from what it repeats of the record.
type Entry struct {
	StepID     string
	Sequence   int64
	Label      string
	Type       string
	Summary    string
	Parents    []string
	RecordedAt string
}

// JSON returns the canonical registry entry for a step that holds record.
func (e Entry) JSON(record cer.Record) []byte {
	w := canon.NewWriter(448)
	w.BeginObject("")
	w.Digest("certificateHash", record.Hash)
	w.String("executionId", record.ExecutionID)
	w.BeginObject("modelIdentity")
	w.String("model", record.Model)
	w.Optional("modelVersion", record.ModelVersion)
	w.String("provider", record.Provider)
	w.EndObject()
	w.Strings("parentStepIds", e.Parents)
	w.String("recordedAt", e.RecordedAt)
	w.Int("sequence", e.Sequence)
	w.String("stepId", e.StepID)
	w.String("stepLabel", e.Label)
	w.Optional("stepSummary", e.Summary)
	w.Optional("stepType", e.Type)
	w.EndObject()
	return w.Bytes()
}

// A Manifest is a bundle without its embedded records, which are stored apart.
type Manifest struct{ canon.Value }

// Build makes the manifest of a project from its canonical registry entries.
func Build(h Header, entries [][]byte) Manifest {
	size := 1024
	for _, entry := range entries {
		size += len(entry) + 1
	}
	w := canon.NewWriter(size)
	w.BeginObject("")
	h.Write(&w)
	w.String("bundleType", BundleType)
	w.String("version", bundleVersion)
	w.String("protocolVersion", cer.Protocol120)
	w.Int("totalSteps", int64(len(entries)))
	w.BeginArray("stepRegistry")
	for _, entry := range entries {
		w.Raw("", entry)
	}
	w.EndArray()
	w.EndObject()
	unhashed := w.Value()

	var integrity canon.Writer
	integrity.BeginObject("")
	integrity.String("algorithm", algorithm)
	integrity.Digest("projectHash", sum(unhashed))
	integrity.EndObject()
	w = canon.NewWriter(w.Len() + 160)
	w.Replacing(unhashed, "integrity", func() { w.Raw("integrity", integrity.Bytes()) })
	return Manifest{w.Value()}
}

// ManifestOf takes the embedded records out of a bundle.
func ManifestOf(bundle canon.Value) Manifest {
	var w canon.Writer
	w.Replacing(bundle, "embeddedBundles", func() {})
	return Manifest{w.Value()}
}

// Hash returns the projectHash that the manifest declares.
func (m Manifest) Hash() canon.Digest {
	hash, _ := canon.ParseDigest(DeclaredHash(m.Value).Text())
	return hash
}

// A Ref ties a step to its record.
type Ref struct {
	StepID string
	Hash   canon.Digest
}

// Refs lists the steps in the registry's order.
func (m Manifest) Refs() []Ref {
	var refs []Ref
	for _, entry := range m.Get("stepRegistry").Items() {
		hash, _ := canon.ParseDigest(entry.Get("certificateHash").Text())
		refs = append(refs, Ref{entry.Get("stepId").Text(), hash})
	}
	return refs
}

// Bundle returns the whole bundle as canonical JSON. A step whose record is
// not among records is left without one, which a verifier will report.
func (m Manifest) Bundle(refs []Ref, records map[canon.Digest][]byte) []byte {
	type embedded struct {
		name   canon.Name
		record []byte
	}
	all, size := make([]embedded, 0, len(refs)), len(m.Bytes())+32
	for _, ref := range refs {
		if record := records[ref.Hash]; len(record) > 0 {
			name := canon.NameOf(ref.StepID)
			all = append(all, embedded{name, record})
			size += len(name) + len(record) + 4
		}
	}
	slices.SortFunc(all, func(a, b embedded) int { return canon.CompareNames(a.name, b.name) })
	w := canon.NewWriter(size)
	w.Replacing(m.Value, "embeddedBundles", func() {
		w.BeginObject("embeddedBundles")
		for _, e := range all {
			w.Name(e.name)
			w.Raw("", e.record)
		}
		w.EndObject()
	})
	return w.Bytes()
}

// hashedMembers are what projectHash covers, in canonical order.
var hashedMembers = []string{"appName", "bundleType", "completedAt", "frameworkName", "projectBundleId", "projectGoal",
	"projectSummary", "projectTitle", "protocolVersion", "startedAt", "stepRegistry", "tags", "totalSteps", "version"}

func hashedFields(bundle canon.Value) []canon.Field {
	return slices.DeleteFunc(bundle.Pick(hashedMembers...), func(f canon.Field) bool {
		return f.Name == "tags" && string(f.JSON) == "[]"
	})
}

func sum(bundle canon.Value) canon.Digest { return canon.SumObject(hashedFields(bundle)...) }

// DeclaredHash returns the projectHash that a bundle declares.
func DeclaredHash(bundle canon.Value) canon.Value { return bundle.Get("integrity").Get("projectHash") }

// Matches reports whether the manifest's content has this projectHash.
func (m Manifest) Matches(hash canon.Digest) bool { return sum(m.Value) == hash }
