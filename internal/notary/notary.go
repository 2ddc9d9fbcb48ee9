// Package notary holds certd's use cases, each with its permission check.
// Whatever comes in becomes a record through cer.Seal, gets a receipt from
// issue, and is stored by the tenant's writer.
package notary

import (
	"cmp"
	"errors"
	"time"

	"github.com/google/uuid"
	lru "github.com/hashicorp/golang-lru/v2"

	"certd/internal/attest"
	"certd/internal/auth"
	"certd/internal/canon"
	"certd/internal/cer"
	"certd/internal/intake"
	"certd/internal/refusal"
	"certd/internal/store"
	"certd/internal/verify"
)

// Config is what a Notary works with.
type Config struct {
	Store   *store.Store
	Keyring *attest.Keyring
	// Trust is what verification takes on faith. Its keys include this node's.
	Trust  verify.Trust
	Limits intake.Limits
	// Clock defaults to time.Now.
	Clock func() time.Time
}

// A Notary carries out requests for every tenant. It is safe for concurrent use.
type Notary struct {
	Limits intake.Limits

	store   *store.Store
	keyring *attest.Keyring
	trust   verify.Trust
	clock   func() time.Time
	keys    *lru.Cache[canon.Digest, cachedKey]
	tips    *lru.Cache[store.Key, *tip]

	batchTurn chan struct{}
}

// New returns a Notary.
func New(c Config) *Notary {
	n := &Notary{Limits: c.Limits, store: c.Store, keyring: c.Keyring, trust: c.Trust, clock: c.Clock, batchTurn: make(chan struct{}, 1)}
	if n.clock == nil {
		n.clock = time.Now
	}
	// These fail only for a size below 1.
	n.keys, _ = lru.New[canon.Digest, cachedKey](10_000)
	n.tips, _ = lru.New[store.Key, *tip](10_000)
	return n
}

// Now returns the time as certd writes it, to the millisecond.
func (n *Notary) Now() time.Time { return n.clock().Truncate(time.Millisecond) }

// Verifier returns a verifier with this node's trust and limits.
func (n *Notary) Verifier() verify.Verifier {
	return verify.Verifier{Trust: n.trust, MaxDepth: n.Limits.VerifyDepth, MaxSteps: n.Limits.Steps, Now: n.Now()}
}

// KeyDocument returns this node's public keys.
func (n *Notary) KeyDocument() []byte { return n.keyring.Document() }

// maxAttempts bounds how often a write is made again because others got in first.
const maxAttempts = 100

var errContended = refusal.Overloaded.New("other requests keep changing the same thing; try again")

// An actor is who a receipt names, and when they acted.
type actor struct {
	tenant    auth.Tenant
	principal string
	at        time.Time
}

func (n *Notary) actor(key *auth.Key) actor { return actor{key.Tenant, key.Name, n.Now()} }

// seal seals a draft, generating what the caller left out.
func (n *Notary) seal(by actor, d cer.Draft) (cer.Record, error) {
	if d.ExecutionID == "" {
		d.ExecutionID = uuid.NewString()
	}
	now := cer.FormatTime(by.at)
	d.Timestamp, d.CreatedAt = cmp.Or(d.Timestamp, now), cmp.Or(d.CreatedAt, now)
	if d.ProtocolVersion == cer.Protocol131 {
		// A retry gets the same salts, and nobody can get them without already having the value.
		d.Salt = func(executionID, field string, value []byte) []byte {
			return n.keyring.MAC("salt", []byte(by.tenant.Name), []byte(by.principal), []byte(executionID), []byte(field), value)
		}
	}
	record, err := cer.Seal(d)
	if errors.Is(err, cer.ErrLoneSurrogate) {
		return record, refusal.Unhashable.New("%v", err).At("/protocolVersion")
	}
	return record, err
}

// issue signs a receipt for a record, and returns the entry that stores both.
func (n *Notary) issue(by actor, record cer.Record, kind cer.Kind, event string) *store.Entry {
	e := &store.Entry{
		Hash: record.Hash, Body: record.JSON, ID: record.ExecutionID,
		Facet:      store.Facet{AppID: record.AppID, Provider: record.Provider, Model: record.Model, Kind: kind, Principal: by.principal},
		WorkflowID: record.WorkflowID, ConversationID: record.ConversationID, Subject: record.Subject,
	}
	n.attest(by, e, record.ProtocolVersion, event)
	return e
}

func (n *Notary) attest(by actor, e *store.Entry, protocolVersion, event string) {
	// The time is read again here, so that the log is in nearly the order of its receipts' times.
	e.AttestedAt = n.Now()
	e.Signed = n.keyring.Attest(attest.Claim{
		AttestationID: uuid.NewString(), At: e.AttestedAt, Tenant: by.tenant.Name, Principal: by.principal, Event: event,
		Hash: e.Hash, Kind: e.Kind, ProtocolVersion: protocolVersion,
	})
}

// admit refuses a ready-made artifact that would not verify under our receipt.
func (n *Notary) admit(artifact canon.Value, at string, isProject bool) error {
	verdict := n.Verifier().Admit(artifact, isProject)
	if verdict.OK {
		return nil
	}
	refused := refusal.Kind{Status: refusal.Invalid.Status, Code: string(verdict.Code)}.New("%s", verdict.Summary)
	for _, f := range verdict.Findings[:min(len(verdict.Findings), 20)] {
		refused.Places = append(refused.Places, refusal.Place{Pointer: at + f.Pointer, Detail: f.Message})
	}
	return refused
}
