package evidence

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/mod/sumdb/tlog"

	"certd/internal/attest"
	"certd/internal/canon"
	"certd/internal/cer"
	"certd/internal/translog"
	"certd/internal/verify"
)

// An entry is one line of an export, checked as far as it can be alone.
type entry struct {
	// index is negative if the line is unreadable or names no position.
	index int64
	// faults is empty if the line holds so far.
	faults cer.Findings
	// blank is set if the line is only white space, which is a fault too.
	blank bool

	line, receipt canon.Value
	// content is absent if only the receipt is there.
	content     canon.Value
	project     bool
	hash        canon.Digest
	signer      attest.Signer
	assurance   verify.Assurance
	unprotected bool
	// erasure is the one that the line carries, if that holds.
	erasure *erasure
}

func (e *entry) fault(code cer.Code, format string, args ...any) {
	e.faults = append(e.faults, finding(code, format, args...))
}

func (e *entry) leaf() tlog.Hash { return translog.LeafHash(e.receipt.Bytes()) }

// An erasure is a verified erasure event.
type erasure struct {
	ErasureNote
	hashes      []canon.Digest
	proof       string
	signers     [2]string // node and tenant
	unprotected bool
}

func (e *erasure) lists(hash canon.Digest) bool { return slices.Contains(e.hashes, hash) }

// An examiner checks lines. examine is safe for concurrent use.
type examiner struct {
	verify.Verifier
	// carried holds the latest erasures, by position. Only settle uses it.
	carried *simplelru.LRU[int64, *erasure]
}

func newExaminer(v verify.Verifier) *examiner {
	// What was required is held against the whole, once.
	v.Require, v.Tenant, v.Checkpoints = verify.Integrity, "", new(verify.CheckpointCache)
	v.Input, v.Output = canon.Value{}, canon.Value{}
	x := &examiner{Verifier: v}
	x.carried, _ = simplelru.NewLRU[int64, *erasure](carriedErasures, nil) // fails only for a size below 1
	return x
}

// mayHave reports whether a line of its kind can have a member. Another could make the verifier look at something else than the reader does.
func (e *entry) mayHave(name string) bool {
	switch name {
	case "cer", "certificateHash":
		return !e.project
	case "projectBundle", "projectHash":
		return e.project
	case "erasures":
		return e.project && e.content.Exists()
	case "erasedBy", "erasure":
		return !e.content.Exists()
	}
	return slices.Contains([]string{endMember, "fault", "logIndex", "proof", "proofTimestamp", "receipt", "signature"}, name)
}

// adopt takes over a verdict on the line.
func (e *entry) adopt(v *verify.Verdict) {
	e.faults, e.assurance, e.unprotected = v.Findings, v.Assurance, leavesOut(v.Unprotected)
}

// positional matches what places a line among the others, which the examiner checks itself.
var positional = regexp.MustCompile(`^((/erasures/\d+)?/logIndex|/erasedBy|/erasure|/` + endMember + `)$`)

func leavesOut(unprotected []string) bool {
	return slices.ContainsFunc(unprotected, func(at string) bool { return !positional.MatchString(at) })
}

func (x *examiner) examine(line []byte) entry {
	e := entry{index: -1, assurance: verify.Integrity}
	doc, err := x.Read(line)
	if err != nil {
		e.blank = len(bytes.TrimSpace(line)) == 0
		e.fault(EntryDamaged, "it is unreadable: %v", err)
		return e
	}
	e.line, e.receipt = doc.Value, doc.Get("receipt")
	index, ok := doc.Get("logIndex").Int()
	if !ok || index < 0 {
		e.fault(EntryDamaged, "it has no logIndex")
		return e
	}
	e.index, e.signer, e.project = index, attest.ReadSigner(e.receipt), e.receipt.Get("projectHash").Exists()
	contentName, hashName := "cer", "certificateHash"
	if e.project {
		contentName, hashName = "projectBundle", "projectHash"
	}
	e.content = doc.Get(contentName)
	e.hash, ok = canon.ParseDigest(e.receipt.Get(hashName).Text())
	for name := range doc.Members() {
		if len(e.faults) == 0 && !e.mayHave(string(name)) {
			e.fault(EntryDamaged, "it has the unexpected member %.80q", name)
		}
	}
	switch reported := doc.Get("fault"); {
	case len(e.faults) > 0:
	case reported.Exists():
		e.fault(EntryMissing, "the server could not give it: %s", cer.Show(reported))
	case !ok || !e.hash.Matches(doc.Get(hashName)):
		e.fault(verify.ReceiptHashMismatch, "its %s is not the one on its receipt", hashName)
	case e.content.Exists():
		e.adopt(x.Document(doc))
	case doc.Strict() != nil:
		e.fault(cer.CanonicalizationError, "%v", doc.Strict())
	default:
		e.adopt(x.Receipt(doc.Value, hashName))
	}
	if pkg := doc.Get("erasure"); pkg.Exists() {
		if e.erasure, err = x.readErasure(pkg, e.signer); err != nil {
			e.fault(ErasureUnproved, "the erasure that it carries does not hold: %v", err)
		} else if e.erasure.unprotected {
			e.unprotected = true
		}
	}
	return e
}

func (x *examiner) readErasure(pkg canon.Value, of attest.Signer) (*erasure, error) {
	if x.HashesOnly {
		return nil, errors.New("only a signature can show an erasure, so it takes the node's keys")
	}
	verified, err := x.Erasure(pkg, of.NodeID, of.Tenant)
	if err != nil {
		return nil, err
	}
	e := &erasure{proof: pkg.Get("proof").Text(), signers: [2]string{of.NodeID, of.Tenant}, unprotected: leavesOut(verified.Unprotected),
		ErasureNote: ErasureNote{At: verified.At, Reason: clip(pkg.Get("cer").Get("snapshot").Get("output").Get("reason").Text())}}
	e.LogIndex, _ = pkg.Get("logIndex").Int()
	for _, text := range verified.Hashes {
		if hash, ok := canon.ParseDigest(text); ok {
			e.hashes = append(e.hashes, hash)
		}
	}
	return e, nil
}

// checkOwner requires that an entry is of one log's node and tenant.
func (e *entry) checkOwner(log translog.Origin) {
	if len(e.faults) == 0 && (e.signer.NodeID != log.NodeID || e.signer.Tenant != log.Tenant) {
		e.fault(verify.WrongTenant, "its receipt is of %.160q, tenant %.160q", e.signer.NodeID, e.signer.Tenant)
	}
}

// settle finishes the check of an entry, in the order of the lines, and adds the outcome to r. It reports whether the entry holds.
func (x *examiner) settle(r *Result, e *entry) bool {
	if e.erasure != nil {
		x.carried.Add(e.erasure.LogIndex, e.erasure)
	}
	var by *erasure
	if len(e.faults) == 0 && !e.content.Exists() {
		index, named := e.line.Get("erasedBy").Int()
		if by, _ = x.carried.Peek(index); !named || by == nil || !by.lists(e.hash) || by.signers != [2]string{e.signer.NodeID, e.signer.Tenant} {
			e.fault(ErasureUnproved, "its content is gone, and no verified erasure lists it")
		}
	}
	if !r.report(e) {
		return false
	}
	if r.count(e.project, e.signer.Event); by != nil {
		r.countErased(by.ErasureNote, e.index)
	}
	if e.unprotected {
		r.Counts.Unprotected++
	}
	return true
}

// report adds the decisive fault of an entry, and reports whether it has none.
func (r *Result) report(e *entry) bool {
	if len(e.faults) > 0 {
		f, index := e.faults[0], e.index
		f.Message = fmt.Sprintf("entry %d: %s", index, f.Message)
		r.add(Finding{f, &index})
	}
	return len(e.faults) == 0
}
