package project

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"certd/internal/canon"
	"certd/internal/cer"
)

// The codes for a project, beside those for a record.
const (
	ProjectHashMismatch  cer.Code = "PROJECT_HASH_MISMATCH"
	StepRegistryMismatch cer.Code = "STEP_REGISTRY_MISMATCH"
	ChainBroken          cer.Code = "CHAIN_BROKEN"
)

// MaxStepID is the longest stepId in bytes. Every pointer into a step repeats
// its id, so a longer one would let a small file make a huge verdict.
const MaxStepID = 1024

// maxUnlisted is how many records outside the registry are named.
const maxUnlisted = 100

// A Step is one entry of the registry with its embedded record, which may be absent.
type Step struct {
	ID     string
	Entry  canon.Value
	Record canon.Value
	// Broken is set when the entry and the record do not fit each other or the chain.
	Broken bool
	// Erased is set when the record is absent and an erasure accounts for it.
	Erased bool
}

// Pointer points at the step's record, from the bundle.
func (s Step) Pointer() string { return canon.Pointer("/embeddedBundles", s.ID) }

// Name says which step this is, for a person.
func (s Step) Name() string {
	return fmt.Sprintf(`step %s ("%s")`, cer.Show(s.Entry.Get("stepId")), cer.Show(s.Entry.Get("stepLabel")))
}

// A Report is what Check found, apart from faults inside the records, which
// rank between Findings and Chain. Its pointers start at the bundle.
type Report struct {
	Findings        cer.Findings
	Chain           cer.Findings
	Steps           []Step
	HashValid       bool
	StructuralValid bool
	// Covered points at the members that the project's hash and registry protect.
	Covered []string
}

// Check recomputes the hash of a bundle, and holds its registry against the
// schema and the embedded records. The caller checks each record. A step may
// lack its record only if erased accepts its certificateHash.
func Check(bundle canon.Value, erased func(hash string) bool) Report {
	var r Report
	registry, embedded := bundle.Get("stepRegistry"), bundle.Get("embeddedBundles")
	if registry.Kind() != canon.Array {
		r.Findings.Schema("/stepRegistry", "an array", registry)
	}
	if embedded.Kind() != canon.Object {
		r.Findings.Schema("/embeddedBundles", "an object", embedded)
	}
	if len(r.Findings) > 0 {
		return r
	}

	r.Covered = []string{"/embeddedBundles", "/integrity/algorithm", "/integrity/projectHash"}
	for _, f := range hashedFields(bundle) {
		r.Covered = append(r.Covered, "/"+f.Name)
	}
	declared, computed := DeclaredHash(bundle), sum(bundle)
	if r.HashValid = computed.Matches(declared); !r.HashValid {
		r.Findings.Mismatch(ProjectHashMismatch, "/integrity/projectHash",
			"the project's details or its registry of steps do not match its projectHash", declared, computed)
	}
	r.pairSteps(registry, embedded, erased)
	r.checkStepHashes()
	structure := checkStructure(bundle, r.Steps)
	r.StructuralValid = len(structure) == 0
	r.Findings = append(r.Findings, structure...)
	r.checkChain(bundle.Get("projectBundleId"))
	return r
}

// pairSteps finds each entry's record, and reports what is left over on either side.
func (r *Report) pairSteps(registry, embedded canon.Value, erased func(hash string) bool) {
	place := map[string][]int{}
	for i, entry := range registry.Items() {
		step := Step{Entry: entry}
		if id := entry.Get("stepId").Text(); id != "" && len(id) <= MaxStepID {
			step.ID = id
			place[id] = append(place[id], i)
		}
		r.Steps = append(r.Steps, step)
	}
	var unlisted cer.Findings
	for name, record := range embedded.Members() {
		// A repeated id is a schema error. Only its first entry gets the record, or it would be hashed for each.
		if at := place[name.String()]; len(at) > 0 {
			r.Steps[at[0]].Record = record
		} else if len(unlisted) < maxUnlisted {
			unlisted = append(unlisted, cer.Finding{Code: StepRegistryMismatch, Pointer: canon.Pointer("/embeddedBundles", name.String()),
				Message: "the registry does not list this embedded record"})
		}
	}
	for i := range r.Steps {
		step := &r.Steps[i]
		if at := place[step.ID]; len(at) == 0 || at[0] != i {
			step.Broken = true
			continue
		}
		want, got := step.Entry.Get("executionId"), step.Record.Get("snapshot").Get("executionId")
		switch {
		case !step.Record.Exists() && erased(step.Entry.Get("certificateHash").Text()):
			step.Erased = true
		case !step.Record.Exists():
			r.Findings = append(r.Findings, step.fault(StepRegistryMismatch, "", "has no embedded record", want, got))
		case !want.Equal(got):
			r.Findings = append(r.Findings, step.fault(StepRegistryMismatch, "/snapshot/executionId",
				"embeds another execution than the registry lists", want, got))
		}
	}
	r.Findings = append(r.Findings, unlisted...)
}

func (s *Step) fault(code cer.Code, within, message string, want, got canon.Value) cer.Finding {
	s.Broken = true
	return cer.Finding{Code: code, Pointer: s.Pointer() + within, Message: s.Name() + " " + message,
		Expected: cer.Show(want), Observed: cer.Show(got)}
}

func (r *Report) checkStepHashes() {
	for i := range r.Steps {
		step := &r.Steps[i]
		if want, got := step.Entry.Get("certificateHash"), step.Record.Get("certificateHash"); !step.Broken && !step.Erased && !want.Equal(got) {
			r.Findings = append(r.Findings, step.fault(cer.CertificateHashMismatch, "/certificateHash",
				"embeds a record with another certificateHash than the registry lists", want, got))
		}
	}
}

// checkChain requires that a step sealed for this project follows one that comes before it.
func (r *Report) checkChain(projectID canon.Value) {
	order := make([]*Step, len(r.Steps))
	for i := range r.Steps {
		order[i] = &r.Steps[i]
	}
	slices.SortStableFunc(order, func(a, b *Step) int { return cmp.Compare(a.sequence(), b.sequence()) })
	earlier := make(map[string]bool, len(order))
	for _, step := range order {
		snapshot := step.Record.Get("snapshot")
		if previous := snapshot.Get("prevStepHash"); previous.Exists() && previous.Kind() != canon.Null &&
			snapshot.Get("workflowId").Equal(projectID) && !earlier[string(previous.Bytes())] {
			fault := step.fault(ChainBroken, "/snapshot/prevStepHash", "follows a record that is not an earlier step of this project", previous, previous)
			fault.Expected = "the certificateHash of an earlier step"
			r.Chain = append(r.Chain, fault)
		}
		earlier[string(step.Entry.Get("certificateHash").Bytes())] = true
	}
}

func (s *Step) sequence() int64 {
	n, _ := s.Entry.Get("sequence").Int()
	return max(n, 0)
}

func checkStructure(bundle canon.Value, steps []Step) cer.Findings {
	var f cer.Findings
	f.RequireConstant(bundle, "", "bundleType", BundleType)
	f.RequireConstant(bundle, "", "version", bundleVersion)
	f.RequireConstant(bundle, "", "protocolVersion", cer.Protocol120)
	f.RequireConstant(bundle.Get("integrity"), "/integrity", "algorithm", algorithm)
	f.RequireText(bundle, "", "projectBundleId", "projectTitle", "startedAt", "completedAt")
	if len(steps) == 0 {
		f.Schema("/stepRegistry", "a list of at least one step", bundle.Get("stepRegistry"))
	}
	if total, ok := bundle.Get("totalSteps").Int(); !ok || total != int64(len(steps)) {
		f.Schema("/totalSteps", "the length of the registry, "+strconv.Itoa(len(steps)), bundle.Get("totalSteps"))
	}

	type claim struct{ name, value string }
	claimed := make(map[claim]bool, 3*len(steps))
	for i, step := range steps {
		at := canon.ItemPointer("/stepRegistry", i)
		if step.ID == "" {
			f.Schema(at+"/stepId", fmt.Sprintf("a string of 1 to %d bytes", MaxStepID), step.Entry.Get("stepId"))
		}
		if n, ok := step.Entry.Get("sequence").Int(); !ok || n < 0 {
			f.Schema(at+"/sequence", "a whole number from 0", step.Entry.Get("sequence"))
		}
		for _, name := range [...]string{"stepId", "executionId", "sequence"} {
			v := step.Entry.Get(name)
			c := claim{name, string(v.Bytes())}
			if v.Exists() && claimed[c] {
				f.Schema(at+"/"+name, "unique in the registry", v)
			}
			claimed[c] = true
		}
	}
	return append(f, checkParents(steps)...)
}

// checkParents requires that every parent is a step, and that no step is its own ancestor.
func checkParents(steps []Step) cer.Findings {
	var f cer.Findings
	place := make(map[string]int, len(steps))
	for i, step := range steps {
		place[step.ID] = i
	}
	delete(place, "")
	pointer := func(i int) string { return canon.ItemPointer("/stepRegistry", i) + "/parentStepIds" }

	children, waiting := make([][]int, len(steps)), make([]int, len(steps))
	var ready []int
	for i, step := range steps {
		parents := step.Entry.Get("parentStepIds")
		if kind := parents.Kind(); kind != canon.Array && kind != canon.Absent && kind != canon.Null {
			f.Schema(pointer(i), "an array", parents)
		}
		for _, id := range parents.Items() {
			parent, known := place[id.Text()]
			if !known {
				f.Schema(pointer(i), "a list of steps of this project", id)
				break
			}
			children[parent] = append(children[parent], i)
			waiting[i]++
		}
		if waiting[i] == 0 {
			ready = append(ready, i)
		}
	}
	for next := 0; next < len(ready); next++ {
		for _, child := range children[ready[next]] {
			if waiting[child]--; waiting[child] == 0 {
				ready = append(ready, child)
			}
		}
	}
	if i := slices.IndexFunc(waiting, func(n int) bool { return n > 0 }); i >= 0 {
		f.Schema(pointer(i), "free of cycles", steps[i].Entry.Get("parentStepIds"))
	}
	return f
}
