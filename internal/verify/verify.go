// Package verify takes any file and says exactly what holds of it. Keys come
// only from what the verifier was told to trust, never from the file.
package verify

import (
	"cmp"
	"crypto/x509"
	"fmt"
	"slices"
	"time"

	"certd/internal/attest"
	"certd/internal/canon"
	"certd/internal/cer"
	"certd/internal/project"
	"certd/internal/prose"
	"certd/internal/refusal"
	"certd/internal/release"
	"certd/internal/translog"
)

// DefaultMaxDepth is the default for Verifier.MaxDepth.
const DefaultMaxDepth = 256

// Trust is everything that a verifier takes on faith.
type Trust struct {
	Keys      attest.KeySet
	Witnesses []translog.Witness
	TSARoots  []*x509.Certificate
}

// A Verifier holds the terms of verification. It is safe for concurrent use.
type Verifier struct {
	Trust
	// HashesOnly leaves receipts and proofs unchecked, and lists them as unprotected.
	HashesOnly bool
	// Require is the lowest assurance that passes.
	Require Assurance
	// Tenant, if set, must be the tenant that signed.
	Tenant string
	// Input and Output are disclosed values of a confidential record, if any.
	Input, Output canon.Value
	// MaxDepth bounds nesting, counted from each record so that wrapping one never makes it unreadable.
	MaxDepth int
	// MaxSteps, if set, bounds the steps of a project.
	MaxSteps int
	// Now is the time that verdicts carry.
	Now time.Time
	// Checkpoints, if set, saves checking the same checkpoint for each of many packages.
	Checkpoints *CheckpointCache
}

// A file is an artifact and what wraps it.
type file struct {
	root     canon.Value
	artifact canon.Value
	at       string // the artifact's pointer
	project  bool
}

func locate(root canon.Value) file {
	f := file{root: root, artifact: root}
	if !root.Get("snapshot").Exists() && !root.Get("stepRegistry").Exists() {
		for _, at := range [...]string{"/cer", "/projectBundle", "/bundle"} {
			if inner := root.Get(at[1:]); inner.Kind() == canon.Object {
				f.artifact, f.at = inner, at
				break
			}
		}
	}
	kind := f.artifact.Get("bundleType")
	f.project = kind.Is(project.BundleType) || (!kind.Is(cer.BundleType) && f.artifact.Get("stepRegistry").Exists())
	return f
}

// mostWrapping is the deepest that a record lies: in a project, in a package.
const mostWrapping = 3

func (f file) wrapping() int {
	n := 0
	if f.at != "" {
		n++
	}
	if f.project {
		n += 2
	}
	return n
}

// Read parses a file of UTF-8 within the verifier's limits, and may write over it.
// An error means that it is unreadable, which says nothing about tampering.
func (v Verifier) Read(data []byte) (canon.Document, error) {
	v.MaxDepth = cmp.Or(v.MaxDepth, DefaultMaxDepth)
	doc, err := canon.Consume(data, v.MaxDepth+mostWrapping)
	if err != nil {
		return doc, err
	}
	f := locate(doc.Value)
	if doc.Depth > v.MaxDepth+f.wrapping() {
		return doc, refusal.TooDeep.New("objects and arrays are nested more than %d deep", v.MaxDepth).At("")
	}
	if v.MaxSteps > 0 && f.project {
		for i := range f.artifact.Get("stepRegistry").Items() {
			if i == v.MaxSteps {
				return doc, refusal.TooMany.New("a project may have at most %d steps", v.MaxSteps).At(f.at + "/stepRegistry")
			}
		}
	}
	return doc, nil
}

// File verifies what Read makes of a file.
func (v Verifier) File(data []byte) (*Verdict, error) {
	doc, err := v.Read(data)
	if err != nil {
		return nil, err
	}
	return v.Document(doc), nil
}

// Document verifies a file that was read.
func (v Verifier) Document(doc canon.Document) *Verdict {
	c := v.begin(locate(doc.Value))
	if flaw := doc.Strict(); flaw != nil {
		c.failWhole(cer.Finding{Code: cer.CanonicalizationError, Pointer: flaw.Pointer, Message: flaw.Reason})
	} else {
		c.run()
	}
	c.require()
	return c.finish()
}

// Receipt verifies a package that has lost its artifact, as an erased one has. A pass says nothing of any content.
func (v Verifier) Receipt(pkg canon.Value, hashName string) *Verdict {
	c := v.begin(file{root: pkg})
	c.checkReceipt(packageReceipt(pkg), hashName, pkg.Get(hashName))
	c.cover("/" + hashName)
	c.verdict.Unprotected = c.listUnprotected()
	return c.finish()
}

// Admit verifies a bare artifact as it would stand under a passing receipt, so
// that certd never issues one that its own verifier would fail.
func (v Verifier) Admit(artifact canon.Value, isProject bool) *Verdict {
	c := v.begin(file{root: artifact, artifact: artifact, project: isProject})
	c.vouched, c.inner = true, true
	c.run()
	return c.finish()
}

// A check is one verification in progress.
type check struct {
	*Verifier
	file
	verdict *Verdict
	// integrity and attestation are the findings on the artifact and on what vouches for it.
	integrity, attestation cer.Findings
	// covered points at what a passed check protects, from the artifact and from the root.
	covered, coveredOutside []string
	// vouched is set under a passing outer receipt.
	vouched bool
	// inner is set when the artifact is not the whole file, so that nothing beside it counts.
	inner bool
}

func (v *Verifier) begin(f file) check {
	return check{Verifier: v, file: f, verdict: &Verdict{
		Assurance:  Integrity,
		Checks:     Checks{Skipped, Skipped, Skipped, Skipped, Skipped},
		VerifiedAt: cer.FormatTime(v.Now),
		Verifier:   release.Name,
	}}
}

func (c *check) failWhole(f cer.Finding) {
	c.integrity = append(c.integrity, f)
	c.verdict.Checks.BundleIntegrity = Fail
}

func (c *check) run() {
	kind := c.artifact.Get("bundleType")
	switch {
	case c.project:
		c.verdict.BundleType = cer.Show(kind)
		c.checkProject()
	case kind.Exists() || c.artifact.Get("snapshot").Exists():
		c.verdict.BundleType = cer.Show(kind)
		c.checkRecord()
	default:
		const want = "a record, a project bundle or a package of one"
		message := "this is not " + want
		if detail := c.artifact.Get("detail"); detail.HasText() && c.artifact.Get("requestId").Exists() {
			message += ", but a server's refusal that was saved in its place: " + cer.Show(detail)
		}
		c.failWhole(cer.Finding{Code: cer.SchemaError, Pointer: c.at, Expected: want, Observed: string(c.artifact.Kind()), Message: message})
		return
	}
	c.verdict.Checks.BundleIntegrity.note(len(c.integrity) == 0)
	c.verdict.Unprotected = append(c.listUnprotected(), c.verdict.Unprotected...)
}

// checkRepeated holds a hash that a package repeats beside its artifact against the artifact's own.
func (c *check) checkRepeated(name string, declared canon.Value, code cer.Code) {
	repeated := c.root.Get(name)
	if c.at == "" || !repeated.Exists() {
		return
	}
	c.cover("/" + name)
	if !repeated.Equal(declared) {
		c.integrity = append(c.integrity, cer.Finding{Code: code, Pointer: "/" + name, Expected: cer.Show(repeated),
			Observed: cer.Show(declared), Message: "the package names another " + name + " than its artifact has"})
	}
}

// require applies what the caller asked for to a file that has passed so far.
func (c *check) require() {
	if len(c.integrity)+len(c.attestation) > 0 {
		return
	}
	signer, level := c.verdict.Signer, c.verdict.Assurance
	if c.Tenant != "" && (signer == nil || signer.Tenant != c.Tenant) {
		f := cer.Finding{Code: WrongTenant, Expected: c.Tenant, Message: fmt.Sprintf("it is not signed for tenant %q", c.Tenant)}
		if signer != nil {
			f.Observed = signer.Tenant
		}
		c.attestation = append(c.attestation, f)
	}
	if level.Below(c.Require) {
		c.attestation = append(c.attestation, cer.Finding{Code: AssuranceTooLow, Expected: string(c.Require), Observed: string(level),
			Message: fmt.Sprintf("%s was required, but %s", c.Require, shortfalls[level])})
	}
}

var shortfalls = map[Assurance]string{
	Integrity: "it has no trusted signature: its hashes agree, and anyone could have made it",
	Signed:    "it comes without a proof from the log, which a read with ?proof=true has",
	Logged:    "no trusted witness has cosigned its checkpoint",
}

func (c *check) finish() *Verdict {
	v := c.verdict
	rank := func(f cer.Finding) int {
		return (slices.Index(attestationOrder, f.Code) + len(attestationOrder) + 1) % (len(attestationOrder) + 1)
	}
	slices.SortStableFunc(c.attestation, func(a, b cer.Finding) int { return rank(a) - rank(b) })
	v.Findings = slices.Concat(c.integrity, c.attestation)
	for i := range v.Findings {
		v.Findings[i].Pointer = prose.Whole(v.Findings[i].Pointer)
	}
	for i, pointer := range v.Unprotected {
		v.Unprotected[i] = prose.Whole(pointer)
	}
	v.OK, v.Status, v.Code, v.Errors = true, "VERIFIED", codeOf(v.Findings), messagesOf(v.Findings)
	for _, f := range v.Findings {
		v.OK, v.Status, v.Assurance = false, "FAILED", None
		if reason, _ := reasons(f); !slices.Contains(v.ReasonCodes, reason) {
			v.ReasonCodes = append(v.ReasonCodes, reason)
		}
	}
	// A receipt says nothing about content that is not what it was issued for.
	if len(c.integrity) > 0 {
		v.Signer, v.Log, v.TimestampedAt, v.Disclosed = nil, nil, "", nil
	}
	v.Summary = c.summary()
	return v
}
