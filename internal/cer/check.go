package cer

import (
	"strings"

	"golang.org/x/mod/semver"

	"certd/internal/canon"
)

// ContentMode says how much of the input and output a record holds.
type ContentMode string

// The content modes.
const (
	Full         ContentMode = "full"
	HashOnly     ContentMode = "hash-only"
	Confidential ContentMode = "confidential"
)

// A Report is what Check found. Its pointers start at the record.
type Report struct {
	Findings Findings
	Mode     ContentMode
	// Covered points at the members that the certificate hash protects. It must not be changed.
	Covered []string
}

var (
	coveredCore    = []string{"/bundleType", "/certificateHash", "/createdAt", "/snapshot", "/version"}
	coveredSignals = append([]string{"/context/signals"}, coveredCore...)
	coveredAll     = append([]string{"/context", "/contextSummary", "/policyEvaluation"}, coveredCore...)
)

// Check recomputes the hashes of a record and holds it against the schema.
func Check(record canon.Value) Report {
	r := Report{Mode: Full, Covered: coveredAll}
	snapshot, members := record.Get("snapshot"), hashedOf(record)
	protocol := snapshot.Get("protocolVersion")
	if (protocol.Is(Protocol130) || protocol.Is(Protocol131)) && members.hasLoneSurrogate() {
		r.Findings = append(r.Findings, Finding{Code: CanonicalizationError,
			Message: "the record holds half of a surrogate pair, which protocol " + protocol.Text() + " cannot hash"})
	}

	r.Findings.RequireConstant(record, "", "bundleType", BundleType)
	r.Findings.RequireConstant(record, "", "version", bundleVersion)
	r.Findings.RequireText(record, "", "createdAt")
	if snapshot.Kind() != canon.Object {
		r.Findings.Schema("/snapshot", "an object", snapshot)
		return r
	}
	declared := record.Get("certificateHash")
	wellFormed := r.requireHash(declared, "/certificateHash")
	r.checkSnapshot(snapshot)
	if wellFormed {
		r.checkCertificate(record, members, declared)
	}
	return r
}

func (r *Report) requireHash(v canon.Value, pointer string) bool {
	ok := v.HasPrefix(canon.DigestPrefix)
	if !ok {
		r.Findings = append(r.Findings, Finding{Code: InvalidSHA256Format, Pointer: pointer, Missing: !v.Exists(),
			Message: pointer[strings.LastIndexByte(pointer, '/')+1:] + ` must start with "sha256:"`, Expected: "sha256:…", Observed: Show(v)})
	}
	return ok
}

func (r *Report) checkSnapshot(snapshot canon.Value) {
	const at = "/snapshot"
	f := &r.Findings
	f.RequireConstant(snapshot, at, "type", snapshotType)
	f.RequireConstant(snapshot, at, "protocolVersion", Protocol120, Protocol130, Protocol131)
	f.RequireConstant(snapshot, at, "executionSurface", surface)
	f.RequireText(snapshot, at, "executionId", "timestamp", "provider", "model")

	input, output := snapshot.Get("input"), snapshot.Get("output")
	hashOnly := !input.Exists() || !output.Exists()
	if hashOnly {
		r.Mode = HashOnly
	}
	if !hashOnly || snapshot.Get("prompt").Exists() {
		f.RequireText(snapshot, at, "prompt")
	}
	if input.Kind() == canon.Null {
		f.Schema(at+"/input", "a value other than null", input)
	}
	if output.Kind() == canon.Null {
		f.Schema(at+"/output", "a value other than null", output)
	}
	r.checkParameters(snapshot.Get("parameters"), hashOnly)

	inputHash, outputHash := snapshot.Get("inputHash"), snapshot.Get("outputHash")
	inputOK, outputOK := r.requireHash(inputHash, at+"/inputHash"), r.requireHash(outputHash, at+"/outputHash")
	first := len(*f)
	if inputOK {
		r.checkContent(snapshot, "input", input, inputHash, InputHashMismatch)
	}
	if outputOK {
		r.checkContent(snapshot, "output", output, outputHash, OutputHashMismatch)
	}
	if len(*f) == first+2 {
		(*f)[first].Code, (*f)[first+1].Code = SnapshotHashMismatch, SnapshotHashMismatch
	}
}

func (r *Report) checkParameters(parameters canon.Value, hashOnly bool) {
	const at = "/snapshot/parameters"
	if parameters.Kind() != canon.Object {
		if parameters.Exists() || !hashOnly {
			r.Findings.Schema(at, "an object", parameters)
		}
		return
	}
	for _, p := range standardParameters {
		v := parameters.Get(p.name)
		switch kind := v.Kind(); {
		case kind == canon.Number, kind == canon.Null && p.nullable, kind == canon.Absent && hashOnly:
		case p.nullable:
			r.Findings.Schema(at+"/"+p.name, "a number or null", v)
		default:
			r.Findings.Schema(at+"/"+p.name, "a number", v)
		}
	}
}

func (r *Report) checkContent(snapshot canon.Value, name string, content, declared canon.Value, code Code) {
	switch {
	case !content.Exists():
	case content.Kind() == canon.Object && Concealed(snapshot, name):
		r.Mode = Confidential
	default:
		if sum := ContentHash(content); !sum.Matches(declared) {
			r.Findings.Mismatch(code, "/snapshot/"+name, "the "+name+" does not match its hash", declared, sum)
		}
	}
}

// checkCertificate tries today's layout and then the two older ones.
func (r *Report) checkCertificate(record canon.Value, members hashed, declared canon.Value) {
	sum := members.sum()
	if sum.Matches(declared) {
		return
	}
	if signals := record.Get("context").Get("signals"); signals.Kind() == canon.Array && hashesSignalsAlone(record) {
		old, covered := members.core(), coveredCore
		if SignalsOf(record).Exists() {
			var w canon.Writer
			w.Object("", canon.Field{Name: "signals", JSON: signals.Bytes()})
			old.context, covered = w.Bytes(), coveredSignals
		}
		if old.sum().Matches(declared) {
			r.Covered = covered
			return
		}
	}
	if members.context != nil && members.core().sum().Matches(declared) {
		r.Covered = coveredCore
		r.Findings.Mismatch(ContextNotProtected, "/context",
			"the core of the record is intact, but its hash leaves out the context, which anyone could have added", declared, sum)
		return
	}
	r.Findings.Mismatch(CertificateHashMismatch, "/certificateHash", "the record does not match its certificateHash", declared, sum)
}

// hashesSignalsAlone reports whether the record is from an SDK that left the rest of the context out of the hash.
func hashesSignalsAlone(record canon.Value) bool {
	version := "v" + record.Get("snapshot").Get("sdkVersion").Text()
	return semver.Canonical(version) == version && semver.Prerelease(version) == "" && semver.Compare(version, "v0.16.1") < 0
}
